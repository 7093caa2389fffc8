"""What a coding agent unpacks or caches for itself, which is no part of what it retains."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from msgspec.structs import astuple

from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.files.tree import File, Folder


class BaselineWithCaches(Baseline, frozen=True):
    """A baseline that also holds, whatever their content, the files that match some globs."""

    root: str = ""
    globs: tuple[str, ...] = ()

    @classmethod
    def extending(
        cls, baseline: Baseline, root: Path, globs: Sequence[str]
    ) -> "BaselineWithCaches":
        return cls(*astuple(baseline), root=str(root.resolve()), globs=tuple(globs))  # type: ignore[misc]

    def holds(self, file: File) -> bool:
        return self._is_cache(file) or super().holds(file)

    def cached_bytes(self) -> int:
        """The size of the caches now. Shared ones are in it too, where a glob matches them."""
        files = (file for file in Folder(self.root).files() if isinstance(file, File))
        return sum({f.identity or f.address: f.size for f in files if self._is_cache(f)}.values())

    def _is_cache(self, file: File) -> bool:
        """Whether a glob matches the file or a folder above it. A `*` stays within one name."""
        names = PurePath(os.path.relpath(file.address, self.root)).parts
        patterns = (glob.strip("/").split("/") for glob in self.globs)
        return any(
            len(parts) <= len(names) and all(map(fnmatchcase, names, parts)) for parts in patterns
        )

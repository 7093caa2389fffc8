"""Finding the root of a tool's store from a path in it."""

import os
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_root import Root


class RootFinder:
    """Finds one tool's roots. It remembers what it has seen, so make a new one for each search."""

    def __init__(self, rules: Root) -> None:
        self.rules = rules
        self.here = absolute(here) if (here := rules.here()) else None
        """The root that the tool would use, if this user started it now."""
        self.is_root = cache(self._is_root)
        self._holding = cache(self._root_holding)

    def holding(self, path: Path) -> Path | None:
        """The root among whose sessions' files and folders this absolute path lies."""
        return self._root_directly_above(path) or self._holding(path.parent)

    def is_here(self, root: Path) -> bool:
        return self.here is not None and real(root) == real(self.here)

    def _root_holding(self, folder: Path) -> Path | None:
        return self.holding(folder) if folder != folder.parent else None

    def _root_directly_above(self, path: Path) -> Path | None:
        fits = any(fnmatch(path.name, glob) for glob in self.rules.paths)
        return path.parent if fits and self.is_root(path.parent) else None

    def _is_root(self, folder: Path) -> bool:
        if folder.name == self.rules.name or self.is_here(folder):
            return True
        try:
            return any(any(folder.glob(sign)) for sign in self.rules.signs)
        except OSError:  # A folder that cannot be entered is not known to be one.
            return False


def root_finders() -> dict[str, RootFinder]:
    """A new finder for each tool that has a root."""
    return {
        name: RootFinder(profile.sessions.root)
        for name, profile in profiles().items()
        if profile.sessions and profile.sessions.root
    }


def absolute(path: str | os.PathLike[str]) -> Path:
    """An absolute path whose links stay unresolved, since rules go by their names."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def real(path: Path) -> Path:
    """A path with its links resolved. Unlike `Path.resolve`, it does not raise for a loop."""
    return Path(os.path.realpath(path))

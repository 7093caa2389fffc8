"""What there is to archive: folders, links, and files grouped with their database's sidecars."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agentfootprint.archive.results import Note
from agentfootprint.archive.snapshot import Entry
from agentfootprint.core.errors import UsageError
from agentfootprint.core.text import valid_text
from agentfootprint.sources.special_files import is_credential
from agentfootprint.sources.tree import SIDECARS, Folder, StrPath


class Source(NamedTuple):
    path: Path
    name: bytes
    status: os.stat_result

    @property
    def shown(self) -> str:
        return shown(self.path)


def shown(path: Path) -> str:
    return valid_text(os.fsencode(path))


def look_at(path: Path, name: bytes) -> list[Source]:
    """The file as it is now, then whichever of its sidecars exist."""
    unit = [Source(path, name, path.lstat())]
    for suffix in SIDECARS:
        sidecar = Path(f"{path}{suffix}")
        with suppress(OSError):  # There is none, or the name would be too long for one.
            if stat.S_ISREG((status := sidecar.lstat()).st_mode):
                unit.append(Source(sidecar, name + suffix.encode(), status))
    return unit


def state(unit: Sequence[Source]) -> list[tuple[object, ...]]:
    """Differs once anything has written to the unit. Removing a hard link changes only ctime."""
    return [(s.path, s.status.st_ino, s.status.st_size, s.status.st_mtime_ns) for s in unit]


def newest(unit: Sequence[Source]) -> float:
    return max(source.status.st_mtime for source in unit)


@dataclass
class Survey:
    roots: list[Path] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    """Folders and symbolic links."""
    units: list[list[Source]] = field(default_factory=list)
    left_out: list[Note] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def survey(paths: Sequence[StrPath], repository: Path | None, before: float | None) -> Survey:
    """`before` keeps only the units that were last written before that time."""
    roots = list(dict.fromkeys(Folder(path).root for path in paths))
    names = {Folder(path).root: Path(os.path.abspath(path)).name for path in paths}  # noqa: PTH100
    roots = [r for r in roots if not any(_covers(other, r) for other in roots)]
    if not roots or not all(names.values()) or len({names[r] for r in roots}) < len(roots):
        raise UsageError(
            "Name at least one path, each with a different last part to restore it as."
        )
    if repository and any(root.is_relative_to(repository) for root in roots):
        raise UsageError("A path to add lies inside the repository.")
    found = Survey(roots)
    pending = [(root, os.fsencode(names[root])) for root in reversed(roots)]
    while pending:
        path, name = pending.pop()
        try:
            if path != repository:
                pending += reversed(_visit(path, name, found))
        except OSError as error:
            if not (isinstance(error, FileNotFoundError) and path.name.endswith(SIDECARS)):
                found.warnings.append(f"Could not read {shown(path)}: {error.strerror}.")
    found.units = [unit for unit in found.units if before is None or newest(unit) < before]
    return found


def _covers(root: Path, other: Path) -> bool:
    return root != other and (other.is_relative_to(root) or _owner(other) == root)


def _owner(path: Path) -> Path | None:
    """The file that this one is a sidecar of."""
    if not path.name.endswith(SIDECARS) or not path.name.rpartition("-")[0]:
        return None
    owner = path.with_name(path.name.rpartition("-")[0])
    is_file = owner.is_file() and not owner.is_symlink()
    return owner if is_file and _owner(owner) is None else None


def _visit(path: Path, name: bytes, found: Survey) -> list[tuple[Path, bytes]]:
    status = path.lstat()
    mode, time = stat.S_IMODE(status.st_mode), status.st_mtime_ns
    if stat.S_ISDIR(status.st_mode):
        found.entries.append(Entry(name, "folder", mode, time))
        return [(child, name + b"/" + os.fsencode(child.name)) for child in sorted(path.iterdir())]
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(os.fsencode(path))  # noqa: PTH115 - a Path would tidy the text
        found.entries.append(Entry(name, "symlink", mode, time, target=target))
    elif not stat.S_ISREG(status.st_mode):
        found.left_out.append(Note(shown(path), "not a file, folder or link"))
    elif is_credential(path.as_posix()):
        found.left_out.append(Note(shown(path), "a credential file"))
    elif _owner(path) is None:
        found.units.append(look_at(path, name))
    elif path in found.roots:
        raise UsageError(f"{shown(path)} is part of a database. Name the database instead.")
    return []

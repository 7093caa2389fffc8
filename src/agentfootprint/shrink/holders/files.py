"""The file system, as the holder of the files that belong to one session each."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.archive.storage.paths import shown, status_of
from agentfootprint.core.whole_files import appearing_whole, sync_folder, write_durably
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.files import file_rule
from agentfootprint.frameworks.sessions.parts import FilePart, Session
from agentfootprint.shrink.holders.placing import (
    PARTIAL,
    Access,
    has_writer,
    partial_beside,
    private,
)
from agentfootprint.shrink.removal import (
    CHANGED,
    Estimate,
    KeptShare,
    Piece,
    Place,
    Reasons,
    Share,
    State,
    described,
)
from agentfootprint.shrink.store import Store
from agentfootprint.sources.files import windows

_BLOCK = 1 << 20


class _Description(Struct):
    """A piece is a file's bytes, or the target of a link."""

    is_link: bool
    mtime_ns: int
    access: Access
    folders: list[Access]
    """Those that hold it, from the innermost to the store's root."""


@dataclass(eq=False)
class _Stamp:
    """A file's status, which compares equal until something writes to the file."""

    status: os.stat_result

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Stamp):
            return NotImplemented
        fields = ["st_ino", "st_mode", "st_size", "st_mtime_ns"]
        # A program can set mtime back, but not ctime. Removing another link changes that too.
        if self.status.st_nlink == other.status.st_nlink == 1:
            fields.append("st_ctime_ns")
        return all(getattr(self.status, name) == getattr(other.status, name) for name in fields)

    __hash__ = None  # type: ignore[assignment]


class FileHolder:
    """Whole files. A link is taken as itself, and what it points to is never touched."""

    def __init__(self, store: Store, place: Place) -> None:
        self._store, self._place = store, place
        self._open_files = OpenFiles()

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        reasons = {}
        for share in shares:
            share.stamp = stamps = _stamps(share)
            if reason := _reason_to_leave(share, stamps, self._open_files):
                reasons[share.key] = reason
        return reasons

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        """A file with several names is freed only if all of them go."""
        statuses = [stamp.status for share in shares for stamp in _stamps(share).values()]
        names = Counter((status.st_dev, status.st_ino) for status in statuses)
        freed = {
            identity: status.st_size
            for status in statuses
            if names[identity := (status.st_dev, status.st_ino)] >= status.st_nlink
        }
        return Estimate(frees=sum(freed.values()))

    def read(self, share: Share) -> Iterator[Piece]:
        for path in _in_removal_order(share):
            if status := status_of(path):
                above = path.parents[: len(path.relative_to(self._store.root).parts)]
                description = _Description(
                    stat.S_ISLNK(status.st_mode),
                    status.st_mtime_ns,
                    Access.of(status),
                    [Access.of(folder.stat()) for folder in above],
                )
                name, content = self._store.name_of(path), partial(_content, path)
                yield Piece(self._place, name, msgspec.to_builtins(description), content)

    def remove(self, shares: Sequence[Share]) -> Reasons:
        reasons = {}
        for share in shares:
            stamps = _stamps(share)
            reason = _reason_to_leave(share, stamps, self._open_files)
            if reason or stamps != share.stamp:
                reasons[share.key] = reason or CHANGED
                continue
            for path in _in_removal_order(share):
                windows.make_removable(path)
                path.unlink(missing_ok=True)
                self._remove_empty_folders(path, share.session)
        return reasons

    def reclaim(self) -> list[str]:
        return []

    def state(self, kept: KeptShare) -> State:
        pieces = {self._store.path(piece.name): piece for piece in kept.pieces}
        listed = (part.path for part in kept.session.parts if isinstance(part, FilePart))
        if any(path not in pieces and path.name != PARTIAL for path in listed):
            return State.MOVED_ON
        present = [path for path in pieces if os.path.lexists(path)]
        for path in present:
            is_file = path.is_symlink() or path.is_file()
            if not is_file or _digest(_content(path)) != _digest(pieces[path].content()):
                return State.MOVED_ON
        return State.PRESENT if len(present) == len(pieces) else State.ABSENT

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        """The file by which a tool finds a session comes last, so it finds only whole ones."""
        for piece in (piece for share in kept for piece in share.pieces):
            # Each path is checked only now, since an earlier piece may have been a link.
            path = self._store.path(piece.name)
            if os.path.lexists(path):
                path.with_name(PARTIAL).unlink(missing_ok=True)
            else:
                _create(path, piece)

    def close(self) -> None:
        self._open_files = OpenFiles()

    def _remove_empty_folders(self, path: Path, session: Session) -> None:
        """Only those named after the session: its tool may be about to write to any other."""
        ids = {session.id, *session.includes}
        with suppress(OSError):  # It is not empty.
            for folder in path.parents:
                if folder in self._store.paths or not any(
                    each in self._store.name_of(folder) for each in ids
                ):
                    return
                folder.rmdir()


def _files(share: Share) -> list[FilePart]:
    return [part for part in share.parts if isinstance(part, FilePart)]


def _stamps(share: Share) -> dict[Path, _Stamp]:
    return {part.path: _Stamp(status) for part in _files(share) if (status := status_of(part.path))}


def _reason_to_leave(share: Share, stamps: dict[Path, _Stamp], open_files: OpenFiles) -> str | None:
    last = share.session.last
    for part in _files(share):
        if part.path not in stamps:
            return CHANGED
        status = stamps[part.path].status
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return f"{shown(part.path)} is not an ordinary file"
        if status.st_size != part.bytes or (last is not None and status.st_mtime > last):
            return CHANGED
        if open_files.include([SourceFile(part.path, b"", status)]) or _is_being_written(part.path):
            return f"a process has {shown(part.path)} open"
        if not os.access(part.path.parent, os.W_OK):
            return f"you may not remove {shown(part.path)}"
    return None


def _is_being_written(path: Path) -> bool:
    """The list of open files may be seconds old, and lacks other users' and containers' files."""
    with suppress(OSError):
        if not path.is_symlink():
            with path.open("rb") as file:
                return has_writer(file)
    return False


def _in_removal_order(share: Share) -> list[Path]:
    """Files that tell of the session go last, and its own after its sub-agents'.

    What a kill leaves is then still known by the same id, time and metadata.
    """
    rules = profiles()[share.session.tool].sessions

    def tells(path: Path) -> bool:
        match = file_rule(rules, path) if rules else None
        return bool(match and (match[0].metadata or match[0].time or match[0].needs))

    return sorted((part.path for part in reversed(_files(share))), key=tells)


def _content(path: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError):  # Its stamp no longer holds, so the session will be left.
        if path.is_symlink():
            yield os.fsencode(os.readlink(path))  # noqa: PTH115 - `Path` would tidy the target
        else:
            with path.open("rb") as file:
                yield from iter(partial(file.read, _BLOCK), b"")


def _digest(blocks: Iterable[bytes]) -> bytes:
    digest = sha256()
    for block in blocks:
        digest.update(block)
    return digest.digest()


def _create(path: Path, piece: Piece) -> None:
    description = described(piece, _Description)
    _make_folders(path, description.folders)
    with partial_beside(path) as unfinished:
        if description.is_link:
            path.symlink_to(os.fsdecode(b"".join(piece.content())))
            _finish(path, description)
        else:
            with appearing_whole(path, unfinished, overwrite=False):
                with open(unfinished, "xb", opener=private) as file:
                    file.writelines(piece.content())
                    write_durably(file, b"")
                _finish(unfinished, description)
    sync_folder(path.parent)


def _finish(path: Path, description: _Description) -> None:
    description.access.give_to(path)
    if not description.is_link or os.utime in os.supports_follow_symlinks:
        times = (description.mtime_ns, description.mtime_ns)
        os.utime(path, ns=times, follow_symlinks=not description.is_link)


def _make_folders(path: Path, accesses: list[Access]) -> None:
    """Make the folders that lead to a path, with the permissions that they had."""
    for depth, folder in reversed(list(enumerate(path.parents))):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            if depth < len(accesses):
                accesses[depth].give_to(folder)
            sync_folder(folder.parent)

"""The file system, as the holder of the files that belong to one session each."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.archive.storage.paths import shown, status_of
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.files import file_rule
from agentfootprint.frameworks.sessions.parts import FilePart, Session
from agentfootprint.shrink.holders.one_file import (
    Description,
    Stamp,
    content_of,
    create,
    describe,
    digest_of,
    is_being_written,
)
from agentfootprint.shrink.holders.placing import (
    PARTIAL,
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
                name, content = self._store.name_of(path), partial(content_of, path)
                yield Piece(self._place, name, describe(self._store, path, status), content)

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
            if not is_file or digest_of(content_of(path)) != digest_of(pieces[path].content()):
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
                create(path, described(piece, Description), piece.content())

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


def _stamps(share: Share) -> dict[Path, Stamp]:
    return {part.path: Stamp(status) for part in _files(share) if (status := status_of(part.path))}


def _reason_to_leave(share: Share, stamps: dict[Path, Stamp], open_files: OpenFiles) -> str | None:
    last = share.session.last
    for part in _files(share):
        if part.path not in stamps:
            return CHANGED
        status = stamps[part.path].status
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return f"{shown(part.path)} is not an ordinary file"
        if status.st_size != part.bytes or (last is not None and status.st_mtime > last):
            return CHANGED
        if open_files.include([SourceFile(part.path, b"", status)]) or is_being_written(part.path):
            return f"a process has {shown(part.path)} open"
        if not os.access(part.path.parent, os.W_OK):
            return f"you may not remove {shown(part.path)}"
    return None


def _in_removal_order(share: Share) -> list[Path]:
    """Files that tell of the session go last, and its own after its sub-agents'.

    What a kill leaves is then still known by the same id, time and metadata.
    """
    rules = profiles()[share.session.tool].sessions

    def tells(path: Path) -> bool:
        match = file_rule(rules, path) if rules else None
        return bool(match and (match[0].metadata or match[0].time or match[0].needs))

    return sorted((part.path for part in reversed(_files(share))), key=tells)

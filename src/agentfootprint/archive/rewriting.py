"""Replacing snapshots with edited ones, and then purging what only the old ones held.

An object is never changed, so an edited snapshot is a new one that names those that it `replaces`.
All successors are committed before any old snapshot goes. Wherever a run stops, each snapshot is
therefore there in one form or both, and the next `Rewriter.finish` completes the work.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from agentfootprint.archive.adding.commit import commit
from agentfootprint.archive.chunks.chunk_writer import ChunkWriter
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.chunks.segments import read_file, write_segment
from agentfootprint.archive.format import paging
from agentfootprint.archive.format.snapshot import Segment, Snapshot, SnapshotEntry
from agentfootprint.archive.prune import prune_under
from agentfootprint.archive.restoring.plan import check_listing
from agentfootprint.archive.storage.backends import NoRoomError
from agentfootprint.archive.storage.leases import Lease
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.archive.streams import in_segments
from agentfootprint.core.errors import DamageError

Edits = Mapping[bytes, SnapshotEntry | None]
"""By path, the entry that takes an entry's place, or None if it goes."""

_PACK_BYTES = 8 << 20


@contextmanager
def rewriting(repository: Repository) -> Iterator["Rewriter"]:
    """A rewriter, under the exclusive lease. Nothing is deleted until its `finish`."""
    with Lease(repository.backend, exclusive=True) as lease:
        yield Rewriter(repository, lease)


class Rewriter:
    """`store` each file's new content, `replace` each snapshot, and at last `finish`."""

    def __init__(self, repository: Repository, lease: Lease) -> None:
        self._repository, self._lease = repository, lease
        self._writer: ChunkWriter | None = None

    def store(self, entry: SnapshotEntry, content: Iterable[bytes]) -> SnapshotEntry:
        """Store new content, and give a file's entry that has the old one's name, mode and time."""
        if self._writer is None:
            self._writer = ChunkWriter(self._repository, pack_bytes=_PACK_BYTES)
        segments: list[Segment] = []
        size = page_size = 0
        for data in in_segments(content):
            page_size = page_size if segments else paging.page_size(data[:100])
            segments.append(write_segment(self._writer, data, len(segments), page_size))
            size += len(data)
        return replace(entry, kind="file", target=b"", size=size, segments=tuple(segments))

    def replace(self, snapshot_id: str, edits: Edits) -> str | None:
        """Commit a snapshot's successor, once its new content has been read back.

        Returns its id, or None if no file is left, in which case `finish` deletes it too.
        """
        if self._writer:
            self._writer.finish()
        packs = Packs(self._repository)
        for entry in filter(None, edits.values()):
            deque(read_file(packs, entry), maxlen=0)
        successor = _successor(snapshot_id, self._repository.load(snapshot_id), edits)
        check_listing(successor.entries)
        successor_id = commit(self._repository, successor, self._lease)
        return successor_id if successor.entries else None

    def finish(self) -> None:
        """Delete every snapshot that has a successor, and every chunk that no snapshot needs."""
        if self._writer:  # An edit that was given up must not write a pack after the purge.
            self._writer.finish()
        self._writer = None
        successors = successors_in(self._repository)
        emptied = (
            each for each in set(successors.values()) if not self._repository.load(each).entries
        )
        for snapshot_id in [*successors, *emptied]:
            self._lease.confirm()
            self._repository.backend.delete(f"snapshots/{snapshot_id}")
        if no_room := prune_under(self._repository, self._lease).warnings:
            raise NoRoomError(no_room[0].replace("prune again", "run the command again"))


def successors_in(repository: Repository) -> dict[str, str]:
    """The snapshots that an unfinished run has left beside their successors, each with that one."""
    ids = repository.snapshot_ids()
    successors: dict[str, str] = {}
    for snapshot_id in ids:
        with suppress(DamageError):
            replaced = set(repository.head(snapshot_id).replaces).intersection(ids)
            successors |= dict.fromkeys(replaced, snapshot_id)
    return successors


def _successor(snapshot_id: str, old: Snapshot, edits: Edits) -> Snapshot:
    """The snapshot after the edits. Its time and flags stay, so retention treats it as before."""
    entries = list(_edited(old.entries, edits))
    replaces = [*old.replaces, snapshot_id]
    if all(entry.kind == "folder" for entry in entries):
        return Snapshot(old.time_ns, old.host, [], False, [], replaces=replaces)
    # A source that was one session's own file or folder goes with it.
    gone = {path for path, entry in edits.items() if entry is None}
    sources = [each for each in old.sources if old.made_by or each.split(b"/")[-1] not in gone]
    return replace(old, entries=entries, sources=sources, replaces=replaces)


def _edited(entries: list[SnapshotEntry], edits: Edits) -> Iterator[SnapshotEntry]:
    """A hard link that is not edited itself keeps its bytes, even if the file it named is."""
    orphaned = {entry.path: entry for entry in entries if entry.path in edits}
    heirs: dict[bytes, bytes] = {}
    for entry in entries:
        if entry.path in edits:
            yield from filter(None, [edits[entry.path]])
        elif entry.kind != "hardlink" or entry.target not in orphaned:
            yield entry
        elif entry.target in heirs:
            yield replace(entry, target=heirs[entry.target])
        else:
            heirs[entry.target] = entry.path
            yield replace(orphaned[entry.target], path=entry.path)

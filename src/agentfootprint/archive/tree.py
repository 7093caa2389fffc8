"""A snapshot as a tree that `scan` and `history` can read, without restoring it."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import BinaryIO

from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.chunks.segments import read_segment
from agentfootprint.archive.format.snapshot import SEGMENT_BYTES, SnapshotEntry
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import DamageError
from agentfootprint.sources.files.seekable import open_pieces
from agentfootprint.sources.files.tree import File

_SEGMENTS_HELD = 3  # A database is read at its root, a leaf and an overflow page in turn.


class SnapshotTree:
    """The `Tree` of a snapshot's files. Each segment is rebuilt when it is read."""

    def __init__(self, repository: Repository, snapshot_id: str) -> None:
        self.repository, self.id = repository, snapshot_id

    def __reduce__(self) -> tuple[object, ...]:
        # A worker loads the listing and the packs for itself, so they are not pickled.
        return SnapshotTree, (self.repository, self.id)

    def __str__(self) -> str:
        return f"{self.repository.backend.location}, snapshot {self.id}"

    @cached_property
    def _entries(self) -> dict[str, SnapshotEntry]:
        entries = self.repository.load(self.id).entries
        return {entry.relative: entry for entry in entries if entry.kind == "file"}

    @cached_property
    def _packs(self) -> Packs:
        return Packs(self.repository)

    def files(self) -> Iterator[File]:
        for address, entry in self._entries.items():
            yield File(self, entry.name, address, entry.size, entry.size, entry.mtime_ns / 1e9)

    def open(self, file: File) -> BinaryIO:
        return open_entry(self._packs, self._entries[file.address])

    def local_path(self, file: File) -> None:
        return None


def open_entry(packs: Packs, entry: SnapshotEntry) -> BinaryIO:
    """A file of a snapshot as a seekable stream. Damage shows as an OSError."""

    @lru_cache(_SEGMENTS_HELD)
    def segment(number: int) -> bytes:
        try:
            return read_segment(packs, entry, number)
        except DamageError as error:
            raise OSError(0, str(error)) from None

    return open_pieces(entry.size, SEGMENT_BYTES, segment)

"""A snapshot as a tree that `scan` and `history` can read, without restoring it."""

import io
import os
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

from agentfootprint.archive.packs import Packs
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.segments import read_segment
from agentfootprint.archive.snapshot import SEGMENT_BYTES, Entry
from agentfootprint.core.errors import DamageError
from agentfootprint.sources.tree import File

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SEGMENTS_HELD = 3  # A database is read at its root, a leaf and an overflow page in turn.


class SnapshotTree:
    def __init__(self, repository: Repository, snapshot_id: str) -> None:
        self._repository, self._id = repository, snapshot_id

    def __reduce__(self) -> tuple[object, ...]:
        return SnapshotTree, (self._repository, self._id)  # Not the listing, nor cached packs.

    def __str__(self) -> str:
        return f"{self._repository.backend.location}, snapshot {self._id}"

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        entries = self._repository.load(self._id).entries
        return {entry.relative: entry for entry in entries if entry.kind == "file"}

    @cached_property
    def _packs(self) -> Packs:
        return Packs(self._repository)

    def files(self) -> Iterator[File]:
        for address, entry in self._entries.items():
            yield File(self, entry.name, address, entry.size, entry.size, entry.mtime_ns / 1e9)

    def open(self, file: File) -> BinaryIO:
        return io.BufferedReader(_Stream(self._packs, self._entries[file.address]))

    def local_path(self, file: File) -> None:
        return None


class _Stream(io.RawIOBase):
    def __init__(self, packs: Packs, entry: Entry) -> None:
        self._packs, self._entry, self._at = packs, entry, 0
        self._held: dict[int, bytes] = {}

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._entry.size)[whence]
        return self._at

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._at >= self._entry.size:
            return 0
        index, start = divmod(self._at, SEGMENT_BYTES)
        try:
            data = self._held.pop(index, None) or read_segment(self._packs, self._entry, index)
        except DamageError as error:
            raise OSError(0, str(error)) from None
        if len(self._held) == _SEGMENTS_HELD:
            del self._held[next(iter(self._held))]
        self._held[index] = data
        target = memoryview(buffer)
        piece = memoryview(data)[start : start + len(target)]
        target[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)

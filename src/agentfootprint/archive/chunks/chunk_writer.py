"""Storing bytes as chunks. Each chunk that the repository lacks goes into a new pack."""

import secrets
from collections import deque
from concurrent.futures import Future
from functools import partial
from threading import Event
from typing import Self

import numpy as np

from agentfootprint.archive.chunks.index import ChunkIndex
from agentfootprint.archive.chunks.packs import PackContents, Packs, write_pack
from agentfootprint.archive.format.snapshot import Run
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.chunking import archive_chunker
from agentfootprint.core.errors import DamageError
from agentfootprint.core.executors import background

_PACK_BYTES = 32 << 20
_ORDINAL_BITS = 24
_FIRST_HUNGRY_LEVEL = 13  # From here, two compressors at once take too much memory.


class _OpenPack:
    """A pack that is still being filled, in memory."""

    def __init__(self, slot: int) -> None:
        self.slot = slot
        self.ids: list[bytes] = []
        self.sizes: list[int] = []
        self.body = bytearray()


class ChunkWriter:
    """Cuts bytes into chunks, stores the new ones, and says where all of them lie.

    To keep the index small, a chunk's position is one integer. Its high bits are its pack's slot in
    `_origins`, and its low bits are its ordinal in that pack.
    """

    def __init__(
        self, repository: Repository, level: int | None = None, pack_bytes: int | None = None
    ) -> None:
        self.stored_bytes = 0
        self.warnings: list[str] = []
        self._repository, self._level = repository, level
        self._pack_bytes = pack_bytes or _PACK_BYTES
        self._chunker = archive_chunker()
        self._packs = Packs(repository)
        self._origins: list[str] = []
        self._unchecked: set[int] = set()
        """The slots of earlier packs, until they are read."""
        self._open: dict[str, _OpenPack] = {}
        self._writing: deque[Future[int]] = deque()
        self._cancelled = Event()
        self._index = self._read_index()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cancelled.set()  # After `finish`, there is nothing left to cancel.

    def _read_index(self) -> ChunkIndex:
        """Index the chunks of every pack, from the headers alone."""
        ids, positions = [], [np.empty(0, np.int64)]
        for origin in self._packs.editions:
            try:
                header = self._packs.header(self._packs.fullest(origin))
            except DamageError as error:
                self._warn_of(error)
                continue
            slot = len(self._origins)
            ids.append(header.ids)
            positions.append(np.flatnonzero(header.lengths) + (slot << _ORDINAL_BITS))
            self._origins.append(origin)
            self._unchecked.add(slot)
        return ChunkIndex(b"".join(ids), np.concatenate(positions))

    def _warn_of(self, error: DamageError) -> None:
        self.warnings.append(
            f"{error}, so this snapshot shares nothing with it. Older ones may be affected: "
            "run `agentfootprint archive repair`."
        )

    def _sound_positions(self, ids: list[bytes]) -> list[int]:
        """Each chunk's position in a pack that is known to be sound, or -1.

        A new snapshot must not share a chunk with a damaged pack. So the first time that the index
        points into an earlier pack, the whole pack is read and checked.
        """
        while True:
            positions = self._index.settled_positions(ids)
            slots = self._unchecked.intersection(
                position >> _ORDINAL_BITS for position in positions
            )
            if not slots:
                return positions
            for slot in slots:
                self._check(slot)

    def _check(self, slot: int) -> None:
        """Check a pack's seals. If it is damaged, its chunks leave the index."""
        self._unchecked.remove(slot)
        try:
            self._packs.unseal(self._packs.fullest(self._origins[slot]))
        except DamageError as error:
            self._warn_of(error)
            self._index.drop(range(slot << _ORDINAL_BITS, (slot + 1) << _ORDINAL_BITS))

    def write(self, data: bytes, shelf: str) -> tuple[Run, ...]:
        """Store the data, and return the runs of chunks that give it back.

        New chunks of different shelves never share a pack. That keeps recipes apart from data, so
        that they can be read without decompressing the data.
        """
        recent = self._index.recent
        chunks = self._chunker.pieces(data)
        ids = list(map(self._repository.seal.chunk_id, chunks))
        spans: list[list[int]] = []
        for chunk, chunk_id, position in zip(chunks, ids, self._sound_positions(ids), strict=True):
            if position < 0:
                position = recent.get(chunk_id, -1)
            if position < 0:
                position = recent[chunk_id] = self._add(chunk, chunk_id, shelf)
            if spans and spans[-1][1] == position:  # It lies right after the last chunk.
                spans[-1][1] += 1
            else:
                spans.append([position, position + 1])
        return tuple(
            (self._origins[start >> _ORDINAL_BITS], start % (1 << _ORDINAL_BITS), end - start)
            for start, end in spans
        )

    def _add(self, chunk: memoryview, chunk_id: bytes, shelf: str) -> int:
        """Put a new chunk in its shelf's open pack, and return its position."""
        if shelf in self._open and len(self._open[shelf].body) + len(chunk) > self._pack_bytes:
            self._close(self._open.pop(shelf))
        if shelf not in self._open:
            self._open[shelf] = _OpenPack(len(self._origins))
            self._origins.append(secrets.token_hex(8))
        pack = self._open[shelf]
        pack.ids.append(chunk_id)
        pack.sizes.append(len(chunk))
        pack.body += chunk
        return (pack.slot << _ORDINAL_BITS) + len(pack.ids) - 1

    def _close(self, pack: _OpenPack) -> None:
        """Begin compressing and storing a full pack, beside the thread that fills the next."""
        self._wait(leave=0 if self._level and self._level >= _FIRST_HUNGRY_LEVEL else 1)
        contents = PackContents(
            np.array(pack.sizes, "<u2").tobytes(), b"".join(pack.ids), pack.body
        )
        origin = self._origins[pack.slot]
        write = partial(
            write_pack, self._repository, origin, contents, self._level, self._cancelled
        )
        self._writing.append(background.start(write))

    def _wait(self, leave: int) -> None:
        """Wait until no more than `leave` packs are being written."""
        while len(self._writing) > leave:
            self.stored_bytes += background.result_of(self._writing.popleft())

    def finish(self) -> None:
        """Write the packs that are still open. Every chunk is durable once this returns."""
        while self._open:
            _, pack = self._open.popitem()
            self._close(pack)
        self._wait(leave=0)

"""Bytes in, runs out: each chunk that the repository lacks goes into a pack."""

import secrets
from collections import deque
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np
from blake3 import blake3

from agentfootprint.archive.index import ChunkIndex
from agentfootprint.archive.packs import ID_BYTES, Header, Packs, write_pack
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.snapshot import Run
from agentfootprint.core.chunking import archive_chunker
from agentfootprint.core.errors import DamageError

_PACK_BYTES = 32 << 20
_ORDINAL_BITS = 24
_FIRST_HUNGRY_LEVEL = 13  # From here, two compressors at once take too much memory.


class _OpenPack:
    def __init__(self, slot: int) -> None:
        self.slot = slot
        self.ids: list[bytes] = []
        self.sizes: list[int] = []
        self.body = bytearray()


class ChunkWriter:
    """A chunk's place is one integer: its pack's slot in `_origins`, then its ordinal."""

    def __init__(self, repository: Repository, level: int, threads: Executor) -> None:
        self.stored_bytes = 0
        self.warnings: list[str] = []
        self._repository, self._level, self._threads = repository, level, threads
        self._chunker = archive_chunker()
        self._origins: list[str] = []
        self._open: dict[str, _OpenPack] = {}
        self._writing: deque[Future[int]] = deque()
        self._index = self._read_index(Packs(repository))

    def _read_index(self, packs: Packs) -> ChunkIndex:
        ids, places = [], [np.empty(0, np.int64)]
        for origin in packs.editions:
            try:
                header = packs.header(packs.fullest(origin))
            except DamageError as error:
                self.warnings.append(f"{error}, so nothing is shared with it. Run verify.")
                continue
            ids.append(header.ids)
            places.append(np.flatnonzero(header.lengths) + (len(self._origins) << _ORDINAL_BITS))
            self._origins.append(origin)
        return ChunkIndex(b"".join(ids), np.concatenate(places))

    def write(self, data: bytes, shelf: str) -> tuple[Run, ...]:
        """New chunks of different shelves never share a pack."""
        key, recent = self._repository.seal.id_key, self._index.recent
        hasher = partial(blake3, key=key) if key else blake3
        chunks = [chunk.data for chunk in self._chunker.cut(data)]
        ids = [hasher(chunk).digest(ID_BYTES) for chunk in chunks]
        spans: list[list[int]] = []
        for chunk, chunk_id, place in zip(chunks, ids, self._index.settled(ids), strict=True):
            if place < 0 and (place := recent.get(chunk_id, -1)) < 0:
                place = recent[chunk_id] = self._add(chunk, chunk_id, shelf)
            if spans and spans[-1][1] == place:
                spans[-1][1] += 1
            else:
                spans.append([place, place + 1])
        return tuple(
            (self._origins[start >> _ORDINAL_BITS], start % (1 << _ORDINAL_BITS), end - start)
            for start, end in spans
        )

    def _add(self, chunk: memoryview, chunk_id: bytes, shelf: str) -> int:
        if shelf in self._open and len(self._open[shelf].body) + len(chunk) > _PACK_BYTES:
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
        self._wait(leave=int(self._level < _FIRST_HUNGRY_LEVEL))
        header = Header(np.array(pack.sizes, "<u2").tobytes(), b"".join(pack.ids), self._level)
        origin = self._origins[pack.slot]
        work = self._threads.submit(write_pack, self._repository, origin, header, pack.body)
        self._writing.append(work)

    def _wait(self, leave: int) -> None:
        while len(self._writing) > leave:
            self.stored_bytes += self._writing.popleft().result()

    def finish(self) -> None:
        """Every chunk is durable once this returns."""
        while self._open:
            self._close(self._open.popitem()[1])
        self._wait(leave=0)

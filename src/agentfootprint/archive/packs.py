"""Packs: chunks compressed together, and found by origin and ordinal."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentfootprint.archive.compression import compress, decompress
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.snapshot import Run
from agentfootprint.core.errors import DamageError

ID_BYTES = 16
_NAME = re.compile(r"packs/([0-9a-f]{16})-[0-9a-f]{8}")
_USUAL_HEADER = 1 << 18
_LARGEST_BODY = 1 << 28
_CACHE_BYTES = 100 << 20
_PACKS_IN_VIEW = 3


class Header(msgspec.Struct):
    sizes: bytes
    ids: bytes
    level: int

    @property
    def lengths(self) -> NDArray[np.uint16]:
        return np.frombuffer(self.sizes, "<u2")


def write_pack(repository: Repository, origin: str, header: Header, body: bytes | bytearray) -> int:
    name, seal = f"packs/{origin}-{secrets.token_hex(4)}", repository.seal.seal
    front = seal(f"{name}#header", msgspec.msgpack.encode(header))
    back = seal(f"{name}#body", compress(body, header.level))
    repository.backend.put(name, len(front).to_bytes(4, "little") + front + back)
    return 4 + len(front) + len(back)


class Packs:
    """Reads packs on demand, and keeps the last few."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._cache: dict[str, tuple[Header, list[int], bytes]] = {}
        self._damaged: dict[str, str] = {}
        self.checked: set[str] = set()
        self._list()

    def _list(self) -> None:
        self.sizes = self._repository.backend.list("packs")
        self.editions: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self.sizes):
            if found := _NAME.fullmatch(name):
                self.editions[found[1]].append(name)

    def fullest(self, origin: str) -> str:
        names = self.editions.get(origin)
        if not names:
            raise DamageError(f"packs/{origin} is missing")
        return names[0] if len(names) == 1 else max(names, key=lambda n: len(self.header(n).ids))

    def header(self, name: str) -> Header:
        data = self._repository.read(name, _USUAL_HEADER) if self.sizes[name] else b""
        if len(data) < (end := _header_end(data)) <= self.sizes[name]:
            data = self._repository.read(name, end)
        return self._open_header(name, data)

    def _open_header(self, name: str, data: bytes) -> Header:
        opened = self._repository.seal.open(f"{name}#header", data[4 : _header_end(data)])
        try:
            header = msgspec.msgpack.decode(opened, type=Header)
            if len(header.ids) != ID_BYTES * np.count_nonzero(header.lengths):
                raise ValueError
        except ValueError:
            raise DamageError(f"{name} is damaged") from None
        return header

    def load(self, name: str) -> tuple[Header, list[int], bytes]:
        """The header, where each ordinal's chunk starts, and the chunks."""
        self.checked.add(name)
        data = self._repository.read(name)
        header = self._open_header(name, data)
        starts = [0, *np.cumsum(header.lengths, dtype=np.int64).tolist()]
        frame = self._repository.seal.open(f"{name}#body", data[_header_end(data) :])
        return header, starts, decompress(frame, min(starts[-1], _LARGEST_BODY), name)

    def _cached(self, origin: str) -> tuple[Header, list[int], bytes]:
        if origin in self._damaged:
            raise DamageError(self._damaged[origin])
        if (pack := self._cache.pop(origin, None)) is None:
            while sum(len(held[2]) for held in self._cache.values()) > _CACHE_BYTES:
                del self._cache[next(iter(self._cache))]
            try:
                pack = self._load_current(origin)
            except DamageError as error:
                self._damaged[origin] = str(error)
                raise
        self._cache[origin] = pack
        return pack

    def _load_current(self, origin: str) -> tuple[Header, list[int], bytes]:
        try:
            return self.load(self.fullest(origin))
        except DamageError:
            self._list()  # Readers take no lease, so a prune may have replaced it.
            return self.load(self.fullest(origin))

    def join(self, runs: Sequence[Run], limit: int) -> bytes:
        """Each pack is opened once, however the runs interleave."""
        by_origin = defaultdict(list)
        for position, (origin, first, count) in enumerate(runs):
            by_origin[origin].append((position, first, first + count))
        pieces: list[bytes | memoryview] = [b""] * len(runs)
        for origin, wanted in by_origin.items():
            header, starts, body = self._cached(origin)
            lengths, pruned = header.lengths, not header.lengths.all()
            # A view saves a copy, but keeps its whole pack in memory.
            source = memoryview(body) if len(by_origin) <= _PACKS_IN_VIEW else body
            for position, first, end in wanted:
                if not 0 <= first < end < len(starts) or (pruned and not lengths[first:end].all()):
                    raise DamageError(f"packs/{origin} lacks chunks that are needed")
                pieces[position] = source[starts[first] : starts[end]]
                if (limit := limit - len(pieces[position])) < 0:
                    raise DamageError("a recipe gives more bytes than it may")
        return b"".join(pieces)


def _header_end(data: bytes) -> int:
    return 4 + int.from_bytes(data[:4], "little")

"""Packs: chunks that are compressed together, as one object.

A chunk's address is its pack's *origin*, a random id, and its *ordinal*, its number within the
pack. Pruning or repairing a pack writes a new *edition* with the same origin and ordinals, so no
snapshot ever has to be rewritten.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from agentfootprint.archive.format.compression import compress, compress_suitably, decompress
from agentfootprint.archive.format.sealing import ID_BYTES
from agentfootprint.archive.format.snapshot import Run
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import DamageError
from agentfootprint.core.executors import background

LARGEST_BODY = 1 << 28
_NAME = re.compile(r"\w+/([0-9a-f]{16})-[0-9a-f]{8}")
_USUAL_HEADER = 1 << 18
_CACHE_BYTES = 100 << 20
_PACKS_IN_VIEW = 3
_MOST_COMING = 2


class PackHeader(msgspec.Struct):
    """The list of a pack's chunks. Its fields' names are part of the stored format."""

    sizes: bytes
    """Two bytes for each ordinal. A size of 0 means that the chunk was pruned or lost."""
    ids: bytes
    """The ids of the chunks that are present, one after another."""
    level: Annotated[int, msgspec.Meta(ge=1, le=22)]

    @property
    def lengths(self) -> NDArray[np.uint16]:
        return np.frombuffer(self.sizes, "<u2")

    def ids_by_ordinal(self) -> dict[int, bytes]:
        """The ids of the chunks that are present."""
        ordinals = np.flatnonzero(self.lengths).tolist()
        ids = (self.ids[at : at + ID_BYTES] for at in range(0, len(self.ids), ID_BYTES))
        return dict(zip(ordinals, ids, strict=True))


class PackContents(NamedTuple):
    """A pack that is yet to be compressed. `sizes` and `ids` are as in its header."""

    sizes: bytes
    ids: bytes
    body: bytes | bytearray


class LoadedPack(NamedTuple):
    """A pack that has been checked and decompressed."""

    header: PackHeader
    starts: list[int]
    """Where each ordinal's chunk starts in `body`, and then where the last one ends."""
    body: bytes


def origin_of(name: str) -> str:
    """The origin in a pack's name, or "" if it is the name of something else."""
    found = _NAME.fullmatch(name)
    return found[1] if found else ""


def split_pack(pack: bytes) -> tuple[bytes, bytes]:
    """The sealed header and the sealed body."""
    return pack[4 : _header_end(pack)], pack[_header_end(pack) :]


def decode_header(name: str, data: bytes) -> PackHeader:
    """Decode the unsealed header of the pack called `name`, or raise DamageError."""
    try:
        header = msgspec.msgpack.decode(data, type=PackHeader)
        if len(header.ids) != ID_BYTES * np.count_nonzero(header.lengths):
            raise ValueError
    except (ValueError, RecursionError):
        raise DamageError(f"{name} is damaged") from None
    return header


def write_pack(
    repository: Repository,
    origin: str,
    contents: PackContents,
    level: int | None = None,
    cancelled: Event | None = None,
) -> int:
    """Store a new edition, and return its size. Without a `level`, the body decides it."""
    sizes, ids, body = contents
    if level is None:
        level, frame = compress_suitably(body, cancelled)
    else:
        frame = compress(body, level, cancelled)
    header = PackHeader(sizes, ids, level)
    name = f"packs/{origin}-{secrets.token_hex(4)}"
    sealed_header = repository.seal.seal(f"{name}#header", msgspec.msgpack.encode(header))
    sealed_body = repository.seal.seal(f"{name}#body", frame)
    pack = len(sealed_header).to_bytes(4, "little") + sealed_header + sealed_body
    repository.backend.put(name, pack)
    return len(pack)


def write_chunks(repository: Repository, origin: str, chunks: dict[int, bytes]) -> None:
    """Store a new edition that has these chunks at these ordinals."""
    ordinals = sorted(chunks)
    in_order = [chunks[ordinal] for ordinal in ordinals]
    lengths = np.zeros(ordinals[-1] + 1, "<u2")
    lengths[ordinals] = list(map(len, in_order))
    ids = b"".join(map(repository.seal.chunk_id, in_order))
    write_pack(repository, origin, PackContents(lengths.tobytes(), ids, b"".join(in_order)))


class Packs:
    """A repository's packs. It reads them on demand, and caches the last few."""

    def __init__(self, repository: Repository, cache_bytes: int | None = None) -> None:
        self._repository = repository
        self._cache_bytes = cache_bytes or _CACHE_BYTES
        self._cache: dict[str, LoadedPack] = {}
        """By origin, with the least recently used first."""
        self._coming: dict[str, Future[LoadedPack]] = {}
        """By origin, the packs that other threads are loading."""
        self._damaged: dict[str, str] = {}
        """For each origin that failed to load, the error's message."""
        self.checked: set[str] = set()
        """The names of the packs whose seals have been checked, whatever the outcome."""
        self._list_packs()

    def _list_packs(self) -> None:
        self.sizes = self._repository.backend.list("packs")
        self.editions: dict[str, list[str]] = {}
        self._lengths: dict[str, NDArray[np.uint16]] = {}
        self._without_header: set[str] = set()
        for name in sorted(self.sizes):
            if origin := origin_of(name):
                self.editions.setdefault(origin, []).append(name)

    def smallest_first(self, origin: str) -> list[str]:
        """A pack's editions, by their number of chunks."""
        names = self.editions.get(origin, [])
        if len(names) == 1:
            return names
        return sorted(names, key=lambda name: len(self.header(name).ids))

    def fullest(self, origin: str) -> str:
        """The name of the edition with the most chunks, which holds all that the others do."""
        if origin not in self.editions:
            raise DamageError(f"packs/{origin} is missing")
        return self.smallest_first(origin)[-1]

    def lengths(self, origin: str) -> NDArray[np.uint16]:
        """The size of each ordinal's chunk in the fullest edition."""
        if origin not in self._lengths:
            self._lengths[origin] = self.header(self.fullest(origin)).lengths
        return self._lengths[origin]

    def holds(self, run: Run) -> bool:
        """Whether a sound header lists every chunk of the run. The body is not read."""
        origin, first, count = run
        if origin in self._without_header:
            return False
        try:
            return int(np.count_nonzero(self.lengths(origin)[first : first + count])) == count
        except DamageError:
            self._without_header.add(origin)
            return False

    def header(self, name: str) -> PackHeader:
        """An edition's header, which is read without its body."""
        data = self._repository.read(name, _USUAL_HEADER) if self.sizes[name] else b""
        end = _header_end(data)
        if len(data) < end <= self.sizes[name]:  # It is longer than usual.
            data = self._repository.read(name, end)
        sealed_header, _ = split_pack(data)
        return decode_header(name, self._repository.seal.open(f"{name}#header", sealed_header))

    def unseal(self, name: str) -> tuple[PackHeader, bytes]:
        """The header and the compressed body, once both are known to be as they were written."""
        self.checked.add(name)
        seal = self._repository.seal
        sealed_header, sealed_body = split_pack(self._repository.read(name))
        header = decode_header(name, seal.open(f"{name}#header", sealed_header))
        return header, seal.open(f"{name}#body", sealed_body)

    def load(self, name: str) -> LoadedPack:
        """Read, check and decompress an edition."""
        header, frame = self.unseal(name)
        starts = [0, *np.cumsum(header.lengths, dtype=np.int64).tolist()]
        if starts[-1] > LARGEST_BODY:
            raise DamageError(f"{name} is damaged")
        return LoadedPack(header, starts, decompress(frame, starts[-1], name))

    def chunks(self, name: str) -> dict[int, bytes]:
        """An edition's chunks, by ordinal."""
        header, starts, body = self.load(name)
        ordinals = np.flatnonzero(header.lengths).tolist()
        return {ordinal: body[starts[ordinal] : starts[ordinal + 1]] for ordinal in ordinals}

    def empty_cache(self) -> None:
        self._cache.clear()
        self._coming.clear()

    def load_ahead(self, runs: Sequence[Run]) -> None:
        """Begin loading the first few packs of runs that will be asked for soon."""
        for origin in dict.fromkeys(origin for origin, _, _ in runs):
            is_known = origin in self._cache or origin in self._coming or origin in self._damaged
            if not is_known and len(self._coming) < _MOST_COMING:
                self._coming[origin] = background.start(partial(self.load, self.fullest(origin)))

    def _cached(self, origin: str) -> LoadedPack:
        if origin in self._damaged:
            raise DamageError(self._damaged[origin])
        if (pack := self._cache.pop(origin, None)) is None:
            while sum(len(held.body) for held in self._cache.values()) > self._cache_bytes:
                del self._cache[next(iter(self._cache))]
            try:
                pack = self._load_current(origin)
            except DamageError as error:
                self._damaged[origin] = str(error)
                raise
        self._cache[origin] = pack
        return pack

    def _load_current(self, origin: str) -> LoadedPack:
        coming = self._coming.pop(origin, None)
        with suppress(DamageError):
            return background.result_of(coming) if coming else self.load(self.fullest(origin))
        # Readers take no lease, so a prune may have replaced this edition since we listed it.
        self._list_packs()
        return self.load(self.fullest(origin))

    def join(self, runs: Sequence[Run], limit: int) -> bytes:
        """The bytes of some runs, which must come to no more than `limit`.

        Each pack is opened once, however the runs interleave.
        """
        by_origin = defaultdict(list)
        for position, (origin, first, count) in enumerate(runs):
            by_origin[origin].append((position, first, first + count))
        pieces: list[bytes | memoryview] = [b""] * len(runs)
        for origin, wanted in by_origin.items():
            header, starts, body = self._cached(origin)
            lengths = header.lengths
            has_gaps = not lengths.all()
            # A view saves a copy, but keeps its whole pack in memory.
            source = memoryview(body) if len(by_origin) <= _PACKS_IN_VIEW else body
            for position, first, end in wanted:
                is_in_range = 0 <= first < end < len(starts)
                if not is_in_range or (has_gaps and not lengths[first:end].all()):
                    raise DamageError(f"packs/{origin} lacks chunks that are needed")
                pieces[position] = source[starts[first] : starts[end]]
                limit -= len(pieces[position])
                if limit < 0:
                    raise DamageError("a recipe gives more bytes than it may")
        return b"".join(pieces)


def _header_end(data: bytes) -> int:
    return 4 + int.from_bytes(data[:4], "little")

"""Distinct bytes, counted in bounded memory and mergeable in any order."""

import math
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from agentfootprint.core.chunking import Chunker

UInt64Array = NDArray[np.uint64]

CAPACITY = 1 << 21
MERGES_PER_CAPACITY = 8
"""How often merged items are compacted. That takes several times the memory of those it sorts."""
_SIZE_BITS = np.uint64(0xFFFF)


def is_in_sample(
    hashes: UInt64Array, sizes: NDArray[np.unsignedinteger[Any]], threshold: int
) -> NDArray[np.bool_]:
    """A mask of the items that a sample keeps: each with a chance of size / threshold.

    This is priority sampling. An item's hash decides, so every copy of it gets the same verdict
    on every worker, and samples merge.
    """
    return hashes * (threshold / 2.0**64) < sizes


def first_of_each(keys: UInt64Array) -> NDArray[np.bool_]:
    """A mask of the first key in each run of equal keys."""
    firsts = np.ones(len(keys), dtype=np.bool_)
    firsts[1:] = keys[1:] != keys[:-1]
    return firsts


def chunks_of(values: Sequence[bytes], chunker: Chunker) -> Sequence[bytes | memoryview]:
    """The chunks of each value. Most values are short, and are one chunk as they are."""
    minimum, cut = chunker.minimum, chunker.pieces
    if max(map(len, values), default=0) <= minimum:
        return values
    chunks: list[bytes | memoryview] = [value for value in values if len(value) <= minimum]
    chunks += [chunk for value in values if len(value) > minimum for chunk in cut(value)]
    return chunks


def hashes_and_sizes(items: Sequence[bytes | memoryview]) -> "tuple[array[int], array[int]]":
    return array("Q", list(map(xxh3_64_intdigest, items))), array("Q", list(map(len, items)))


class Fingerprints:
    """A set of chunks, which tells how many of the `total` bytes that were added are distinct.

    A chunk's fingerprint has 48 bits of its hash and 16 of its size. Past its capacity the set
    keeps a sample.
    """

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.total = 0
        self._capacity = capacity
        self._threshold = 1
        self._new_hashes, self._new_sizes = array("Q"), array("Q")
        self._sorted_runs: list[UInt64Array] = [np.empty(0, np.uint64)]
        self._merged_since_compacting = 0

    def add_values(self, values: Sequence[bytes], chunker: Chunker, copies: int = 1) -> None:
        self.add_chunks(chunks_of(values, chunker), copies)

    def add_blocks(self, blocks: Iterable[bytes], chunker: Chunker) -> None:
        """Add the chunks of one stream of bytes, which comes in blocks."""
        for chunks in chunker.cut_blocks(blocks):
            self.add_chunks(chunks)

    def add_chunks(self, chunks: Sequence[bytes | memoryview], copies: int = 1) -> None:
        self.add_hashed(*hashes_and_sizes(chunks), copies)

    def add_hashed(self, hashes: "array[int]", sizes: "array[int]", copies: int) -> None:
        self.total += sum(sizes) * copies
        self._new_sizes += sizes
        self._new_hashes += hashes
        if len(self._new_sizes) > self._capacity:
            self.compact()

    def merge(self, other: "Fingerprints") -> None:
        other.compact()
        self.total += other.total
        self._threshold = max(self._threshold, other._threshold)
        self._sorted_runs.append(self._sample(other._sorted_runs[0]))
        self._merged_since_compacting += len(self._sorted_runs[-1])
        if self._merged_since_compacting > self._capacity // MERGES_PER_CAPACITY:
            self.compact()

    def compact(self) -> None:
        """Bring all that was added or merged into one sorted run that fits the capacity."""
        if not self._new_sizes and len(self._sorted_runs) == 1:
            return
        new = (np.asarray(self._new_hashes) & ~_SIZE_BITS) | np.asarray(self._new_sizes)
        fingerprints = np.concatenate([*self._sorted_runs, new])
        self._new_hashes, self._new_sizes = array("Q"), array("Q")
        self._sorted_runs, self._merged_since_compacting = [], 0
        fingerprints.sort()
        fingerprints = fingerprints[first_of_each(fingerprints)]
        fingerprints = self._sample(fingerprints)
        while len(fingerprints) > self._capacity:
            self._threshold *= 2
            fingerprints = self._sample(fingerprints)
        self._sorted_runs = [fingerprints]

    def unique(self) -> tuple[int, float]:
        """The distinct bytes and their relative standard error, which is 0 unless sampled."""
        self.compact()
        sizes = self._sorted_runs[0].astype(np.uint16)
        # A chunk below the threshold also stands for those of its size that were dropped.
        small = sizes[sizes < self._threshold]
        dropped_bytes = self._threshold * len(small) - int(small.sum(dtype=np.uint64))
        estimate = min(int(sizes.sum(dtype=np.uint64)) + dropped_bytes, self.total)
        variance = self._threshold * dropped_bytes
        relative_error = math.sqrt(variance) / estimate if estimate else 0.0
        return estimate, relative_error

    def _sample(self, fingerprints: UInt64Array) -> UInt64Array:
        if self._threshold == 1:
            return fingerprints
        sizes = fingerprints.astype(np.uint16)  # The low bits, in a quarter of the memory.
        return fingerprints[is_in_sample(fingerprints, sizes, self._threshold)]

"""Sightings: where each value, or each piece of a value, is stored and how many times."""

from array import array
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from agentfootprint.measure.counters.fingerprints import (
    MERGES_PER_CAPACITY,
    UInt64Array,
    first_of_each,
    is_in_sample,
)

_FEWEST_BUFFERED = 1 << 16
_LOW_24_BITS = np.uint64((1 << 24) - 1)

# A table of sightings is one array, whose first index is one of the fields of `Sightings`.
_VALUE, _PLACE, _FILE, _SIZE, _COPIES = range(5)


class Sightings(NamedTuple):
    """A table, held as columns, with a row for each value at each place in each file.

    A value is given by its hash, and a place or file by its `stable_id`. A value's rows are
    adjacent.
    """

    value: UInt64Array
    place: UInt64Array
    file: UInt64Array
    size: UInt64Array
    copies: UInt64Array

    def where(self, kept: NDArray[np.bool_] | NDArray[np.intp]) -> "Sightings":
        """The rows that a mask or a list of positions selects."""
        return Sightings(*(column[kept] for column in self))


class SightingCounter:
    """Counts the sightings of values.

    Past `capacity` rows it keeps a sample, in which values of `threshold` bytes or more always
    stay. A smaller value in the sample stands for `threshold` bytes of values.
    """

    def __init__(self, capacity: int) -> None:
        self.threshold = 1
        self._capacity = capacity
        self._new_hashes, self._new_sizes = array("Q"), array("Q")
        self._new_runs: list[tuple[int, int, int, int]] = []
        """For each call of `add`: its place, file and copies, and how many values it gave."""
        self._tables: list[UInt64Array] = [np.empty((len(Sightings._fields), 0), np.uint64)]
        self._merged_since_compacting = 0

    def add(
        self, hashes: "array[int]", sizes: "array[int]", place_id: int, file_id: int, copies: int
    ) -> None:
        """Count values that are each stored `copies` times."""
        self._new_hashes += hashes
        self._new_sizes += sizes
        self._new_runs.append((place_id, file_id, copies, len(hashes)))
        if len(self._new_sizes) > max(self._capacity, _FEWEST_BUFFERED):
            self.compact()

    def merge(self, other: Self) -> None:
        other.compact()
        self.threshold = max(self.threshold, other.threshold)
        self._tables.append(self._sample(other._tables[0]))
        self._merged_since_compacting += self._tables[-1].shape[1]
        if self._merged_since_compacting > self._capacity // MERGES_PER_CAPACITY:
            self.compact()

    def compact(self) -> None:
        """Bring all that was added or merged into one sorted table that fits the capacity."""
        if self._new_runs:
            self._tables.append(self._take_new_sightings())
        if len(self._tables) == 1:
            return
        table = np.concatenate(self._tables, axis=1)
        self._tables, self._merged_since_compacting = [], 0
        table = self._sample(table)
        table = _sum_equal_sightings(table)
        if table.shape[1] > self._capacity:
            # A row stays for as long as the threshold is below its size over its scaled hash.
            stays_below = table[_SIZE] * 2.0**64 / (table[_VALUE] + 1.0)
            while np.count_nonzero(stays_below > self.threshold) > self._capacity:
                self.threshold *= 2
            table = self._sample(table)
        self._tables = [table]

    def all(self) -> Sightings:
        self.compact()
        return Sightings(*self._tables[0])

    def repeated(self) -> Sightings:
        """The sightings of the values that are stored more than once."""
        rows = self.all()
        starts_a_value = first_of_each(rows.value)
        copies_of_value = np.add.reduceat(rows.copies, np.flatnonzero(starts_a_value))
        value_of_sighting = np.cumsum(starts_a_value) - 1
        return rows.where(copies_of_value[value_of_sighting] > 1)

    def _take_new_sightings(self) -> UInt64Array:
        runs = np.array(self._new_runs, np.uint64)
        hashes, sizes = np.asarray(self._new_hashes), np.asarray(self._new_sizes)
        self._new_hashes, self._new_sizes, self._new_runs = array("Q"), array("Q"), []
        kept = np.flatnonzero(is_in_sample(hashes, sizes, self.threshold))
        run_of_each = np.repeat(np.arange(len(runs)), runs[:, 3].astype(np.intp))[kept]
        places, files, copies = runs[run_of_each, :3].T
        return np.stack((hashes[kept], places, files, sizes[kept], copies))

    def _sample(self, table: UInt64Array) -> UInt64Array:
        kept = is_in_sample(table[_VALUE], table[_SIZE], self.threshold)
        return table if kept.all() else table.compress(kept, axis=1)


def _sum_equal_sightings(table: UInt64Array) -> UInt64Array:
    """Sort by value, and make one sighting of those that share a value, place and file.

    It overwrites `table`, a column at a time, so that no second table is needed.
    """
    # One sort key does for all three: the value in its high bits, and where it is in its low ones.
    keys = (table[_PLACE] ^ table[_FILE]) & _LOW_24_BITS
    keys |= table[_VALUE] & ~_LOW_24_BITS
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(first_of_each(keys))
    del keys
    table[_COPIES, : len(starts)] = np.add.reduceat(table[_COPIES][order], starts)
    order = order[starts]
    for column in table[:_COPIES]:
        column[: len(starts)] = column[order]
    return table[:, : len(starts)]

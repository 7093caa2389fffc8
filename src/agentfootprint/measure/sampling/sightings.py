"""Projecting where values repeat, from the runs of a sample to the whole store.

A value that two runs hold is taken to be common: the store has more copies of it. A value that one
run holds is taken to be that run's own: the store has more values like it, each with as many
copies. A few copies that lie far apart are seldom seen together, so this errs towards less
repetition.
"""

from collections.abc import Sequence

import numpy as np

from agentfootprint.measure.counters.fingerprints import Fingerprints, first_of_each
from agentfootprint.measure.counters.repeats import Repeats
from agentfootprint.measure.counters.sightings import SightingCounter, Sightings
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.sampling.runs import Floats

_BYTES_PER_SIGHTING = 256
_FEWEST_SIGHTINGS = 512
_CAPACITY = 1 << 14
_ODD = np.uint64(0x9E3779B97F4A7C15)


class _Filled(Repeats):
    """A counter that starts with some rows, of which it keeps a sample if they are too many."""

    def __init__(self, rows: Sightings, capacity: int, threshold: int = 1) -> None:
        super().__init__()
        self._capacity, self.threshold = capacity, threshold
        self._tables.append(np.stack(rows))
        self.compact()


def thin_out(tally: Tally) -> Tally:
    """A run's tally with less in it, so that those of all runs fit in memory together."""
    capacity = max(tally.record_bytes.total() // _BYTES_PER_SIGHTING, _FEWEST_SIGHTINGS)
    tally.chunks, tally.passages, tally.repeats = (
        _Filled(counter.all(), min(capacity, _CAPACITY), counter.threshold)
        for counter in (tally.chunks, tally.passages, tally.repeats)
    )
    tally.stream = Fingerprints(1)
    return tally.compact()


class ProjectedSightings:
    """One kind of sighting, from all the runs."""

    def __init__(self, counters: Sequence[SightingCounter]) -> None:
        tables = [counter.all() for counter in counters]
        empty = np.empty((len(Sightings._fields), 0), np.uint64)
        rows = Sightings(*np.concatenate([empty, *map(np.stack, tables)], axis=1))
        runs = np.repeat(np.arange(len(tables)), [len(table.value) for table in tables])
        order = np.argsort(rows.value, kind="stable")
        rows, self._runs = rows.where(order), runs[order]
        starts_a_value = first_of_each(rows.value)
        starts_a_run = starts_a_value | first_of_each(self._runs.astype(np.uint64))
        value_of_row = np.cumsum(starts_a_value) - 1
        self._is_common = np.bincount(value_of_row, starts_a_run)[value_of_row] > 1
        thresholds = np.array([counter.threshold for counter in counters], np.uint64)
        # The runs kept values with low hashes. Another hash makes the next choice independent.
        mixed = (rows.value ^ (rows.value >> np.uint64(32))) * _ODD
        self._rows = rows._replace(value=mixed, size=np.maximum(rows.size, thresholds[self._runs]))

    def at(self, weights: Floats) -> Repeats:
        """The store's sightings, if each run stands for so many."""
        rows, weight = self._rows, weights[self._runs]
        sizes = np.where(self._is_common, rows.size, rows.size * weight)
        copies = np.where(self._is_common, rows.copies * weight, rows.copies)
        size, copies = (np.maximum(each.round(), 1).astype(np.uint64) for each in (sizes, copies))
        return _Filled(rows._replace(size=size, copies=copies).where(weight > 0), _CAPACITY)

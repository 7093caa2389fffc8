"""Runs: the stretches of records that a sample reads, and what each of them stands for."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.records import Pages

GROUPS = 8
"""Draws are dealt into groups. Leaving out each in turn shows how much an estimate can vary."""

LARGEST_RECORD = 32_000_000
"""A larger record is weighed but not decoded, since that would take several times its size."""

Floats = NDArray[np.float64]


class Draw(NamedTuple):
    """One byte, chosen at random. The run that holds it is read."""

    number: int
    """It is unique in its stratum, and decides its group."""
    position: float
    """From 0 to 1, within the file or group of files on which it fell."""


class TableSize(NamedTuple):
    """A table's rows, and the bytes that they hold."""

    rows: float
    bytes: float


class DatabaseSizes(Struct):
    """How a SQLite file is divided, as a survey of its pages estimates it."""

    pages: Pages
    tables: dict[str, TableSize]
    doubt: float = 0
    """The bytes that one surveyed page stands for, and so what the survey may have passed over."""


class Run(Struct):
    """Records that were read together."""

    tally: Tally
    stored: dict[str, float]
    """What they take on disk, by file. On a server, by table."""
    draws: list[int]
    """The numbers of the draws that fell on it. None did if it was certain to be read."""
    weight: float = 1
    """How many runs like it the store is estimated to hold."""
    stratum: int = 0
    server: str = ""


class Reading(Struct):
    """What one task of a sample found."""

    runs: list[Run]
    known: Tally
    """What needs no weight: failures, leftovers, tables' labels and servers' sizes."""
    databases: dict[str, list[DatabaseSizes]] = {}
    """By file: its sizes without each group of the survey in turn, and lastly with all."""
    notes: list[str] = []
    is_countable: bool = True
    """False where it cannot be told how many records the runs stand for."""


class SampleTask(Protocol):
    """A piece of a sample that one worker can read alone."""

    @property
    def size(self) -> int:
        """About how many bytes it reads, for showing progress."""

    def read(self, settings: ScanSettings) -> Reading: ...


def spread_out(count: int, rng: random.Random) -> list[float]:
    """A random position in each of `count` equal stretches from 0 to 1.

    Each has a number of its own, since even steps would fall in with a store that repeats itself.
    """
    return [(at + rng.random()) / count for at in range(count)]


def weigh(runs: Sequence[Run], stratum_bytes: int) -> None:
    """Set the weights of one stratum's runs, so that together they stand for all of its bytes.

    Every draw stands for an equal share. But a run as long as two shares could not have been
    missed, so it stands for itself alone.
    """
    share = stratum_bytes / max(sum(len(run.draws) for run in runs), 1)
    large = [run for run in runs if run.draws and sum(run.stored.values()) >= 2 * share]
    rest = stratum_bytes - sum(sum(run.stored.values()) for run in large)
    others = sum(len(run.draws) for run in runs) - sum(len(run.draws) for run in large)
    if (others and rest > 0) or (not others and round(rest) == 0):
        for run in large:
            run.draws = []
        share = rest / max(others, 1)
    for run in runs:
        if run.draws:
            run.weight = share * len(run.draws) / max(sum(run.stored.values()), 1)


def weights_without(runs: Sequence[Run], group: int) -> Floats:
    """Each run's weight, once one group's draws are left out. `GROUPS` leaves out none."""
    kept = [sum(number % GROUPS != group for number in run.draws) for run in runs]
    drawn: Counter[int] = Counter()
    staying: Counter[int] = Counter()
    for run, count in zip(runs, kept, strict=True):
        drawn[run.stratum] += len(run.draws)
        staying[run.stratum] += count
    weights = np.array([run.weight for run in runs], np.float64)
    for at, run in enumerate(runs):
        if run.draws and staying[run.stratum]:
            weights[at] *= kept[at] / len(run.draws) * drawn[run.stratum] / staying[run.stratum]
    return weights

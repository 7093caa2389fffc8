"""Choosing what a sample reads. The choice depends on the store and the seed alone."""

import math
import random
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from typing import TypeVar

from msgspec import Struct

from agentfootprint.frameworks.caches import is_tool_cache
from agentfootprint.measure.engine.leftover_task import LeftoverTask
from agentfootprint.measure.engine.server_task import ServerTask
from agentfootprint.measure.sampling.runs import (
    GROUPS,
    LARGEST_RECORD,
    Draw,
    SampleTask,
    spread_out,
)
from agentfootprint.measure.sampling.tasks import (
    LargeFile,
    ServerRuns,
    SmallFiles,
    Unweighted,
    typical_record,
)
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.files.sidecars import FileWithSidecars, with_sidecars
from agentfootprint.sources.files.tree import Tree
from agentfootprint.sources.inventory import Inventory, take_inventory
from agentfootprint.sources.servers.server import Server

T = TypeVar("T")

_MOST_DRAWS, _ENOUGH_DRAWS = 128, 24
_RECORDS_IN_A_RUN, _FEWEST_RECORDS_IN_A_RUN = 16, 3
_MOST_OVERSPENDING = 4
_PILOT_DRAWS = 13
_COST_OF_A_FILE = 16 << 10
_COMPRESSED = (".gz", ".tgz", ".zst", ".zstd", ".bz2", ".xz", ".lz4", ".zip", ".eval")
_USUAL_EXPANSION = 8


class SampleSettings(Struct, frozen=True):
    """How much a sample reads, and which."""

    seed: int = 0
    budget: int = 64 << 20
    """About how many bytes are decoded. A store of up to twice as many is read whole."""


class Stratum(Struct):
    """A part of the store whose size is known, and that has draws of its own."""

    tasks: list[SampleTask]
    size: int | None
    """None where its runs come with their weights."""
    file: str = ""
    """The name of its only file, if it has just one."""


def list_stores(stores: Sequence[Tree | Server]) -> tuple[Inventory, list[ServerTask]]:
    """All that there is to draw from. This connects to servers, so it runs on a worker."""
    servers = [ServerTask.measured(store) for store in stores if isinstance(store, Server)]
    trees = [store for store in stores if not isinstance(store, Server)]
    return take_inventory(trees, None, is_tool_cache), servers


def is_worth_sampling(inventory: Inventory, servers: list[ServerTask], budget: int) -> bool:
    files = sum(map(_cost, with_sidecars(inventory.files)))
    return files + sum(server.size for server in servers) > 2 * budget


def plan_strata(
    classes: list[list[FileWithSidecars]],
    servers: list[ServerTask],
    settings: ScanSettings,
    sample: SampleSettings,
) -> list[Stratum]:
    """Draw from each class of files apart, so that its total stays exact. This opens files."""
    rng = random.Random(sample.seed)
    classes = [[whole for whole in files if whole.size] for files in classes]
    all_files = [whole for files in classes for whole in files]
    total = sum(whole.size for whole in all_files) + sum(server.size for server in servers)
    record_sizes = _record_sizes(all_files, settings, rng)
    run_bytes = _run_bytes(record_sizes, sample.budget)
    drawing = _Drawing(total, _draws(record_sizes, run_bytes, sample.budget), run_bytes, rng)
    strata = [stratum for files in classes for stratum in drawing.strata(files)]
    for server in servers:
        budget = max(sample.budget * server.size // max(total, 1), sample.budget // 8)
        strata.append(Stratum([ServerRuns(server, budget, sample.seed)], None))
    return strata


def leftovers_of(inventory: Inventory) -> Stratum:
    """What tools no longer read is told from their catalogues, so it needs no sample."""
    return Stratum([Unweighted(task) for task in LeftoverTask.plan(inventory)], None)


def _cost(whole: FileWithSidecars) -> int:
    """The work of reading a file, as bytes to decode."""
    expansion = _USUAL_EXPANSION if whole.name.endswith(_COMPRESSED) else 1
    return whole.size * expansion + _COST_OF_A_FILE


def _record_sizes(
    files: list[FileWithSidecars], settings: ScanSettings, rng: random.Random
) -> list[int]:
    """The sizes of a few records that can be decoded, drawn by bytes."""
    fallen = _fall(files, [whole.size for whole in files], spread_out(_PILOT_DRAWS, rng))
    sizes = [typical_record(whole, position, settings) for whole, position in fallen]
    return [size for size in sizes if size <= LARGEST_RECORD] or [0]


def _run_bytes(record_sizes: list[int], budget: int) -> int:
    """A size that holds several records, since a copy shows only beside its original."""
    usual = statistics.median_low(record_sizes)
    wanted = min(_RECORDS_IN_A_RUN * usual, _MOST_OVERSPENDING * budget // _ENOUGH_DRAWS)
    needed = min(_FEWEST_RECORDS_IN_A_RUN * usual, budget)
    return max(wanted, needed, budget // _MOST_DRAWS, 1)


def _draws(record_sizes: list[int], run_bytes: int, budget: int) -> int:
    """As many as the budget allows. It is stretched where that would be too few to tell much."""
    usual_cost = statistics.fmean(max(size, run_bytes) for size in record_sizes)
    affordable = int(_MOST_OVERSPENDING * budget / usual_cost)
    return max(min(max(budget // run_bytes, _ENOUGH_DRAWS), affordable), GROUPS)


def _fall(items: list[T], sizes: list[int], positions: list[float]) -> Iterator[tuple[T, float]]:
    """The item at each position, were they laid end to end, and the position within it."""
    ends = list(accumulate(sizes))
    for position in positions if items else ():
        offset = position * ends[-1]
        at = min(bisect_right(ends, offset), len(ends) - 1)
        yield items[at], 1 - (ends[at] - offset) / sizes[at]


class _Drawing:
    """Shares a number of draws among strata, by their bytes."""

    def __init__(self, total: int, draws: int, run_bytes: int, rng: random.Random) -> None:
        self._draws, self._run_bytes, self._rng = draws, run_bytes, rng
        self._bytes_per_draw = total / draws
        self._numbers = count()

    def strata(self, files: list[FileWithSidecars]) -> Iterator[Stratum]:
        """One for each file that is due several draws, and one for all the others."""
        least = max(2 * self._bytes_per_draw, self._run_bytes)
        for whole in files:
            if whole.size > least:
                yield Stratum(self._tasks([whole]), whole.size, whole.name)
        if others := [whole for whole in files if whole.size <= least]:
            yield Stratum(self._tasks(others), sum(whole.size for whole in others))

    def _tasks(self, files: list[FileWithSidecars]) -> list[SampleTask]:
        units = self._units(files)
        sizes = [sum(whole.size for whole in unit) for unit in units]
        draws = max(math.ceil(sum(sizes) / self._bytes_per_draw), 2)
        if sum(map(_cost, files)) <= draws * self._run_bytes:
            return [SmallFiles(unit, []) for unit in units]
        by_unit: dict[int, list[Draw]] = defaultdict(list)
        for at, position in _fall(list(range(len(units))), sizes, spread_out(draws, self._rng)):
            by_unit[at].append(Draw(next(self._numbers), position))
        return [self._task(units[at], fallen) for at, fallen in by_unit.items()]

    def _task(self, unit: list[FileWithSidecars], draws: list[Draw]) -> SampleTask:
        if not self._is_large(unit[0]):
            return SmallFiles(unit, [draw.number for draw in draws])
        share, seed = len(draws) / self._draws, self._rng.getrandbits(64)
        return LargeFile(unit[0], draws, self._run_bytes, share, seed)

    def _is_large(self, whole: FileWithSidecars) -> bool:
        return _cost(whole) > 2 * self._run_bytes + _COST_OF_A_FILE

    def _units(self, files: list[FileWithSidecars]) -> list[list[FileWithSidecars]]:
        """Each large file alone, and the others in runs of neighbours by name."""
        units: list[list[FileWithSidecars]] = []
        cost = self._run_bytes
        for whole in files:
            if cost >= self._run_bytes or self._is_large(whole):
                units.append([])
                cost = 0
            units[-1].append(whole)
            cost += _cost(whole)
        return units

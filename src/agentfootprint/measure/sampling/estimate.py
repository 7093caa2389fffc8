"""A sampled scan, from the plan to the footprint."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from agentfootprint.core.executors.mapping import map_in_order
from agentfootprint.core.executors.workers import Workers
from agentfootprint.core.units import plural
from agentfootprint.measure.engine.execute import ScanProgress
from agentfootprint.measure.engine.shared_disk import run_if_visible, sample_files
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.sampling.builder import EstimateBuilder
from agentfootprint.measure.sampling.plan import (
    SampleSettings,
    is_worth_sampling,
    leftovers_of,
    list_stores,
    plan_strata,
)
from agentfootprint.measure.sampling.runs import LARGEST_RECORD, Reading, SampleTask, weigh
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.files.sidecars import FileWithSidecars, with_sidecars
from agentfootprint.sources.files.tree import File, Tree
from agentfootprint.sources.servers.server import Server

_TASKS_AT_ONCE = 2  # More processes would save little time, and each takes memory.

_log = logging.getLogger(__name__)


def estimate(
    stores: Mapping[str, Tree | Server],
    settings: ScanSettings,
    sample: SampleSettings,
    workers: Workers,
    is_artifact: Callable[[File], bool],
    progress: ScanProgress | None,
) -> Footprint | None:
    """The stores' footprint from a sample, or None if they are small enough to read whole."""
    executor = workers.executor(heavy=False)
    visible = sample_files(stores) if workers.are_remote else {}
    listing = partial(list_stores, list(stores.values()))
    inventory, servers = executor.submit(run_if_visible, visible, listing).result()
    if not is_worth_sampling(inventory, servers, sample.budget):
        _log.info("The store is small enough to read whole.")
        return None
    settings = replace(settings, limits=replace(settings.limits, record_bytes=LARGEST_RECORD))
    classes: list[list[FileWithSidecars]] = [[], []]
    for whole in with_sidecars(inventory.files):
        classes[is_artifact(whole.file)].append(whole)
    strata = executor.submit(plan_strata, classes, servers, settings, sample).result()
    strata.append(leftovers_of(inventory))
    tasks = [task for stratum in strata for task in stratum.tasks]
    _log.info("Reading a sample, as %s.", plural(len(tasks), "scan task"))
    done, work = 0, sum(task.size for task in tasks)

    def advance(task: SampleTask) -> None:
        nonlocal done
        done += task.size
        if progress:
            progress(done, work)

    results = map_in_order(executor, partial(_read, settings), tasks, _TASKS_AT_ONCE, advance)
    readings: list[Reading] = []
    for number, stratum in enumerate(strata):
        own = [next(results) for _ in stratum.tasks]
        runs = [run for reading in own for run in reading.runs]
        for run in runs:
            run.stratum = number
        if stratum.size is not None:
            weigh(runs, stratum.size)
        readings += own
    own_strata = {stratum.file for stratum in strata}
    builder = EstimateBuilder(inventory, readings, own_strata, settings, is_artifact)
    return builder.footprint(list(stores), sample.seed)


def _read(settings: ScanSettings, task: SampleTask) -> Reading:
    return task.read(settings)

"""Measure what is on disk."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.executors.workers import Workers
from agentfootprint.core.operands import local_path, one_or_many
from agentfootprint.core.units import plural
from agentfootprint.measure.conversations.reconstructability import assess
from agentfootprint.measure.credentials.masked_names import mask_names
from agentfootprint.measure.engine.execute import ScanProgress, execute
from agentfootprint.measure.engine.plan import make_plan
from agentfootprint.measure.engine.shared_disk import run_if_visible, sample_files
from agentfootprint.measure.footprint import Dimension, Footprint
from agentfootprint.measure.footprint_builder import FootprintBuilder
from agentfootprint.measure.metrics.echo import choose_probes
from agentfootprint.measure.metrics.session_labels import read_session_labels, stores_with_sessions
from agentfootprint.measure.sampling.estimate import estimate
from agentfootprint.measure.sampling.plan import SampleSettings
from agentfootprint.measure.settings import DEFAULT_TENANT_KEY, ScanSettings
from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.files.tree import File, Folder, StrPath, Tree
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.stores import open_stores

DEFAULT_BY: tuple[Dimension, ...] = ("file", "table")

_log = logging.getLogger(__name__)


def scan(
    paths: StrPath | Tree | Iterable[StrPath | Tree],
    *,
    inputs: StrPath | None = None,
    baseline: Baseline | None = None,
    artifacts: StrPath | Iterable[StrPath] = (),
    requests: StrPath | None = None,
    sample_history: bool = True,
    by: Dimension | Sequence[Dimension] = DEFAULT_BY,
    tenant_key: str = DEFAULT_TENANT_KEY,
    top: int = 10,
    outline: bool = False,
    level: int = 1,
    quick: bool = False,
    sample: bool = False,
    seed: int = 0,
    show_content: bool = False,
    jobs: int | None = None,
    isolate: bool = True,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: ScanProgress | None = None,
) -> Footprint:
    """Measure stores, and say why they are big. Nothing is changed, executed or sent anywhere.

    Args:
        paths: Files, folders, PostgreSQL URLs, s3://, az:// and gs:// addresses, and what
            `Archive.snapshot` gives.
        inputs: The files that the agent was given, for echo.
        baseline: From `take_baseline`, to count only what is new or changed since.
        artifacts: Files or folders that the task delivered. All the rest is residue.
        requests: The model's requests as JSON lines, to verify reconstructability against.
        sample_history: Without `requests`, estimate from a sample. False reads every record.
        by: The breakdown's dimensions, outermost first.
        tenant_key: The key in a session's metadata whose value is its tenant.
        top: How many rows each level of the breakdown names.
        outline: Also divide the total by session, table and path, whatever `by` is. It is slower.
        level: The zstd level for compressibility. The paper uses 19.
        quick: Take sizes only, and decode nothing.
        sample: Estimate from a sample, with intervals. A small store is still read whole.
        seed: Chooses the sample.
        show_content: Include the beginning of each repeated value.
        jobs: How many worker processes to use. One for each core by default.
        isolate: Open no file in this process, since closing one would drop its SQLite locks on
            that file. If it has no scanned database open, False makes small scans quicker.
        scheduler: The address of a Dask cluster to read on. Its workers must see `paths`.
        executor: Any other place to read, in place of new worker processes.
        progress: Called with the bytes read so far and the bytes to read.
    """
    given = [paths] if isinstance(paths, str | os.PathLike | Tree) else list(paths)
    if not given:
        raise UsageError("Name at least one path to scan.")
    settings = ScanSettings(
        now=time.time(),
        by=(by,) if isinstance(by, str) else tuple(dict.fromkeys(by)),
        tenant_key=tenant_key,
        top=top,
        outline=outline,
        level=level,
        quick=quick,
        show_content=show_content,
        sample_history=sample_history,
    )
    _check(settings, inputs, jobs)
    if jobs and scheduler:
        raise UsageError("A scan uses all of a cluster's workers. Give jobs or a scheduler.")
    if sample:
        _check_sample(settings, inputs=inputs, baseline=baseline, requests=requests)
    return measure(
        open_stores(given),
        settings,
        Workers(jobs, isolate=isolate, executor=executor, scheduler=scheduler),
        inputs=None if inputs is None else Folder(inputs),
        baseline=baseline,
        is_artifact=_within(one_or_many(artifacts)),
        requests=None if requests is None else local_path(requests, "The requests").absolute(),
        progress=progress,
        sample=SampleSettings(seed) if sample else None,
        session_stores=stores_with_sessions(given) if settings.labels_sessions else (),
    )


def measure(
    stores: Mapping[str, Tree | Server],
    settings: ScanSettings,
    workers: Workers,
    *,
    inputs: Folder | None = None,
    baseline: Baseline | None = None,
    is_artifact: Callable[[File], bool] = lambda _: False,
    requests: Path | None = None,
    progress: ScanProgress | None = None,
    session_stores: Sequence[StrPath] = (),
    sample: SampleSettings | None = None,
) -> Footprint:
    """Scan stores that are already opened: plan, run the tasks, and build the footprint."""
    _log.info("Listing what is in %s.", plural(len(stores), "store"))
    with workers:
        if sample and (found := estimate(stores, settings, sample, workers, is_artifact, progress)):
            return mask_names(found)
        probes, planner = None, workers.executor(heavy=False)
        if inputs is not None:
            roots = [store.root for store in stores.values() if isinstance(store, Folder)]
            probes = workers.here().submit(choose_probes, inputs, roots, settings.limits).result()
            settings = replace(settings, probes=tuple(chain.from_iterable(probes.values())))
        samples = sample_files(stores) if workers.are_remote else {}
        planning = partial(make_plan, list(stores.values()), baseline, settings)
        plan = planner.submit(run_if_visible, samples, planning).result()
        if not plan.tasks:
            for entry in plan.inventory.unreadable:  # A total of 0 would be a lie.
                raise FootprintError(mask_names(f"Cannot read {entry.name}: {entry.cause}."))
        # A small store makes two tasks, and is read in less time than a process takes to start.
        is_heavy = len(plan.tasks) > 2 and not settings.quick
        executor = workers.executor(heavy=is_heavy)
        residue = [file for file in plan.inventory.files if not is_artifact(file)]
        assessor = workers.here() if requests else executor
        assessing = partial(assess, residue, plan.servers, requests, settings)
        # On several workers the two readings overlap, and so do their waits for a locked file.
        overlaps = is_heavy and workers.count() > 1
        rebuilt = assessor.submit(run_if_visible, samples, assessing) if overlaps else None
        _log.info(
            "Reading %s, as %s.",
            plural(len(plan.inventory.files), "file"),
            plural(len(plan.tasks), "scan task"),
        )
        tally = execute(plan.tasks, settings, executor, workers.count(), progress)
        _log.info("Rebuilding conversations, and working out the metrics and findings.")
        if rebuilt is None:
            assessing = partial(assessing, unreadable=tally.unopened_files())
            rebuilt = assessor.submit(run_if_visible, samples, assessing)
        labelling = partial(read_session_labels, session_stores, plan.inventory.files, settings)
        labels = workers.here().submit(labelling).result() if session_stores else None
        builder = FootprintBuilder(plan.inventory, tally, settings, is_artifact)
        return mask_names(builder.footprint(list(stores), probes, rebuilt.result(), labels))


def _check(settings: ScanSettings, inputs: StrPath | None, jobs: int | None) -> None:
    for dimension in settings.by:
        if dimension not in get_args(Dimension):
            choices = ", ".join(get_args(Dimension))
            raise UsageError(f"Cannot break down by {dimension!r}. Choose from: {choices}.")
    needs_records = inputs or settings.show_content or set(settings.dimensions) - set(DEFAULT_BY)
    if settings.quick and needs_records:
        raise UsageError("A quick scan decodes nothing, so it gives only sizes by file and table.")
    if not 1 <= settings.level <= 22:
        raise UsageError(f"The zstd level must be from 1 to 22, not {settings.level}.")
    if settings.top < 1 or (jobs is not None and jobs < 1):
        raise UsageError("The numbers of rows (top) and of jobs must be at least 1.")


def _check_sample(
    settings: ScanSettings, *, inputs: object, baseline: object, requests: object
) -> None:
    """These are refused whatever the store's size, so that a script does not fail as it grows."""
    if settings.quick:
        raise UsageError("A scan is either quick or sampled. Choose one.")
    needs_all = {
        "count the copies of inputs": inputs is not None,
        "compare with a baseline": baseline is not None,
        "verify requests": requests is not None,
        "show the most repeated values": settings.show_content,
        "read every conversation": not settings.sample_history,
        "break down by tenant or idle time": settings.labels_sessions,
    }
    for job, is_asked_for in needs_all.items():
        if is_asked_for:
            raise UsageError(f"A sample cannot {job}. That takes a full scan.")


def _within(paths: Iterable[StrPath]) -> Callable[[File], bool]:
    roots = [str(local_path(path, "An artifact").resolve()) for path in paths]
    inside = tuple(root + os.sep for root in roots)
    return lambda file: file.address in roots or file.address.startswith(inside)

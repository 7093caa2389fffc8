"""Every framework on every task: build the environments, run the trials, gather the results."""

import logging
import platform
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Protocol

from agentfootprint.bench.coding_agents.npm import ensure_installed
from agentfootprint.bench.coding_agents.place import clear_place, place_for
from agentfootprint.bench.environments import BuildError, ensure_environment
from agentfootprint.bench.folders import RESULTS_FILE, claim_results_folder, write_json
from agentfootprint.bench.paper.claims import judge_claims
from agentfootprint.bench.paper.duration import run_seconds
from agentfootprint.bench.paper.experiments import in_running_order
from agentfootprint.bench.plan import BenchPlan
from agentfootprint.bench.previous_run import finished_result, refuse_newer_format, save_result
from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.bench.sandbox.process import end_processes
from agentfootprint.bench.setups import PinnedFramework
from agentfootprint.bench.spec import TrialSpec
from agentfootprint.bench.summary import find_growth, find_spreads, summarise
from agentfootprint.bench.trials.remote import run_on_cluster
from agentfootprint.bench.trials.trial import record_unbuilt, run_trial
from agentfootprint.bench.verdicts import PaperComparison
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors.cluster import open_cluster
from agentfootprint.core.executors.mapping import core_count, local_processes, map_as_finished
from agentfootprint.core.units import plural
from agentfootprint.model.scripted import MODEL_NAME

_log = logging.getLogger(__name__)


class BenchObserver(Protocol):
    """What is told of a benchmark's progress, in order to show it."""

    def planned(self, trials: int, kept: int) -> None: ...
    def estimated(self, trials: int, jobs: int, seconds: float) -> None: ...
    def build_started(self, framework: str) -> None: ...
    def build_ended(self, framework: str, succeeded: bool) -> None: ...
    def trial_ended(self, result: TrialResult) -> None: ...


def run_benchmark(plan: BenchPlan, observer: BenchObserver) -> BenchResult:
    """Run the trials that an earlier run did not finish, and save the results of all.

    If it is interrupted, the results so far are still saved.
    """
    specs = plan.trials()
    refuse_newer_format(plan.conditions.out)
    done: dict[Path, TrialResult] = {}
    # The cluster is reached first, so that a wrong address does not cost the earlier results.
    connection = nullcontext() if plan.scheduler is None else open_cluster(plan.scheduler)
    with connection as cluster, claim_results_folder(plan.conditions.out):
        for spec in specs:
            if plan.rerun:  # All at once, so that an interrupted rerun can be finished too.
                spec.folder.result.unlink(missing_ok=True)
            elif kept := finished_result(spec):
                save_result(spec, kept)
                done[spec.folder.path] = kept
        observer.planned(len(specs), len(done))
        missing = [spec for spec in specs if spec.folder.path not in done]
        _log.info(
            "Planned %s, of which %d are still to run.", plural(len(specs), "trial"), len(missing)
        )
        if plan.paper and missing:
            missing, jobs = in_running_order(missing), plan.jobs or core_count()
            observer.estimated(len(missing), jobs, run_seconds(missing, jobs))
        if cluster:
            _log.info("Handing the trials to the cluster.")
            outcomes = run_on_cluster(missing, cluster, plan.jobs)
        else:
            outcomes = _run_locally(
                missing, plan.jobs or core_count(), observer, none_were_kept=not done
            )
        try:
            with closing(outcomes):
                for spec, trial in outcomes:
                    done[spec.folder.path] = trial
                    observer.trial_ended(trial)
        finally:
            trials = [done[spec.folder.path] for spec in specs if spec.folder.path in done]
            if trials:
                _log.info("Saving the results of %s.", plural(len(trials), "trial"))
                result = _assemble_result(plan, specs, trials)
                if plan.paper:
                    narrowed = plan.paper.narrowed(plan.conditions)
                    result.paper = PaperComparison(narrowed, judge_claims(result))
                write_json(plan.conditions.out / RESULTS_FILE, result)
    return result


def _run_locally(
    specs: Sequence[TrialSpec], jobs: int, observer: BenchObserver, *, none_were_kept: bool
) -> Generator[tuple[TrialSpec, TrialResult], None, None]:
    """Run trials in local processes, and yield each with its result as it ends."""
    _log.info("Checking the frameworks' environments.")
    unbuilt = _build_environments(specs, observer)
    runnable = [spec for spec in specs if spec.setup.name not in unbuilt]
    if none_were_kept and not runnable:
        error = unbuilt[specs[0].setup.name]
        raise FootprintError(f"{error}\nNo trial could run. The build's log is {error.log}")
    for spec in specs:
        if spec.setup.name in unbuilt:
            yield spec, record_unbuilt(spec, unbuilt[spec.setup.name])
    try:
        _log.info("Running %s here, up to %d at once.", plural(len(runnable), "trial"), jobs)
        with local_processes(min(jobs, len(runnable)) or 1) as processes:
            yield from map_as_finished(processes, run_trial, runnable, lambda: jobs)
    finally:
        # A worker that is killed, as on Ctrl-C, cannot clear up after its trial.
        end_processes([spec.folder.sandbox for spec in runnable])
        for spec in runnable:
            if spec.setup.coding_agent:
                clear_place(place_for(spec.folder.sandbox))


def _assemble_result(
    plan: BenchPlan, specs: Sequence[TrialSpec], trials: list[TrialResult]
) -> BenchResult:
    for trial in trials:
        trial.cost = plan.prices.cost(trial) if plan.prices else None
    setups = [spec.setup for spec in specs]
    papers = {setup.name: setup.pinned.paper if setup.pinned else None for setup in setups}
    summary = summarise(trials, papers)
    spreads = find_spreads(summary, trials)
    return BenchResult(
        agentfootprint=version("agentfootprint"),
        platform=platform.platform(),
        model=next((spec.model for spec in specs if spec.upstream), MODEL_NAME),
        pins=plan.pins,
        sandbox=plan.conditions.isolation,
        seed=plan.conditions.seed,
        prices=plan.prices,
        out=str(plan.conditions.out),
        unfinished=len(specs) - len(trials),
        trials=trials,
        summary=summary,
        spread=spreads[0] if spreads else None,
        spreads=spreads,
        growth=find_growth(trials, papers),
    )


def _build_environments(
    specs: Sequence[TrialSpec], observer: BenchObserver
) -> dict[str, BuildError]:
    """Build the trials' environments, and return the errors by framework.

    All are built at once, since builds wait on the network.
    """
    frameworks = {spec.setup.name: spec.setup.pinned for spec in specs if spec.setup.pinned}
    unbuilt: dict[str, BuildError] = {}
    interrupted = Event()

    def build(pinned: PinnedFramework) -> None:
        name = pinned.name
        ensure = ensure_installed if pinned.framework.coding_agent else ensure_environment
        try:
            ensure(
                pinned.framework,
                pinned.pins,
                lambda: observer.build_started(name),
                interrupted,
            )
        except BuildError as error:
            unbuilt[name] = error
        observer.build_ended(name, succeeded=name not in unbuilt)

    with ThreadPoolExecutor(len(frameworks) or 1) as threads:
        try:
            for _ in map_as_finished(threads, build, frameworks.values(), lambda: len(frameworks)):
                pass
        finally:
            interrupted.set()
    return unbuilt

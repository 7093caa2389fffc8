"""Every framework on every task: build the environments, run the trials, gather the results."""

import platform
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.metadata import version
from typing import Protocol

from agentfootprint.bench.contenders import Contender
from agentfootprint.bench.earlier import finished_result, save_result
from agentfootprint.bench.environments import BuildError, ensure_environment
from agentfootprint.bench.folders import RESULTS_FILE, claim, write_json
from agentfootprint.bench.model.scripted import MODEL_NAME
from agentfootprint.bench.plan import Plan
from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.bench.sandbox import end_processes
from agentfootprint.bench.spec import TrialSpec
from agentfootprint.bench.summary import find_growth, find_spreads, summarise
from agentfootprint.bench.trial import record_unbuilt, run_trial
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import local_processes


class Observer(Protocol):
    def planned(self, trials: int, kept: int) -> None: ...
    def build_started(self, framework: str) -> None: ...
    def build_ended(self, framework: str, succeeded: bool) -> None: ...
    def trial_ended(self, result: TrialResult) -> None: ...


def run_benchmark(plan: Plan, observer: Observer) -> BenchResult:
    specs = plan.trials()
    done: dict[int, TrialResult] = {}

    def record(place: int, result: TrialResult) -> None:
        done[place] = result
        observer.trial_ended(result)

    with claim(plan.conditions.out):
        for place, spec in enumerate(specs):
            if plan.rerun:  # All at once, so that an interrupted rerun can be finished too.
                spec.folder.result.unlink(missing_ok=True)
            elif kept := finished_result(spec):
                save_result(spec, kept)
                done[place] = kept
        observer.planned(len(specs), len(done))
        missing = {place: spec for place, spec in enumerate(specs) if place not in done}
        try:
            unbuilt = _build_environments(list(missing.values()), observer)
            if not done and all(spec.entrant.name in unbuilt for spec in specs):
                error = unbuilt[specs[0].entrant.name]
                raise FootprintError(f"{error}\nNo trial could run. The build's log is {error.log}")
            for place, spec in enumerate(specs):
                if place in missing and spec.entrant.name in unbuilt:
                    record(place, record_unbuilt(missing.pop(place), unbuilt[spec.entrant.name]))
            if missing:
                _run_trials(missing, plan.jobs, record)
        finally:
            if done:
                result = _gather(plan, specs, [done[place] for place in sorted(done)])
                write_json(plan.conditions.out / RESULTS_FILE, result)
    return result


def _gather(plan: Plan, specs: Sequence[TrialSpec], trials: list[TrialResult]) -> BenchResult:
    for trial in trials:
        trial.cost = plan.prices.cost(trial) if plan.prices else None
    papers = {s.entrant.name: c.paper if (c := s.entrant.contender) else None for s in specs}
    summary = summarise(trials, papers)
    spreads = find_spreads(summary)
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


def _build_environments(specs: Sequence[TrialSpec], observer: Observer) -> dict[str, BuildError]:
    """Build ahead of the trials, all at once since builds wait on the network."""
    contenders = {c.name: c for spec in specs if (c := spec.entrant.contender)}
    unbuilt: dict[str, BuildError] = {}

    def build(contender: Contender) -> None:
        name = contender.name
        try:
            ensure_environment(
                contender.framework, contender.pins, lambda: observer.build_started(name)
            )
        except BuildError as error:
            unbuilt[name] = error
        observer.build_ended(name, succeeded=name not in unbuilt)

    with ThreadPoolExecutor(len(contenders) or 1) as threads:
        list(threads.map(build, contenders.values()))
    return unbuilt


def _run_trials(
    specs: Mapping[int, TrialSpec], jobs: int, record: Callable[[int, TrialResult], None]
) -> None:
    try:
        with local_processes(min(jobs, len(specs))) as executor:
            places = {executor.submit(run_trial, spec): place for place, spec in specs.items()}
            for future in as_completed(places):
                record(places[future], future.result())
    finally:
        # A worker that is killed, as on Ctrl-C, cannot clear up after its trial.
        end_processes([spec.folder.sandbox for spec in specs.values()])

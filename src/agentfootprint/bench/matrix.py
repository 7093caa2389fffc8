"""Every framework on every task: build the environments, run the trials, gather the results."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from agentfootprint.bench.environments import BuildError, ensure_environment
from agentfootprint.bench.folders import RESULTS_FILE, claim, write_json
from agentfootprint.bench.model.scripted import MODEL_NAME
from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.bench.sandbox import end_processes
from agentfootprint.bench.suites import make_tasks
from agentfootprint.bench.summary import find_spread, summarise
from agentfootprint.bench.trial import TrialSpec, record_unbuilt, run_trial
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import local_processes
from agentfootprint.core.plugins import load_plugin, plugin_names
from agentfootprint.frameworks.framework import Framework


@dataclass(frozen=True, kw_only=True)
class Plan:
    suite: str
    frameworks: Sequence[str]
    """Empty for those that the paper measured."""
    tasks: int
    pins: str
    seed: int
    out: Path
    timeout: float
    jobs: int


class Observer(Protocol):
    def planned(self, trials: int) -> None: ...
    def build_started(self, framework: str) -> None: ...
    def build_ended(self, framework: str, succeeded: bool) -> None: ...
    def trial_ended(self, result: TrialResult) -> None: ...


def run_benchmark(plan: Plan, observer: Observer) -> BenchResult:
    frameworks = _choose_frameworks(plan)
    tasks = make_tasks(plan.suite, plan.tasks, plan.seed)
    out = plan.out.resolve()
    specs = [TrialSpec(name, plan.pins, t, out, plan.timeout) for t in tasks for name in frameworks]

    with claim(out):
        observer.planned(len(specs))
        unbuilt = _build_environments(frameworks, plan.pins, observer)
        trials = [record_unbuilt(s, unbuilt[s.framework]) for s in specs if s.framework in unbuilt]
        for trial in trials:
            observer.trial_ended(trial)
        for trial in _run_trials([s for s in specs if s.framework not in unbuilt], plan.jobs):
            observer.trial_ended(trial)
            trials.append(trial)

        trials.sort(key=lambda trial: (trial.framework, trial.task))
        summary = [
            summarise([t for t in trials if t.framework == name], f.paper_bytes.get(plan.suite))
            for name, f in frameworks.items()
        ]
        result = BenchResult(
            agentfootprint=version("agentfootprint"),
            platform=platform.platform(),
            model=MODEL_NAME,
            pins=plan.pins,
            seed=plan.seed,
            out=str(out),
            trials=trials,
            summary=summary,
            spread=find_spread(summary),
        )
        write_json(out / RESULTS_FILE, result)
    return result


def _choose_frameworks(plan: Plan) -> dict[str, Framework]:
    names = plan.frameworks or plugin_names("frameworks")
    chosen = {name: load_plugin("frameworks", name, Framework) for name in names}
    if not plan.frameworks:
        chosen = {name: framework for name, framework in chosen.items() if framework.paper_bytes}
    for framework in chosen.values():
        framework.requirements(plan.pins)  # Unknown pins are refused before any work is done.
    return chosen


def _build_environments(
    frameworks: Mapping[str, Framework], pins: str, observer: Observer
) -> dict[str, BuildError]:
    """Build ahead of the trials, all at once since builds wait on the network."""
    unbuilt: dict[str, BuildError] = {}

    def build(name: str) -> None:
        try:
            ensure_environment(frameworks[name], pins, lambda: observer.build_started(name))
        except BuildError as error:
            unbuilt[name] = error
        observer.build_ended(name, succeeded=name not in unbuilt)

    with ThreadPoolExecutor(len(frameworks)) as threads:
        list(threads.map(build, frameworks))
    if len(unbuilt) == len(frameworks):
        error = unbuilt[next(iter(frameworks))]
        raise FootprintError(f"{error}\nNo trial could run. The build's log is {error.log}")
    return unbuilt


def _run_trials(specs: Sequence[TrialSpec], jobs: int) -> Iterator[TrialResult]:
    try:
        with local_processes(min(jobs, len(specs))) as executor:
            for future in as_completed([executor.submit(run_trial, spec) for spec in specs]):
                yield future.result()
    finally:
        # A worker that is killed, as on Ctrl-C, cannot clear up after its trial.
        end_processes([spec.folder.sandbox for spec in specs])

"""Checking the results of scan, run or bench against a budget."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.core.errors import UsageError
from agentfootprint.core.units import plural
from agentfootprint.measure.budgets.budget import (
    Budget,
    judge,
    judge_readings,
    rule_limits,
    why_empty,
)
from agentfootprint.measure.budgets.readings import Reading, TrendReader
from agentfootprint.measure.budgets.verdicts import Contributor, Judgement
from agentfootprint.measure.footprint import Footprint
from agentfootprint.results.saved import MeasuredResults
from agentfootprint.run.results import RunResult

# An agent that writes the same bytes over its last run's files would otherwise pass every limit.
_LEFT_NOTHING = "no file is new or changed. Remove what the baseline's run left, and run again"


def judge_results(
    budget: Budget,
    name: str,
    results: MeasuredResults,
    baseline: MeasuredResults | None,
    read_trend: TrendReader | None = None,
) -> list[Judgement]:
    """One judgement for a scan or a run, or one for each trial of a benchmark."""
    if read_trend and not isinstance(results, Footprint):
        raise UsageError(f"--trend goes with a store or a saved scan, and {name} is neither.")
    if isinstance(results, BenchResult):
        if not isinstance(baseline, BenchResult | None):
            raise UsageError(f"{name} is a benchmark's results, so its baseline must be too.")
        return list(_judge_bench(budget, name, results, baseline.trials if baseline else []))
    earlier_footprints = baseline_footprints(baseline)
    if not isinstance(results, RunResult):
        return [judge(budget, name, results, earlier_footprints, why_empty(results), read_trend)]
    problem = why_run_is_unsound(results)
    if not results.footprint.bytes.total and any(old.bytes.total for old in earlier_footprints):
        problem = problem or _LEFT_NOTHING
    return [judge(budget, name, results.footprint, earlier_footprints, problem)]


def baseline_footprints(baseline: MeasuredResults | None) -> list[Footprint]:
    """The footprint of a baseline, as `footprints_of` gives it. An unsound run is refused."""
    if isinstance(baseline, RunResult) and (problem := why_run_is_unsound(baseline)):
        raise UsageError(f"The baseline cannot be used, because {problem}. Record it again.")
    return footprints_of(baseline)


def footprints_of(results: MeasuredResults | None) -> list[Footprint]:
    """The footprint of a scan or a run, as a list of one. None gives an empty list."""
    if isinstance(results, BenchResult):
        raise UsageError("A benchmark's results can be compared only with another benchmark's.")
    if isinstance(results, RunResult):
        return [results.footprint]
    return [] if results is None else [results]


def why_run_is_unsound(run: RunResult) -> str | None:
    """Why a run's footprint cannot be trusted, or None if it can."""
    if run.exit_code:
        return f"the command failed with exit code {run.exit_code}"
    absent = (place.path for place in run.watched if place.kind == "watch" and not place.exists)
    return next((f"{path} was watched, but does not exist" for path in absent), None)


def _judge_bench(
    budget: Budget, name: str, bench: BenchResult, baseline: list[TrialResult]
) -> Iterator[Judgement]:
    # The exponent is fitted across a framework's trials, so it is not judged on each.
    trial_budget = replace(budget, max_growth=None)
    for trial in bench.trials:
        if trial.status != "ok" or trial.footprint is None:
            cause = f": {trial.failure.cause}" if trial.failure else ""
            yield judge(budget, trial.label, None, problem=f"the trial failed{cause}")
        elif rule_limits(trial_budget):
            same_task = [old for old in baseline if _task_identity(old) == _task_identity(trial)]
            earlier_footprints = [old.footprint for old in same_task if old.footprint]
            yield judge(trial_budget, trial.label, trial.footprint, earlier_footprints)
    if budget.max_growth is not None:
        for framework in dict.fromkeys(trial.framework for trial in bench.trials):
            yield judge_readings(
                framework, rule_limits(budget), {"max-growth": _growth_reading(bench, framework)}
            )
    if bench.unfinished:
        yield judge(budget, name, None, problem=f"{plural(bench.unfinished, 'trial')} never ended")
    elif not bench.trials:
        yield judge(budget, name, None, problem="it holds no trials")


def _task_identity(trial: TrialResult) -> tuple[str | None, ...]:
    """What two trials must share for one to be the other's baseline."""
    return trial.framework, trial.suite, trial.task, trial.case


def _growth_reading(bench: BenchResult, framework: str) -> Reading:
    fit = bench.growth.get(framework)
    if fit is None:
        return Reading(unavailable="the long-horizon suite did not run")
    if fit.alpha is None:
        return Reading(unavailable=fit.unavailable or "it was not measured")
    sizes = zip(fit.horizons, fit.bytes, strict=False)
    points = [Contributor(f"at {rounds:,} rounds", round(size)) for rounds, size in sizes]
    return Reading(fit.alpha, points)

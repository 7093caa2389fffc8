"""The difference between two results of scan, run or bench."""

from collections.abc import Sequence

from agentfootprint.bench.results import BenchResult
from agentfootprint.core.errors import UsageError
from agentfootprint.measure.footprint import Dimension, Footprint
from agentfootprint.measure.metrics.difference import Difference, compare
from agentfootprint.results.check import footprints_of, why_run_is_unsound
from agentfootprint.results.saved import MeasuredResults
from agentfootprint.run.results import RunResult


def compare_results(
    before: MeasuredResults, after: MeasuredResults, top: int, by: Sequence[Dimension] = ()
) -> Difference:
    """What changed between two results, with the `top` largest changes on each dimension."""
    if isinstance(before, BenchResult) and isinstance(after, BenchResult):
        difference, problems = _compare_benchmarks(before, after, top, by)
    else:
        difference = compare(footprints_of(before), footprints_of(after), top, by)
        runs = [side for side in (before, after) if isinstance(side, RunResult)]
        problems = [
            f"In one run, {problem}." for problem in map(why_run_is_unsound, runs) if problem
        ]
    difference.warnings += problems
    difference.complete &= not problems
    return difference


def _compare_benchmarks(
    before: BenchResult, after: BenchResult, top: int, by: Sequence[Dimension]
) -> tuple[Difference, list[str]]:
    """The difference over the trials that succeeded in both, and a warning for each other trial."""
    old, new = _footprints_by_trial(before), _footprints_by_trial(after)
    shared = [label for label in old if label in new]
    if not shared:
        raise UsageError("No trial succeeded in both benchmarks.")
    difference = compare(
        [old[label] for label in shared], [new[label] for label in shared], top, by
    )
    all_labels = {trial.label for trial in before.trials + after.trials}
    left_out = sorted(all_labels.difference(shared))
    return difference, [f"{label} is left out: it did not succeed in both." for label in left_out]


def _footprints_by_trial(bench: BenchResult) -> dict[str, Footprint]:
    return {trial.label: trial.footprint for trial in bench.trials if trial.footprint}

"""Whether the results of several benchmarks can be ranked together, and if not, why."""

from collections.abc import Callable, Iterator, Mapping

from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.bench.summary import group
from agentfootprint.bench.tasks.folder import SUITE as OWN_TASKS

Benchmarks = Mapping[str, BenchResult]
"""By the path that the user gave."""
_TrialsBySource = Mapping[str, list[TrialResult]]

_HASH_DIGITS = 12


def obstacles(benchmarks: Benchmarks) -> Iterator[str]:
    """A sentence for each difference that would make a ranking wrong."""
    yield from _difference("The models", {s: result.model for s, result in benchmarks.items()})
    yield from _difference("The seeds", {s: str(result.seed) for s, result in benchmarks.items()})
    for case, trials in _by_case(benchmarks).items():
        yield from _trials_difference(f"The temperatures on {case}", trials, _temperature)
        if other_tasks := list(_trials_difference(f"The tasks of {case}", trials, _task_name)):
            yield from other_tasks
        else:
            yield from _task_differences(trials)
    for source, result in benchmarks.items():
        others = [t for name, other in benchmarks.items() if name != source for t in other.trials]
        if not any(
            set(map(key, result.trials)) & set(map(key, others)) for key in (_case, _framework)
        ):
            cases = ", ".join(dict.fromkeys(map(_case, result.trials))) or "nothing"
            yield f"{source} ran {cases}, and shares no task or framework with the others."


def cautions(benchmarks: Benchmarks) -> Iterator[str]:
    """A sentence for each difference that may move the figures a little, or cannot be ruled out."""
    trials = {source: result.trials for source, result in benchmarks.items()}
    yield from _trials_difference("AgentFootprint's versions", trials, lambda t: t.agentfootprint)
    yield from _trials_difference("The platforms", trials, lambda trial: trial.platform)
    yield from _trials_difference("The sandboxes", trials, lambda trial: trial.sandbox)
    if len({result.prices for result in benchmarks.values()}) > 1:
        yield "The prices differ, so no cost is shown."
    own_tasks = _by_case(benchmarks).get(OWN_TASKS, {})
    hashes = [trial.provenance.task_hash for own in own_tasks.values() for trial in own]
    if len(own_tasks) > 1 and None in hashes:
        yield (
            "Your own tasks were matched by their names, their files' names and their numbers of "
            "questions. An older release's results do not record the files' contents."
        )


def _task_differences(trials: _TrialsBySource) -> Iterator[str]:
    """How tasks of one name differ between the sources."""
    by_task = {source: group(own, _task_name) for source, own in trials.items()}
    for task in next(iter(by_task.values())):
        own = {source: tasks[task] for source, tasks in by_task.items()}
        yield from _trials_difference(
            f"The numbers of questions in {task}", own, lambda trial: str(trial.questions)
        )
        inputs = {
            source: ", ".join(sorted(trial.footprint.echo.files))
            for source, repeats in own.items()
            for trial in repeats
            if trial.footprint and trial.footprint.echo.files
        }
        yield from _difference(f"The files of {task}", inputs)
        hashes = {
            source: f"the hash {digest[:_HASH_DIGITS]}"
            for source, repeats in own.items()
            for trial in repeats
            if (digest := trial.provenance.task_hash)
        }
        yield from _difference(f"The contents of {task}", hashes)


def _by_case(benchmarks: Benchmarks) -> dict[str, dict[str, list[TrialResult]]]:
    cases: dict[str, dict[str, list[TrialResult]]] = {}
    for source, result in benchmarks.items():
        for case, trials in group(result.trials, _case).items():
            cases.setdefault(case, {})[source] = trials
    return cases


def _trials_difference(
    what: str, trials: _TrialsBySource, read: Callable[[TrialResult], str]
) -> Iterator[str]:
    values = {source: ", ".join(sorted(set(map(read, own)))) for source, own in trials.items()}
    return _difference(what, values)


def _difference(what: str, values: Mapping[str, str]) -> Iterator[str]:
    if len(set(values.values())) > 1:
        listed = "; ".join(f"{source} has {value}" for source, value in values.items())
        yield f"{what} differ: {listed}."


def _case(trial: TrialResult) -> str:
    return ", ".join(filter(None, (trial.suite, trial.case)))


def _framework(trial: TrialResult) -> str:
    return trial.framework


def _task_name(trial: TrialResult) -> str:
    return trial.task


def _temperature(trial: TrialResult) -> str:
    return "the framework's own" if trial.temperature is None else str(trial.temperature)

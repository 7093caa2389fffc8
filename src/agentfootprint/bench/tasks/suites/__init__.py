"""The suites, each generated from a seed."""

from collections.abc import Callable, Sequence
from random import Random

from agentfootprint.bench.tasks.suites import (
    data,
    edit,
    explore,
    file_qa,
    fixed_trace,
    fork_compact,
    long_horizon,
    resume,
    shared_session,
    shared_store,
    write,
)
from agentfootprint.bench.tasks.task import Task
from agentfootprint.core.errors import UsageError

_TaskMaker = Callable[[str, Random, Sequence[int]], list[Task]]


def _with_one_case(make: Callable[[str, Random], Task]) -> _TaskMaker:
    return lambda name, random, _: [make(name, random)]


SUITES: dict[str, _TaskMaker] = {
    file_qa.NAME: _with_one_case(file_qa.make_task),
    long_horizon.NAME: long_horizon.make_tasks,
    write.NAME: _with_one_case(write.make_task),
    edit.NAME: _with_one_case(edit.make_task),
    data.NAME: _with_one_case(data.make_task),
    explore.NAME: _with_one_case(explore.make_task),
    fixed_trace.NAME: lambda name, random, _: fixed_trace.make_tasks(name, random),
    shared_store.NAME: _with_one_case(shared_store.make_task),
    shared_session.NAME: _with_one_case(shared_session.make_task),
    resume.NAME: _with_one_case(resume.make_task),
    fork_compact.NAME: _with_one_case(fork_compact.make_task),
}
# Between the paper's seven frameworks that store anything. Only ever shown beside ours.
PAPER_SPREADS = {file_qa.NAME: 15.7, fixed_trace.NAME: 6.7}


def make_tasks(
    suite: str, count: int, seed: int, horizons: Sequence[int] = long_horizon.HORIZONS
) -> list[Task]:
    """Generate `count` tasks of a suite, each in all of its cases.

    Each has a random generator of its own, so it is the same however many are asked for.
    """
    if suite not in SUITES:
        choices = ", ".join((*SUITES, "all"))
        raise UsageError(f"{suite!r} is not a known suite. Choose from: {choices}.")
    tasks = []
    for index in range(count):
        random = Random(f"{suite}/{seed}/{index}")
        tasks += SUITES[suite](f"task-{index:02}", random, horizons)
    return tasks

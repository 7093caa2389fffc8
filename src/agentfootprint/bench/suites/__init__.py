"""The suites, each generated from a seed."""

from collections.abc import Callable
from random import Random

from agentfootprint.bench.suites import file_qa
from agentfootprint.bench.task import Task
from agentfootprint.core.errors import UsageError

SUITES: dict[str, Callable[[str, Random], Task]] = {file_qa.NAME: file_qa.make_task}


def make_tasks(suite: str, count: int, seed: int) -> list[Task]:
    """Each task has a generator of its own, so it is the same however many are asked for."""
    if suite not in SUITES:
        raise UsageError(f"{suite!r} is not a known suite. Choose from: {', '.join(SUITES)}.")
    return [
        SUITES[suite](f"task-{index:02}", Random(f"{suite}/{seed}/{index}"))
        for index in range(count)
    ]

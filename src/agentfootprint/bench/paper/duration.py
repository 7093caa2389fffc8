"""A rough estimate of how long the paper's trials take under the scripted model."""

from collections.abc import Sequence
from typing import NamedTuple

from agentfootprint.bench.spec import TrialSpec


class _Seconds(NamedTuple):
    """What a framework's trials took in a whole run, two at once on two AMD EPYC cores."""

    each_process: float
    """To start the agent and ask it a few questions."""
    longest_horizon: float
    """What 200 rounds add to that."""
    exponent: int = 2
    """How that grows with the rounds: as their square, where resending the history is the cost."""


_LONGEST_HORIZON = 200
_MEASURING_SECONDS = 2
_SECONDS = {
    "langgraph": _Seconds(3.5, 121),
    "autogen": _Seconds(2.2, 45),
    "infiagent": _Seconds(8.6, 95),
    "agno": _Seconds(3, 35),
    "llamaindex": _Seconds(10.7, 442, exponent=1),
    "openai-agents": _Seconds(3.1, 49),
    "crewai": _Seconds(5, 6),
    "smolagents": _Seconds(5, 0),  # It stores nothing, so it has no long trials.
}


def trial_seconds(spec: TrialSpec) -> float:
    seconds = _SECONDS[spec.setup.name.partition(":")[0]]
    share: float = ((spec.task.horizon or 0) / _LONGEST_HORIZON) ** seconds.exponent
    running = seconds.each_process * len(spec.task.invocations) + seconds.longest_horizon * share
    return running + _MEASURING_SECONDS


def run_seconds(specs: Sequence[TrialSpec], jobs: int) -> float:
    """The time for all, `jobs` at once. No number of jobs makes the slowest trial shorter."""
    each = [trial_seconds(spec) for spec in specs]
    return max([sum(each) / jobs, *each])

"""Confidence intervals, by leaving out one group of draws at a time: the jackknife."""

import math
import statistics
from collections.abc import Sequence

from agentfootprint.measure.footprint import Interval
from agentfootprint.measure.sampling.runs import GROUPS

_STUDENT_T = 2.365  # For 95%, with GROUPS - 1 degrees of freedom.


def margin(without_each: Sequence[float]) -> float:
    """How far an estimate may be out, from what it is without each group."""
    return _STUDENT_T * math.sqrt((GROUPS - 1) * statistics.pvariance(without_each))


def around(estimate: int, below: float, above: float, most: float = math.inf) -> Interval | None:
    """An interval that stays from 0 to `most`, or None if the estimate is exact."""
    if not (below or above):
        return None
    high = max(min(estimate + above, most), estimate)
    return Interval(max(math.floor(estimate - below), 0), math.ceil(high))

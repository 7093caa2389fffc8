"""Growth: the exponent α in size ∝ steps^α."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

import numpy as np

from agentfootprint.measure.footprint import Growth
from agentfootprint.measure.series import Series
from agentfootprint.measure.tally import Tally

_FEWEST_RECORDS = 16
_FIRST_STEP = 4  # The first few records are a question and a call, and say nothing of growth.
_RECENT_DAYS = 30


def exponent(steps: Sequence[float], sizes: Sequence[float]) -> float:
    """The least-squares slope of log size against log steps."""
    logs = ([math.log(value) for value in values] for values in (steps, sizes))
    return statistics.linear_regression(*logs).slope


def series_exponent(series: Series) -> float | None:
    """Over the last seven eighths, the span of the benchmark's horizons."""
    if series.records < _FEWEST_RECORDS:
        return None
    steps = np.unique(
        np.geomspace(max(series.records / 8, _FIRST_STEP), series.records, 16).round()
    )
    sizes = np.interp(steps, series.counts, series.totals)
    return exponent(steps.tolist(), sizes.tolist()) if sizes[0] else None


def measure_growth(tally: Tally, total: int) -> Growth | None:
    for (group, session), series in sorted(tally.series.items(), key=lambda item: -item[1].bytes):
        if (alpha := series_exponent(series)) is not None:
            return Growth(
                alpha=alpha,
                session=session,
                table=group.table,
                records=series.records,
                bytes=series.bytes,
                forecast={f"{times}x": round(series.bytes * times**alpha) for times in (2, 10)},
                bytes_per_day=_daily_rate(tally, total),
            )
    return None


def _daily_rate(tally: Tally, total: int) -> int | None:
    days: Counter[int] = Counter()
    for (_, day), size in tally.days.items():
        days[day] += size
    span = min(max(days) - min(days) + 1, _RECENT_DAYS)
    if span < 3:  # Two dates may be two minutes around midnight.
        return None
    first = max(days) - span + 1
    recent = sum(size for day, size in days.items() if day >= first)
    return round(total * recent / days.total() / span)

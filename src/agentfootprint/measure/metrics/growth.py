"""Growth: the exponent α in size ∝ steps^α."""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from agentfootprint.measure.counters.keys import RecordGroup, Session
from agentfootprint.measure.counters.series import SizeSeries
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.footprint import NO_LABEL, Growth
from agentfootprint.measure.metrics.session_names import session_names

_FEWEST_RECORDS = 16
_FIRST_STEP = 4  # The first few records are a question and a call, and say nothing of growth.
_RECENT_DAYS = 30
_STEADY = 1.0
_NEARLY = 0.1
_STRETCHES = 8
_FEWEST_CHANGES = 6
"""Of the seven from one stretch to the next. Sizes in random order pass once in about 200."""
_LEAST_OF_A_CHANGE = 0.25


def exponent(steps: Sequence[float], sizes: Sequence[float]) -> float:
    """The least-squares slope of log size against log steps."""
    logs = ([math.log(value) for value in values] for values in (steps, sizes))
    return statistics.linear_regression(*logs).slope


def series_exponent(series: SizeSeries) -> float | None:
    """A session's α, over its last seven eighths: the span of the benchmark's horizons."""
    if series.records < _FEWEST_RECORDS:
        return None
    steps = np.unique(
        np.geomspace(max(series.records / 8, _FIRST_STEP), series.records, 16).round()
    )
    sizes = np.interp(steps, series.counts, series.totals)
    return exponent(steps.tolist(), sizes.tolist()) if sizes[0] else None


def _is_borne_out(series: SizeSeries, alpha: float) -> bool:
    """Whether the records keep getting larger, or smaller, as α says that they do.

    A few large records late in a log bend the fit as much as a history that is saved again and
    again, but they leave the records between them as they were.
    """
    edges = np.linspace(0, series.records, _STRETCHES + 1)
    sizes = np.diff(np.interp(edges, [0, *series.counts], [0, *series.totals]))
    seen = np.diff(np.log(np.maximum(sizes, 1)))
    foretold = np.diff(np.log(np.diff((edges / series.records) ** max(alpha, _NEARLY))))
    return bool(np.count_nonzero(seen / foretold >= _LEAST_OF_A_CHANGE) >= _FEWEST_CHANGES)


def measure_growth(
    tally: Tally, total: int, resaving: Collection[RecordGroup], trusted: Collection[RecordGroup]
) -> Growth | None:
    """The growth of the largest conversation that has enough records to tell.

    Args:
        resaving: The kinds of record in which a history is saved again and again.
        trusted: Those that are mostly such a history, or that may hide one. Their fit needs no
            other evidence, which a short conversation could not give.
    """
    conversations = _conversations(tally, resaving)
    for group, session, series in sorted(conversations, key=lambda found: -found[2].bytes):
        if (alpha := series_exponent(series)) is not None:
            stands = group in trusted or abs(alpha - _STEADY) <= _NEARLY
            rejected = None
            if not (stands or _is_borne_out(series, alpha)):
                alpha, rejected = _STEADY, alpha
            return Growth(
                alpha=alpha,
                session=session_names(each for _, each, _ in tally.series)[session],
                table=group.table,
                records=series.records,
                bytes=series.bytes,
                forecast={f"{times}x": round(series.bytes * times**alpha) for times in (2, 10)},
                bytes_per_day=_daily_rate(tally, total),
                rejected_alpha=rejected,
            )
    return None


def _conversations(
    tally: Tally, resaving: Collection[RecordGroup]
) -> Iterator[tuple[RecordGroup, Session, SizeSeries]]:
    """The series that are conversations. Any other run of like records would pass for healthy."""
    largest: Counter[tuple[str, str]] = Counter()
    for (tool, channel, _), size in tally.record_bytes.items():
        largest[tool, channel] = max(largest[tool, channel], size)
    for group, session, series in tally.series:
        is_unnamed = session.name == NO_LABEL
        is_cache_or_index = is_unnamed and group.channel not in ("state", "conversation")
        is_side_table = 2 * tally.record_bytes[group] < largest[group.tool, group.channel]
        if group in resaving or not (is_cache_or_index or is_side_table):
            yield group, session, series


def _daily_rate(tally: Tally, total: int) -> int | None:
    """The bytes that the store gained a day, over its most recent days."""
    days: Counter[int] = Counter()
    for (_, day), size in (tally.record_days or tally.file_days).items():
        days[day] += size
    span = min(max(days) - min(days) + 1, _RECENT_DAYS)
    if span < 3:  # Two dates may be two minutes around midnight.
        return None
    first = max(days) - span + 1
    recent = sum(size for day, size in days.items() if day >= first)
    return round(total * recent / days.total() / span)

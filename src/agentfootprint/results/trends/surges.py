"""Finding the stretches of time in which one place grew much faster than it had before.

A stretch is held against the steps before it. It must stand out from their noise, so that busy
days and weekends do not count, and it must be large, so that a smooth but slight bend does not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentfootprint.results.trends.series import Numbers, Series, rate_and_noise

_WEEK = 7

FEWEST_STEPS = _WEEK
"""How many steps it takes to know what is usual: with daily scans, each day of the week."""

_USUAL_STEPS = 4 * _WEEK
_DEVIATIONS = 5
_SPEED_UP = 1.5
_LEAST_SHARE = 0.01
_LEAST_BYTES = 32_000  # A database grows by whole pages.
_MOST_SURGES = 3

_Steps = NDArray[np.intp]


class Surge(NamedTuple):
    """Unusual growth from scan `start` to scan `end` of a series. Rates are in bytes a day."""

    start: int
    end: int
    usual_rate: float
    rate: float
    excess: float
    """The bytes beyond what the usual rate would have added."""


class _Past(NamedTuple):
    """What the steps before a stretch lead one to expect of it."""

    rate: float
    last_weeks_rate: float
    days: float
    steps: int
    noise: float
    weekly_noise: float
    """What is left of the noise once each day is compared with the same day of the week."""

    @classmethod
    def of(cls, rises: Numbers, days: Numbers) -> "_Past":
        rises, days = rises[-_USUAL_STEPS:], days[-_USUAL_STEPS:]
        rates, noise = rises / days, rate_and_noise(rises, days)[1]
        weekly_noise = noise
        if len(days) >= 2 * _WEEK:
            changes = rates[_WEEK:] - rates[:-_WEEK]
            weekly_noise = min(noise, float(np.sqrt(np.mean(changes**2 * days[_WEEK:]) / 2)))
        whole_weeks = slice(len(days) % _WEEK, None)
        # To stop shrinking is not to grow, so neither rate is below 0.
        rate, last_weeks_rate = (
            max(float(rises[span].sum() / days[span].sum()), 0)
            for span in (whole_weeks, slice(-_WEEK, None))
        )
        elapsed = float(days[whole_weeks].sum())
        return cls(rate, last_weeks_rate, elapsed, len(days), noise, weekly_noise)

    def tolerances(self, longest: int) -> Numbers:
        """The noise that is allowed for in a stretch of 1 step, of 2, and so on."""
        lengths = np.arange(1, longest + 1)
        noise = np.where(lengths % _WEEK, self.noise, self.weekly_noise)
        # The noise is itself estimated, and the fewer the steps, the worse.
        for_short_past = 1 + 4 / self.steps
        # Growth that is uneven comes in bursts, so one large day proves less than it seems to.
        unevenness = min(self.noise / self.rate, 1) if self.rate else 1
        return np.asarray(_DEVIATIONS * for_short_past * (1 + 3 * unevenness / lengths) * noise)


def find_surges(series: Series, totals: Numbers) -> list[Surge]:
    """The surges of a place, in order. `totals` is the whole store's size at each scan."""
    steps = np.flatnonzero(~series.clean_ups())
    surges: list[Surge] = []
    while len(surges) < _MOST_SURGES and (surge := _clearest(series, steps, totals)):
        surges.append(surge)
        # What follows a surge is held against what came before it.
        steps = steps[(steps < surge.start) | (steps >= surge.end)]
    return _joined(sorted(surges), series)


def _clearest(series: Series, steps: _Steps, totals: Numbers) -> Surge | None:
    """The surge among `steps` that stands out most, if there is any."""
    if len(steps) <= FEWEST_STEPS:
        return None
    rises = series.rises[steps]
    # A scan soon after the last may have caught a whole day's batch of work.
    days = np.maximum(series.days[steps], np.median(series.days))
    least = np.maximum(_LEAST_SHARE * totals[steps + 1], _LEAST_BYTES)
    unsure_at_end = (series.bytes - series.low)[steps + 1]
    unsure_at_start = (series.high - series.bytes)[steps]
    best_score, best = 0.0, None
    # Most places are too small to matter, and need no closer look.
    growth_to_come = np.cumsum(np.maximum(rises, 0)[::-1])[::-1]
    could_matter = growth_to_come >= np.minimum.accumulate(least[::-1])[::-1]
    for first in map(int, np.flatnonzero(could_matter[FEWEST_STEPS:]) + FEWEST_STEPS):
        past = _Past.of(rises[:first], days[:first])
        grown, elapsed = np.cumsum(rises[first:]), np.cumsum(days[first:])
        excess = grown - past.rate * elapsed
        certain = excess - unsure_at_end[first:] - unsure_at_start[first]
        spread = np.sqrt(elapsed * (1 + elapsed / past.days))
        first_week = np.minimum(np.arange(len(grown)), _WEEK - 1)
        is_surge = (
            (certain >= least[first:])
            & (excess > past.tolerances(len(grown)) * spread)
            & (grown >= _SPEED_UP * past.rate * elapsed)
            # Growth that compounds leaves its past behind too, but not from one week to the next.
            & (grown[first_week] >= _SPEED_UP * past.last_weeks_rate * elapsed[first_week])
        )
        scores = np.where(is_surge, excess / spread, 0)
        if scores.max() > best_score:
            best_score, best = scores.max(), (first, first + int(scores.argmax()), past.rate)
    if best is None:
        return None
    first, last, usual = best
    first, last = _edges(rises - usual * days, days, first, last)
    within = slice(first, last + 1)
    grown_in_all = float(rises[within].sum())
    return Surge(
        start=int(steps[first]),
        end=int(steps[last]) + 1,
        usual_rate=usual,
        rate=grown_in_all / float(series.days[steps][within].sum()),
        excess=grown_in_all - usual * float(days[within].sum()),
    )


def _edges(excess: Numbers, days: Numbers, first: int, last: int) -> tuple[int, int]:
    """Move a surge's first and last steps to where growth is nearer its rate than the usual one."""
    within = slice(first, last + 1)
    gains = excess - days * excess[within].sum() / days[within].sum() / 2
    first = last - int(np.cumsum(gains[last::-1]).argmax())
    last = first + int(np.cumsum(gains[first:]).argmax())
    # A quiet weekend does not end a surge of weeks.
    steps_since = len(days) - 1 - last
    is_lull = steps_since <= 2 and 2 * steps_since < last - first
    return first, len(days) - 1 if is_lull else last


def _joined(surges: list[Surge], series: Series) -> list[Surge]:
    """Surges that touch, as one: a leak that got worse is still one leak."""
    joined: list[Surge] = []
    for surge in surges:
        if not joined or surge.start > joined[-1].end:
            joined.append(surge)
            continue
        earlier = joined.pop()
        end, excess = max(earlier.end, surge.end), earlier.excess + surge.excess
        rate = earlier.usual_rate + excess / float(series.days[earlier.start : end].sum())
        joined.append(Surge(earlier.start, end, earlier.usual_rate, rate, excess))
    return joined

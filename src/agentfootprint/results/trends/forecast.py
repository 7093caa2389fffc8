"""How fast a store grows now, and the day on which it reaches a size."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from agentfootprint.results.trends.scans import DAY, day_of
from agentfootprint.results.trends.series import Series, rate_and_noise

_RECENT_STEPS = 28
_FEWEST_STEPS_FOR_RANGE = 3
_FEWEST_DAYS = 0.5
_DEVIATIONS = 2
_HORIZON_YEARS = 100


class Pace(NamedTuple):
    """Growth in bytes a day, from scan `start` on."""

    start: int
    rate: float
    noise: float | None
    """The standard deviation of one day's growth. None if there are too few steps to tell."""
    days: float


class Forecast(Struct, frozen=True):
    """When the store reaches `bytes`, if it goes on as now. These fields are a JSON contract."""

    bytes: int
    day: str | None = None
    earliest: str | None = None
    latest: str | None = None
    """With `earliest`, two standard deviations each way. None if the range has no end."""
    reached: bool = False
    """Whether it is that large already. `day` is then that of the scan since which it has been."""
    unavailable: str | None = None
    """Why there is no day."""


def present_pace(series: Series, since: int | None = None) -> Pace | None:
    """The pace since a scan, or else of late. None if the scans are too close to tell a day's.

    One clean-up is left out, as it may never come again. Several are a routine, and count.
    """
    start = max(len(series.rises) - _RECENT_STEPS, since or 0)
    steps = np.arange(start, len(series.rises))
    clean_ups = steps[series.clean_ups()[steps]]
    if len(clean_ups) > 1:  # Whole rounds, or the pace would depend on the day of the round.
        steps = np.arange(clean_ups[0] + 1, clean_ups[-1] + 1)
    elif len(steps) > 1:
        steps = np.setdiff1d(steps, clean_ups)
    if series.days[steps].sum() < _FEWEST_DAYS:
        return None
    rate, noise = rate_and_noise(series.rises[steps], series.days[steps])
    has_range = len(steps) >= _FEWEST_STEPS_FOR_RANGE
    return Pace(start, rate, noise if has_range else None, float(series.days[steps].sum()))


def forecast(series: Series, pace: Pace | None, size: int) -> Forecast:
    room, now = size - float(series.bytes[-1]), float(series.times[-1])
    if room <= 0:
        smaller = np.flatnonzero(series.bytes < size)
        since = smaller[-1] + 1 if len(smaller) else 0
        return Forecast(size, day_of(float(series.times[since])), reached=True)
    if pace is None:
        return Forecast(size, unavailable="a forecast needs scans at least 12 hours apart")
    if pace.rate <= 0:
        return Forecast(size, unavailable="the store is not growing")
    ahead = np.arange(_HORIZON_YEARS * 365 + 1.0)
    if room / pace.rate > ahead[-1]:
        return Forecast(size, unavailable=f"it is over {_HORIZON_YEARS} years away")
    day = day_of(now + math.ceil(room / pace.rate) * DAY)
    if pace.noise is None:
        return Forecast(size, day)
    # The days to come vary, and the rate is itself uncertain.
    doubt = _DEVIATIONS * pace.noise * np.sqrt(ahead * (1 + ahead / pace.days))
    earliest, latest = (
        day_of(now + int(is_reached.argmax()) * DAY) if is_reached.any() else None
        for is_reached in (pace.rate * ahead + doubt >= room, pace.rate * ahead - doubt >= room)
    )
    return Forecast(size, day, earliest, latest)

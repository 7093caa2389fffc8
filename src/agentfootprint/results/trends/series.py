"""One place's size over time, and the steps between its scans."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agentfootprint.results.trends.places import Place
from agentfootprint.results.trends.scans import DAY, Scan

Numbers = NDArray[np.float64]

_OUTLYING = 5


class Series:
    """A place's sizes in some scans. Step `n` leads from scan `n` to the next.

    Args:
        sizes: A row for each of the `times`, with the fields of a `Size`.
    """

    def __init__(self, place: Place, times: Numbers, sizes: Numbers) -> None:
        self.place, self.times = place, times
        self.bytes: Numbers = sizes[:, 0]
        self.low: Numbers = sizes[:, 1]
        self.high: Numbers = sizes[:, 2]
        self.rises: Numbers = np.diff(self.bytes)
        self.days: Numbers = np.diff(self.times) / DAY

    def clean_ups(self) -> NDArray[np.bool_]:
        """Which steps are falls far outside the usual, as after a prune."""
        if len(self.rises) < 2:
            return np.zeros(len(self.rises), bool)
        rates = self.rises / self.days
        usual = np.median(rates)
        # This is near the standard deviation, and neither outliers nor a new rate move it much.
        spread = np.median(np.abs(np.diff(rates)))
        return np.asarray(rates < min(0.0, float(usual - _OUTLYING * spread)))


def series_of(place: Place, scans: Sequence[Scan]) -> Series:
    sizes = np.array([scan.places.size(place) for scan in scans], float)
    return Series(place, np.array([scan.time for scan in scans], float), sizes)


def rate_and_noise(rises: Numbers, days: Numbers) -> tuple[float, float]:
    """The bytes a day over some steps, and the standard deviation of one day's growth."""
    rate = rises.sum() / days.sum()
    squares = ((rises - rate * days) ** 2 / days).sum()
    return float(rate), float(np.sqrt(squares / max(len(days) - 1, 1)))

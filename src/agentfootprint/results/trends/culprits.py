"""Which places to name for unusual growth: the narrowest that account for it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from agentfootprint.results.trends.places import FREE_PAGES, WHOLE, Place
from agentfootprint.results.trends.series import Numbers, Series, rate_and_noise
from agentfootprint.results.trends.surges import Surge, find_surges

_ROUTINE_ARRIVALS = 2
_DEVIATIONS = 2


def find_culprits(series: Mapping[Place, Series]) -> list[tuple[Place, Surge]]:
    """Each surge with its place, the largest first. All the series are over the same scans."""
    whole = series[WHOLE]
    # A table can grow into free pages, while its file stays as it is.
    free = sum(each.rises for place, each in series.items() if place[-1:] == (FREE_PAGES,))
    arrivals = _arrivals(series)
    found = [
        (place, surge)
        for place, each in series.items()
        if FREE_PAGES not in place
        for surge in find_surges(each, whole.bytes)
        if not _is_routine_arrival(each, surge, arrivals)
        and not _has_only_moved(surge, whole.rises - free, whole.days)
    ]
    culprits: list[tuple[Place, Surge]] = []
    for place, surge in sorted(found, key=lambda each: -len(each[0])):
        explained = sum(
            inner.excess
            for other, inner in culprits
            if other != place and other[: len(place)] == place and _overlap(surge, inner)
        )
        if 2 * explained < surge.excess:
            culprits.append((place, surge))
    return sorted(culprits, key=lambda each: -each[1].excess)


def _overlap(one: Surge, other: Surge) -> bool:
    return one.start < other.end and other.start < one.end


def _arrivals(series: Mapping[Place, Series]) -> dict[Place, set[int]]:
    """For each place, the scans but the first in which it had a new place within it."""
    scans = defaultdict(set)
    for place, each in series.items():
        if first := int((each.bytes > 0).argmax()):
            scans[place[:-1]].add(first)
    return scans


def _is_routine_arrival(series: Series, surge: Surge, arrivals: Mapping[Place, set[int]]) -> bool:
    """Whether the place is new, where new ones are usual, as with a file for each project.

    Such a place has no past to be held against. It still counts toward the place that it is in.
    """
    if series.bytes[: surge.start].any():
        return False
    return any(
        sum(scan <= surge.start for scan in arrivals.get(series.place[:depth], ()))
        >= _ROUTINE_ARRIVALS
        for depth in range(len(series.place))
    )


def _has_only_moved(surge: Surge, rises: Numbers, days: Numbers) -> bool:
    """Whether the store clearly did not gain what the place did, as when a file is renamed."""
    before, within = slice(surge.start), slice(surge.start, surge.end)
    usual, noise = rate_and_noise(rises[before], days[before])
    elapsed = days[within].sum()
    # A fall is a clean-up somewhere else, and says nothing against this place.
    gained = np.maximum(rises[within], 0).sum() - max(usual, 0) * elapsed
    doubt = _DEVIATIONS * noise * np.sqrt(elapsed * (1 + elapsed / days[before].sum()))
    return bool(gained + doubt < surge.excess / 2)

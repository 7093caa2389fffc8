"""A store's trend. The structs' fields are the JSON contract: add, but never rename or remove."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.results.saved import Results
from agentfootprint.results.trends.culprits import find_culprits
from agentfootprint.results.trends.forecast import Forecast, forecast, present_pace
from agentfootprint.results.trends.places import WHOLE, Place, place_name
from agentfootprint.results.trends.scans import DAY, SavedScans, Scan, day_of
from agentfootprint.results.trends.series import Series, series_of
from agentfootprint.results.trends.surges import FEWEST_STEPS, Surge

FEWEST_SCANS = FEWEST_STEPS + 2
"""The scans that show what is usual, and one to hold against them."""

_MOST_SCANS = 366
_MOST_PLACES = 200
_MOST_PLACES_LISTED = 20
_SMALL_SHARE = 0.05


class PlaceTrend(Struct, frozen=True):
    """One place's size at each of the trend's `times`."""

    place: str
    bytes: list[int | None]
    """None where the scan has another breakdown, or may have left much of it to "(others)"."""
    bytes_per_day: int | None
    """Its present rate of growth. None if the scans that show it span under 12 hours."""
    estimated: bool
    """Whether a size is from a sample, or may lack a small part that was left to "(others)"."""


class UnusualGrowth(Struct, frozen=True):
    """A place that grew much faster than it had before."""

    place: str
    began: str
    """The day of the first scan that shows it."""
    ended: str | None
    """The day of the last scan that shows it, or None if it goes on."""
    bytes_per_day: int
    usual_bytes_per_day: int
    excess_bytes: int


class Trend(Struct, frozen=True, kw_only=True):
    times: list[float]
    """Of the scans that were used, in seconds since 1970."""
    total: PlaceTrend
    places: list[PlaceTrend]
    """Those with unusual growth, and then those that changed most."""
    unusual: list[UnusualGrowth] | None
    """The largest first. None if there are too few scans to tell."""
    forecast: Forecast | None
    unavailable: dict[str, str]
    warnings: list[str]


class TrendResults(NamedTuple):
    """A trend with the scans that it is of, as a report needs them."""

    trend: Trend
    saved: SavedScans


Reportable = Results | TrendResults
"""All that a report can be made of."""


def find_trend(saved: SavedScans, size: int | None = None, most_scans: int = _MOST_SCANS) -> Trend:
    """The trend over the latest `most_scans` scans. `size` is the one to forecast, if any."""
    warnings = list(saved.warnings)
    scans = _one_a_day(_without_incomplete(saved.scans, warnings))
    if len(scans) > most_scans:
        del scans[:-most_scans]
        warnings.append(f"Scans from before {day_of(scans[0].time)} are too old to be used.")
    warnings += _changes_of_sources(scans)
    if (unnamed := scans[-1].places.unnamed_bytes) > _SMALL_SHARE * scans[-1].places.bytes[WHOLE]:
        warnings.append(
            f"The latest scan leaves {format_bytes(unnamed)} to (others), where no place can be "
            "followed. Save scans with a larger --top."
        )
    total = series_of(WHOLE, scans)
    alike = [scan for scan in scans if scan.layout == scans[-1].layout]
    series = {place: series_of(place, alike) for place in _most_changed(alike)}
    if len(alike) < len(scans):
        warnings.append(
            f"Only the total is used of {plural(len(scans) - len(alike), 'scan')} with another "
            "breakdown (--by) than the latest."
        )
    judged = series if len(alike) >= FEWEST_SCANS else {WHOLE: total}
    culprits, times = find_culprits(judged), judged[WHOLE].times
    going_on = {
        place: float(times[surge.start]) for place, surge in culprits if surge.end == len(times) - 1
    }
    listed = dict.fromkeys([*(place for place, _ in culprits if place), *_narrowest(list(series))])
    unavailable = {}
    if len(scans) < FEWEST_SCANS:
        unavailable["unusual"] = (
            f"it takes {FEWEST_SCANS} scans to tell what is unusual, and {len(scans)} can be used"
        )
    pace = present_pace(total, _scan_of_latest_surge(total, going_on))
    return Trend(
        times=[scan.time for scan in scans],
        total=_place_trend(total, scans, going_on),
        places=[
            _place_trend(series[place], scans, going_on)
            for place in list(listed)[:_MOST_PLACES_LISTED]
        ],
        unusual=None if unavailable else [_unusual(*each, list(times)) for each in culprits],
        forecast=None if size is None else forecast(total, pace, size),
        unavailable=unavailable,
        warnings=warnings,
    )


def _without_incomplete(scans: list[Scan], warnings: list[str]) -> list[Scan]:
    """Leave out the odd scan that missed something, since the next would look like a leap."""
    complete = [scan for scan in scans if scan.footprint.complete]
    days = [day_of(scan.time) for scan in scans if not scan.footprint.complete]
    if not days:
        return scans
    which = f"{plural(len(days), 'incomplete scan')}, most recently on {days[-1]}"
    if len(days) > len(complete):
        warnings.append(f"Sizes may be too small in {which}.")
        return scans
    warnings.append(f"Left out: {which}.")
    return complete


def _one_a_day(scans: list[Scan]) -> list[Scan]:
    """Each day's last scan, once there are enough days. Nights and days then cannot differ."""
    daily = list({scan.time // DAY: scan for scan in scans}.values())
    return daily if len(daily) >= FEWEST_SCANS else list(scans)


def _changes_of_sources(scans: Sequence[Scan]) -> list[str]:
    """A warning about the last time that a store was added to the scan, or dropped from it."""
    changes = [
        f"The number of stores scanned changed on {day_of(later.time)}. That can look like growth."
        for earlier, later in pairwise(scans)
        if len(earlier.footprint.sources) != len(later.footprint.sources)
    ]
    return changes[-1:]


def _most_changed(scans: Sequence[Scan]) -> list[Place]:
    """The places whose sizes ranged most widely, and those that they are in."""
    largest: Counter[Place] = Counter()
    smallest = scans[0].places.bytes.copy()
    for scan in scans:
        largest |= scan.places.bytes
        smallest &= scan.places.bytes
    ranked = sorted(largest, key=lambda at: (smallest[at] - largest[at], -largest[at], at))
    within = (place[:depth] for place in ranked[:_MOST_PLACES] for depth in range(len(place)))
    return list(dict.fromkeys([WHOLE, *ranked[:_MOST_PLACES], *within]))


def _narrowest(places: list[Place]) -> list[Place]:
    parents = {WHOLE, *(place[:-1] for place in places)}
    return [place for place in places if place not in parents]


def _scan_of_latest_surge(series: Series, going_on: dict[Place, float]) -> int | None:
    """Where the latest surge that goes on within a place began. The pace before is out of date."""
    place = series.place
    starts = [time for other, time in going_on.items() if other[: len(place)] == place]
    return int(series.times.searchsorted(max(starts))) if starts else None


def _place_trend(series: Series, scans: Sequence[Scan], going_on: dict[Place, float]) -> PlaceTrend:
    sizes = {
        scan.time: size
        for scan in scans
        if scan.time in series.times
        and scan.places.most_hidden(series.place)
        <= _SMALL_SHARE * (size := scan.places.bytes[series.place])
    }
    since = _scan_of_latest_surge(series, going_on)
    if unknown := [at for at, time in enumerate(series.times) if time not in sizes]:
        since = max(since or 0, unknown[-1] + 1)
    pace = present_pace(series, since)
    return PlaceTrend(
        place=place_name(series.place),
        bytes=[sizes.get(scan.time) for scan in scans],
        bytes_per_day=round(pace.rate) if pace else None,
        estimated=bool(((series.low < series.high) & (series.bytes > 0)).any()),
    )


def _unusual(place: Place, surge: Surge, times: list[float]) -> UnusualGrowth:
    return UnusualGrowth(
        place=place_name(place),
        began=day_of(times[surge.start + 1]),
        ended=None if surge.end == len(times) - 1 else day_of(times[surge.end]),
        bytes_per_day=round(surge.rate),
        usual_bytes_per_day=round(surge.usual_rate),
        excess_bytes=round(surge.excess),
    )

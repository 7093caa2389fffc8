"""The rule of `check --trend`: no place is growing unusually, against a store's saved scans."""

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.budgets.readings import Reading
from agentfootprint.measure.budgets.verdicts import Contributor
from agentfootprint.measure.footprint import Footprint
from agentfootprint.results.trends.scans import SavedScans, as_scan, require_one_store
from agentfootprint.results.trends.trend import UnusualGrowth, find_trend

# A rate that has lasted for nearly this many scans has become the usual one.
_SCANS_REMEMBERED = 60
_MOST_CONTRIBUTORS = 3


def read_unusual_growth(saved: SavedScans, footprint: Footprint) -> Reading:
    """How many places are still growing unusually in `footprint`, against the scans before it."""
    now = as_scan("what is checked", footprint)
    require_one_store([saved.scans[-1], now])
    scans = [*(scan for scan in saved.scans if scan.time < now.time), now]
    trend = find_trend(SavedScans(scans, footprint, []), most_scans=_SCANS_REMEMBERED)
    if trend.unusual is None:
        return Reading(unavailable=trend.unavailable["unusual"])
    going_on = [growth for growth in trend.unusual if growth.ended is None]
    note = f"against {plural(len(trend.times) - 1, 'earlier scan')}"
    return Reading(len(going_on), list(map(_contributor, going_on[:_MOST_CONTRIBUTORS])), note)


def _contributor(growth: UnusualGrowth) -> Contributor:
    rate, usual = format_bytes(growth.bytes_per_day), format_bytes(growth.usual_bytes_per_day)
    name = f"{growth.place}: {rate} a day since {growth.began}, and {usual} before"
    return Contributor(name, growth.excess_bytes)

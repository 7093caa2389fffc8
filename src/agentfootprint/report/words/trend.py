"""What the terminal and the documents say about a store over time."""

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.elements import Table
from agentfootprint.results.trends.forecast import Forecast
from agentfootprint.results.trends.scans import day_of
from agentfootprint.results.trends.trend import PlaceTrend, Trend, UnusualGrowth

_UNKNOWN = "–"


def overview(trend: Trend) -> str:
    first, last = (format_bytes(trend.total.bytes[at] or 0) for at in (0, -1))
    if len(trend.times) == 1:
        return f"{last} in the one scan, of {day_of(trend.times[0])}."
    return f"From {first} to {last} in {period(trend)}. {_pace(trend.total.bytes_per_day)}"


def period(trend: Trend) -> str:
    days = dict.fromkeys(day_of(trend.times[at]) for at in (0, -1))
    return f"{plural(len(trend.times), 'scan')}, {' to '.join(days)}"


def _pace(rate: int | None) -> str:
    if rate is None:
        return "They are too close together to give a daily rate."
    if not rate:
        return "It is not growing."
    return f"It now {'grows' if rate > 0 else 'shrinks'} by {format_bytes(abs(rate))} a day."


def unusual_growth(trend: Trend) -> list[str]:
    """A sentence for each place that grew unusually, or one that says that none did."""
    if trend.unusual is None:
        return [f"Unusual growth is unknown: {trend.unavailable['unusual']}."]
    return list(map(_growth_sentence, trend.unusual)) or ["No growth is unusual."]


def _growth_sentence(growth: UnusualGrowth) -> str:
    place = growth.place.replace("the whole store", "The whole store", 1)
    rate, excess = format_bytes(growth.bytes_per_day), format_bytes(growth.excess_bytes)
    usual = format_bytes(growth.usual_bytes_per_day) if growth.usual_bytes_per_day else "nothing"
    if growth.ended == growth.began:
        return f"{place} leapt on {growth.began}, by {excess} more than usual."
    rates = f"{rate} a day, against {usual} before"
    if growth.ended:
        return f"{place} grew from {growth.began} to {growth.ended} by {rates}: {excess} extra."
    return f"{place} began to grow on {growth.began}: {rates}. That is {excess} extra so far."


def forecast_sentence(forecast: Forecast) -> str:
    size = format_bytes(forecast.bytes)
    if forecast.day is None:
        return f"No day is forecast for {size}: {forecast.unavailable}."
    if forecast.reached:
        return f"It has been at least {size} since {forecast.day}."
    if forecast.earliest is None:
        likely = " There are too few scans to give a range."
    elif forecast.latest is None:
        likely = f" It could be as early as {forecast.earliest}, or never."
    elif forecast.earliest == forecast.latest:
        likely = ""
    else:
        likely = f" The likely range is {forecast.earliest} to {forecast.latest}."
    return f"At this rate it reaches {size} on {forecast.day}.{likely}"


def places_table(places: list[PlaceTrend]) -> Table:
    return Table(["Place", "First", "Latest", "A day now"], list(map(_place_row, places)))


def _place_row(place: PlaceTrend) -> list[str]:
    mark = "~" if place.estimated else ""
    first, last, rate = (
        _UNKNOWN if size is None else format_bytes(size)
        for size in (place.bytes[0], place.bytes[-1], place.bytes_per_day)
    )
    sign = "+" if (place.bytes_per_day or 0) > 0 else ""
    cells = (first, last, sign + rate)
    return [place.place, *(cell if cell == _UNKNOWN else mark + cell for cell in cells)]

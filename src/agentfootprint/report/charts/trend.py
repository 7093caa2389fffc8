"""Sizes over time, with the stretches of unusual growth shaded."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from agentfootprint.core.units import format_bytes
from agentfootprint.report.charts.drawing import COLOURS, GREY, is_narrow, label_bytes, shorten
from agentfootprint.results.trends.forecast import Forecast
from agentfootprint.results.trends.scans import DAY, day_of
from agentfootprint.results.trends.trend import PlaceTrend, Trend, UnusualGrowth

_BLUE, _ORANGE = COLOURS[:2]
_MOST_DOTS = 60
_FURTHEST_FORECAST = 3  # In spans of the scans. Any further, and they would be too small to read.
PLACES_ACROSS = 2


def total_over_time(trend: Trend, axes: Axes) -> None:
    _draw(axes, trend, trend.total, trend.unusual or [])
    if trend.forecast:
        _draw_forecast(axes, trend, trend.forecast)
    axes.set_ylim(bottom=0)


def places_over_time(trend: Trend, places: Sequence[PlaceTrend], axes: Axes) -> None:
    """A small chart for each place, with a scale of its own, so that a small leak shows too."""
    figure, letters = axes.figure, 22 if is_narrow(axes) else 52
    most_ticks = 3 if is_narrow(axes) else 6
    axes.remove()
    grid = figure.add_gridspec(-(-len(places) // PLACES_ACROSS), PLACES_ACROSS)
    for index, place in enumerate(places):
        small = figure.add_subplot(grid[divmod(index, PLACES_ACROSS)])
        own = [growth for growth in trend.unusual or [] if growth.place == place.place]
        _draw(small, trend, place, own, most_ticks)
        small.set_title(shorten(place.place, letters), loc="left", fontsize=9)
        small.set_ylim(bottom=0)
        small.locator_params(axis="y", nbins=3)
        small.tick_params(labelsize=8)
        small.xaxis.get_offset_text().set_visible(False)


def _draw(
    axes: Axes,
    trend: Trend,
    place: PlaceTrend,
    unusual: Sequence[UnusualGrowth],
    most_ticks: int = 7,
) -> None:
    days = np.array(trend.times) / DAY  # As Matplotlib counts dates.
    marker = "." if len(days) <= _MOST_DOTS else ""
    line = ":" if place.estimated else "-"
    axes.plot(days, np.array(place.bytes, float), line, color=_BLUE, marker=marker, markersize=4)
    dates = list(map(day_of, trend.times))
    for growth in unusual:
        start = days[max(dates.index(growth.began) - 1, 0)]
        end = days[dates.index(growth.ended) if growth.ended else -1]
        axes.axvspan(start, end, color=_ORANGE, alpha=0.18, linewidth=0)
    if len(days) == 1:
        axes.set_xlim(days[0] - 3, days[0] + 3)
    locator = AutoDateLocator(tz=UTC, minticks=most_ticks // 3, maxticks=most_ticks + 1)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=UTC))  # type: ignore[no-untyped-call]
    label_bytes(axes.yaxis)
    axes.grid(axis="y")


def _draw_forecast(axes: Axes, trend: Trend, forecast: Forecast) -> None:
    if forecast.day is None:
        return
    first, last = trend.times[0] / DAY, trend.times[-1] / DAY
    if not forecast.reached:
        day = datetime.fromisoformat(forecast.day).replace(tzinfo=UTC).timestamp() / DAY + last % 1
        if day - last > _FURTHEST_FORECAST * (last - first):
            return
        axes.plot([last, day], [trend.total.bytes[-1] or 0, forecast.bytes], "--", color=GREY)
    axes.axhline(forecast.bytes, color=GREY, linewidth=0.8)
    label = f"{format_bytes(forecast.bytes)} on {forecast.day}"
    axes.annotate(label, (first, forecast.bytes), (0, -12), textcoords="offset points")

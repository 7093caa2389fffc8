"""The report of a store over time."""

from functools import partial

from agentfootprint.core.units import format_bytes
from agentfootprint.report.charts.trend import PLACES_ACROSS, places_over_time, total_over_time
from agentfootprint.report.elements import Block, Card, Chart, Document, Section
from agentfootprint.report.words import trend as words
from agentfootprint.results.trends.trend import Trend, TrendResults

_INCHES_FOR_A_ROW = 1.5
_METHOD = (
    "Growth is unusual where it is far outside the noise of up to 28 earlier scans, at least half "
    "as fast again, and adds at least 1% to the store. A forecast carries on the rate of the last "
    "28 scans, or the rate since unusual growth began. Days are in UTC. Files whose names differ "
    "only by a date, a counter or an id are one place, with * for the difference. ~ and a dotted "
    "line mark estimated sizes. A size is left out where a scan named too few of the place's files."
)


def trend_document(results: TrendResults) -> Document:
    trend, latest = results.trend, results.saved.latest
    headlines = [(format_bytes(trend.total.bytes[-1] or 0), "in the latest scan")]
    if trend.total.bytes_per_day is not None:
        headlines.append((format_bytes(trend.total.bytes_per_day), "a day"))
    whole: list[Block] = [words.overview(trend)]
    if forecast := trend.forecast:
        whole.append(words.forecast_sentence(forecast))
        if forecast.day:
            verb = "reached" if forecast.reached else "reaches"
            headlines.append((forecast.day, f"it {verb} {format_bytes(forecast.bytes)}"))
    caption = "Unusual growth is shaded." if trend.unusual else ""
    whole.append(Chart("trend", "The total", caption, partial(total_over_time, trend)))
    sections = [Section("The whole store", whole)]
    if len(trend.unusual or ()) > 1:
        sections.insert(0, Section("Other unusual growth", words.unusual_growth(trend)[1:]))
    if trend.places:
        sections.append(Section("Each place", _places(trend)))
    return Document(
        title="A store over time",
        subtitle=f"{', '.join(latest.sources)} · {words.period(trend)}",
        headlines=headlines,
        warnings=trend.warnings,
        sections=[*sections, Section("Method", [_METHOD])],
        lead=_answer(trend),
    )


def _answer(trend: Trend) -> Card:
    text = words.unusual_growth(trend)[0]
    if trend.unusual is None:
        return Card("Too few scans", "", text, [])
    if not trend.unusual:
        return Card("Nothing has begun to swell", "", text, [], is_good_news=True)
    return Card("Unusual growth", format_bytes(trend.unusual[0].excess_bytes), text, [])


def _places(trend: Trend) -> list[Block]:
    chart = Chart(
        "trend-places",
        "The places that changed most",
        "Each has a scale of its own.",
        partial(places_over_time, trend, trend.places),
        inches_high=_INCHES_FOR_A_ROW * -(-len(trend.places) // PLACES_ACROSS),
    )
    return [chart, words.places_table(trend.places)]

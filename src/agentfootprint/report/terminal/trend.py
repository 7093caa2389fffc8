"""A store's trend on one screen."""

from rich.console import Console

from agentfootprint.report.terminal.console import print_line, print_table
from agentfootprint.report.words import trend as words
from agentfootprint.results.trends.trend import Trend

_MOST_LINES = 5


def print_trend(console: Console, trend: Trend) -> None:
    print_line(console, words.overview(trend), "bold")
    sentences = words.unusual_growth(trend)
    for sentence in sentences[:_MOST_LINES]:
        print_line(console, sentence, "yellow" if trend.unusual else "")
    if more := len(sentences[_MOST_LINES:]):
        print_line(console, f"The page and --json name {more:,} more.")
    if trend.forecast:
        print_line(console, words.forecast_sentence(trend.forecast))
    if trend.places:
        print_table(console, words.places_table(trend.places[:_MOST_LINES]))

"""A difference on one screen: the total, then signed changes on each dimension."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.core.text import printable
from agentfootprint.core.units import format_bytes
from agentfootprint.measure.metrics.difference import Change, Difference, MetricChange
from agentfootprint.measure.metrics.ledger import NO_TABLE
from agentfootprint.measure.metrics.table import Output, metrics_in
from agentfootprint.report.terminal.console import indented, labelled_lines, with_title
from agentfootprint.report.words.metrics import format_figure, metric_label


def render_difference(difference: Difference) -> RenderableType:
    parts: list[RenderableType] = [Text(_headline(difference), "bold")]
    for dimension, changes in difference.changes.items():
        if changes and [change.name for change in changes] == [NO_TABLE]:
            continue  # It would only repeat the total.
        body: list[RenderableType] = [_change_table(changes)] if changes else []
        if dimension in difference.unavailable:
            body.append(Text(difference.unavailable[dimension], "yellow"))
        if body:
            parts.append(with_title(f"By {dimension}", *map(indented, body)))
    if difference.metrics:
        parts.append(with_title("Metrics", labelled_lines(_metric_lines(difference.metrics))))
    return Group(*parts)


def _headline(difference: Difference) -> str:
    total = difference.total
    share = f" ({total.change / total.before:+,.1%})" if total.before else ""
    caveat = "" if difference.complete else " (incomplete)"
    return f"{_signed(total.change)}{share}: {_before_and_after(total)}{caveat}"


def _metric_lines(changes: dict[str, MetricChange]) -> Iterator[tuple[str, str]]:
    for metric in metrics_in(Output.DIFF):
        change = changes[metric.name]
        before = format_figure(change.before, metric.unit)
        after = format_figure(change.after, metric.unit)
        yield metric_label(metric.name), f"{before} → {after}"


def _change_table(rows: list[Change]) -> Table:
    figures = (Column(justify="right", no_wrap=True) for _ in range(2))
    grid = Table.grid(*figures, Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        colour = "red" if row.change > 0 else "green" if row.change else ""
        change = _signed(row.change)
        if isinstance(row.margin, int):
            change = f"~{change} ±{format_bytes(row.margin)}"
            colour = colour if abs(row.change) > row.margin else ""
        grid.add_row(Text(change, colour), _before_and_after(row), Text(printable(row.name)))
    return grid


def _signed(size: int) -> str:
    return f"+{format_bytes(size)}" if size > 0 else format_bytes(size)


def _before_and_after(row: Change) -> str:
    return f"{format_bytes(row.before)} → {format_bytes(row.after)}"

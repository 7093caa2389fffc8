"""A difference on one screen: the total, then signed changes on each dimension."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.difference import Change, Difference
from agentfootprint.report.terminal import printable


def render_difference(difference: Difference) -> RenderableType:
    total = difference.total
    share = f" ({total.change / total.before:+,.1%})" if total.before else ""
    headline = f"{_signed(total.change)}{share}: {_span(total)}"
    parts: list[RenderableType] = [
        Text(headline + " (incomplete)" * (not difference.complete), "bold")
    ]
    for dimension, rows in difference.changes.items():
        body: list[RenderableType] = [_rows(rows)] if rows else []
        if dimension in difference.unavailable:
            body.append(Text(difference.unavailable[dimension], "yellow"))
        if body:
            indented = Padding(Group(*body), (0, 0, 0, 2), expand=False)
            parts += [Text(f"\nBy {dimension}", "bold"), indented]
    return Group(*parts)


def _rows(rows: list[Change]) -> Table:
    figures = (Column(justify="right", no_wrap=True) for _ in range(2))
    grid = Table.grid(*figures, Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        colour = "red" if row.change > 0 else "green" if row.change else ""
        grid.add_row(Text(_signed(row.change), colour), _span(row), Text(printable(row.name)))
    return grid


def _signed(size: int) -> str:
    return "+" * (size > 0) + format_bytes(size)


def _span(row: Change) -> str:
    return f"{format_bytes(row.before)} → {format_bytes(row.after)}"

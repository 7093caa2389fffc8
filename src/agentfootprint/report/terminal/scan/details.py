"""All that there is to say of a footprint."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.core.text import printable
from agentfootprint.core.units import format_bytes
from agentfootprint.measure.footprint import Finding, Footprint
from agentfootprint.report.terminal.console import indented, labelled_lines, with_title
from agentfootprint.report.words.estimates import how_sampled, size_with_interval
from agentfootprint.report.words.findings import advice, main_cause, space_to_be_had, title, verdict
from agentfootprint.report.words.scan import (
    breakdown_figures,
    breakdown_headings,
    breakdown_rows,
    headline,
    metric_lines,
    places,
    why_ratios_differ,
)


def render_details(footprint: Footprint) -> RenderableType:
    return Group(
        Text(printable(headline(footprint)), "bold"),
        *([Text(how_sampled(footprint), "dim")] if footprint.sample else []),
        *_findings(footprint),
        *render_breakdown(footprint),
        *_repeats(footprint),
        *_metrics(footprint),
    )


def render_breakdown(footprint: Footprint) -> Iterator[RenderableType]:
    rows = list(breakdown_rows(footprint.breakdown, footprint.bytes.total))
    if not rows:
        return
    headings = breakdown_headings(footprint)
    grid = _grid(*(_figure() for _ in headings), _words())
    grid.add_row(*headings, style="dim")
    for row in rows:
        name = Text("  " * row.depth + printable(row.name))
        style = "dim" if row.depth else None
        grid.add_row(*breakdown_figures(row, footprint), name, style=style)
    yield with_title("Where", indented(grid))


def _grid(*columns: Column) -> Table:
    return Table.grid(*columns, padding=(0, 2))


def _figure() -> Column:
    return Column(justify="right", no_wrap=True)


def _words() -> Column:
    return Column(overflow="fold")


def _findings(footprint: Footprint) -> Iterator[RenderableType]:
    if not main_cause(footprint):
        yield Text(f"\n{verdict(footprint)}", "bold")
        if footprint.summary:
            yield indented(Text(printable(footprint.summary)))
    for finding in footprint.findings:
        yield from _finding(finding)


def _finding(finding: Finding) -> Iterator[RenderableType]:
    size = f"{size_with_interval(finding.bytes, finding.interval)}, " if finding.bytes else ""
    yield Text(f"\n{title(finding)} ({size}{finding.kind})", "bold yellow")
    yield indented(Text(printable(finding.evidence)))
    if gain := space_to_be_had(finding):
        yield indented(Text(gain, "bold green"))
    for label, text, command in advice(finding):
        yield indented(Text.assemble((f"{label}: ", "green"), printable(text)))
        if command:
            line = (("  Run: ", "green"), printable(command))
            yield Text.assemble(*line, no_wrap=True, overflow="ignore")


def _repeats(footprint: Footprint) -> Iterator[RenderableType]:
    if not footprint.repeats:
        return
    grid = _grid(_figure(), _figure(), _words())
    for repeat in footprint.repeats:
        where = Text("\n".join(map(printable, places(repeat))))
        if repeat.content is not None:
            where.append(f"\n{printable(repeat.content)}", "italic")
        copies = f"{repeat.copies:,} × {format_bytes(repeat.size)}"
        grid.add_row(f"{format_bytes(repeat.wasted)} repeated", copies, where)
    yield with_title("Most repeated", indented(grid))


def _metrics(footprint: Footprint) -> Iterator[RenderableType]:
    if lines := metric_lines(footprint):
        yield with_title("Metrics", labelled_lines(lines))
    if explanation := why_ratios_differ(footprint):
        yield indented(Text(f"\n{explanation}", "dim"))

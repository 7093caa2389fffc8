"""A footprint on one screen, with the answer first."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.footprint import Finding, Footprint
from agentfootprint.report import scan_words as words
from agentfootprint.report.terminal import printable


def render_scan(footprint: Footprint, *, brief: bool = True) -> RenderableType:
    """`brief` keeps to the first finding's detail and a few of everything else."""
    parts: list[RenderableType] = [Text(printable(words.headline(footprint)), "bold")]
    sections = (
        ("Why", _findings(footprint, brief)),
        ("Where", _breakdown(footprint)),
        ("Most repeated", _repeats(footprint, brief)),
        ("Metrics", _metrics(footprint)),
    )
    for title, body in sections:
        if body is not None:
            parts += [Text(f"\n{title}", "bold"), Padding(body, (0, 0, 0, 2), expand=False)]
    return Group(*parts)


def _grid(*columns: Column) -> Table:
    return Table.grid(*columns, padding=(0, 2))


def _figure() -> Column:
    return Column(justify="right", no_wrap=True)


def _words() -> Column:
    return Column(overflow="fold")


def _findings(footprint: Footprint, brief: bool) -> RenderableType | None:
    if not footprint.findings:
        return Text("No known cause of waste.") if words.was_examined(footprint) else None
    grid = _grid(_figure(), _words())
    detailed = 1 if brief else len(footprint.findings)
    for finding in footprint.findings[:detailed]:
        grid.add_row(format_bytes(finding.bytes), _finding(finding))
    if rest := footprint.findings[detailed:]:
        kinds = ", ".join(f"{found.kind} ({format_bytes(found.bytes)})" for found in rest)
        grid.add_row("also", Text(f"{kinds}; see --details"))
    return grid


def _finding(finding: Finding) -> Text:
    return Text.assemble(
        (finding.kind, "bold yellow"),
        f": {printable(finding.evidence)}\n",
        (f"{words.fix_label(finding)}: ", "green"),
        f"{printable(finding.remedy)}\n",
        ("Cost: ", "green"),
        printable(finding.cost),
    )


def _breakdown(footprint: Footprint) -> RenderableType | None:
    if not footprint.breakdown:
        return None
    grid = _grid(_figure(), _figure(), _words())
    for depth, share in words.flatten(footprint.breakdown):
        percent = f"{share.bytes / footprint.bytes.total:.1%}"
        name = Text("  " * depth + printable(share.name))
        grid.add_row(format_bytes(share.bytes), percent, name, style="dim" if depth else None)
    return grid


def _repeats(footprint: Footprint, brief: bool) -> RenderableType | None:
    if brief or not footprint.repeats:
        return None
    grid = _grid(_figure(), _figure(), _words())
    for repeat in footprint.repeats:
        places = Text("\n".join(map(printable, words.places(repeat))))
        if repeat.content is not None:
            places.append(f"\n{printable(repeat.content)}", "italic")
        copies = f"{repeat.copies:,} × {format_bytes(repeat.size)}"
        grid.add_row(f"{format_bytes(repeat.wasted)} wasted", copies, places)
    return grid


def _metrics(footprint: Footprint) -> RenderableType | None:
    grid = _grid(Column(no_wrap=True), _words())
    for name, value in words.metric_lines(footprint):
        if value:
            grid.add_row(name, Text(printable(value)))
    return grid if grid.rows else None

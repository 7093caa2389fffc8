"""A footprint on one screen, with the answer first."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.core.units import format_bytes, format_ratio, plural
from agentfootprint.measure.footprint import Finding, Footprint, Location, Share
from agentfootprint.report.terminal import printable

_PLACES = 3


def render_scan(footprint: Footprint, *, brief: bool = True) -> RenderableType:
    """`brief` keeps to the first finding's detail and a few of everything else."""
    parts: list[RenderableType] = [_headline(footprint)]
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


def _headline(footprint: Footprint) -> Text:
    holders = [plural(footprint.files, "file")] * bool(footprint.files or not footprint.databases)
    holders += [plural(len(footprint.databases), "database")] * bool(footprint.databases)
    line = f"{format_bytes(footprint.bytes.total)} in {' and '.join(holders)}"
    if footprint.tools:
        line += f" ({', '.join(footprint.tools[:4])}{', …' * (len(footprint.tools) > 4)})"
    if footprint.content and footprint.duplication.content:
        line += f", holding {format_bytes(footprint.content.unique)} of distinct content"
    return Text(printable(line + ("" if footprint.complete else " (incomplete)")), "bold")


def _grid(*columns: Column) -> Table:
    return Table.grid(*columns, padding=(0, 2))


def _figure() -> Column:
    return Column(justify="right", no_wrap=True)


def _words() -> Column:
    return Column(overflow="fold")


def _findings(footprint: Footprint, brief: bool) -> RenderableType | None:
    if not footprint.findings:
        examined = footprint.records is not None and footprint.bytes.total
        return Text("No known cause of waste.") if examined else None
    grid = _grid(_figure(), _words())
    detailed = 1 if brief else len(footprint.findings)
    for finding in footprint.findings[:detailed]:
        grid.add_row(format_bytes(finding.bytes), _finding(finding))
    if rest := footprint.findings[detailed:]:
        kinds = ", ".join(f"{found.kind} ({format_bytes(found.bytes)})" for found in rest)
        grid.add_row("also", Text(f"{kinds}; see --details"))
    return grid


def _finding(finding: Finding) -> Text:
    gain = f" (about {format_bytes(finding.recoverable)} less)" if finding.recoverable else ""
    return Text.assemble(
        (finding.kind, "bold yellow"),
        f": {printable(finding.evidence)}\n",
        (f"Fix{gain}: ", "green"),
        f"{printable(finding.remedy)}\n",
        ("Cost: ", "green"),
        printable(finding.cost),
    )


def _breakdown(footprint: Footprint) -> RenderableType | None:
    if not footprint.breakdown:
        return None
    grid = _grid(_figure(), _figure(), _words())
    for depth, share in _flatten(footprint.breakdown):
        percent = f"{share.bytes / footprint.bytes.total:.1%}"
        name = Text("  " * depth + printable(share.name))
        grid.add_row(format_bytes(share.bytes), percent, name, style="dim" if depth else None)
    return grid


def _flatten(shares: list[Share], depth: int = 0) -> Iterator[tuple[int, Share]]:
    for share in shares:
        yield depth, share
        yield from _flatten(share.children, depth + 1)


def _repeats(footprint: Footprint, brief: bool) -> RenderableType | None:
    if brief or not footprint.repeats:
        return None
    grid = _grid(_figure(), _figure(), _words())
    for repeat in footprint.repeats:
        places = Text("\n".join(printable(_place(place)) for place in repeat.places[:_PLACES]))
        if repeat.content is not None:
            places.append(f"\n{printable(repeat.content)}", "italic")
        copies = f"{repeat.copies:,} × {format_bytes(repeat.size)}"
        grid.add_row(f"{format_bytes(repeat.wasted)} wasted", copies, places)
    return grid


def _place(place: Location) -> str:
    return f"{place.count:,} in " + " › ".join(filter(None, (place.file, place.table, place.path)))


def _metrics(footprint: Footprint) -> RenderableType | None:
    grid = _grid(Column(no_wrap=True), _words())
    for name, value in _metric_lines(footprint):
        if value:
            grid.add_row(name, Text(printable(value)))
    return grid if grid.rows else None


def _metric_lines(footprint: Footprint) -> Iterator[tuple[str, str]]:
    size, packed, growth = footprint.bytes, footprint.compressibility, footprint.growth
    yield "Channels", _amounts(msgspec.structs.asdict(footprint.channels))
    if footprint.records is not None and size.total:
        yield "Duplication", _duplication(footprint)
    if packed.ratio:
        yield "Compressibility", f"{format_ratio(packed.ratio)} at zstd level {packed.level}"
    if footprint.echo.mean is not None:
        yield "Echo", f"{footprint.echo.mean:,.1f} copies of each input file, on average"
    elif footprint.echo.files:
        yield "Echo", f"unknown: {footprint.unavailable['echo']}"
    if growth:
        doubled = f"{format_bytes(growth.forecast['2x'])} at {2 * growth.records:,} records"
        daily = f"; {format_bytes(growth.bytes_per_day)} a day" if growth.bytes_per_day else ""
        yield "Growth", f"α {growth.alpha:.2f}: the largest session reaches {doubled}{daily}"
    for database in footprint.databases:
        sizes = {"logical": database.logical, "stored": database.stored}
        yield "PostgreSQL", _amounts({**sizes, "on disk": database.on_disk})
    undecoded: Counter[str] = Counter()
    for gap in footprint.undecoded:
        undecoded[gap.reason] += gap.bytes
    if worst := next((gap for gap in footprint.undecoded if gap.bytes), None):
        yield "Undecoded", f"{_amounts(dict(undecoded))}; most in {worst.file}"
    notable = size.allocated if abs(size.allocated - size.total) * 4 > size.total else 0
    apart = {"free pages": size.free, "write-ahead logs": size.wal, "holes": size.holes}
    yield "Disk", _amounts({"allocated": notable, **apart, "shared caches, apart": size.excluded})


def _amounts(sizes: dict[str, int | None]) -> str:
    return ", ".join(f"{name} {format_bytes(size)}" for name, size in sizes.items() if size)


def _duplication(footprint: Footprint) -> str:
    parts = []
    for level in ("content", "stream", "raw"):
        if (ratio := getattr(footprint.duplication, level)) is None:
            parts.append(f"{level} unknown ({footprint.unavailable[f'duplication.{level}']})")
        elif error := footprint.duplication.estimated.get(level):
            parts.append(f"{level} {format_ratio(ratio)} (estimate, ±{error:.2%})")
        else:
            parts.append(f"{level} {format_ratio(ratio)}")
    return ", ".join(parts)

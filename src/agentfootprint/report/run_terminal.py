"""A command's footprint, and where it was looked for."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.bench.command.results import RunResult
from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.scan_terminal import render_scan
from agentfootprint.report.terminal import printable

_LABELS = {
    "working": "Working folder",
    "temporary": "Fresh TMPDIR",
    "home": "Fresh home",
    "watch": "--watch",
}


def render_run(result: RunResult, *, brief: bool) -> RenderableType:
    return Group(
        render_scan(result.footprint, brief=brief),
        *_section("Command", _command_lines(result)),
        *_section("Watched", _watched_lines(result)),
    )


def _section(title: str, lines: Iterator[tuple[str, str]]) -> list[RenderableType]:
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in lines:
        grid.add_row(name, Text(printable(value)))
    return [Text(f"\n{title}", "bold"), Padding(grid, (0, 0, 0, 2), expand=False)]


def _command_lines(result: RunResult) -> Iterator[tuple[str, str]]:
    yield "Exit code", f"{result.exit_code}, after {result.seconds:,.1f} s"
    size = result.footprint.bytes
    if size.added != size.total:
        yield "Net growth", f"{format_bytes(size.added)}; the total counts changed files whole"
    if result.model_calls is not None:
        known = result.input_tokens is not None
        tokens = f"{result.input_tokens:,} in, {result.output_tokens:,} out" if known else "unknown"
        yield "Model", f"{plural(result.model_calls, 'call')}; tokens {tokens}"


def _watched_lines(result: RunResult) -> Iterator[tuple[str, str]]:
    for place in result.watched:
        if place.kind != "known":
            yield _LABELS[place.kind], place.path
    if known := [place for place in result.watched if place.kind == "known"]:
        found = [place.path for place in known if place.exists]
        yield "Agent stores", f"{len(known)} known locations, {len(found)} of them present"
        yield from (("", path) for path in found)

"""A command's footprint, and where it was looked for."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from agentfootprint.bench.command.results import RunResult
from agentfootprint.report.scan_terminal import render_scan
from agentfootprint.report.scan_words import command_lines, watched_lines
from agentfootprint.report.terminal import printable


def render_run(result: RunResult, *, brief: bool) -> RenderableType:
    return Group(
        render_scan(result.footprint, brief=brief),
        *_section("Command", command_lines(result)),
        *_section("Watched", watched_lines(result)),
    )


def _section(title: str, lines: Iterator[tuple[str, str]]) -> list[RenderableType]:
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in lines:
        grid.add_row(name, Text(printable(value)))
    return [Text(f"\n{title}", "bold"), Padding(grid, (0, 0, 0, 2), expand=False)]

"""Consoles on which a store's names and text stay text."""

import sys
from collections.abc import Iterable

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table as Grid

from agentfootprint.report.document import Section, Table


def make_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Spell out control characters, so that no name can move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def print_table(console: Console, table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for place, heading in enumerate(table.headings):
        grid.add_column(
            heading, justify="left" if place in table.words else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*map(printable, row))
    console.print(grid)


def print_section(console: Console, section: Section) -> None:
    say(console, section.title, "bold")
    for block in section.blocks:
        if isinstance(block, Table):
            print_table(console, block)
        elif isinstance(block, str):
            console.print(printable(block))


def print_json(document: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.buffer.flush()


def print_result(
    result: object, lines: Iterable[str], warnings: list[str], *, as_json: bool
) -> None:
    if as_json:
        print_json(result)
    else:
        print("\n".join(map(printable, lines)))
    print_warnings(warnings)


def print_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)

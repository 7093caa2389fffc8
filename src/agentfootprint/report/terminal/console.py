"""Printing to the terminal, in such a way that a store's names and text stay text."""

import re
import sys
from collections.abc import Iterable
from typing import Any

import msgspec
import rich.table
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column
from rich.text import Text

from agentfootprint.core.text import printable
from agentfootprint.report.elements import Section, Table

_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")  # In UTF-8, its second byte is its code point.


class _UncroppedConsole(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        # A command that is too long is left for the terminal to wrap, so that it can be pasted.
        super().print(*objects, **{"crop": False, **options})


def make_console(*, stderr: bool = False) -> Console:
    """A console that finds no markup or emoji codes in what it prints."""
    return _UncroppedConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_line(console: Console, text: str, style: str = "") -> None:
    """Print one line, with its control characters escaped, and leave wrapping to the terminal."""
    console.print(printable(text), style=style, soft_wrap=True)


def indented(body: RenderableType) -> RenderableType:
    return Padding(body, (0, 0, 0, 2), expand=False)


def with_title(title: str, *body: RenderableType) -> RenderableType:
    return Group(Text(f"\n{title}", "bold"), *body)


def labelled_lines(lines: Iterable[tuple[str, str]]) -> RenderableType:
    """Pairs of a label and a value, indented and lined up in two columns."""
    grid = rich.table.Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in lines:
        grid.add_row(label, Text(printable(value)))
    return indented(grid)


def print_table(console: Console, table: Table) -> None:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(table.headings):
        grid.add_column(
            heading, justify="left" if index in table.text_columns else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*map(printable, row))
    console.print(grid)


def print_section(console: Console, section: Section) -> None:
    print_line(console, section.title, "bold")
    for block in section.blocks:
        if isinstance(block, Table):
            print_table(console, block)
        elif isinstance(block, str):
            console.print(printable(block))


def print_json(document: object) -> None:
    encoded = msgspec.json.format(msgspec.json.encode(document))
    # JSON need not escape these controls, but a terminal obeys them. A parser sees no difference.
    encoded = _C1_CONTROL.sub(lambda found: b"\\u%04x" % ord(found[1]), encoded)
    encoded = encoded.replace(b"\x7f", b"\\u007f")
    sys.stdout.flush()
    sys.stdout.buffer.write(encoded + b"\n")
    sys.stdout.buffer.flush()


def print_result(result: object, lines: Iterable[str], *, as_json: bool) -> None:
    """Print a result as JSON, or else the `lines` that describe it."""
    if as_json:
        print_json(result)
    else:
        print_lines(lines)


def print_lines(lines: Iterable[str], *, stderr: bool = False) -> None:
    make_console(stderr=stderr).print("\n".join(map(printable, lines)), soft_wrap=True)

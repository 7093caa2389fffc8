"""Sessions as lines of a table. An id is never folded or cut, so that it can be copied."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.shrink.results import Left

_IDS_NAMED = 3
_REASONS_NAMED = 4
_AGES = (("year", 365 * 86_400, 2), ("day", 86_400, 2), ("hour", 3600, 2), ("minute", 60, 1))
"""Each unit, its seconds, and the count from which it is used."""


class Row(NamedTuple):
    id: str
    tool: str
    bytes: int
    last: float | None
    note: str = ""


def table_lines(rows: Sequence[Row], top: int, how_to_see_more: str) -> Iterator[str]:
    """The `top` largest, and a line that counts the rest. Tools are named if they differ."""
    rows = sorted(rows, key=lambda row: -row.bytes)
    tools = {row.tool for row in rows}
    tool_width = max(map(len, tools)) + 2 if len(tools) > 1 else 0

    def line(size: str, last: str, tool: str, name: str) -> str:
        return f"  {size:>7}  {last:<14}  {tool.ljust(tool_width)[:tool_width]}{name}".rstrip()

    yield line("Size", "Last active", "Tool", "Session")
    for row in rows[:top]:
        yield line(
            format_bytes(row.bytes), how_long_ago(row.last), row.tool, f"{row.id}  {row.note}"
        )
    if rest := rows[top:]:
        size = format_bytes(sum(row.bytes for row in rest))
        yield f"  {size:>7}  in {len(rest):,} more. {how_to_see_more}"


def how_long_ago(moment: float | None) -> str:
    if moment is None:
        return "unknown"
    seconds = time.time() - moment
    for unit, length, fewest in _AGES:
        if seconds >= fewest * length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now" if seconds > -60 else "in the future"


def some_of(ids: Sequence[str]) -> str:
    """The first few ids, and a count of the rest."""
    more = f" and {len(ids) - _IDS_NAMED:,} more" if len(ids) > _IDS_NAMED else ""
    return ", ".join(ids[:_IDS_NAMED]) + more


def left_lines(heading: str, left: Sequence[Left], noun: str = "session") -> Iterator[str]:
    """Those that were chosen and left, with a line for each of the most common reasons."""
    if not left:
        return
    by_reason = defaultdict(list)
    for each in left:
        by_reason[each.why].append(each.name)
    groups = sorted(by_reason.items(), key=lambda group: -len(group[1]))
    yield f"{heading} {plural(len(left), noun)}:"
    yield from (f"  {some_of(ids)}: {why}." for why, ids in groups[:_REASONS_NAMED])
    if others := sum(len(ids) for _, ids in groups[_REASONS_NAMED:]):
        yield f"  {others:,} for other reasons, which --json lists."

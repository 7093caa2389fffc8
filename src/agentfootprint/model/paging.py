"""Reading on where an agent showed the model only a part of a file.

Each agent words its notice of a cut differently, so the model goes by which lines it was shown. It
reads every file to its end, so that all agents are given the same bytes to store.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from agentfootprint.model.conversation import ToolUse, Turn
from agentfootprint.model.text_search import call_as_text, mentions, spellings
from agentfootprint.model.toolbox import FileReader, Lines

# Agents clip lines at about 2,000 characters, and no page would show the rest.
_COMPARED_CHARACTERS = 1_000
_LONGEST_NOTICE = 1_000
_UNCHANGED = re.compile(r"\bunchanged\b|\bnot changed\b", re.IGNORECASE)


def refers_to_earlier_read(turns: Iterable[Turn]) -> bool:
    """Whether a tool answered with a notice that the file is as the model saw it before."""
    notices = (t.text for t in turns if t.speaker == "tool" and len(t.text) < _LONGEST_NOTICE)
    return any(map(_UNCHANGED.search, notices))


def next_page(
    reader: FileReader, contents: Mapping[str, bytes], turns: Sequence[Turn], start: int
) -> ToolUse | None:
    """The call for the next unseen lines of a file that was read in `turns[start:]`, if any."""
    for name, content in contents.items():
        if (reading := _latest_reading(reader, name, turns, start)) is None:
            continue
        lines = content.decode(errors="replace").split("\n")
        since_read = turns[reading.turn :]
        unseen = _unseen_lines(lines, turns if refers_to_earlier_read(since_read) else since_read)
        if unseen is None:
            continue
        first_results = list(takewhile(lambda turn: turn.speaker != "model", since_read[1:]))
        cut_at_first = _unseen_lines(lines, first_results) or unseen
        shown_at_once = sum(map(len, lines)) - _size(lines, cut_at_first)
        if page := _page_to_try(lines, unseen, reading.pages, shown_at_once):
            return reader.read_page(name, page)
    return None


class _Reading(NamedTuple):
    """One read of a file."""

    turn: int
    """Where the model asked for the whole of it."""
    pages: list[Lines]
    """What it has asked for since."""


def _latest_reading(
    reader: FileReader, name: str, turns: Sequence[Turn], start: int
) -> _Reading | None:
    reading = None
    for index in range(start, len(turns)):
        for use in turns[index].tool_uses:
            if not mentions(call_as_text(use), name):
                continue
            if (page := reader.page_of(use)) is None:
                reading = _Reading(index, []) if reader.is_read(use) else None
            elif reading:
                reading.pages.append(page)
    return reading


def _unseen_lines(lines: Sequence[str], turns: Iterable[Turn]) -> Lines | None:
    """From the file's first unseen line to its last. An agent cuts the end or the middle."""
    shown = "\n".join(turn.text for turn in turns if turn.speaker != "model")
    first = _first_unseen(lines, shown)
    if first is None:
        return None
    last = next(n for n in range(len(lines), 0, -1) if _find(lines[n - 1], shown, 0) is None)
    return Lines(first, last)


def _first_unseen(lines: Sequence[str], shown: str) -> int | None:
    position: int | None = 0
    for number, line in enumerate(lines, 1):
        # A line nearly always follows the one before it, so looking there first keeps this linear.
        position = _find(line, shown, position or 0)
        if position is None and (position := _find(line, shown, 0)) is None:
            return number
    return None


def _find(line: str, shown: str, start: int) -> int | None:
    positions = (shown.find(form, start) for form in spellings(line.strip()[:_COMPARED_CHARACTERS]))
    return min((position for position in positions if position >= 0), default=None)


def _page_to_try(
    lines: Sequence[str], unseen: Lines, tried: Sequence[Lines], shown_at_once: int
) -> Lines | None:
    """The next page: as long as one that fits, or half of one that was refused.

    Asking for more would be unfair to an agent that stores a whole result and shows a part.
    None once a single line was refused.
    """
    if tried and tried[-1].first == unseen.first:
        first, last = tried[-1]
        return Lines(first, (first + last) // 2) if last > first else None
    fits = shown_at_once or (_size(lines, tried[-1]) if tried else _size(lines, unseen))
    sizes = accumulate(map(len, lines[unseen.first - 1 : unseen.last]))
    count = max(bisect_right(list(sizes), fits), 1)
    return Lines(unseen.first, unseen.first + count - 1)


def _size(lines: Sequence[str], page: Lines) -> int:
    return sum(map(len, lines[page.first - 1 : page.last]))

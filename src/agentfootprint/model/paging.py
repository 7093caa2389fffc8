"""Reading on where an agent showed the model only a part of a file.

Each agent words its notice of a cut differently, so the model goes by which lines it was shown. It
reads every file to its end, so that all agents are given the same bytes to store.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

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
        read_at, pages = reading
        since_read = turns[read_at:]
        shown = turns if refers_to_earlier_read(since_read) else since_read
        unseen = _unseen_lines(content, "\n".join(t.text for t in shown if t.speaker != "model"))
        if unseen and (page := _page_to_try(unseen, pages)):
            return reader.read_page(name, page)
    return None


def _latest_reading(
    reader: FileReader, name: str, turns: Sequence[Turn], start: int
) -> tuple[int, list[Lines]] | None:
    """The turn in which the model last asked for the whole file, and the pages that followed."""
    reading: tuple[int, list[Lines]] | None = None
    for index in range(start, len(turns)):
        for use in turns[index].tool_uses:
            if not mentions(call_as_text(use), name):
                continue
            if page := reader.page_of(use):
                if reading:
                    reading[1].append(page)
            else:
                reading = (index, []) if reader.is_read(use) else None
    return reading


def _unseen_lines(content: bytes, shown: str) -> Lines | None:
    """From the file's first unseen line to its last. An agent cuts the end or the middle."""
    lines = [
        line.strip()[:_COMPARED_CHARACTERS] for line in content.decode(errors="replace").split("\n")
    ]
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
    positions = (shown.find(form, start) for form in spellings(line))
    return min((position for position in positions if position >= 0), default=None)


def _page_to_try(unseen: Lines, tried: Sequence[Lines]) -> Lines | None:
    """All the unseen lines, or half of a page that was refused. None once one line was."""
    refused = [page for page in tried if page.first == unseen.first]
    if not refused:
        return unseen
    first, last = refused[-1]
    return Lines(first, (first + last) // 2) if last > first else None

"""Lines of a recording that do not hold all that the model was sent.

A request may point to messages that the provider keeps. A store would then pass for whole if it
held only the few that were sent, so a recording with such a line verifies nothing.
"""

import json
from pathlib import Path
from typing import Any

_MARK = "incomplete"


def marked_incomplete(request: dict[str, Any], why: str) -> dict[str, Any]:
    """The request, marked with the reason why it is incomplete."""
    return {_MARK: why, **request}


def why_incomplete(line: bytes) -> str | None:
    """The reason that a recorded request is marked with, if it is marked."""
    if f'"{_MARK}"'.encode() not in line:  # Most lines are long, and need no decoding.
        return None
    try:
        return str(json.loads(line)[_MARK])
    except (LookupError, TypeError, ValueError, RecursionError):
        return None  # The word stood elsewhere, or the line is damaged, which verifying will say.


def first_incomplete(recording: Path) -> str | None:
    """The reason on the recording's first marked line, if it has one."""
    with recording.open(encoding="utf-8-sig", errors="replace") as lines:
        return next(filter(None, (why_incomplete(line.encode()) for line in lines)), None)

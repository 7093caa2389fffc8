"""Reading and editing single lines of the JSON Lines files that `slim` rewrites.

The standard library parses them, since JavaScript writes half of a surrogate pair where it cuts a
text short, and msgspec refuses that.
"""

import json
from collections.abc import Callable

from agentfootprint.frameworks.fields import Record


def parsed(line: bytes) -> Record | None:
    """The object that a line holds, or None for any other line, such as one that a crash tore."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def edited(line: bytes, change: Callable[[Record], bool]) -> bytes:
    """A line after `change`, which alters its object in place and says whether it did.

    The line keeps its ending. It stays as it is if it holds no object, or would get no shorter.
    """
    record = parsed(line)
    if record is None or not change(record):
        return line
    try:
        text = json.dumps(record, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except (ValueError, RecursionError):  # A number too large for a float would lose its value.
        return line
    ending = line[-2:] if line.endswith(b"\r\n") else b"\n" * line.endswith(b"\n")
    # Python's escape for half of a surrogate pair is JSON's too.
    rewritten = text.encode(errors="backslashreplace") + ending
    return rewritten if len(rewritten) < len(line) else line

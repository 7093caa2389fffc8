"""What Claude Code stores for its terminal interface or for debugging, and never sends again."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from agentfootprint.frameworks.claude_code.files import DEBUG_LOG
from agentfootprint.frameworks.fields import Record, nested
from agentfootprint.frameworks.json_lines import edited
from agentfootprint.frameworks.slim_rules import (
    DeleteFiles,
    Editor,
    RewriteRecords,
    UnknownFormatError,
)

_PROVED_ON = ("Claude Code 2.1.12", "Claude Code 2.1.358")
# A session's transcript, or a sub-agent's: beside it in older versions, and below it in newer.
_TRANSCRIPT = re.compile(r"/projects/[^/]+/(?:[^/]+/subagents/(?:.+/)?agent-)?[^/]+\.jsonl$")

_PREVIEW = 200
"""How many characters of an output stay. The terminal interface shows its first few lines."""
_CUT_MARK = "\n[shortened by agentfootprint slim]"


def _shorten_result(row: Record) -> bool:
    """Cut the bulk out of `toolUseResult`. The rest stays, since the interface draws from it."""
    if "toolUseResult" not in row:
        return False
    match row:
        case {"type": "user", "message": {"content": list(blocks)}} if any(
            nested(block, "type") == "tool_result" for block in blocks
        ):
            pass
        case _:
            raise UnknownFormatError("a toolUseResult has no tool_result beside it")
    is_changed = False
    for holder, key, is_shown in _bulky_members(row["toolUseResult"]):
        text = holder.get(key)
        if isinstance(text, str) and len(text) > _PREVIEW + len(_CUT_MARK):
            holder[key] = text[:_PREVIEW] + _CUT_MARK if is_shown else ""
            is_changed = True
    return is_changed


def _bulky_members(result: object) -> Iterator[tuple[Record, str, bool]]:
    """Where the known tools keep their output: the object, the key, and whether it is shown."""
    match result:
        case dict({"stdout": _, "stderr": _} as command):
            yield command, "stdout", True
            yield command, "stderr", True
        case {"type": "text" | "image" | "pdf", "file": dict(file_read)}:
            yield file_read, "content", False
            yield file_read, "base64", False
        case dict({"originalFile": _, "structuredPatch": _} as edit):
            yield edit, "originalFile", False
        case dict({"mode": "content", "numLines": _} as search):
            yield search, "content", True
        case list(blocks_from_mcp_server):
            for block in blocks_from_mcp_server:
                match block:
                    case dict({"type": "text"}):
                        yield block, "text", True
                    case {"type": "image", "source": dict(source)}:
                        yield source, "data", False


def _drop_history(row: Record) -> bool:
    """Empty a `progress` row's history. The row stays, since the next may name it as its parent."""
    match row:
        case {"type": "progress", "data": dict({"normalizedMessages": [_, *_]} as progress)}:
            progress["normalizedMessages"] = []
            return True
    return False


def _for_rows_with(key: bytes, change: Callable[[Record], bool]) -> Callable[[Path], Editor]:
    """An editor that needs no look at other lines, and parses only those that hold `key`."""

    def edit(_start: int, line: bytes) -> bytes:
        return edited(line, change) if key in line else line

    return lambda _root: lambda _transcript: edit


RULES = (
    RewriteRecords(
        name="claude-code-results",
        findings="same-value-twice giant-record inline-media",
        removes="the second copy of tools' results",
        price=f"The terminal interface shows only the first {_PREVIEW} characters of an earlier "
        "output. What the model was not shown of it is lost, unless it is in tool-results. "
        "So is each edit's copy of the file, which rewinding does not use.",
        proved_on=_PROVED_ON,
        path=_TRANSCRIPT,
        editor=_for_rows_with(b'"toolUseResult"', _shorten_result),
    ),
    RewriteRecords(
        name="claude-code-progress",
        findings="history-resaved",
        removes="the history that is repeated in each progress record",
        price="None is known.",
        proved_on=_PROVED_ON,
        path=_TRANSCRIPT,
        editor=_for_rows_with(b'"normalizedMessages"', _drop_history),
    ),
    DeleteFiles(
        name="claude-code-logs",
        findings="runaway-log",
        removes="debug logs",
        price="There is no log of those sessions to send with a bug report.",
        proved_on=_PROVED_ON,
        path=DEBUG_LOG,
    ),
)

"""LangGraph's SQLite and PostgreSQL checkpointers."""

from typing import Any

from agentfootprint.frameworks.profile import Layout, Profile

_GREGORIAN_TO_UNIX = 12_219_292_800


def _checkpoint_time(row: dict[str, Any]) -> float | None:
    """A checkpoint's id is a version 6 UUID, which begins with the time."""
    try:
        digits = row["checkpoint_id"].replace(b"-", b"")
        return int(digits[:12] + digits[13:16], 16) / 1e7 - _GREGORIAN_TO_UNIX
    except (AttributeError, TypeError, ValueError):
        return None


_KEY = "thread_id checkpoint_ns checkpoint_id"

PROFILE = Profile(
    "langgraph",
    layouts=(
        Layout(f"{_KEY} checkpoint metadata", "state", "thread_id", "type", _checkpoint_time),
        Layout(f"{_KEY} task_id idx channel", "state", "thread_id", "channel", _checkpoint_time),
        Layout("thread_id checkpoint_ns channel version blob", "state", "thread_id", "channel"),
    ),
)

"""What a model is asked and what it replies, in terms that belong to no wire format."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class OfferedTool:
    """A tool that the agent lets the model call."""

    name: str
    parameters: dict[str, Any]
    """The JSON Schema of its arguments."""
    description: str = ""


@dataclass(frozen=True)
class ToolUse:
    """One call of a tool by the model."""

    name: str
    arguments: Any
    """Decoded from JSON. In a call that an agent replays, they may be anything."""


@dataclass(frozen=True)
class Turn:
    """One message of the conversation so far."""

    speaker: Literal["user", "model", "tool"]
    """A system prompt counts as the user's."""
    text: str
    tool_uses: tuple[ToolUse, ...] = ()


@dataclass(frozen=True)
class Prompt:
    """All that one request tells the model."""

    turns: tuple[Turn, ...]
    tools: tuple[OfferedTool, ...] = ()
    """Those that it may call now: none, if the request forbids calls."""
    allows_parallel_calls: bool = True


Reply = str | list[ToolUse]
"""What the model says next: a text, or calls of tools."""

"""Putting a reply together, from one document or from a stream's pieces."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from agentfootprint.frameworks.history.messages import Message, ToolCall


class ReplyMessage:
    """The text and the tool calls of a reply, in whichever wire format it came."""

    def __init__(self) -> None:
        self._has_begun = False
        self._text: list[str] = []
        self._calls: dict[int, dict[str, str]] = defaultdict(
            lambda: {"id": "", "name": "", "arguments": ""}
        )

    def add_text(self, text: str) -> None:
        self._has_begun = True
        self._text.append(text)

    def has_call(self, index: int) -> bool:
        return index in self._calls

    def add_to_call(
        self, index: int, *, call_id: object = None, name: object = None, arguments: object = None
    ) -> None:
        """Take in a piece of a call. Its id and name come once, and its arguments bit by bit."""
        self._has_begun = True
        call = self._calls[index]
        call["id"] = call["id"] or str(call_id or "")
        call["name"] = call["name"] or str(name or "")
        call["arguments"] += str(arguments or "")

    def end_call(self, index: int, *, if_empty: str) -> None:
        """Give the call at `index`, if there is one, these arguments unless some have come."""
        if self.has_call(index) and not self._calls[index]["arguments"]:
            self._calls[index]["arguments"] = if_empty

    def add_messages(self, messages: Iterable[Message]) -> None:
        """Take in parts of the reply whose calls are whole."""
        for message in messages:
            if message.role != "assistant":  # The result of a tool that the provider ran.
                continue
            self.add_text(message.content)
            for call in message.tool_calls:
                arguments = spelled_arguments(call)
                index = len(self._calls)
                self.add_to_call(index, call_id=call.id, name=call.name, arguments=arguments)

    def whole(self) -> dict[str, Any] | None:
        """The reply as a Chat Completions message, or None if there was none."""
        if not self._has_begun:
            return None
        calls = [
            {"id": call["id"], "function": {"name": call["name"], "arguments": call["arguments"]}}
            for call in self._calls.values()
        ]
        return {"role": "assistant", "content": "".join(self._text), "tool_calls": calls}


def spelled_arguments(call: ToolCall) -> str:
    """A call's arguments as Chat Completions has them: JSON, or the free text that they were."""
    if isinstance(call.arguments, str):
        return call.arguments
    return msgspec.json.encode(call.arguments).decode()

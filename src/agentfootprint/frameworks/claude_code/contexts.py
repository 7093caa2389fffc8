"""Lists of messages that share their beginnings, so that each step of a session costs one node."""

from collections.abc import Iterable

import msgspec

from agentfootprint.frameworks.history.messages import Message


class Context:
    """The messages up to some point of a conversation. Equal lists from one root are one object."""

    __slots__ = ("_continuations", "_last", "_previous", "whole")

    def __init__(self, *, whole: bool = True) -> None:
        self.whole = whole
        """False where the conversation's beginning is missing."""
        self._previous: Context | None = None
        self._last: Message | None = None
        self._continuations: dict[object, Context] = {}

    def followed_by(self, messages: Iterable[Message]) -> "Context":
        context = self
        for message in messages:
            calls = msgspec.json.encode(message.tool_calls, order="sorted")
            key = (message.role, message.content, message.tool_call_id, calls)
            if key not in context._continuations:
                longer = context._continuations[key] = Context(whole=self.whole)
                longer._previous, longer._last = context, message
            context = context._continuations[key]
        return context

    def messages(self) -> list[Message]:
        backwards, context = [], self
        while context._previous and context._last:
            backwards.append(context._last)
            context = context._previous
        return backwards[::-1]

    @staticmethod
    def beginnings_of(contexts: Iterable["Context"]) -> set["Context"]:
        """Every shorter context with which one of these begins."""
        found: set[Context] = set()
        for context in contexts:
            shorter = context._previous
            while shorter and shorter not in found:
                found.add(shorter)
                shorter = shorter._previous
        return found

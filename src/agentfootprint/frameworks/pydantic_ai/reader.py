"""Pydantic AI's conversations: a chain of entries over messages that are kept by hash."""

from typing import Any

from agentfootprint.frameworks.history.messages import (
    Message,
    as_text,
    message,
    tool_call,
    tool_result,
    unwrap,
)
from agentfootprint.frameworks.history.reader import Entry, Reader
from agentfootprint.frameworks.history.shapes import content_text

_ROLES = {"system-prompt": "system", "user-prompt": "user", "retry-prompt": "user"}


class PydanticAIReader(Reader):
    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._messages: dict[bytes, list[Message]] = {}
        self._entries: dict[bytes, tuple[bytes | None, bytes]] = {}
        self._heads: list[Entry] = []

    def read(self, entry: Entry) -> None:
        record = entry.record
        if isinstance(record, list):
            self.snapshot(entry, [m for item in record for m in _convert(item)])
        elif "parts" in record:
            self.append(entry, _convert(record))
        elif "message" in record:
            self._messages[record["sha256"]] = _convert(unwrap(record["message"]))
        elif "parent_id" in record:
            self._entries[record["id"]] = (record["parent_id"], record["sha256"])
        elif "head_id" in record:
            self._heads.append(Entry(record["head_id"], entry.source, entry.session))

    def finish(self) -> None:
        for head in self._heads:
            chain: dict[bytes, bytes] = {}
            at = head.record
            while at in self._entries and at not in chain:
                chain[at] = self._entries[at][1]
                at = self._entries[at][0]
            found = [m for key in reversed(chain.values()) for m in self._messages.get(key, [])]
            self.snapshot(head, found, whole=at is None)


def _convert(item: dict[str, Any]) -> list[Message]:
    parts = item.get("parts", [])
    if item.get("kind") == "response":
        text = "".join(as_text(part["content"]) for part in parts if part["part_kind"] == "text")
        calls = tuple(
            tool_call(part["tool_call_id"], part["tool_name"], part.get("args"))
            for part in parts
            if part["part_kind"] == "tool-call"
        )
        return [message("assistant", text, calls)]
    return [
        tool_result(part["tool_call_id"], part["content"])
        if part.get("tool_name")
        else message(_ROLES[part["part_kind"]], content_text(part["content"]))
        for part in parts
    ]

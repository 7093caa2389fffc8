"""The reader for any store of OpenAI-, Anthropic- or Google-shaped messages."""

from collections.abc import Iterator
from typing import Any

from agentfootprint.frameworks.history.messages import Message, message, unwrap
from agentfootprint.frameworks.history.reader import Entry, Reader
from agentfootprint.frameworks.history.shapes import (
    content_text,
    is_message,
    parse_message,
    parse_messages,
)

_DEEPEST = 8


class GeneralReader(Reader):
    """A record that is or wraps one message continues its session; a list of them is a history."""

    def read(self, entry: Entry) -> None:
        if is_message(entry.record):
            self.append(entry, parse_message(entry.record))
            return
        record = entry.record
        if isinstance(record, dict):
            record = {key: unwrap(value) for key, value in record.items()}
        histories = list(_histories(record, _DEEPEST))
        for history in histories:
            self.snapshot(entry, history)
        members = record.values() if isinstance(record, dict) and not histories else ()
        if wrapped := next(filter(is_message, members), None):
            self.append(entry, parse_message(wrapped))


def _histories(value: Any, depth: int, prompt: object = None) -> Iterator[list[Message]]:
    if isinstance(value, list) and value and 2 * sum(map(is_message, value)) > len(value):
        system = [message("system", content_text(prompt))] if prompt else []
        yield system + parse_messages(value)
    elif depth and isinstance(value, dict):
        for member in value.values():
            yield from _histories(unwrap(member), depth - 1, value.get("system"))
    elif depth and isinstance(value, list | tuple):
        for member in value:
            yield from _histories(unwrap(member), depth - 1)

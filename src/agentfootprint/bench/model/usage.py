"""Token counts, read from replies as they pass."""

import json
import re
from dataclasses import dataclass
from typing import Any

Tokens = tuple[int, int]
"""Input and output."""

_EVENT_END = re.compile(rb"(\r\n\r\n|\n\n)")
_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)


@dataclass
class Usage:
    """Totals over the answered calls. None unless each one gave its count: part is not a total."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    unknown_calls: int = 0

    def add(self, tokens: Tokens | None) -> None:
        self.unknown_calls += tokens is None
        if tokens is None or self.unknown_calls:
            self.input_tokens = self.output_tokens = None
        else:
            self.input_tokens = (self.input_tokens or 0) + tokens[0]
            self.output_tokens = (self.output_tokens or 0) + tokens[1]


class Reply:
    """Follows one reply. Frameworks store usage, so a stream keeps it only if they asked for it."""

    def __init__(self, *, usage_wanted: bool) -> None:
        self.tokens: Tokens | None = None
        self.failed = False
        """It holds an error, whatever its status says."""
        self.finished = False
        """The model said why it stopped."""
        self.done = False
        """The stream's last event has come."""
        self._usage_wanted = usage_wanted
        self._pending = b""

    def read_whole(self, body: bytes) -> None:
        self.failed = self._read(body) is None or self.failed

    def feed(self, data: bytes) -> bytes:
        """The whole server-sent events that have arrived, as the framework should get them."""
        *parts, self._pending = _EVENT_END.split(self._pending + data)
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return b"".join(self._filter(event + end) for event, end in pairs)

    def flush(self) -> bytes:
        rest, self._pending = self._pending, b""
        return self._filter(rest)

    def _filter(self, event: bytes) -> bytes:
        data = _DATA.search(event)
        if data is None:
            return event
        self.done |= data[1].strip() == b"[DONE]"
        chunk = self._read(data[1])
        if self._usage_wanted or chunk is None or "usage" not in chunk:
            return event
        if chunk.pop("usage") and not chunk.get("choices") and not chunk.get("error"):
            return b""
        stripped = json.dumps(chunk, separators=(",", ":")).encode()
        return event[: data.start(1)] + stripped + event[data.end(1) :]

    def _read(self, text: bytes) -> dict[str, Any] | None:
        try:
            document = json.loads(text)
        except ValueError:
            return None
        if not isinstance(document, dict):
            return None
        self.failed |= bool(document.get("error"))
        self.done |= document.get("type") in ("response.completed", "response.incomplete")
        match document:
            case {"choices": [{"finish_reason": str()}, *_]}:
                self.finished = True
        match document:
            case {"usage": dict(usage)} | {"response": {"usage": dict(usage)}}:
                self.tokens = _tokens(usage) or self.tokens
        return document


def _tokens(usage: dict[str, Any]) -> Tokens | None:
    match usage:  # No call reads nothing, so a provider that says 0 does not count.
        case {"prompt_tokens": int(read), "completion_tokens": int(written)} if read > 0:
            return read, written
        case {"input_tokens": int(read), "output_tokens": int(written)} if read > 0:
            return read, written
        case {"prompt_tokens": int(read), "total_tokens": int(total)} if total >= read > 0:
            return read, total - read
    return None

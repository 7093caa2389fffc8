"""Reading a provider's reply as it passes through the proxy."""

import json
import re

from agentfootprint.model.protocols.wire_format import ReplyProgress, WireFormat

_EVENT_END = re.compile(rb"(\r\n\r\n|\n\n)")
_EVENT_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)


class ReplyFollower:
    """Follows one reply, whole or streamed, and keeps its `progress` up to date.

    Args:
        hide_usage: True where the proxy asked for a stream's token counts and the agent did not.
            Frameworks store what they get, so what the asking added is taken out again.
    """

    def __init__(self, wire_format: WireFormat, *, hide_usage: bool = False) -> None:
        self.progress = ReplyProgress()
        self._format = wire_format
        self._hide_usage = hide_usage
        self._partial_event = b""

    def read_whole(self, body: bytes) -> None:
        """Take in one document, or an array of a stream's events, as Gemini may send them."""
        whole = _decode(body)
        for document in whole if isinstance(whole, list) and whole else [whole]:
            if isinstance(document, dict):
                self._format.note_progress(document, self.progress)
            else:
                self.progress.has_failed = True

    def feed(self, data: bytes) -> bytes:
        """Take in more of a stream, and return the events that are now whole, for the agent."""
        *parts, self._partial_event = _EVENT_END.split(self._partial_event + data)
        events_and_ends = zip(parts[::2], parts[1::2], strict=True)
        return b"".join(self._read_event(event + end) for event, end in events_and_ends)

    def flush(self) -> bytes:
        """Return what is left when the stream has closed."""
        rest, self._partial_event = self._partial_event, b""
        return self._read_event(rest)

    def _read_event(self, event: bytes) -> bytes:
        """Note what a server-sent event says, and return it as the agent should get it."""
        data = _EVENT_DATA.search(event)
        if data is None:
            return event
        if data[1].strip() == self._format.end_of_stream:
            self.progress.stream_has_ended = True
        document = _decode(data[1])
        if not isinstance(document, dict):
            return event
        self._format.note_progress(document, self.progress)
        if not self._hide_usage:
            return event
        shown = self._format.without_usage(document)
        if shown is None:
            return b""
        if shown == document:
            return event
        rewritten = json.dumps(shown, separators=(",", ":")).encode()
        return event[: data.start(1)] + rewritten + event[data.end(1) :]


def _decode(text: bytes) -> object:
    """The value that `text` spells, or None if it is not JSON."""
    try:
        return json.loads(text)
    except ValueError:
        return None

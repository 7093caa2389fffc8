"""The log of requests that a transcript keeps between its rows.

A request names its system prompt and each message by a hash. It takes over the first `keep`
messages of the request `base`, and adds those in `tail`. A message that equals a row is not
stored again. Any other, such as a prompt with reminders joined to it, is stored as a blob.
"""

from typing import Any

from msgspec import Struct, convert

from agentfootprint.frameworks.claude_code.contexts import Context
from agentfootprint.frameworks.claude_code.digests import message_digest
from agentfootprint.frameworks.history.messages import Message, message
from agentfootprint.frameworks.history.shapes import content_text, parse_message


class _Request(Struct, frozen=True):
    shape: str
    base: str | None
    keep: int
    tail: list[str]


class _Sent(Struct, frozen=True, eq=False):
    """The first `count` messages of a request, as a list linked from its end."""

    count: int
    context: Context
    previous: "_Sent | None" = None
    digest: str = ""


class RequestLog:
    """One transcript's requests, and the messages and system prompts that they name."""

    def __init__(self) -> None:
        self._requests: dict[str, _Request] = {}
        self._prompts: dict[str, str] = {}
        self._messages: dict[str, list[Message]] = {}

    def __len__(self) -> int:
        return len(self._requests)

    def add_request(self, record: dict[str, Any]) -> None:
        fields = {name: record.get(name) for name in ("base", "keep", "tail")}
        request = convert(fields | {"shape": record["shapeHash"]}, _Request)
        self._requests[record["id"]] = request

    def add_shape(self, record: dict[str, Any]) -> None:
        self._prompts[record["shapeHash"]] = content_text(record["shape"].get("system"))

    def add_blob(self, record: dict[str, Any]) -> None:
        parsed = parse_message(record["message"])
        # A system message with no text only changes a setting.
        self._messages[record["hash"]] = [m for m in parsed if m.content or m.role != "system"]

    def add_row(self, stored: dict[str, Any], parsed: list[Message]) -> None:
        """Take in a row's message, as it is stored and as it was parsed."""
        self._messages[message_digest(stored["role"], stored["content"])] = parsed

    def contexts(self, root: Context) -> dict[str, Context]:
        """What each request sent, by its id. One that names something missing is left out."""
        sent: dict[str, _Sent] = {}
        for request_id, request in self._requests.items():
            if whole := self._rebuild(request, sent, root):
                sent[request_id] = whole
        return {request_id: whole.context for request_id, whole in sent.items()}

    def _rebuild(self, request: _Request, earlier: dict[str, _Sent], root: Context) -> _Sent | None:
        if request.shape not in self._prompts:
            return None
        prompt = self._prompts[request.shape]
        sent = _Sent(0, root.followed_by([message("system", prompt)] if prompt else []))
        digests = request.tail
        if request.keep:
            base = earlier.get(request.base or "")
            while base and base.count > request.keep:
                base = base.previous
            if not base or base.count != request.keep:
                return None
            if self._prompts[self._requests[request.base or ""].shape] == prompt:
                sent = base
            else:
                digests = _digests_of(base) + digests
        for digest in digests:
            if digest not in self._messages:
                return None
            sent = _Sent(
                sent.count + 1, sent.context.followed_by(self._messages[digest]), sent, digest
            )
        return sent


def _digests_of(sent: _Sent) -> list[str]:
    backwards = []
    while sent.previous:
        backwards.append(sent.digest)
        sent = sent.previous
    return backwards[::-1]

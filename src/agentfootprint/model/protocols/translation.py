"""What the wire formats other than Chat Completions share: a request in our own terms.

Its messages are read by `frameworks.history.shapes`, which also reads them from stores. So a
message that was stored as it was sent always equals its recording.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from blake3 import blake3

from agentfootprint.frameworks.history.messages import Message, ToolCall, message
from agentfootprint.frameworks.history.shapes import content_text, parse_messages
from agentfootprint.measure.conversations.incomplete_requests import marked_incomplete
from agentfootprint.model.conversation import OfferedTool, Prompt, ToolUse, Turn
from agentfootprint.model.protocols.wire_format import JsonObject, MalformedRequestError
from agentfootprint.model.reply_message import ReplyMessage, spelled_arguments
from agentfootprint.model.usage import Tokens, estimate_tokens

WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
"""What reading a JSON document raises where it is not shaped as its format says."""

_Fields = TypeVar("_Fields")


@dataclass(frozen=True, kw_only=True)
class TranslatedRequest:
    """What a request tells the model, whichever format it came in."""

    model: str
    messages: list[Message]
    tools: list[OfferedTool]
    allows_calls: bool = True
    allows_parallel_calls: bool = True
    kept_by_provider: str | None = None
    """The field by which it points to messages that the provider keeps, if it does."""

    def as_chat_request(self) -> JsonObject:
        request: JsonObject = {
            "model": self.model,
            "messages": list(map(_chat_message, self.messages)),
        }
        if self.tools:
            request["tools"] = list(map(_chat_tool, self.tools))
        if self.kept_by_provider:
            why = f"a request's {self.kept_by_provider} stands for what only the provider keeps"
            return marked_incomplete(request, why)
        return request


class TranslatedFormat(ABC):
    """The part of a `ScriptableFormat` that follows from translating its requests."""

    name: str

    @abstractmethod
    def _translate(self, path: str, body: bytes) -> TranslatedRequest:
        """The request in our terms. Raises one of `WRONG_SHAPE` if it is not in this format."""

    def read_prompt(self, path: str, body: bytes) -> Prompt:
        request = self._read_request(path, body)
        if request.kept_by_provider:
            raise MalformedRequestError(
                f"The scripted model keeps no messages, so it cannot follow"
                f" {request.kept_by_provider}. Send the whole conversation in each request."
            )
        return Prompt(
            turns=tuple(map(self._turn, request.messages)),
            tools=tuple(request.tools) if request.allows_calls else (),
            allows_parallel_calls=request.allows_parallel_calls,
        )

    def for_recording(self, path: str, body: bytes) -> bytes:
        request = self._read_request(path, body).as_chat_request()
        return json.dumps(request, ensure_ascii=False).encode(errors="replace")

    def _read_request(self, path: str, body: bytes) -> TranslatedRequest:
        try:
            request = self._translate(path, body)
        except WRONG_SHAPE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise MalformedRequestError(f"Not a valid {self.name} request: {cause}") from None
        if not (request.messages or request.kept_by_provider):
            raise MalformedRequestError(f"Not a valid {self.name} request: it has no messages")
        return request

    def _turn(self, said: Message) -> Turn:
        if said.role == "assistant":
            uses = tuple(ToolUse(call.name, call.arguments) for call in said.tool_calls)
            return Turn("model", said.content, uses)
        return Turn("tool" if said.role == "tool" else "user", said.content)


def decode_request(body: bytes, fields: type[_Fields]) -> _Fields:
    """A request's fields, checked against their types."""
    # JavaScript agents cut texts within a surrogate pair, which msgspec's own decoder refuses.
    return msgspec.convert(json.loads(body), fields)


def with_system_prompt(prompt: object, items: Iterable[Any]) -> list[Message]:
    """The messages among `items`, after the system prompt that was sent beside them."""
    system = [message("system", content_text(prompt))] if prompt else []
    return system + parse_messages(items)


def as_chat_reply(items: Iterable[Any]) -> JsonObject | None:
    """A reply's items as one Chat Completions message."""
    reply = ReplyMessage()
    reply.add_messages(parse_messages(items))
    return reply.whole()


def scripted_tokens(body: bytes, output: object) -> Tokens:
    """Counts for a scripted call. Agents store them, and compact when they grow large."""
    return Tokens(estimate_tokens(msgspec.Raw(body)), max(estimate_tokens(output), 1))


def derived_id(prefix: str, body: bytes, position: int = 0, *, length: int = 24) -> str:
    """An id for a part of the reply to a request, of a provider's length.

    A retry gets the same id. A later request of the conversation is longer, so it gets another.
    """
    return prefix + blake3(f"{prefix}{position}".encode() + body).hexdigest()[:length]


def named_events(events: Iterable[JsonObject]) -> bytes:
    """Server-sent events, each named for its type."""
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (event["type"].encode(), msgspec.json.encode(event))
        for event in events
    )


def _chat_message(said: Message) -> JsonObject:
    written: JsonObject = {"role": said.role, "content": said.content}
    if said.tool_calls:
        written["tool_calls"] = list(map(_chat_call, said.tool_calls))
    if said.tool_call_id is not None:
        written["tool_call_id"] = said.tool_call_id
    return written


def _chat_call(call: ToolCall) -> JsonObject:
    function = {"name": call.name, "arguments": spelled_arguments(call)}
    return {"id": call.id, "type": "function", "function": function}


def _chat_tool(tool: OfferedTool) -> JsonObject:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}

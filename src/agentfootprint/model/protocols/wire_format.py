"""What the endpoint and the proxy need from a wire format.

A wire format only translates. What to say is decided in `model.scripted`, and how a call is passed
on and counted in `model.proxy`. To add one, write a file in this folder and a line in `table.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from agentfootprint.model.conversation import Prompt, Reply
from agentfootprint.model.providers import Maker
from agentfootprint.model.reply_message import ReplyMessage
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Tokens

JsonObject = dict[str, Any]

EVENT_STREAM = "text/event-stream"
JSON_DOCUMENT = "application/json; charset=utf-8"


class MalformedRequestError(ValueError):
    """A request is not in the wire format of the path that it was sent to."""


@dataclass(frozen=True)
class ApiRequest:
    """An HTTP request on its way from the agent to a provider."""

    url: str
    """From the agent, a path with its query. To the provider, a whole address."""
    headers: Mapping[str, str]
    fields: JsonObject | None
    """The decoded body. None for a GET."""


@dataclass(frozen=True)
class EncodedReply:
    """The scripted model's reply as an HTTP body: one document, or a whole stream of events."""

    body: bytes
    content_type: str
    tokens: Tokens
    message: JsonObject | None = None
    """The same as a Chat Completions message."""


@dataclass
class ReplyProgress:
    """What is known so far of a provider's reply."""

    tokens: Tokens | None = None
    has_failed: bool = False
    """It holds an error, whatever its HTTP status says."""
    model_has_stopped: bool = False
    """The model has said why it stopped. The token counts may still follow."""
    stream_has_ended: bool = False
    """The stream's last event has come."""
    message: ReplyMessage = field(default_factory=ReplyMessage)
    """What the model has said, where the wire format records that."""


class WireFormat(Protocol):
    """One API whose calls the proxy can pass on, count and record."""

    name: str
    """What a message calls it."""
    maker: Maker
    method: str
    route: str
    """The path at which agents call it, as an aiohttp pattern."""
    is_side_call: bool
    """Whether it only asks about the model, as a count of tokens does. That is not charged for."""
    end_of_stream: bytes | None
    """The data of a stream's last event, where that is a marker and not JSON."""

    def for_provider(self, request: ApiRequest, upstream: Upstream, key: str | None) -> ApiRequest:
        """The agent's request with the provider's address, key, model and temperature."""

    def asking_for_usage(self, request: ApiRequest) -> ApiRequest | None:
        """The request changed to ask for token counts, or None if its reply has them anyway."""

    def without_usage(self, event: JsonObject) -> JsonObject | None:
        """A stream's event as it would be without `asking_for_usage`. None if that added it."""

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        """Update `progress` from a whole reply, or from one event of a stream."""

    def for_recording(self, path: str, body: bytes) -> bytes | None:
        """A request as a recording holds it, or None if it is not recorded.

        A recording holds Chat Completions requests, whichever format the agent spoke. Raises
        `MalformedRequestError` for one that cannot be translated.
        """


@runtime_checkable
class ScriptableFormat(WireFormat, Protocol):
    """A wire format that the scripted model can speak too.

    Both methods get the path with its query: some APIs name the model or ask for a stream there.
    """

    def read_prompt(self, path: str, body: bytes) -> Prompt:
        """What a request tells the model. Raises `MalformedRequestError`."""

    def write_reply(self, path: str, body: bytes, reply: Reply) -> EncodedReply:
        """The response to that request, streamed if it asks for a stream."""


def error_document(message: str) -> JsonObject:
    """An error of our own. OpenAI, Anthropic and Gemini all put the message in this place."""
    return {"error": {"message": message}}

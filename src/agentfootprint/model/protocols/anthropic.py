"""The wire format of Anthropic's Messages API."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from agentfootprint.frameworks.history.shapes import parse_messages
from agentfootprint.model.conversation import OfferedTool, Reply
from agentfootprint.model.protocols.passed_api import PassedApi, first_count, with_temperature
from agentfootprint.model.protocols.translation import (
    WRONG_SHAPE,
    TranslatedFormat,
    TranslatedRequest,
    as_chat_reply,
    decode_request,
    derived_id,
    named_events,
    scripted_tokens,
    with_system_prompt,
)
from agentfootprint.model.protocols.wire_format import (
    EVENT_STREAM,
    JSON_DOCUMENT,
    ApiRequest,
    EncodedReply,
    JsonObject,
    ReplyProgress,
)
from agentfootprint.model.providers import ANTHROPIC
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Tokens

_PASSED_HEADERS = re.compile(r"anthropic-.*|idempotency-key", re.IGNORECASE)
_BEARER_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "OPENROUTER_API_KEY")


class AnthropicApi(PassedApi):
    """The `WireFormat` of an Anthropic API that is passed on, but not recorded."""

    name = "Anthropic Messages"
    maker = ANTHROPIC

    def for_provider(self, request: ApiRequest, upstream: Upstream, key: str | None) -> ApiRequest:
        url = upstream.base_url.rstrip("/").removesuffix("/v1") + request.url
        headers = {n: value for n, value in request.headers.items() if _PASSED_HEADERS.fullmatch(n)}
        if key and _takes_bearer(request, upstream):
            headers["Authorization"] = f"Bearer {key}"
        elif key:
            headers["x-api-key"] = key
        fields = request.fields
        if fields is not None and upstream.model and self.takes_model:
            fields = fields | {"model": upstream.model}
        if fields is not None and not self.is_side_call:
            fields = with_temperature(fields, upstream.temperature)
        return ApiRequest(url, headers, fields)


def _takes_bearer(request: ApiRequest, upstream: Upstream) -> bool:
    """Whether the key goes where gateways want it. An agent that is set up for one shows that."""
    sent = {name.lower() for name in request.headers} & {"authorization", "x-api-key"}
    if upstream.variable == "ANTHROPIC_API_KEY":
        return False
    return upstream.variable in _BEARER_VARIABLES or sent == {"authorization"}


class _Tool(msgspec.Struct):
    name: str = ""
    description: str | None = None
    input_schema: JsonObject | None = None
    """None for the tools that Anthropic defines."""


class _ToolChoice(msgspec.Struct):
    type: str = "auto"
    disable_parallel_tool_use: bool | None = None


class _Request(msgspec.Struct):
    """The fields of a request that are read."""

    model: str
    messages: list[JsonObject]
    system: str | list[JsonObject] | None = None
    tools: list[_Tool] | None = None
    tool_choice: _ToolChoice | None = None
    stream: bool | None = None


class AnthropicMessages(TranslatedFormat, AnthropicApi):
    """The `ScriptableFormat` of the Messages API."""

    def __init__(self) -> None:
        super().__init__("POST", "/v1/messages", takes_model=True)

    def _translate(self, path: str, body: bytes) -> TranslatedRequest:
        request = decode_request(body, _Request)
        choice = request.tool_choice or _ToolChoice()
        return TranslatedRequest(
            model=request.model,
            messages=with_system_prompt(request.system, request.messages),
            tools=[
                OfferedTool(tool.name, tool.input_schema, tool.description or "")
                for tool in request.tools or ()
                if tool.input_schema is not None
            ],
            allows_calls=choice.type != "none",
            allows_parallel_calls=not choice.disable_parallel_tool_use,
        )

    def write_reply(self, path: str, body: bytes, reply: Reply) -> EncodedReply:
        request = decode_request(body, _Request)
        content = _write_content(reply, body)
        tokens = scripted_tokens(body, content)
        written = {
            "id": derived_id("msg_", body),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "end_turn" if isinstance(reply, str) else "tool_use",
            "stop_sequence": None,
            "usage": {
                "input_tokens": tokens.input,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "output_tokens": tokens.output,
            },
        }
        message = as_chat_reply([written])
        if request.stream:
            return EncodedReply(named_events(_as_events(written)), EVENT_STREAM, tokens, message)
        return EncodedReply(msgspec.json.encode(written), JSON_DOCUMENT, tokens, message)

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        super().note_progress(document, progress)
        match document:
            case {"type": "message"}:
                progress.tokens = _read_tokens(document.get("usage"), None)
                with suppress(*WRONG_SHAPE):
                    progress.message.add_messages(parse_messages([document]))
            case {"type": "message_start", "message": {"usage": usage}}:
                progress.tokens = _read_tokens(usage, None)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                _note_block(index, block, progress)
            case {"type": "content_block_delta", "delta": {"text": str(text)}}:
                progress.message.add_text(text)
            case {"index": int(index), "delta": {"partial_json": str(piece)}}:
                if progress.message.has_call(index):  # A tool that Anthropic runs streams so too.
                    progress.message.add_to_call(index, arguments=piece)
            case {"type": "content_block_stop", "index": int(index)}:
                progress.message.end_call(index, if_empty="{}")
            case {"type": "message_delta"}:
                progress.tokens = _read_tokens(document.get("usage"), progress.tokens)
            case {"type": "message_stop"}:
                progress.stream_has_ended = True
        match document:
            case {"delta": {"stop_reason": str()}}:
                progress.model_has_stopped = True


def _note_block(index: int, block: JsonObject, progress: ReplyProgress) -> None:
    if block.get("type") == "tool_use":
        progress.message.add_to_call(index, call_id=block.get("id"), name=block.get("name"))
    elif isinstance(text := block.get("text"), str):
        progress.message.add_text(text)


def _read_tokens(usage: object, so_far: Tokens | None) -> Tokens | None:
    """A reply's counts. A stream gives running totals, and may leave out those that stand.

    Anthropic's `input_tokens` are only those that had nothing to do with the cache.
    """
    before = so_far or Tokens(0, 0)
    cached = first_count(usage, "cache_read_input_tokens") or before.cached_input
    written = first_count(usage, "cache_creation_input_tokens") or before.cache_write
    fresh = first_count(usage, "input_tokens") or (
        before.input - before.cached_input - before.cache_write
    )
    output = first_count(usage, "output_tokens") or before.output
    read = fresh + cached + written
    of_output = usage.get("output_tokens_details") if isinstance(usage, dict) else None
    reasoning = first_count(of_output, "thinking_tokens") or before.reasoning
    return Tokens(read, output, cached, written, reasoning) if read else None


def _write_content(reply: Reply, body: bytes) -> list[JsonObject]:
    if isinstance(reply, str):
        return [{"type": "text", "text": reply}]
    return [
        {
            "type": "tool_use",
            "id": derived_id("toolu_", body, position),
            "name": use.name,
            "input": use.arguments,
        }
        for position, use in enumerate(reply)
    ]


def _as_events(message: JsonObject) -> Iterator[JsonObject]:
    usage = message["usage"]
    begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | begun}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            opened, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            spelled = msgspec.json.encode(block["input"]).decode()
            opened = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": spelled}
        yield {"type": "content_block_start", "index": index, "content_block": opened}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}

"""The wire format of OpenAI's Chat Completions API."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from agentfootprint.model.conversation import OfferedTool, Prompt, Reply, ToolUse, Turn
from agentfootprint.model.protocols.openai_api import TextCompletions
from agentfootprint.model.protocols.wire_format import (
    EVENT_STREAM,
    JSON_DOCUMENT,
    EncodedReply,
    JsonObject,
    MalformedRequestError,
    ReplyProgress,
)
from agentfootprint.model.reply_message import ReplyMessage
from agentfootprint.model.usage import Tokens, estimate_tokens


class ChatCompletions(TextCompletions):
    """The `ScriptableFormat` of Chat Completions."""

    name = "Chat Completions"

    def __init__(self) -> None:
        super().__init__("/v1/chat/completions", takes_model=True)

    def read_prompt(self, path: str, body: bytes) -> Prompt:
        request = _decode_request(body)
        tools = [] if request.tool_choice == "none" else request.tools or []
        return Prompt(
            turns=tuple(map(_read_turn, request.messages)),
            tools=tuple(_read_tool(tool.function) for tool in tools),
            allows_parallel_calls=request.parallel_tool_calls is not False,
        )

    def write_reply(self, path: str, body: bytes, reply: Reply) -> EncodedReply:
        request = _decode_request(body)
        message = _write_message(reply)
        # The estimate is the same whether or not the agent asks to be told it.
        counted = replace(request, stream_options=_StreamOptions(include_usage=True))
        tokens = Tokens(estimate_tokens(counted), estimate_tokens(message))
        completion = _write_completion(request.model, message, tokens)
        if not request.stream:
            whole = json.dumps(completion).encode()
            return EncodedReply(whole, JSON_DOCUMENT, tokens, message)
        with_usage = bool(request.stream_options and request.stream_options.include_usage)
        events = _as_events(completion, with_usage=with_usage)
        return EncodedReply(b"".join(events), EVENT_STREAM, tokens, message)

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        super().note_progress(document, progress)
        match document:
            case {"choices": [{"message": dict(part)} | {"delta": dict(part)} as choice, *_]}:
                if not choice.get("index"):
                    _note_part(part, progress.message)

    def for_recording(self, path: str, body: bytes) -> bytes:
        return body


def _note_part(part: JsonObject, reply: ReplyMessage) -> None:
    """Take in a message, or a stream's piece of one. Whatever has another shape is passed over."""
    reply.add_text("")  # An empty reply is a reply too.
    content, calls = part.get("content"), part.get("tool_calls")
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"text": str(text)}:
                reply.add_text(text)
    for position, piece in enumerate(calls if isinstance(calls, list) else ()):
        match piece:
            case {"function": dict(function)}:
                index = piece.get("index")
                reply.add_to_call(
                    index if isinstance(index, int) else position,
                    call_id=piece.get("id"),
                    name=function.get("name"),
                    arguments=function.get("arguments"),
                )


class _ContentPart(msgspec.Struct):
    text: str = ""


class _ChatMessage(msgspec.Struct):
    role: str
    content: str | list[_ContentPart] | None = None
    tool_calls: list[JsonObject] | None = None


class _ChatFunction(msgspec.Struct):
    name: str
    parameters: JsonObject = {}
    description: str | None = None


class _ChatTool(msgspec.Struct):
    function: _ChatFunction


class _StreamOptions(msgspec.Struct):
    include_usage: bool = False


class _ChatRequest(msgspec.Struct):
    """The fields of a request that the scripted model reads."""

    model: str
    messages: list[_ChatMessage]
    tools: list[_ChatTool] | None = None
    tool_choice: str | JsonObject | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


def _decode_request(body: bytes) -> _ChatRequest:
    try:
        return msgspec.json.decode(body, type=_ChatRequest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MalformedRequestError(f"Not a Chat Completions request: {error}") from None


def _read_tool(function: _ChatFunction) -> OfferedTool:
    return OfferedTool(function.name, function.parameters, function.description or "")


def _read_turn(message: _ChatMessage) -> Turn:
    if isinstance(message.content, list):
        text = "\n".join(part.text for part in message.content)
    else:
        text = message.content or ""
    if message.role == "assistant":
        return Turn("model", text, tuple(map(_read_tool_use, message.tool_calls or ())))
    return Turn("tool" if message.role == "tool" else "user", text)


def _read_tool_use(call: JsonObject) -> ToolUse:
    function = call.get("function") or {}
    arguments: Any = function.get("arguments")
    with suppress(TypeError, ValueError):  # Undo whatever escapes the framework chose.
        arguments = json.loads(arguments)
    return ToolUse(str(function.get("name")), arguments)


def _write_message(reply: Reply) -> JsonObject:
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    return {"role": "assistant", "content": None, "tool_calls": list(map(_write_tool_use, reply))}


def _write_tool_use(use: ToolUse) -> JsonObject:
    function = {"name": use.name, "arguments": msgspec.json.encode(use.arguments).decode()}
    return {"id": f"call_{uuid4().hex[:24]}", "type": "function", "function": function}


def _write_completion(model: str, message: JsonObject, tokens: Tokens) -> JsonObject:
    """A whole reply. Its ids and counts are as long as a provider's: frameworks store them."""
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    return {
        "id": f"chatcmpl-{uuid4().hex[:29]}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": tokens.input,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
        },
    }


def _as_events(completion: JsonObject, *, with_usage: bool) -> Iterator[bytes]:
    """A whole reply as server-sent events."""
    common: JsonObject = completion | {"object": "chat.completion.chunk"}
    (choice,) = common.pop("choices")
    usage = common.pop("usage")
    opening = dict(choice["message"])
    # Providers send each call in a chunk of its own, and some clients read no more than one.
    calls = enumerate(opening.pop("tool_calls", ()))
    deltas = [{"tool_calls": [call | {"index": index}]} for index, call in calls] or [{}]
    deltas[0] = opening | deltas[0]
    chunks: list[JsonObject] = [
        *({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
        {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
    ]
    if with_usage:
        chunks.append({"choices": [], "usage": usage})
    for chunk in chunks:
        yield b"data: %b\n\n" % msgspec.json.encode(common | chunk)
    yield b"data: [DONE]\n\n"

"""The wire format of OpenAI's Responses API."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from agentfootprint.frameworks.history.shapes import parse_messages
from agentfootprint.model.conversation import OfferedTool, Reply, ToolUse
from agentfootprint.model.protocols.openai_api import OpenAIApi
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
    EncodedReply,
    JsonObject,
    ReplyProgress,
)
from agentfootprint.model.usage import Tokens

_ITEM_ID_LENGTH = 50
# A custom tool takes free text. The script sees that as a tool with one parameter.
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class _Request(msgspec.Struct):
    """The fields of a request that are read."""

    model: str = ""
    input: str | list[JsonObject] = []
    instructions: str | None = None
    tools: list[JsonObject] | None = None
    tool_choice: str | JsonObject | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    previous_response_id: str | None = None
    conversation: str | JsonObject | None = None
    prompt: JsonObject | None = None

    @property
    def items(self) -> list[JsonObject]:
        if isinstance(self.input, str):
            return [{"role": "user", "content": self.input}]
        return self.input

    @property
    def callable_tools(self) -> list[JsonObject]:
        """The tools that the agent runs itself. Items of the input may offer more of them."""
        in_items = [tool for item in self.items for tool in item.get("tools") or ()]
        return list(_out_of_namespaces([*(self.tools or ()), *in_items]))

    @property
    def kept_by_provider(self) -> str | None:
        for name in ("previous_response_id", "conversation", "prompt"):
            if getattr(self, name):
                return name
        if any(item.keys() <= {"id", "type"} and "id" in item for item in self.items):
            return "item_reference"
        return None


class Responses(TranslatedFormat, OpenAIApi):
    """The `ScriptableFormat` of the Responses API."""

    name = "OpenAI Responses"
    takes_temperature = True

    def __init__(self) -> None:
        super().__init__("POST", "/v1/responses", takes_model=True)

    def _translate(self, path: str, body: bytes) -> TranslatedRequest:
        request = decode_request(body, _Request)
        return TranslatedRequest(
            model=request.model,
            messages=with_system_prompt(request.instructions, request.items),
            tools=list(map(_read_tool, request.callable_tools)),
            allows_calls=request.tool_choice != "none",
            allows_parallel_calls=request.parallel_tool_calls is not False,
            kept_by_provider=request.kept_by_provider,
        )

    def write_reply(self, path: str, body: bytes, reply: Reply) -> EncodedReply:
        request = decode_request(body, _Request)
        if isinstance(reply, str):
            output = [_write_text(reply, body)]
        else:
            # Where two namespaces use one name, the script means the first.
            tools = {tool["name"]: tool for tool in reversed(request.callable_tools)}
            output = [
                _write_call(use, tools.get(use.name, {}), body, position)
                for position, use in enumerate(reply)
            ]
        tokens = scripted_tokens(body, output)
        response = _write_response(request, body, output, tokens)
        message = as_chat_reply(output)
        if not request.stream:
            return EncodedReply(msgspec.json.encode(response), JSON_DOCUMENT, tokens, message)
        events = (event | {"sequence_number": n} for n, event in enumerate(_as_events(response)))
        return EncodedReply(named_events(events), EVENT_STREAM, tokens, message)

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        super().note_progress(document, progress)
        with suppress(*WRONG_SHAPE):
            match document:
                case {"type": "response.output_item.done", "item": item}:
                    progress.message.add_messages(parse_messages([item]))
                case {"output": list(items)} | {"response": {"output": list(items)}}:
                    if progress.message.whole() is None:  # A stream's end repeats its items.
                        progress.message.add_messages(parse_messages(items))


def _out_of_namespaces(tools: Iterable[JsonObject]) -> Iterator[JsonObject]:
    for tool in tools:
        if tool.get("type") == "namespace":
            for member in _out_of_namespaces(tool["tools"]):
                yield member | {"namespace": tool["name"]}
        elif tool.get("type") in ("function", "custom"):
            yield tool


def _read_tool(tool: JsonObject) -> OfferedTool:
    parameters = _FREE_TEXT if tool["type"] == "custom" else tool.get("parameters") or {}
    return OfferedTool(tool["name"], parameters, tool.get("description") or "")


def _write_text(text: str, body: bytes) -> JsonObject:
    return {
        "id": derived_id("msg_", body, length=_ITEM_ID_LENGTH),
        "type": "message",
        "status": "completed",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}],
    }


def _write_call(use: ToolUse, tool: JsonObject, body: bytes, position: int) -> JsonObject:
    if tool.get("type") == "custom":
        text = use.arguments if isinstance(use.arguments, str) else use.arguments["input"]
        prefix, call = "ctc_", {"type": "custom_tool_call", "input": text}
    else:
        arguments = msgspec.json.encode(use.arguments).decode()
        prefix, call = "fc_", {"type": "function_call", "arguments": arguments}
    if "namespace" in tool:
        call["namespace"] = tool["namespace"]
    return call | {
        "id": derived_id(prefix, body, position, length=_ITEM_ID_LENGTH),
        "status": "completed",
        "call_id": derived_id("call_", body, position),
        "name": use.name,
    }


def _write_response(
    request: _Request, body: bytes, output: list[JsonObject], tokens: Tokens
) -> JsonObject:
    return {
        "id": derived_id("resp_", body, length=_ITEM_ID_LENGTH),
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": request.model,
        "instructions": request.instructions,
        "output": output,
        "parallel_tool_calls": request.parallel_tool_calls is not False,
        "tool_choice": request.tool_choice or "auto",
        "tools": request.tools or [],
        "usage": {
            "input_tokens": tokens.input,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": tokens.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens.input + tokens.output,
        },
    }


def _as_events(response: JsonObject) -> Iterator[JsonObject]:
    begun: JsonObject = response | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(response["output"]):
        for event in _item_events(item):
            yield event | {"output_index": index}
    yield {"type": "response.completed", "response": response}


def _item_events(item: JsonObject) -> Iterator[JsonObject]:
    """One item of the output: it is opened empty, filled, and closed."""
    opened = item | {"status": "in_progress"}
    place = {"item_id": item["id"]}
    if item["type"] == "message":
        (part,) = item["content"]
        place["content_index"] = 0
        yield {"type": "response.output_item.added", "item": opened | {"content": []}}
        yield {"type": "response.content_part.added", "part": part | {"text": ""}, **place}
        yield {"type": "response.output_text.delta", "delta": part["text"], "logprobs": [], **place}
        yield {"type": "response.output_text.done", "text": part["text"], "logprobs": [], **place}
        yield {"type": "response.content_part.done", "part": part, **place}
    else:
        field = "input" if item["type"] == "custom_tool_call" else "arguments"
        stem = f"response.{item['type']}_{field}"
        yield {"type": "response.output_item.added", "item": opened | {field: ""}}
        yield {"type": f"{stem}.delta", "delta": item[field], **place}
        yield {"type": f"{stem}.done", "name": item["name"], field: item[field], **place}
    yield {"type": "response.output_item.done", "item": item}

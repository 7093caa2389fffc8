"""The wire format of Google's Gemini API."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import msgspec

from agentfootprint.frameworks.history.messages import Message, as_text, unwrap
from agentfootprint.frameworks.history.shapes import parse_messages
from agentfootprint.model.conversation import OfferedTool, Reply, Turn
from agentfootprint.model.protocols.passed_api import PassedApi, first_count, with_temperature
from agentfootprint.model.protocols.translation import (
    WRONG_SHAPE,
    TranslatedFormat,
    TranslatedRequest,
    as_chat_reply,
    decode_request,
    derived_id,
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
from agentfootprint.model.providers import GOOGLE
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Tokens

MODELS_ROUTE = "/{version:v1(?:alpha|beta)?}/models"
MODEL_ROUTE = MODELS_ROUTE + "/{model}"

_MODEL_IN_PATH = re.compile(r"(?<=/models/).+(?=:\w+$)")
_VERSION_AT_END = re.compile(r"/v1(alpha|beta)?(/openai)?$")
_PASSED_HEADERS = re.compile(r"x-goog-(api-client|user-project)|x-server-timeout", re.IGNORECASE)


class GeminiApi(PassedApi):
    """The `WireFormat` of a Gemini API that is passed on, but not recorded."""

    name = "Gemini"
    maker = GOOGLE

    def for_provider(self, request: ApiRequest, upstream: Upstream, key: str | None) -> ApiRequest:
        address = urlsplit(request.url)
        # The agent's key may be in the query. Ours goes in a header, which no error quotes.
        query = urlencode([pair for pair in parse_qsl(address.query) if pair[0] != "key"])
        url = _VERSION_AT_END.sub("", upstream.base_url.rstrip("/"))
        url += self._provider_path(address.path, upstream) + (f"?{query}" if query else "")
        headers = {n: value for n, value in request.headers.items() if _PASSED_HEADERS.fullmatch(n)}
        if key:
            headers["x-goog-api-key"] = key
        fields = None if request.fields is None else self._with_settings(request.fields, upstream)
        return ApiRequest(url, headers, fields)

    def _provider_path(self, path: str, upstream: Upstream) -> str:
        if not (upstream.model and self.takes_model):
            return path
        return _MODEL_IN_PATH.sub(quote(upstream.model.removeprefix("models/")), path)

    def _with_settings(self, fields: JsonObject, upstream: Upstream) -> JsonObject:
        return fields


class Gemini(TranslatedFormat, GeminiApi):
    """The `ScriptableFormat` of `generateContent` and `streamGenerateContent`."""

    def __init__(self) -> None:
        route = MODEL_ROUTE + ":{action:generateContent|streamGenerateContent}"
        super().__init__("POST", route, takes_model=True)

    def _translate(self, path: str, body: bytes) -> TranslatedRequest:
        request = decode_request(body, JsonObject)
        contents = [
            content | {"role": content.get("role") or "user"}
            for content in _repeated(request["contents"])
        ]
        instruction = _member(request, "systemInstruction") or {}
        calling = _member(_member(request, "toolConfig") or {}, "functionCallingConfig") or {}
        return TranslatedRequest(
            model=_model_in(path),
            messages=with_system_prompt(_repeated(instruction.get("parts")), contents),
            tools=[
                _read_tool(declaration)
                for tool in _repeated(request.get("tools"))
                for declaration in _repeated(_member(tool, "functionDeclarations"))
            ],
            allows_calls=calling.get("mode") not in ("NONE", "none"),
            kept_by_provider="cachedContent" if _member(request, "cachedContent") else None,
        )

    def _turn(self, said: Message) -> Turn:
        """A tool's result must be an object here. The script is given what that wraps."""
        if said.role == "tool" and isinstance(response := unwrap(said.content), dict):
            return Turn("tool", "\n".join(map(as_text, response.values())))
        return super()._turn(said)

    def write_reply(self, path: str, body: bytes, reply: Reply) -> EncodedReply:
        content = {"role": "model", "parts": _write_parts(reply, body)}
        tokens = scripted_tokens(body, content)
        response = msgspec.json.encode(
            {
                "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
                "usageMetadata": {
                    "promptTokenCount": tokens.input,
                    "candidatesTokenCount": tokens.output,
                    "totalTokenCount": tokens.input + tokens.output,
                },
                "modelVersion": _model_in(path),
                "responseId": derived_id("", body),
            }
        )
        address, message = urlsplit(path), as_chat_reply([content])
        if ("alt", "sse") in parse_qsl(address.query):
            return EncodedReply(b"data: %b\r\n\r\n" % response, EVENT_STREAM, tokens, message)
        if address.path.endswith(":streamGenerateContent"):
            response = b"[%b]" % response
        return EncodedReply(response, JSON_DOCUMENT, tokens, message)

    def _with_settings(self, fields: JsonObject, upstream: Upstream) -> JsonObject:
        name = "generation_config" if "generation_config" in fields else "generationConfig"
        settings = fields.get(name) or {}
        if upstream.temperature is None or not isinstance(settings, dict):
            return fields
        return fields | {name: with_temperature(settings, upstream.temperature)}

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        super().note_progress(document, progress)
        progress.tokens = _read_tokens(document.get("usageMetadata")) or progress.tokens
        match document:
            case {"candidates": [dict(candidate), *_]} if not candidate.get("index"):
                progress.model_has_stopped |= bool(candidate.get("finishReason"))
                with suppress(*WRONG_SHAPE):
                    content = candidate["content"] | {"role": "model"}
                    progress.message.add_messages(parse_messages([content]))
            case {"promptFeedback": {"blockReason": str()}}:
                progress.model_has_stopped = True


def _model_in(path: str) -> str:
    return urlsplit(path).path.partition("/models/")[2].rpartition(":")[0]


def _member(fields: JsonObject, name: str) -> Any:
    """A member by its name in camelCase. Google takes snake_case too, and its SDKs send both."""
    return fields.get(name, fields.get(re.sub("(?=[A-Z])", "_", name).lower()))


def _repeated(value: Any) -> list[Any]:
    """A list's members. Google takes a single one in its place."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _read_tool(declaration: JsonObject) -> OfferedTool:
    schema = _member(declaration, "parametersJsonSchema")
    schema = schema or _as_json_schema(declaration.get("parameters") or {})
    return OfferedTool(declaration["name"], schema, declaration.get("description") or "")


def _as_json_schema(schema: Any) -> Any:
    """One of Google's own schemas, which spell their types in capitals."""
    if isinstance(schema, list):
        return list(map(_as_json_schema, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        name: value.lower() if name == "type" and isinstance(value, str) else _as_json_schema(value)
        for name, value in schema.items()
    }


def _write_parts(reply: Reply, body: bytes) -> list[JsonObject]:
    if isinstance(reply, str):
        return [{"text": reply}]
    calls = (
        {"id": derived_id("", body, position, length=12), "name": use.name, "args": use.arguments}
        for position, use in enumerate(reply)
    )
    return [{"functionCall": call} for call in calls]


def _read_tokens(usage: object) -> Tokens | None:
    """A reply's counts. Google counts thoughts apart from the reply, and omits a count of 0."""
    read = first_count(usage, "promptTokenCount")
    if not read:
        return None
    thoughts = first_count(usage, "thoughtsTokenCount") or 0
    return Tokens(
        input=read + (first_count(usage, "toolUsePromptTokenCount") or 0),
        output=(first_count(usage, "candidatesTokenCount") or 0) + thoughts,
        cached_input=first_count(usage, "cachedContentTokenCount") or 0,
        reasoning=thoughts,
    )

"""What OpenAI's APIs share, at OpenAI and at the providers that imitate it."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from agentfootprint.model.protocols.passed_api import PassedApi, first_count, with_temperature
from agentfootprint.model.protocols.wire_format import ApiRequest, JsonObject, ReplyProgress
from agentfootprint.model.providers import OPENAI
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Tokens

_PASSED_HEADERS = re.compile(r"openai-.*|x-client-request-id|idempotency-key", re.IGNORECASE)
_ACCOUNT_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_LAST_EVENTS = ("response.completed", "response.incomplete")


class OpenAIApi(PassedApi):
    """The `WireFormat` of an OpenAI API that is passed on and counted, but not recorded."""

    name = "OpenAI"
    maker = OPENAI
    end_of_stream: bytes | None = b"[DONE]"
    takes_temperature = False

    def for_provider(self, request: ApiRequest, upstream: Upstream, key: str | None) -> ApiRequest:
        url = upstream.base_url.rstrip("/") + urlsplit(request.url).path.removeprefix("/v1")
        fields = None if request.fields is None else self._with_settings(request.fields, upstream)
        return ApiRequest(url, _provider_headers(request.headers, upstream, key), fields)

    def _with_settings(self, fields: JsonObject, upstream: Upstream) -> JsonObject:
        if upstream.model and self.takes_model:
            fields = fields | {"model": upstream.model}
        if self.takes_temperature or upstream.temperature == "none":
            return with_temperature(fields, upstream.temperature)
        return fields

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        progress.has_failed |= _is_failure(document)
        progress.stream_has_ended |= document.get("type") in _LAST_EVENTS
        match document:
            case {"choices": [{"finish_reason": str()}, *_]}:
                progress.model_has_stopped = True
        match document:
            case {"usage": dict(usage)} | {"response": {"usage": dict(usage)}}:
                progress.tokens = _read_tokens(usage) or progress.tokens


class TextCompletions(OpenAIApi):
    """The Completions API. As in Chat Completions, a stream has token counts only on request."""

    takes_temperature = True

    def __init__(self, route: str = "/v1/completions", *, takes_model: bool = False) -> None:
        super().__init__("POST", route, takes_model=takes_model)

    def asking_for_usage(self, request: ApiRequest) -> ApiRequest | None:
        fields = request.fields or {}
        match fields:
            case {"stream_options": {"include_usage": True}} | {"usage": {"include": True}}:
                return None  # The agent asks already, in OpenAI's way or in OpenRouter's.
        options = fields.get("stream_options") or {}
        if not (fields.get("stream") and isinstance(options, dict)):
            return None
        asking = options | {"include_usage": True}
        return replace(request, fields=fields | {"stream_options": asking})

    def without_usage(self, event: JsonObject) -> JsonObject | None:
        if event.get("usage") is None:  # Asking puts a null on every ordinary event.
            return {name: value for name, value in event.items() if name != "usage"}
        # Asking adds an event of its own. Counts on any other would have come anyway.
        return event if event.get("choices") or event.get("error") else None


def _provider_headers(
    agents_headers: Mapping[str, str], upstream: Upstream, key: str | None
) -> dict[str, str]:
    headers = {
        name: value for name, value in agents_headers.items() if _PASSED_HEADERS.fullmatch(name)
    }
    set_by_agent = {name.lower() for name in headers}
    for name, value in _account_headers(upstream).items():
        if name.lower() not in set_by_agent:
            headers[name] = value
    if key:
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _account_headers(upstream: Upstream) -> dict[str, str]:
    """Whom OpenAI is to bill, from the variables that its own SDK reads beside the key."""
    is_openai = urlsplit(upstream.base_url).hostname == "api.openai.com"
    if not (is_openai or upstream.variable == "OPENAI_API_KEY"):
        return {}
    values = {
        header: os.environ.get(name, "").strip() for header, name in _ACCOUNT_VARIABLES.items()
    }
    return {header: value for header, value in values.items() if value}


def _is_failure(document: JsonObject) -> bool:
    match document:
        case {"type": "error" | "response.failed"} | {"status": "failed" | "cancelled"}:
            return True  # The Responses API's events, and its whole replies.
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return True
    return bool(document.get("error"))


def _read_tokens(usage: JsonObject) -> Tokens | None:
    """The counts in a reply's `usage`, or None if it gives none.

    Chat Completions says prompt and completion where the Responses API says input and output.
    """
    read = first_count(usage, "prompt_tokens", "input_tokens")
    written = first_count(usage, "completion_tokens", "output_tokens")
    total = first_count(usage, "total_tokens")
    if not read or (written is None and total is None):  # No call reads nothing: 0 is no count.
        return None
    # OpenAI counts reasoning within the completion. xAI and Gemini count it only in the total.
    beyond_input = max((total or 0) - read, 0)
    only_in_total = 0 if written is None else max(beyond_input - written, 0)
    of_input = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    of_output = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    cached = first_count(of_input, "cached_tokens")
    return Tokens(
        input=read,
        output=max(written or 0, beyond_input),
        cached_input=cached or first_count(usage, "prompt_cache_hit_tokens") or 0,
        cache_write=first_count(of_input, "cache_write_tokens") or 0,
        reasoning=first_count(of_output, "reasoning_tokens") or only_in_total,
    )

"""What differs between providers: their keys' variables and headers, and how they count."""

import json

import pytest
from support.model_provider import KEY

from agentfootprint.frameworks.history.messages import Message, ToolCall
from agentfootprint.frameworks.history.shapes import parse_message
from agentfootprint.model.api_keys import GENERAL_VARIABLE, PLACEHOLDER_KEY
from agentfootprint.model.protocols.anthropic import AnthropicMessages
from agentfootprint.model.protocols.gemini import Gemini
from agentfootprint.model.protocols.wire_format import ApiRequest
from agentfootprint.model.providers import MAKERS
from agentfootprint.model.reply_follower import ReplyFollower
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Tokens
from agentfootprint.run.proxy_variables import variables_for_proxy

# No test here makes a call.
OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com"
GOOGLE, GATEWAY = "https://generativelanguage.googleapis.com", "http://127.0.0.1:1/gateway"
PROXY = "http://127.0.0.1:2"


@pytest.fixture
def set_variables(monkeypatch):
    for maker in MAKERS:
        for name in (GENERAL_VARIABLE, maker.url_variable, *maker.key_variables):
            monkeypatch.delenv(name, raising=False)

    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.mark.parametrize(
    ("url", "variables", "chosen"),
    [
        (ANTHROPIC, {}, "ANTHROPIC_API_KEY"),
        (GOOGLE, {}, "GEMINI_API_KEY"),
        (GOOGLE, {"GOOGLE_API_KEY": KEY}, "GOOGLE_API_KEY"),
        (GATEWAY, {"ANTHROPIC_API_KEY": KEY, "GEMINI_API_KEY": KEY}, None),
        ("http://api.anthropic.com", {"ANTHROPIC_API_KEY": KEY}, None),
        (
            GATEWAY,
            {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": KEY},
            "ANTHROPIC_AUTH_TOKEN",
        ),
    ],
)
def test_a_key_goes_only_where_it_is_meant_to(set_variables, url, variables, chosen):
    set_variables(variables)
    assert Upstream(None, url).variable == chosen


@pytest.mark.parametrize(
    ("variable", "agents_header", "sent"),
    [
        ("MY_KEY", "X-Api-Key", {"x-api-key": KEY}),
        ("MY_KEY", "Authorization", {"Authorization": f"Bearer {KEY}"}),
        ("ANTHROPIC_API_KEY", "Authorization", {"x-api-key": KEY}),
        ("OPENROUTER_API_KEY", "X-Api-Key", {"Authorization": f"Bearer {KEY}"}),
    ],
)
def test_anthropics_key_goes_in_the_header_that_the_provider_takes(variable, agents_header, sent):
    request = ApiRequest("/v1/messages?beta=true", {agents_header: "x", "anthropic-beta": "b"}, {})
    passed = AnthropicMessages().for_provider(request, Upstream(None, ANTHROPIC, variable), KEY)
    assert passed.url == f"{ANTHROPIC}/v1/messages?beta=true"
    assert passed.headers == sent | {"anthropic-beta": "b"}


def test_geminis_key_is_taken_out_of_the_query():
    path, settings = "/v1beta/models/m:streamGenerateContent", {"temperature": 1, "topK": 3}
    request = ApiRequest(f"{path}?key=agents&alt=sse", {}, {"generationConfig": settings})
    passed = Gemini().for_provider(request, Upstream(None, f"{GOOGLE}/v1beta", None, "none"), KEY)
    fields = {"generationConfig": {"topK": 3}}
    assert passed == ApiRequest(f"{GOOGLE}{path}?alt=sse", {"x-goog-api-key": KEY}, fields)


@pytest.mark.parametrize(
    ("url", "variables", "expected"),
    [
        (ANTHROPIC, {"ANTHROPIC_API_KEY": KEY}, (PROXY, PLACEHOLDER_KEY)),
        (GATEWAY, {}, (PROXY, PLACEHOLDER_KEY)),
        (OPENAI, {"OPENAI_API_KEY": KEY}, (PROXY, None)),
        (OPENAI, {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": "second"}, (None, "second")),
    ],
    ids=["anthropic", "unknown provider", "another's format", "two providers"],
)
def test_run_leads_anthropics_sdk_to_the_proxy(set_variables, url, variables, expected):
    set_variables(variables)
    given = variables_for_proxy(PROXY, Upstream(None, url), variables)
    assert (given.get("ANTHROPIC_BASE_URL"), given.get("ANTHROPIC_API_KEY")) == expected
    assert KEY not in given.values()


def follow(wire_format, *events):
    follower = ReplyFollower(wire_format)
    follower.feed("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())
    return follower.progress


def block(index, opened, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": opened}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def test_anthropics_stream_is_put_together_and_its_cache_is_part_of_the_input():
    read = {"input_tokens": 100, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 50}
    written = {"output_tokens": 40, "output_tokens_details": {"thinking_tokens": 30}}
    halves = [{"partial_json": '{"a"'}, {"partial_json": ": 1}"}]
    progress = follow(
        AnthropicMessages(),
        {"type": "message_start", "message": {"usage": read | {"output_tokens": 1}}},
        *block(0, {"type": "thinking", "thinking": ""}, {"thinking": "Hm."}),
        *block(1, {"type": "text", "text": ""}, {"text": "I will "}, {"text": "look."}),
        *block(2, {"type": "server_tool_use", "id": "s", "name": "web_search"}, *halves),
        *block(3, {"type": "tool_use", "id": "1", "name": "f", "input": {}}, *halves),
        *block(4, {"type": "tool_use", "id": "2", "name": "g", "input": {}}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": written},
    )
    calls = (ToolCall("1", "f", {"a": 1}), ToolCall("2", "g", {}))
    assert parse_message(progress.message.whole()) == [Message("assistant", "I will look.", calls)]
    assert progress.tokens == Tokens(950, 40, cached_input=800, cache_write=50, reasoning=30)


def test_an_error_within_anthropics_stream_is_a_failure():
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    assert follow(AnthropicMessages(), error).has_failed


def test_geminis_stream_is_put_together_and_its_thoughts_are_part_of_the_output():
    def event(part, usage, **ending):
        candidate = {"content": {"role": "model", "parts": [part]}, **ending}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 950, **usage}}

    counts = {"candidatesTokenCount": 10, "thoughtsTokenCount": 30, "cachedContentTokenCount": 800}
    progress = follow(
        Gemini(),
        event({"text": "Hm.", "thought": True}, {}),
        event({"text": "I will "}, {}),
        event({"text": "look."}, counts, finishReason="STOP"),
    )
    assert parse_message(progress.message.whole()) == [Message("assistant", "I will look.")]
    assert progress.tokens == Tokens(950, 40, cached_input=800, reasoning=30)

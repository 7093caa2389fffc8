"""One suite for the four wire formats, each with its maker's own SDK as the client."""

import json
import os
import re
from contextlib import ExitStack

import openai
import pytest
from support.model_provider import KEY, running_provider
from support.processes import wait_until
from support.sdk_clients import (
    INSTRUCTIONS,
    SCHEMA,
    SDK_AGENTS,
    TOOL,
    AnthropicAgent,
    ChatAgent,
    GeminiAgent,
    ResponsesAgent,
)

from agentfootprint import scan
from agentfootprint.core.errors import UsageError
from agentfootprint.measure.conversations.last_reply import save_last_reply
from agentfootprint.measure.conversations.reconstructability import require_calls
from agentfootprint.model.answer_key import AnswerKey, KnownQuestion, Script
from agentfootprint.model.endpoint import serve
from agentfootprint.model.protocols.table import WIRE_FORMATS
from agentfootprint.model.proxy import ProxyModel
from agentfootprint.model.scripted import ScriptedModel
from agentfootprint.model.upstream import Upstream

pytestmark = pytest.mark.slow  # The SDKs take seconds to build their types and clients.

FILES = {"a.txt": 'Größe "eins":\nAAA-1\n', "b.txt": "BBB-2\n", "c.txt": "CCC-3\n"}
BOTH = Script(reads=("a.txt", "b.txt"), evidence=("AAA-1", "BBB-2"), batched=True)
QUESTIONS = (
    KnownQuestion(text="What are the first two codes?", answers=("AAA-1", "BBB-2"), script=BOTH),
    KnownQuestion(text="What is the code in c.txt?", answers=("CCC-3",)),
)

KEY_HEADERS = ("Authorization", "x-api-key", "x-goog-api-key")
BEARER = {"Authorization": f"Bearer {KEY}"}
KEY_FORMS = {
    ChatAgent: [BEARER],
    ResponsesAgent: [BEARER],
    AnthropicAgent: [BEARER, {"x-api-key": KEY}],  # It depends on the SDK's release.
    GeminiAgent: [{"x-goog-api-key": KEY}],
}

each_format = pytest.mark.parametrize("agent_type", SDK_AGENTS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def stack(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MY_KEY", KEY)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def scripted(stack, tmp_path):
    model = ScriptedModel(AnswerKey(QUESTIONS, tuple(FILES)))
    return stack.enter_context(serve(model, tmp_path / "scripted.jsonl"))


@pytest.fixture
def proxy_to(stack, tmp_path):
    def start(url, model=None, temperature=None):
        proxy = ProxyModel(Upstream(model, url, "MY_KEY", temperature))
        return stack.enter_context(serve(proxy, tmp_path / "proxied.jsonl"))

    return start


@pytest.fixture(params=["scripted", "proxied"])
def endpoint(request, scripted, proxy_to, tmp_path):
    served = scripted if request.param == "scripted" else proxy_to(f"{scripted.url}/v1")
    served.file = tmp_path / f"{request.param}.jsonl"
    return served


@pytest.fixture
def provider(stack):
    return stack.enter_context(running_provider())


def reply_as(agent_type, change=lambda body: [body, b""]):
    """A provider's reply in the agent's format. A stream is sent in the chunks of `change`."""
    wire_format = next(each for each in WIRE_FORMATS if each.name == agent_type.name)

    def send(handler):
        handler.server.path = handler.path
        body = json.dumps(handler.server.seen[-1][1]).encode()
        reply = wire_format.write_reply(handler.path, body, "Hello")
        if reply.content_type != "text/event-stream":
            return handler.send_whole(200, json.loads(reply.body), {})
        handler.begin_stream()
        for chunk in change(reply.body):
            handler.send_chunk(chunk)
        return None

    return send


def verify(history, recording, folder):
    store = folder / "store" / "history.json"
    store.parent.mkdir(exist_ok=True)
    store.write_text(json.dumps(history))
    return scan(store.parent, requests=recording, jobs=1, isolate=False).reconstructability


@each_format
@streamed_or_not
def test_a_conversation_is_answered_counted_and_verified(
    agent_type, stream, endpoint, scripted, tmp_path
):
    agent = agent_type(endpoint.url, stream=stream)
    assert [agent.ask(q.text, FILES) for q in QUESTIONS] == ["AAA-1, BBB-2", "CCC-3"]
    wait_until(lambda: endpoint.recorded_calls == 4)
    assert endpoint.usage.tokens == scripted.usage.tokens
    assert endpoint.usage.tokens.input > endpoint.usage.tokens.output > 0

    last = json.loads(endpoint.file.read_text().splitlines()[-1])
    assert last["model"] == "asked"
    assert last["tools"] == [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    assert last["messages"][0] == {"role": "system", "content": INSTRUCTIONS}
    roles = " ".join(message["role"] for message in last["messages"][1:])
    assert roles == "user assistant tool tool assistant user assistant tool"
    called = [call["id"] for said in last["messages"] for call in said.get("tool_calls") or ()]
    answered = [said["tool_call_id"] for said in last["messages"] if said["role"] == "tool"]
    assert (answered, len(set(called))) == (called, 3)

    save_last_reply(endpoint.file, *endpoint.last_call)
    kept = verify(agent.history, endpoint.file, tmp_path)
    assert (kept.score, kept.verified, kept.exact, kept.last_reply_kept) == (3, True, 4, True)
    altered = json.loads(json.dumps(agent.history[:-1]).replace("CCC-3", "CCC-4"))
    lost = verify(altered, endpoint.file, tmp_path)
    assert (lost.score, lost.exact, lost.last_reply_kept) == (2, 3, False)


@pytest.mark.parametrize("agent_type", [ResponsesAgent, AnthropicAgent, GeminiAgent])
def test_side_calls_are_answered_and_are_no_steps(agent_type, endpoint):
    agent = agent_type(endpoint.url)
    assert agent.model_names() == ["scripted"]
    assert agent.count_tokens("word " * 400) > agent.count_tokens("word") + 400
    assert (endpoint.calls, endpoint.failed_calls, endpoint.usage.unknown_calls) == (0, 0, 0)
    assert endpoint.file.read_bytes() == b""


@each_format
def test_the_provider_gets_our_key_model_and_temperature(agent_type, provider, proxy_to):
    provider.faults = [reply_as(agent_type)]
    endpoint = proxy_to(provider.url, "chosen", 0.7)
    assert agent_type(endpoint.url).ask("Hi", {}) == "Hello"
    (headers,), ((_, call),) = provider.headers, provider.seen
    sent = {name: headers[name] for name in KEY_HEADERS if name in headers}
    assert sent in KEY_FORMS[agent_type]
    assert "agents-key" not in str(headers)
    assert call.get("generationConfig", call)["temperature"] == 0.7
    assert (provider.path, call.get("model")) == {
        ChatAgent: ("/api/v1/chat/completions", "chosen"),
        ResponsesAgent: ("/api/v1/responses", "chosen"),
        AnthropicAgent: ("/api/v1/messages", "chosen"),
        GeminiAgent: ("/api/v1/models/chosen:generateContent", None),
    }[agent_type]
    assert ("anthropic-version" in headers) == (agent_type is AnthropicAgent)


@each_format
@streamed_or_not
def test_a_refusal_reaches_the_agent_without_the_key(agent_type, stream, provider, proxy_to):
    error = {"error": {"message": f"Too many calls with {KEY}"}}
    provider.faults = [lambda handler: handler.send_whole(429, error, {})]
    endpoint = proxy_to(provider.url)
    with pytest.raises(agent_type.error, match=r"429.*Too many calls with \[redacted\]"):
        agent_type(endpoint.url, stream=stream).ask("Hi", {})
    assert (endpoint.calls, endpoint.failed_calls) == (0, 1)


@each_format
@pytest.mark.parametrize("about_model", [False, True])
def test_a_provider_that_lacks_the_format_is_named(agent_type, about_model, provider, proxy_to):
    def refuse(handler):
        message = "No such model: asked" if about_model else f"No route for {handler.path}"
        handler.send_whole(404, {"error": {"message": message}}, {})

    provider.faults = [refuse]
    with pytest.raises(agent_type.error) as caught:
        agent_type(proxy_to(provider.url).url).ask("Hi", {})
    advice = f"speaks the {agent_type.name} API, which {provider.url} does not seem to serve"
    assert (advice in str(caught.value)) != about_model


@each_format
def test_a_stream_that_ends_early_is_no_answer(agent_type, provider, proxy_to):
    def first_event_only(body):
        first = re.match(rb".*?\r?\n\r?\n", body, re.DOTALL)[0]
        return [first.replace(b'"finishReason":"STOP",', b""), b""]

    provider.faults = [reply_as(agent_type, first_event_only)]
    endpoint = proxy_to(provider.url)
    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        agent_type(endpoint.url, stream=True).ask("Hi", {})
    assert (endpoint.calls, endpoint.failed_calls) == (0, 1)


@pytest.mark.parametrize(
    ("field", "request_fields"),
    [
        ("previous_response_id", {"previous_response_id": "resp_1", "input": "And now?"}),
        ("conversation", {"conversation": "conv_1", "input": "And now?"}),
        ("item_reference", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
    ],
)
def test_messages_that_the_provider_keeps_are_neither_scripted_nor_verified(
    field, request_fields, scripted, provider, proxy_to, tmp_path
):
    with pytest.raises(openai.BadRequestError, match=f"cannot follow {field}"):
        ResponsesAgent(scripted.url).client.responses.create(model="m", **request_fields)

    provider.faults = [reply_as(ResponsesAgent)] * 2
    endpoint, recording = proxy_to(provider.url), tmp_path / "proxied.jsonl"
    agent = ResponsesAgent(endpoint.url)
    agent.ask("And now?", {})
    assert verify(agent.history, recording, tmp_path).verified
    assert agent.client.responses.create(model="m", **request_fields).output_text == "Hello"
    assert (endpoint.calls, field in endpoint.why_incomplete) == (2, True)
    assert not verify(agent.history, recording, tmp_path).verified
    marked = json.loads(recording.read_text().splitlines()[-1])
    line = json.dumps(dict(reversed(marked.items())))
    recording.write_text(f"{line}\r{line}", encoding="utf-8-sig")
    with pytest.raises(UsageError, match=field):  # Even after an editor has saved it anew.
        require_calls(recording)


@streamed_or_not
def test_responses_calls_custom_tools_and_tools_in_namespaces(stream, scripted):
    client = ResponsesAgent(scripted.url).client
    function = {"type": "function", "parameters": SCHEMA, **TOOL}
    namespace = {"type": "namespace", "name": "files", "description": "", "tools": [function]}

    def call_with(tool):
        request = {
            "model": "m",
            "input": QUESTIONS[1].text,
            "tools": [{"type": "web_search"}, tool],
        }
        reply = client.responses.create(**request, stream=stream)
        (call,) = (list(reply)[-1].response if stream else reply).output
        return call

    custom, nested = call_with({"type": "custom", **TOOL}), call_with(namespace)
    assert (custom.type, custom.input) == ("custom_tool_call", "c.txt")
    assert (nested.namespace, nested.name) == ("files", "read_file")

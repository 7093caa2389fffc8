"""A new wire format needs only a line in the table. This made-up one is like no real one."""

import json
from urllib.request import ProxyHandler, build_opener

import pytest
from support.model_provider import KEY, running_provider

from agentfootprint.model import endpoint, proxy
from agentfootprint.model.answer_key import AnswerKey, KnownQuestion
from agentfootprint.model.conversation import Prompt, Turn
from agentfootprint.model.protocols.wire_format import ApiRequest, EncodedReply
from agentfootprint.model.scripted import ScriptedModel
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Tokens

QUESTION = "The code is AAA-1. What is the code?"
RECORDED = {"messages": [{"role": "user", "content": QUESTION}]}


class Telegram:
    name, maker, is_side_call = "Telegram", None, False
    method, route, end_of_stream = "POST", "/wire/{office}", b"STOP"

    def read_prompt(self, path, body):
        return Prompt((Turn("user", json.loads(body)["wire"]),))

    def write_reply(self, path, body, reply):
        return EncodedReply(f"{reply} STOP".encode(), "text/plain", Tokens(7, 2))

    def for_provider(self, request, upstream, key):
        return ApiRequest(upstream.base_url + request.url, {"X-Stamp": key}, request.fields)

    def asking_for_usage(self, request):
        return None

    def without_usage(self, event):
        return event

    def note_progress(self, document, progress):
        progress.tokens = Tokens(*document["words"])

    def for_recording(self, path, body):
        message = {"role": "user", "content": json.loads(body)["wire"]}
        return json.dumps({"messages": [message]}).encode()


@pytest.fixture
def ask(monkeypatch, tmp_path):
    for module in (endpoint, proxy):
        monkeypatch.setattr(module, "WIRE_FORMATS", (*module.WIRE_FORMATS, Telegram()))

    def ask_once(model):
        with endpoint.serve(model, tmp_path / "calls") as served:
            body = json.dumps({"wire": QUESTION}).encode()
            with build_opener(ProxyHandler({})).open(f"{served.url}/wire/dover", body) as response:
                reply = response.read()
        assert (served.calls, served.usage.tokens) == (1, Tokens(7, 2))
        assert json.loads((tmp_path / "calls").read_text()) == RECORDED
        return reply

    return ask_once


def test_the_scripted_model_speaks_it(ask):
    key = AnswerKey((KnownQuestion(text=QUESTION, answers=("AAA-1",)),), ())
    assert ask(ScriptedModel(key)) == b"AAA-1 STOP"


def test_the_proxy_passes_it_on_whole_and_streamed(ask, monkeypatch):
    events = b'data: {"words": [7, 2]}\n\ndata: STOP\n\n'

    def send_stream(handler):
        handler.begin_stream()
        handler.send_chunk(events)
        handler.send_chunk(b"")

    monkeypatch.setenv("MY_KEY", KEY)
    with running_provider() as provider:
        provider.faults = [
            lambda handler: handler.send_whole(200, {"words": [7, 2]}, {}),
            send_stream,
        ]
        upstream = Upstream("m", provider.url, "MY_KEY")
        assert json.loads(ask(proxy.ProxyModel(upstream))) == {"words": [7, 2]}
        assert ask(proxy.ProxyModel(upstream)) == events
    assert provider.seen == [(None, {"wire": QUESTION})] * 2
    assert [headers["X-Stamp"] for headers in provider.headers] == [KEY] * 2

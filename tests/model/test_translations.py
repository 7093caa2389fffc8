"""The translations: any conversation, in any format, is recorded as what it says."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentfootprint.frameworks.history.messages import Message, ToolCall
from agentfootprint.frameworks.history.shapes import parse_message, parse_messages
from agentfootprint.model.conversation import ToolUse
from agentfootprint.model.protocols.anthropic import AnthropicMessages
from agentfootprint.model.protocols.gemini import Gemini
from agentfootprint.model.protocols.responses import Responses
from agentfootprint.model.protocols.wire_format import EVENT_STREAM, MalformedRequestError
from agentfootprint.model.reply_follower import ReplyFollower

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)

LETTERS = st.sampled_from('a1 {}[]:,"\\\n\r\0é\u2028😀')
TEXTS = st.text(LETTERS, min_size=1, max_size=12)
ARGUMENTS = st.dictionaries(
    st.text(LETTERS, max_size=3), st.none() | st.integers(-9, 9) | TEXTS, max_size=2
)
CALLS = st.lists(st.tuples(ARGUMENTS, TEXTS), min_size=1, max_size=3)
ROUNDS = st.lists(st.tuples(TEXTS, st.just("") | TEXTS, CALLS), min_size=1, max_size=3)
"""Each is a question, what the model says beside its calls, and each call with its result."""
ANY_JSON = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(["", "user", "function_call", "tool_result"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["role", "type", "content", "parts", "call_id", "functionCall"]), inner
        )
    ),
    max_leaves=8,
)


def numbered(rounds):
    for n, (question, said, calls) in enumerate(rounds):
        yield question, said, [(f"id{n}.{m}", *call) for m, call in enumerate(calls)]


def as_responses(rounds):
    for question, said, calls in numbered(rounds):
        yield {"role": "user", "content": [{"type": "input_text", "text": question}]}
        yield {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
        if said:
            yield {"role": "assistant", "content": [{"type": "output_text", "text": said}]}
        for id_, arguments, _ in calls:
            call = {"call_id": id_, "name": "f", "arguments": json.dumps(arguments)}
            yield {"type": "function_call", **call}
        for id_, _, result in calls:
            yield {"type": "function_call_output", "call_id": id_, "output": result}


def as_anthropic(rounds):
    results = []  # They share a message with the next question.
    for question, said, calls in numbered(rounds):
        asked = {"type": "text", "text": question, "cache_control": {"type": "ephemeral"}}
        yield {"role": "user", "content": [*results, asked]}
        thought = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
        uses = [{"type": "tool_use", "id": i, "name": "f", "input": a} for i, a, _ in calls]
        yield {"role": "assistant", "content": [thought, {"type": "text", "text": said}, *uses]}
        results = [
            {"type": "tool_result", "tool_use_id": id_, "content": [{"type": "text", "text": text}]}
            for id_, _, text in calls
        ]
    yield {"role": "user", "content": results}


def as_gemini(rounds):
    for question, said, calls in numbered(rounds):
        yield {"role": "user", "parts": [{"text": question}]}
        thoughts = [{"text": "Hm.", "thought": True}, {"thoughtSignature": "x"}]
        uses = [{"functionCall": {"id": i, "name": "f", "args": a}} for i, a, _ in calls]
        yield {"role": "model", "parts": [*thoughts, {"text": said}, *uses]}
        results = [{"id": i, "name": "f", "response": {"output": text}} for i, _, text in calls]
        yield {"role": "user", "parts": [{"functionResponse": result} for result in results]}


GEMINI_PATH = "/v1beta/models/m:streamGenerateContent"
FORMATS = {
    "responses": (Responses(), "/v1/responses", "input", as_responses),
    "anthropic": (AnthropicMessages(), "/v1/messages?beta=true", "messages", as_anthropic),
    "gemini events": (Gemini(), f"{GEMINI_PATH}?alt=sse", "contents", as_gemini),
    "gemini array": (Gemini(), GEMINI_PATH, "contents", as_gemini),
}
each_format = pytest.mark.parametrize(
    ("wire_format", "path", "member", "spell"), FORMATS.values(), ids=FORMATS
)


def body_of(member, items, **more):
    return json.dumps({"model": "m", member: items, **more}).encode()


@each_format
@seeded
@given(rounds=ROUNDS)
def test_the_recording_the_store_and_the_script_agree(wire_format, path, member, spell, rounds):
    meant, texts = [], []
    for question, said, calls in numbered(rounds):
        uses = tuple(ToolCall(id_, "f", arguments) for id_, arguments, _ in calls)
        meant += [Message("user", question), Message("assistant", said, uses)]
        texts += [question, said, *(result for _, _, result in calls)]
        for id_, _, result in calls:
            wrapped = json.dumps({"output": result}, ensure_ascii=False)
            meant.append(Message("tool", wrapped if spell is as_gemini else result, (), id_))

    items = list(spell(rounds))
    recorded = json.loads(wire_format.for_recording(path, body_of(member, items)))["messages"]
    assert [message for item in recorded for message in parse_message(item)] == meant
    assert parse_messages(items) == meant
    assert [t.text for t in wire_format.read_prompt(path, body_of(member, items)).turns] == texts


@each_format
@seeded
@given(reply=TEXTS | st.lists(ARGUMENTS, min_size=1, max_size=3), stream=st.booleans())
def test_the_proxy_reads_back_what_the_script_wrote(
    wire_format, path, member, spell, reply, stream
):
    text, arguments = (reply, []) if isinstance(reply, str) else ("", reply)
    said = text or [ToolUse("f", each) for each in arguments]
    body = body_of(member, list(spell([("Hi", "", [({}, "Done")])])), stream=stream)
    written = wire_format.write_reply(path, body, said)

    follower = ReplyFollower(wire_format)
    if written.content_type == EVENT_STREAM:
        pieces = [written.body[at : at + 97] for at in range(0, len(written.body), 97)]
        assert b"".join(map(follower.feed, pieces)) == written.body
    else:
        follower.read_whole(written.body)
    assert (follower.progress.tokens, follower.progress.has_failed) == (written.tokens, False)
    (read,) = parse_message(follower.progress.message.whole())
    assert (read.content, [call.arguments for call in read.tool_calls]) == (text, arguments)

    (again,) = parse_message(wire_format.write_reply(path, body, said).message)
    (other,) = parse_message(wire_format.write_reply(path, body + b" ", said).message)
    assert again == read
    assert len({call.id for call in read.tool_calls + other.tool_calls}) == 2 * len(arguments)


@each_format
@seeded
@given(items=ANY_JSON, tools=ANY_JSON)
def test_any_request_is_answered_or_refused_as_malformed(
    wire_format, path, member, spell, items, tools
):
    valid_items = list(spell([("Hi", "", [({}, "Done")])]))
    for body in (body_of(member, [items]), body_of(member, valid_items, tools=[tools])):
        try:
            prompt = wire_format.read_prompt(path, body)
        except MalformedRequestError as error:
            assert wire_format.name in str(error)
        else:
            assert prompt.turns
            assert wire_format.write_reply(path, body, "Hi").message["content"] == "Hi"


def test_gemini_needs_neither_ids_nor_roles_nor_camel_case():
    contents = [
        {"parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [{"function_call": {"name": "f", "args": {}}}]},
        {"parts": [{"function_response": {"name": "f", "response": {"result": "Done"}}}]},
    ]
    tools = [{"function_declarations": [{"name": "f", "parameters": {"type": "OBJECT"}}]}]
    prompt = Gemini().read_prompt(GEMINI_PATH, body_of("contents", contents, tools=tools))
    assert [(t.speaker, t.text) for t in prompt.turns] == [
        ("user", "Hi"),
        ("model", ""),
        ("tool", "Done"),
    ]
    assert prompt.tools[0].parameters == {"type": "object"}


def test_an_image_is_the_same_wherever_the_cache_is_marked():
    def read(data, **mark):
        image = {"type": "image", "source": {"type": "base64", "data": data}, **mark}
        return parse_message({"role": "user", "content": [image]})

    assert read("AA", cache_control={"type": "ephemeral"}) == read("AA") != read("AB")

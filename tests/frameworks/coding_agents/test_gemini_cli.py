"""Gemini CLI's reader, profile and session rules, on stores that version 0.72.0 wrote.

`gemini-cli` is the benchmark's store. `gemini-cli-terminal` was made with a scripted model, mostly
in the terminal interface and with checkpointing on. Its requests are those that offered tools,
without their system prompts. Its sessions are named below by what happened in them.
"""

import json
from random import Random

import pytest
from msgspec.structs import replace
from support.archives import size_of
from support.coding_agents import run_agent, small_store
from support.files import write_jsonl

from agentfootprint import read_history, scan
from agentfootprint.bench.tasks.suites import fork_compact
from agentfootprint.frameworks.gemini_cli.chat import MOST_STRETCHES
from agentfootprint.frameworks.history.shapes import parse_messages
from agentfootprint.frameworks.locations import known_stores
from agentfootprint.frameworks.sessions.catalog import find_sessions

DELEGATED, SUB_AGENT = "98cb95ee", "bff78918"
REWOUND_THEN_COMPRESSED = "4dcf6ced"
MASKED_OLD_RESULTS = "7f402929"
HAS_A_CHECKPOINT = "ea7590aa"

HEADER = {"sessionId": "s", "projectHash": "p"}
TIME = {"$set": {"lastUpdated": "2026-01-01T12:00:00Z"}}


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return small_store("gemini-cli", tmp_path_factory.mktemp("benchmark"))


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    return small_store("gemini-cli-terminal", tmp_path_factory.mktemp("terminal"))


def history_of(store):
    return read_history(store, isolate=False)


def turns_of(request):
    return [message for message in parse_messages(request["messages"]) if message.role != "system"]


def requests_of(store):
    return map(json.loads, (store / "requests.jsonl").read_bytes().splitlines())


def said(name, kind="user"):
    return {"id": name, "type": kind, "content": name}


def spoken(*names):
    """The lines of a dialogue in which each message is its own id."""
    messages = (said(name, ("user", "gemini")[at % 2]) for at, name in enumerate(names))
    return [line for message in messages for line in (message, TIME)]


def replayed(tmp_path, *lines):
    history = history_of(write_jsonl(tmp_path / "chat.jsonl", [HEADER, *lines]))
    texts = [[message.content for message in each.messages] for each in history.conversations]
    return texts, history.warnings


def test_a_fork_has_its_parents_part_and_a_compaction_begins_a_conversation(benchmark):
    history = history_of(benchmark / "home")
    sessions = [each.session for each in history.conversations]
    parent, fork, compacted = sorted(history.conversations, key=lambda c: sessions.count(c.session))
    assert parent.session != fork.session == compacted.session
    assert fork.messages[: len(parent.messages)] == parent.messages
    assert "</session_context>" in compacted.messages[0].content
    assert compacted.messages[0] != fork.messages[0]
    assert history.warnings == []


def test_only_the_requests_for_a_summary_are_not_kept(benchmark):
    kept = [each.messages for each in history_of(benchmark / "home").conversations]

    def is_kept(turns):
        return any(turns == messages[: len(turns)] for messages in kept)

    def as_in_other_requests(message):
        calls = [replace(call, id=call.id.partition("__")[2]) for call in message.tool_calls]
        answers = message.tool_call_id and message.tool_call_id.partition("__")[2]
        return replace(message, tool_calls=tuple(calls), tool_call_id=answers)

    requests = list(requests_of(benchmark))
    lost = [request for request in requests if not is_kept(turns_of(request))]
    assert lost == [request for request in requests if "tools" not in request]
    first, second = (list(map(as_in_other_requests, turns_of(request))) for request in lost)
    assert len(first) > 4
    assert is_kept(first[:-1])
    assert second[:-2] == first[:-1]


def test_rewinds_sub_agents_and_masked_results_match_what_was_sent(terminal):
    found = scan(terminal / "home", requests=terminal / "requests.jsonl", jobs=1, isolate=False)
    assert (found.reconstructability.score, found.reconstructability.calls) == (3, 24)
    history = history_of(terminal / "home")
    sessions = [each.session[:8] for each in history.conversations]
    expected = {REWOUND_THEN_COMPRESSED: 3, MASKED_OLD_RESULTS: 2, DELEGATED: 1, SUB_AGENT: 1}
    assert {name: sessions.count(name) for name in expected} == expected
    assert sessions.count(HAS_A_CHECKPOINT) == 1  # Its checkpoint only begins its chat.
    assert any(each.source.endswith("checkpoint-mine.json") for each in history.conversations)
    assert history.warnings == []


@pytest.mark.parametrize("store", ["benchmark", "terminal"])
def test_a_bare_scan_finds_and_names_the_store(store, request, tmp_path):
    home = request.getfixturevalue(store) / "home"
    places = known_stores(home, tmp_path, {})
    assert places == known_stores(tmp_path, tmp_path, {"GEMINI_CLI_HOME": str(home)})
    found = scan(places, jobs=1, isolate=False)
    assert found.bytes.total >= 0.99 * size_of(home)
    assert found.channels.other < 0.01 * found.bytes.total
    assert bool(found.channels.state) == bool(found.channels.debug) == (store == "terminal")
    assert "sessionRetention" in found.findings[0].remedy


def test_the_folder_of_the_macos_sandbox_is_found(tmp_path):
    (tmp_path / ".cache/.gemini/tmp").mkdir(parents=True)
    assert known_stores(tmp_path, tmp_path / "work", {}) == [tmp_path / ".cache/.gemini/tmp"]


def test_a_session_is_its_chats_outputs_checkpoints_and_typed_lines(terminal):
    project = terminal / "home/.gemini/tmp/workspace"
    catalog = find_sessions(terminal / "home")
    sessions = {session.id[:8]: session for session in catalog.sessions}

    def places(name):
        return sorted(part.path.relative_to(project).parts[0] for part in sessions[name].parts)

    assert places(DELEGATED) == ["chats", "chats", "tool-outputs"]
    assert [name[:8] for name in sessions[DELEGATED].includes] == [SUB_AGENT]
    assert places(HAS_A_CHECKPOINT) == ["chats", "checkpoints", "logs.json"]
    claimed = {part.path for session in catalog.sessions for part in session.parts}
    others = {path.name for path in project.rglob("*") if path.is_file() and path not in claimed}
    assert others == {".project_root", "checkpoint-mine.json"}
    assert catalog.warnings == []


def test_a_fork_needs_its_parent_only_for_saved_outputs(benchmark, terminal, tmp_path):
    assert [each.needs for each in find_sessions(benchmark / "home").sessions] == [set(), set()]
    (chat,) = terminal.rglob(f"session-*-{DELEGATED}.jsonl")
    header, *lines = map(json.loads, chat.read_bytes().splitlines())
    write_jsonl(tmp_path / "chats/session-1-s.jsonl", [HEADER, *lines])
    (fork,) = find_sessions(tmp_path).sessions
    assert fork.needs == {header["sessionId"]}


def test_another_programs_files_are_no_session(tmp_path):
    write_jsonl(tmp_path / "checkpoints/1.json", [{"messageId": "a"}])
    write_jsonl(tmp_path / "logs/session-a.jsonl", [{"sessionId": "a"}])
    write_jsonl(tmp_path / "logs.json", [[{"sessionId": "a", "message": "started"}]])
    assert find_sessions(tmp_path, tool="gemini-cli").sessions == []


@pytest.mark.parametrize(
    ("edit", "after"),
    [
        ([{"$rewindTo": "c"}], "ab"),
        ([{"$rewindTo": "unknown"}], ""),
        ([{"$patch": {"id": "b", "content": "B"}}], "aBcd"),
        ([{"$patch": {"updates": [{"id": "c", "content": [{"text": "C"}]}]}}], "abCd"),
        ([{"$patch": {"orderIds": ["a", "b"]}}], "cdab"),
        ([{"$set": {"messages": [said("c"), said("d", "gemini")]}}], "cd"),
        ([said("s"), said("t", "gemini"), {"$patch": {"removeIds": list("abcd")}}], "st"),
    ],
)
def test_an_edit_leaves_the_history_before_it_and_the_one_after(tmp_path, edit, after):
    texts, warnings = replayed(tmp_path, *spoken(*"abcd"), *edit, TIME, *spoken("y", "z"))
    assert (texts, warnings) == ([list("abcd"), [*after, "y", "z"]], [])


def test_a_resume_that_changes_nothing_begins_no_conversation(tmp_path):
    patch = {"updates": [{"id": "b", "content": [{"text": "b"}]}], "removeIds": ["note"]}
    lines = [*spoken("a", "b"), said("note", "info"), TIME, {"$patch": patch}, *spoken("c", "d")]
    assert replayed(tmp_path, *lines) == ([list("abcd")], [])


def test_results_that_only_the_reply_holds_are_given_once(tmp_path):
    results = [
        {"functionResponse": {"id": n, "name": "f", "response": {"output": n}}} for n in "12"
    ]
    calls = [{"id": n, "name": "f", "args": {}, "result": results} for n in "12"]
    calls.append({"id": "3", "name": "f", "args": {}, "result": "3"})
    (texts,), _ = replayed(tmp_path, said("a"), {**said("b", "gemini"), "toolCalls": calls})
    assert texts == ["a", "b", *(json.dumps({"output": n}) for n in "123")]


def test_a_chat_that_has_lost_its_header_is_read(tmp_path):
    (found,) = history_of(write_jsonl(tmp_path / "chat.jsonl", spoken("a", "b"))).conversations
    assert (found.tool, len(found.messages)) == ("gemini-cli", 2)


def test_unknown_records_are_counted_and_change_nothing(tmp_path):
    unknown = [{"$undo": "a"}] * 2 + [said("x", "oracle"), {"$patch": {"swapIds": ["a", "b"]}}]
    texts, warnings = replayed(tmp_path, *spoken("a", "b"), *unknown)
    assert texts == [["a", "b"]]
    assert [warning.partition(": ")[2] for warning in warnings] == [
        "2 records of an unknown kind: $undo.",
        "1 record of an unknown kind: message of type oracle.",
        "1 record of an unknown kind: $patch with swapIds.",
    ]


def test_a_chat_that_is_rewritten_without_end_gives_a_bounded_history(tmp_path):
    lines = spoken("a", "b")
    for turn in range(MOST_STRETCHES + 5):
        lines += [*spoken(f"q{turn}", f"r{turn}"), {"$rewindTo": f"q{turn}"}]
    texts, (warning,) = replayed(tmp_path, *lines, *spoken("y", "z"))
    assert len(texts) == MOST_STRETCHES + 1
    assert texts[-1] == list("abyz")
    assert f"rewritten {MOST_STRETCHES + 5} times" in warning


def test_a_damaged_line_costs_no_other_chat_and_raises_nothing(benchmark, tmp_path):
    random = Random(0)
    chat = max(benchmark.rglob("session-*.jsonl"), key=lambda path: path.stat().st_size)

    def damaged(value):
        if random.random() < 0.05:
            return random.choice([None, 1, "x", [], [1], [[]], {}, {"id": []}])
        if isinstance(value, dict):
            return {key: damaged(member) for key, member in value.items()}
        return list(map(damaged, value)) if isinstance(value, list) else value

    header, *lines = map(json.loads, chat.read_bytes().splitlines())
    for copy in range(30):
        write_jsonl(tmp_path / f"{copy}.jsonl", [header, *map(damaged, lines)])
    write_jsonl(tmp_path / "sound.jsonl", [HEADER, *spoken("a", "b")])
    history = history_of(tmp_path)
    assert "sound.jsonl" in {each.source for each in history.conversations}
    assert history.warnings
    assert all(".jsonl: " in warning for warning in history.warnings)


@pytest.mark.slow
def test_the_real_agent_resumes_a_fork_without_its_parent(tmp_path):
    run = run_agent("gemini-cli", fork_compact.make_task("small", Random(0), 1500), tmp_path)
    (parent,) = (each for each in find_sessions(run.home).sessions if each.id != run.session)
    for part in parent.parts:
        part.path.unlink()
    rebuilt = history_of(run.home).conversations[-1]
    assert turns_of(run.next_turn().request)[:-1] == rebuilt.messages

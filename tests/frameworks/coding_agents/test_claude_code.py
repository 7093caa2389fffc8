"""Claude Code's reader, profile and session rules.

The real store is a fork and a compaction. Other cases are built here, in the shapes that 2.1.358
wrote for them.
"""

from hashlib import sha256
from random import Random

import pytest
from support.coding_agents import run_agent, small_store
from support.files import write_jsonl
from support.scans import scan_here

from agentfootprint import read_history
from agentfootprint.bench.tasks.suites import fork_compact
from agentfootprint.frameworks.claude_code.digests import message_digest
from agentfootprint.frameworks.locations import known_stores
from agentfootprint.frameworks.sessions.catalog import find_sessions

A, B = (f"0000000{digit}-0000-4000-8000-000000000000" for digit in "ab")
SMALL_TASK = fork_compact.make_task("small", Random(0), 1500)


@pytest.fixture
def real(tmp_path):
    return small_store("claude-code", tmp_path / "real")


def transcripts(home):
    """The parent's and the fork's, which is the larger."""
    return sorted(home.glob(".claude/projects/*/*.jsonl"), key=lambda path: path.stat().st_size)


def bare_scan(home):
    return scan_here(known_stores(home, home / "project", {}, "linux"))


def history(store):
    return read_history(store, isolate=False)


def test_every_request_of_a_real_run_is_rebuilt(real):
    found = scan_here(real / "home", requests=real / "requests.jsonl").reconstructability
    sent = (real / "requests.jsonl").read_bytes().splitlines()
    assert (found.score, found.verified, found.exact) == (3, True, len(sent))


def test_a_fork_holds_its_parents_part_and_a_compaction_begins_a_conversation(real):
    parent, fork = transcripts(real / "home")
    found = history(real / "home")
    assert found.warnings == []
    (original,) = (each.turns for each in found.conversations if each.session == parent.stem)
    before, after = (each.turns for each in found.conversations if each.session == fork.stem)
    assert before[: len(original)] == original
    assert original[2] not in after
    assert all(question.answer in after[0].content for question in SMALL_TASK.questions[:2])
    assert after[-1].role == "assistant"


def test_a_fork_reads_the_same_without_its_parent(real):
    parent, _ = transcripts(real / "home")
    others = [each for each in history(real / "home").conversations if each.session != parent.stem]
    parent.unlink()
    assert history(real / "home").conversations == others


def test_a_changed_row_is_reported_and_fails_verification(real):
    parent, fork = transcripts(real / "home")
    for path in (parent, fork):
        path.write_text(
            path.read_text("utf-8").replace('"content":"1\\t', '"content":"1 '), "utf-8"
        )
    assert ["cannot be rebuilt" in each for each in history(real / "home").warnings] == [True] * 2
    assert scan_here(real / "home", requests=real / "requests.jsonl").reconstructability.score == 2


def test_a_bare_scan_sees_a_real_home(real):
    home = real / "home"
    seen = bare_scan(home)
    left = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
    assert seen.bytes.total >= 0.99 * left
    assert seen.channels.conversation >= 0.95 * left


def test_the_sessions_of_a_real_home(real):
    parent, fork = transcripts(real / "home")
    catalog = find_sessions(real / "home")
    assert catalog.warnings == []
    assert {each.id: {part.path.name for part in each.parts} for each in catalog.sessions} == {
        parent.stem: {parent.name},
        fork.stem: {fork.name, "calls.jsonl.record"},
    }
    for session in catalog.sessions:
        assert not session.needs
        assert session.metadata["directory"].endswith("/workspace")


def row(uuid, parent, kind, **more):
    common = {"isSidechain": False, "sessionId": A}
    return {"parentUuid": parent, "type": kind, "uuid": uuid, **common, **more}


def prompt(uuid, parent, content=None, **more):
    return row(uuid, parent, "user", message={"role": "user", "content": content or uuid}, **more)


def reply(uuid, parent, block=None, reply_id=None, **more):
    content = [block or {"type": "text", "text": uuid}]
    message = {"id": reply_id or uuid, "role": "assistant", "content": content}
    return row(uuid, parent, "assistant", message=message, **more)


def call(uuid, parent, reply_id):
    return reply(uuid, parent, {"type": "tool_use", "id": uuid, "name": "Read"}, reply_id)


def result(uuid, parent):
    return prompt(uuid, parent, [{"type": "tool_result", "tool_use_id": parent, "content": uuid}])


def boundary(uuid, spared=None):
    segment = spared and dict(zip(("headUuid", "tailUuid", "anchorUuid"), spared, strict=True))
    metadata = {"preservedSegment": segment}
    return row(uuid, None, "system", subtype="compact_boundary", compactMetadata=metadata)


def outline(conversation):
    """Each message's text and the ids of its calls."""
    return " ".join(
        "+".join(filter(None, (each.content, *(call.id for call in each.tool_calls))))
        for each in conversation.messages
    )


EXCHANGE = [prompt("q1", None), reply("a1", "q1")]
TREES = {
    "results between a reply's blocks": (
        [
            prompt("q1", None),
            reply("so", "q1", reply_id="m"),
            call("c1", "so", "m"),
            result("r1", "c1"),
            call("c2", "r1", "m"),
            result("r2", "c2"),
            reply("a1", "r2"),
        ],
        ["q1 so+c1+c2 r1 r2 a1"],
    ),
    "results on side branches, the last call's first": (
        [
            prompt("q1", None),
            call("c1", "q1", "m"),
            call("c2", "c1", "m"),
            result("r2", "c2"),
            result("r1", "c1"),
            reply("a1", "r1"),
        ],
        ["q1 c1+c2 r2 r1 a1"],
    ),
    "a rewind": (
        [*EXCHANGE, prompt("q2", "a1"), reply("a2", "q2"), prompt("q3", "a1"), reply("a3", "q3")],
        ["q1 a1 q2 a2", "q1 a1 q3 a3"],
    ),
    "a compaction": (
        [*EXCHANGE, boundary("b"), prompt("sum", "b"), prompt("q2", "sum")],
        ["q1 a1", "sum q2"],
    ),
    **{
        f"a spared reply, and a row that follows {parent}": (
            [
                *EXCHANGE,
                boundary("b", ("a1", "a1", "sum")),
                prompt("sum", "b"),
                prompt("q2", parent),
            ],
            ["q1", "sum a1 q2"],
        )
        for parent in ("sum", "a1")
    },
    "a fork's own copy of a spared reply": (
        [boundary("b", ("a1", "a1", "sum")), prompt("sum", "b"), reply("a1", "sum")],
        ["sum a1"],
    ),
    "attachments, with and without the text that was sent": (
        [
            prompt("q1", None),
            row("x", "q1", "attachment", rendered=[{"content": "note"}], renderedRole="system"),
            row("y", "x", "attachment", attachment={"type": "prompt_snapshot"}),
            reply("a1", "y"),
        ],
        ["q1 note a1"],
    ),
    "an error in the place of a reply": (
        [prompt("q1", None), reply("e", "q1", isApiErrorMessage=True), prompt("q2", "e")],
        ["q1 q2"],
    ),
    "a history that was written twice": (EXCHANGE * 2, ["q1 a1"]),
    "a row before its parent": (EXCHANGE[::-1], ["q1 a1"]),
    "one id for every reply": (
        [*EXCHANGE, prompt("q2", "a1"), reply("a2", "q2", reply_id="a1")],
        ["q1 a1 q2 a2"],
    ),
    "a new session id within a file": (
        [*EXCHANGE, prompt("q2", "a1", sessionId=B)],
        ["q1 a1", "q1 a1 q2"],
    ),
}


@pytest.mark.parametrize(("rows", "expected"), TREES.values(), ids=TREES)
def test_the_tree_of_rows(tmp_path, rows, expected):
    found = history(write_jsonl(tmp_path / "t.jsonl", rows))
    assert found.warnings == []
    assert list(map(outline, found.conversations)) == expected


def test_a_subagent_is_a_conversation_of_its_own(tmp_path):
    own = {"isSidechain": True, "agentId": "a94"}
    rows = [prompt("task", None, **own), reply("done", "task", **own)]
    write(tmp_path, f"{A}.jsonl", *EXCHANGE)
    write(tmp_path, f"{A}/subagents/agent-a94.jsonl", *rows)
    write(tmp_path, f"{A}/subagents/agent-a94.meta.json", {"agentType": "Explore"})
    write(tmp_path, f"{A}/tool-results/b5q.txt", {"role": "user", "content": "not a message"})
    found = history(tmp_path)
    assert found.warnings == []
    outlines = {each.session: outline(each) for each in found.conversations}
    assert outlines == {A: "q1 a1", f"{A}/a94": "task done"}


def request(request_id, shape, tail, base=None, keep=0):
    digests = [message_digest(role, text) for role, text in tail]
    fields = {"id": request_id, "shapeHash": shape, "base": base, "keep": keep, "tail": digests}
    return [
        {"type": "api-request-shape", "shapeHash": shape, "shape": {"system": shape}},
        {"type": "api-request", "sessionId": A, **fields},
    ]


def blob(text):
    message = {"role": "user", "content": text}
    return {"type": "api-request-blob", "hash": message_digest("user", text), "message": message}


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (request("2", "S", [("assistant", "a1"), ("user", "q2")], "1", 1), ["S sent a1 q2 a2"]),
        (
            request("2", "T", [("assistant", "a1"), ("user", "q2")], "1", 1),
            ["S sent a1", "T sent a1 q2 a2"],
        ),
        (request("2", "S", [("user", "q2")]), ["S sent a1", "S q2 a2"]),
    ],
    ids=["more of the same", "another system prompt", "messages dropped"],
)
def test_a_logged_request_says_what_was_sent(tmp_path, second, expected):
    rows = [prompt("q1", None), blob("sent"), *request("1", "S", [("user", "sent")])]
    rows += [reply("a1", "q1", requestRef="1"), prompt("q2", "a1"), *second]
    found = history(write_jsonl(tmp_path / "t.jsonl", [*rows, reply("a2", "q2", requestRef="2")]))
    assert found.warnings == []
    assert list(map(outline, found.conversations)) == expected


def test_a_request_that_got_no_reply(tmp_path):
    rows = [prompt("q1", None), blob("sent"), *request("1", "S", [("user", "sent")])]
    (found,) = history(write_jsonl(tmp_path / "t.jsonl", rows)).conversations
    assert outline(found) == "S sent"


@pytest.mark.parametrize(
    ("value", "spelled"),
    [
        ({"9": 2, "10": 1}, '{"10":1,"9":2}'),
        ([1.5e-7, 0.00001, 1e21, 0.5, None], "[1.5e-7,0.00001,1e+21,0.5,null]"),
        (["é🙂\u2028\x7f\x1b", "\ud83d"], '["é🙂\u2028\x7f\\u001b","\\ud83d"]'),
    ],
)
def test_a_digest_spells_json_as_javascript_does(value, spelled):
    whole = f'{{"content":{spelled},"role":"user"}}'
    assert message_digest("user", value) == sha256(whole.encode()).hexdigest()


def test_unknown_records_are_counted_and_keep_their_place(tmp_path):
    side_call = {"type": "model_call", "source": "title", "sent": {}}
    rows = [
        *EXCHANGE,
        *[{"type": "novelty", "sessionId": A}] * 2,
        row("x", "a1", "hologram"),
        row("y", "x", "system", subtype="omen"),
        prompt("q2", "y"),
        row("z", None, "attachment", agentId="model-calls", attachment=side_call),
        prompt("name it", "z", agentId="model-calls"),
    ]
    found = history(write_jsonl(tmp_path / "t.jsonl", rows))
    assert list(map(outline, found.conversations)) == ["q1 a1 q2"]
    assert [warning.partition(": ")[2] for warning in found.warnings] == [
        "2 records of an unknown kind: novelty.",
        "1 record of an unknown kind: hologram.",
        "1 record of an unknown kind: system/omen.",
        "1 record of an unknown kind: model_call/title.",
    ]


def test_a_missing_beginning_is_reported(tmp_path):
    found = history(write_jsonl(tmp_path / "t.jsonl", [prompt("q2", "gone"), reply("a2", "q2")]))
    assert [(outline(each), each.whole) for each in found.conversations] == [("q2 a2", False)]
    assert ["not in this file" in warning for warning in found.warnings] == [True]


@pytest.mark.parametrize("seed", range(10))
def test_no_row_is_lost_whatever_the_parents(tmp_path, seed):
    random = Random(seed)
    names = [f"m{number}" for number in range(30)]
    parents = [None, "gone", *names]  # So there are cycles too.
    rows = [random.choice([prompt, reply])(name, random.choice(parents)) for name in names]
    found = history(write_jsonl(tmp_path / "t.jsonl", rows))
    assert {word for each in found.conversations for word in outline(each).split()} == set(names)


def test_older_transcripts_pair_every_call_with_its_result(public):
    found = history(public / "claude-code")
    assert found.warnings == []
    assert len(found.conversations) == 3
    for conversation in found.conversations:
        calls = [call.id for message in conversation.messages for call in message.tool_calls]
        results = [each.tool_call_id for each in conversation.messages if each.role == "tool"]
        assert sorted(calls) == sorted(results)


def write(folder, name, *records):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return write_jsonl(folder / name, records)


@pytest.mark.parametrize(
    ("name", "channel"),
    [
        (f".claude/projects/-app/{A}/tool-results/b5q.txt", "artifacts"),
        (f".claude/projects/-app/{A}/custom-title.json", "state"),
        (f".claude/file-history/{A}/b7718efc3bd7f526@v1", "state"),
        (f".claude/debug/{A}.txt", "debug"),
        (".claude/paste-cache/ad6f63ac54cc8ed0.txt", "artifacts"),
        (".claude/backups/.claude.json.backup.1798515696522", "state"),
        (".claude.json", "state"),
    ],
)
def test_files_that_only_their_paths_identify(tmp_path, name, channel):
    size = write(tmp_path, name, {"anything": "at all"}).stat().st_size
    seen = bare_scan(tmp_path)
    assert getattr(seen.channels, channel) == size


def test_a_session_is_all_its_files_and_its_lines_of_the_prompt_history(tmp_path):
    own = [
        f"projects/-app/{A}.jsonl",
        f"projects/-app/{A}/subagents/agent-a94.jsonl",
        f"projects/-app/{A}/tool-results/b5q.txt",
        "projects/-app/agent-older.jsonl",
        f"file-history/{A}/b7718efc3bd7f526@v1",
        f"session-env/{A}/starter",
        f"debug/{A}.txt",
    ]
    for name in (*own, "projects/-app/memory/MEMORY.md", "settings.json"):
        write(tmp_path, name, *EXCHANGE)
    write(tmp_path, "history.jsonl", {"sessionId": A}, {"display": "from no session"})
    (session,) = find_sessions(tmp_path).sessions
    assert {part.path for part in session.parts} == {
        tmp_path / name for name in (*own, "history.jsonl")
    }


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        (f"saved to /h/.claude/projects/-app/{A}/tool-results/b5q.txt", {A}),
        (rf"saved to C:\h\.claude\projects\C--app\{A}\tool-results\b5q.txt", {A}),
        (f"all of it is in /h/.claude/projects/-app/{A}.jsonl", {A}),
        (f"all of it is in /h/.claude/projects/-app/{B}.jsonl", set()),
        (f"/resume {A}", set()),
    ],
)
def test_a_fork_needs_the_session_whose_files_it_names(tmp_path, text, needs):
    write(tmp_path, f"projects/-app/{A}.jsonl", *EXCHANGE)
    write(tmp_path, f"projects/-app/{B}.jsonl", prompt("q1", None, text, sessionId=B))
    assert {each.id: each.needs for each in find_sessions(tmp_path).sessions} == {
        A: set(),
        B: needs,
    }


@pytest.mark.slow
def test_a_real_fork_resumes_the_same_without_its_parent(tmp_path):
    run = run_agent("claude-code", SMALL_TASK, tmp_path)
    with_parent = run.next_turn().request
    (parent,) = (each for each in find_sessions(run.home).sessions if each.id != run.session)
    for part in parent.parts:
        part.path.unlink()
    assert run.next_turn().request == with_parent

"""Codex's profile, reader and session rules, on two stores that Codex 0.177.3 wrote.

`codex` is a run of fork-compact. `codex-branches` has three kinds of sub-agent, a goal, a revert,
an archived fork of that revert, and sessions in the older form, without ordinals. Its inputs.jsonl
holds the input of each request. This release reads `thread_rolled_back` but no longer writes it,
so that one line was added before Codex resumed the session.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from random import Random

import pytest
from support.coding_agents import run_agent, small_store
from support.files import write_jsonl
from support.scans import scan_here

from agentfootprint import read_history
from agentfootprint.bench.tasks.suites import fork_compact
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.history.shapes import parse_messages
from agentfootprint.frameworks.locations import known_stores
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import FilePart, LinesPart, RowsPart
from agentfootprint.frameworks.sessions.rows import condition


@pytest.fixture
def forked(tmp_path):
    return small_store("codex", tmp_path / "forked") / "home/.codex"


@pytest.fixture
def branched(tmp_path):
    return small_store("codex-branches", tmp_path / "branched") / "home/.codex"


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def parent_and_fork(folder):
    return sorted(folder.rglob("rollout-*"), key=lambda path: lines_of(path)[0]["ordinal"])


def history(path):
    return read_history(path, isolate=False)


def said(conversation):
    return [message.content for message in conversation.turns]


def sessions_by_title(folder):
    catalog = find_sessions(folder)
    assert catalog.warnings == []
    return {session.metadata["title"]: session for session in catalog.sessions}


def line(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def turn(question):
    return [
        line("response_item", type="message", role="user", content=question),
        line("event_msg", type="user_message", message=question),
        line("response_item", type="message", role="assistant", content=question.upper()),
    ]


def history_of_lines(folder, *lines):
    write_jsonl(folder / "rollout-a.jsonl", [line("session_meta", id="a"), *lines])
    return history(folder)


def test_every_request_is_rebuilt_but_the_one_for_a_summary(forked):
    recording = forked.parents[1] / "requests.jsonl"
    found = scan_here(forked, requests=recording).reconstructability
    assert (found.verified, found.score, found.exact) == (True, 2, found.calls - 1)

    (request,) = (request for request in lines_of(recording) if not request.get("tools"))
    *kept, asking = (m["content"] or "" for m in request["messages"] if m["role"] != "system")
    _, before, _ = history(forked).conversations
    assert said(before)[:-1] == kept
    assert asking not in said(before)


def test_sub_agents_reverts_and_rollbacks_are_rebuilt_as_they_were_sent(branched):
    found = history(branched)
    assert found.warnings == []
    requests = lines_of(branched.parents[1] / "inputs.jsonl")
    assert len(requests) > 20
    for items in requests:
        # A sub-agent inherits the call that spawned it, and Codex makes up a result to send.
        stored = (item for item in items if item.get("output") != "aborted")
        sent = [message for message in parse_messages(stored) if message.role != "system"]
        assert any(each.turns[: len(sent)] == sent for each in found.conversations), sent[-1]


def test_a_forks_byte_offset_and_ordinal_name_one_place(forked):
    parent, fork = parent_and_fork(forked)
    base = lines_of(fork)[0]["payload"]["history_base"]
    last_shared = parent.read_bytes()[: base["end_byte_offset"]].splitlines()[-1]
    assert json.loads(last_shared)["ordinal"] + 1 == base["end_ordinal_exclusive"]


def test_a_fork_finds_its_parent_archived_and_compressed(forked):
    expected = sorted(map(said, history(forked).conversations))
    parent, _ = parent_and_fork(forked)
    (forked / "archived_sessions").mkdir()
    moved = forked / "archived_sessions" / f"{parent.name}.zst"
    moved.write_bytes(zstd.compress(parent.read_bytes()))
    parent.unlink()
    found = history(forked)
    assert (sorted(map(said, found.conversations)), found.warnings) == (expected, [])


@pytest.mark.parametrize(("lines_left", "cause"), [(0, "was not found"), (9, "ends too soon")])
def test_a_fork_says_what_it_lacks_of_its_parent(forked, lines_left, cause):
    parent, fork = parent_and_fork(forked)
    parent.write_bytes(b"".join(parent.read_bytes().splitlines(keepends=True)[:lines_left]))
    found = history(forked)
    (warning,) = found.warnings
    assert fork.name in warning and cause in warning
    # What follows the compaction does not depend on the parent.
    assert [each.whole for each in found.conversations if fork.name in each.source] == [False, True]


def test_forks_that_name_each_other_end_with_a_warning(tmp_path):
    for name, other in ("ab", "ba"):
        base = {"thread_id": other, "end_ordinal_exclusive": 0}
        header = line("session_meta", id=name, history_base=base)
        write_jsonl(tmp_path / f"rollout-{name}.jsonl", [header, *turn(name)])
    found = history(tmp_path)
    assert [each.whole for each in found.conversations] == [False, False]
    assert len(found.warnings) == 2


@pytest.mark.parametrize("seed", range(5))
def test_rollbacks_leave_the_turns_that_a_list_would(tmp_path, seed):
    random, lines, standing = Random(seed), [], []
    for number in range(30):
        if random.random() < 0.3:
            undone = random.randrange(4)
            lines.append(line("event_msg", type="thread_rolled_back", num_turns=undone))
            del standing[max(0, len(standing) - undone) :]
        lines += turn(f"q{number}")
        standing.append(f"q{number}")
    conversations = history_of_lines(tmp_path, *lines).conversations
    assert said(conversations[-1])[::2] == standing
    assert {text for each in conversations for text in said(each)} >= {f"Q{n}" for n in range(30)}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([line("compacted", message="summary")], "not what was sent with it"),
        (
            [
                line("compacted", replacement_history=[{"role": "user", "content": "summary"}]),
                line("event_msg", type="thread_rolled_back", num_turns=1),
            ],
            "reaches into a compaction",
        ),
    ],
)
def test_a_history_that_cannot_be_known_is_not_called_whole(tmp_path, lines, cause):
    found = history_of_lines(tmp_path, *turn("a"), *lines, *turn("b"))
    assert [(said(each), each.whole) for each in found.conversations] == [
        (["a", "A"], True),
        (["summary", "b", "B"], False),
    ]
    assert cause in found.warnings[0]


@pytest.mark.parametrize(
    ("unknown", "kind"),
    [
        (line("novelty", role="user", content="no"), "novelty"),
        (line("event_msg", type="novelty", message="no"), "event_msg/novelty"),
        (line("response_item", type="novelty", text="no"), "response_item/novelty"),
    ],
)
def test_unknown_records_are_counted_and_not_read(tmp_path, unknown, kind):
    found = history_of_lines(tmp_path, unknown, *turn("a"), unknown)
    assert list(map(said, found.conversations)) == [["a", "A"]]
    (warning,) = found.warnings
    assert warning.endswith(f"2 records of an unknown kind: {kind}.")


def test_an_older_public_rollout_has_nothing_unknown(public):
    found = history(public / "codex")
    assert (len(found.conversations), found.warnings) == (1, [])


@pytest.mark.parametrize("databases_apart", [False, True])
def test_a_bare_scan_sees_and_names_the_store(branched, tmp_path, databases_apart):
    total = sum(path.stat().st_size for path in branched.rglob("*") if path.is_file())
    variables = {}
    if databases_apart:
        variables["CODEX_SQLITE_HOME"] = str(tmp_path)
        for database in list(branched.glob("*.sqlite")):
            shutil.move(database, tmp_path)
    found = scan_here(known_stores(branched.parent, tmp_path, variables))
    assert found.tools == ["codex"]
    assert found.bytes.total >= 0.99 * total
    assert found.channels.other <= 0.2 * found.bytes.total


def test_a_sub_agents_copy_of_its_parents_header_counts_as_its_own(branched):
    second_lines = {path: lines_of(path)[1] for path in sorted(branched.rglob("rollout-*"))}
    rollout = next(
        path for path, second in second_lines.items() if second["type"] == "session_meta"
    )
    (share,) = scan_here(rollout, by=["session"]).breakdown
    assert share.name == lines_of(rollout)[0]["payload"]["id"]


def test_a_session_includes_its_sub_agents_and_reverts_and_needs_its_base(branched):
    sessions = sessions_by_title(branched)
    reverted = sessions["other first"]
    assert {title: (len(each.includes), each.needs) for title, each in sessions.items()} == {
        "first question": (2, set()),
        "v2 first": (1, set()),
        "other first": (1, set()),
        "fork of reverted": (0, {reverted.id}),
        "one": (0, set()),  # In the older form a fork is a copy.
    }
    assert reverted.metadata["name"] == "named"


def remove(session):
    for part in session.parts:
        match part:
            case FilePart():
                part.path.unlink()
            case LinesPart():
                kept = [each for each in lines_of(part.path) if each[part.rule.session] != part.key]
                write_jsonl(part.path, kept)
    tables = [part for part in session.parts if isinstance(part, RowsPart)]
    for part in sorted(tables, key=lambda part: part.rule.via is None):
        with closing(sqlite3.connect(part.database)) as database, database:
            database.execute(
                f"DELETE FROM {part.rule.table} WHERE {condition(part.rule)}", part.key
            )


@pytest.mark.parametrize("title", ["first question", "v2 first", "fork of reverted"])
def test_nothing_names_a_session_once_its_parts_are_gone(branched, title):
    session = sessions_by_title(branched)[title]
    others = [each for each in history(branched).conversations if each.session != session.id]
    remove(session)
    left = ""
    for path in filter(lambda path: path.is_file(), branched.rglob("*")):
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                left += "".join(database.iterdump())
                assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        else:
            left += path.read_text("utf-8")
    assert [name for name in (session.id, *session.includes) if name in left] == []
    assert history(branched).conversations == [
        each for each in others if each.session not in session.includes
    ]


@pytest.mark.slow
def test_codex_resumes_as_before_after_the_remedies_for_its_databases(tmp_path):
    run = run_agent("codex", fork_compact.make_task("small", Random(0), 1500), tmp_path / "out")
    home = shutil.copytree(run.home, tmp_path / "home", symlinks=True)
    for path in list(home.glob(".codex/*.sqlite")):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            if path.name.startswith("logs_"):
                database.executescript("DELETE FROM logs; VACUUM")
    assert run.next_turn(home).request == run.next_turn().request

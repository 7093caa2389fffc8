"""OpenCode's profile, reader and session rules, on three stores that it wrote itself.

`opencode` is the fork-compact suite. In `opencode-branches` (1.19.5) and `opencode-1.1.34` (JSON
files), a session in a Git project was asked "one" (a missing file, a sub-agent, a to-do list and an
edit) and "bad" (two invalid calls). Its fork was asked "big" (a cut output) and "three", compacted,
asked "four", compacted, and asked "five". In `opencode-branches` the first session was then asked
"undone", reverted, asked "instead" and "pending", reverted with no turn after it, and exported.
"""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.coding_agents import small_store

from agentfootprint import scan
from agentfootprint.frameworks.history.shapes import parse_messages
from agentfootprint.frameworks.locations import known_stores
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import FilePart
from agentfootprint.frameworks.sessions.rows import condition
from agentfootprint.measure.conversations.rebuild import read_history

DATA = "home/.local/share/opencode"


@pytest.fixture
def branches(tmp_path):
    return small_store("opencode-branches", tmp_path) / DATA


def history(folder):
    return read_history(folder, isolate=False)


def questions(folder):
    conversations = history(folder).conversations
    return sorted(
        " ".join(m.content.strip() for m in each.messages if m.role == "user")
        for each in conversations
    )


def execute(data, statement, *values):
    with closing(sqlite3.connect(data / "opencode.db")) as db, db:
        return db.execute(statement, values).fetchall()


def change_part(data, where, path, value):
    """Set one member in the first of the parts that fit."""
    first = f"SELECT min(id) FROM part WHERE {where}"
    update = f"UPDATE part SET data = json_set(data, ?, json(?)) WHERE id = ({first})"
    execute(data, update, path, json.dumps(value))


@pytest.mark.parametrize(
    ("name", "exact", "after_compaction", "without_tools"),
    [("opencode", 7, 3, 2), ("opencode-branches", 16, 2, 3), ("opencode-1.1.34", 13, 2, 10)],
)
def test_requests_are_rebuilt_but_for_what_opencode_does_not_keep(
    tmp_path, name, exact, after_compaction, without_tools
):
    store = small_store(name, tmp_path)
    found = history(store / "home")
    requests = list(map(json.loads, (store / "requests.jsonl").read_bytes().splitlines()))
    # Only the requests for a title or a summary offer no tools.
    sent = [parse_messages(request["messages"])[1:] for request in requests if request.get("tools")]

    def is_kept(messages):
        return any(each.messages[: len(messages)] == messages for each in found.conversations)

    inexact = [messages for messages in sent if not is_kept(messages)]
    (question_before_summary,) = {messages[0] for messages in inexact}
    assert found.warnings == []
    assert (len(sent) - len(inexact), len(inexact)) == (exact, after_compaction)
    assert len(requests) - len(sent) == without_tools
    for messages in inexact:
        assert is_kept([message for message in messages if message != question_before_summary])


def test_sub_agents_forks_compactions_and_reverts_are_conversations(branches):
    assert questions(branches) == [
        "one bad big three",
        "one bad instead pending",
        "one bad undone",
        "sub",
        "three four",
        "three four five",
    ]


def test_only_reverted_turns_need_the_events(branches):
    before = questions(branches)
    execute(branches, "DELETE FROM event")
    assert questions(branches) == [each for each in before if "undone" not in each]


def test_a_message_that_only_an_event_has_is_not_current(branches):
    pending = "SELECT message_id FROM part WHERE json_extract(data, '$.text') = 'pending'"
    execute(branches, f"DELETE FROM message WHERE id IN ({pending})")
    assert "one bad instead" in questions(branches)


def test_a_failed_summary_compacts_nothing(branches):
    failing = "json_set(data, '$.error.name', 'APIError')"
    summaries = "json_type(data, '$.summary') = 'true'"
    execute(branches, f"UPDATE message SET data = {failing} WHERE {summaries}")
    assert "one bad big three four five" in questions(branches)


def test_a_pruned_output_is_shown_and_reported(branches):
    before = history(branches).conversations
    change_part(branches, "json_extract(data, '$.tool') = 'bash'", "$.state.time.compacted", 1)
    after = history(branches)
    (warning,) = after.warnings
    assert after.conversations == before
    assert "1 tool output that OpenCode later stopped sending" in warning


def test_unknown_records_are_counted_and_the_rest_is_read(branches):
    before = history(branches).conversations
    change_part(branches, "json_extract(data, '$.type') = 'patch'", "$.type", "hologram")
    execute(branches, "UPDATE event SET type = 'session.created.2' WHERE seq = 0")
    row = "SELECT 'msg_1', min(id), 'shell', 1, 1, 1, '{}' FROM session"
    execute(branches, f"INSERT INTO session_message {row}")
    after = history(branches)
    assert after.conversations == before
    assert sorted(after.warnings) == [
        "opencode.db: 1 record of an unknown kind: part hologram.",
        "opencode.db: 1 record of an unknown kind: session_message shell.",
        "opencode.db: 3 records of an unknown kind: event session.created.2.",
    ]


def test_parts_without_their_message_are_reported(tmp_path):
    data = small_store("opencode-1.1.34", tmp_path) / DATA
    min(data.glob("storage/message/*/*"), key=lambda path: path.name).unlink()
    (warning,) = history(data).warnings
    assert "lacks the message of 1 part" in warning


def test_json_in_a_tools_output_is_not_a_conversation(branches):
    before = history(branches)
    (output,) = branches.glob("tool-output/*")
    output.write_text(json.dumps({"role": "user", "content": "from a log", "data": 1}))
    assert history(branches) == before


def test_an_export_reads_as_its_session_does(branches, tmp_path):
    (exported,) = history(tmp_path / "export.json").conversations
    current, _reverted = read_history(
        branches, session=exported.session, isolate=False
    ).conversations
    assert exported.messages == current.messages


@pytest.mark.parametrize("name", ["opencode-branches", "opencode-1.1.34"])
def test_a_bare_scan_finds_every_byte_and_names_most(tmp_path, name):
    home = small_store(name, tmp_path) / "home"
    footprint = scan(*known_stores(home, tmp_path, {}, "linux"), jobs=1, isolate=False)
    left = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
    assert footprint.bytes.total == left
    assert footprint.channels.other < 0.2 * left


def test_a_database_of_another_name_is_found_by_its_variable(branches, tmp_path):
    moved = shutil.move(branches / "opencode.db", tmp_path / "mine.sqlite")
    assert moved in known_stores(tmp_path / "home", tmp_path, {"OPENCODE_DB": str(moved)}, "linux")
    assert len(find_sessions(moved).sessions) == 2


def remove(session):
    for part in session.parts:
        if isinstance(part, FilePart):
            part.path.unlink()
        else:
            statement = f'DELETE FROM "{part.rule.table}" WHERE {condition(part.rule)}'
            execute(part.database.parent, statement, *part.key)


@pytest.mark.parametrize("name", ["opencode-branches", "opencode-1.1.34"])
def test_a_session_takes_its_sub_agent_and_leaves_its_fork_whole(tmp_path, name):
    data = small_store(name, tmp_path) / DATA
    catalog = find_sessions(data)
    fork, parent = sorted(catalog.sessions, key=lambda session: len(session.includes))
    assert (catalog.warnings, fork.needs, len(parent.includes)) == ([], set(), 1)
    forks_part = [each for each in history(data).conversations if each.session == fork.id]

    remove(parent)
    assert history(data).conversations == forks_part

    remove(fork)
    files = [path for path in data.rglob("*") if path.is_file() and path.parent.name != "log"]
    if (data / "opencode.db").exists():
        execute(data, "VACUUM")
    assert [path for path in files if b"ses_" in bytes(path) + path.read_bytes()] == []

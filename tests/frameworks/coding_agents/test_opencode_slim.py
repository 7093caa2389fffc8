"""What `slim` takes from a store that OpenCode wrote, and what it leaves."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from support.coding_agents import small_store

from agentfootprint import plan_slim
from agentfootprint.measure.conversations.rebuild import read_history

EVENTS = "SELECT * FROM event WHERE aggregate_id = ? ORDER BY seq"


@pytest.fixture
def data(tmp_path):
    """It has a sub-agent, a fork, a command's cut output and a turn that was reverted."""
    return small_store("opencode-branches", tmp_path) / "home/.local/share/opencode"


def execute(data, statement, *values):
    with closing(sqlite3.connect(data / "opencode.db")) as db, db:
        return db.execute(statement, values).fetchall()


def slim(data):
    return plan_slim(data, archive=None, quiet_for=timedelta()).apply()


def parts(data):
    return {key: json.loads(text) for key, text in execute(data, "SELECT id, data FROM part")}


def test_every_conversation_stays_and_only_the_display_text_leaves_the_parts(data):
    history, expected = read_history(data, isolate=False), parts(data)
    sequences = execute(data, "SELECT * FROM event_sequence")
    reads = [part["state"] for part in expected.values() if part.get("tool") == "read"]
    assert [read["metadata"]["display"].pop("text") for read in reads if "output" in read]

    assert slim(data).failures == []
    assert read_history(data, isolate=False) == history
    assert parts(data) == expected
    assert execute(data, "SELECT * FROM event_sequence") == sequences
    updates = """SELECT json_extract(data, '$.part.id'), json_extract(data, '$.part.state.output')
                 FROM event WHERE type = 'message.part.updated.1'"""
    left = execute(data, updates)
    assert len(dict(left)) == len(left) > 0
    assert not [part for part, output in left if output and part in expected]
    assert plan_slim(data, archive=None, quiet_for=timedelta()).frees == 0


@pytest.mark.parametrize(
    "syncing",
    [
        "UPDATE session SET workspace_id = 'wrk_1' WHERE id = ?",
        "UPDATE event_sequence SET owner_id = 'wrk_1' WHERE aggregate_id = ?",
    ],
)
def test_a_session_that_is_synced_keeps_every_event(data, syncing):
    synced, *_, other = (key for (key,) in execute(data, "SELECT id FROM session ORDER BY id"))
    execute(data, syncing, synced)
    before = {session: execute(data, EVENTS, session) for session in (synced, other)}
    slim(data)
    assert execute(data, EVENTS, synced) == before[synced]
    assert len(execute(data, EVENTS, other)) < len(before[other])


def test_updates_of_an_unknown_version_stop_the_rules_for_events(data):
    execute(data, "UPDATE event SET type = 'message.part.updated.2' WHERE seq = 3")
    before = execute(data, "SELECT * FROM event")
    assert "message.part.updated.2" in slim(data).left[0].why
    assert execute(data, "SELECT * FROM event") == before


def test_what_is_damaged_or_is_no_copy_stays(data):
    execute(data, """UPDATE event SET data = '{"completed"' WHERE seq = 3""")
    execute(data, "UPDATE part SET data = json_replace(data, '$.state.output', 'Another text.')")
    before, outputs = parts(data), "SELECT count(*) FROM event WHERE instr(data, '\"display\"')"
    kept = execute(data, outputs)
    assert slim(data).failures == []
    assert (parts(data), execute(data, outputs)) == (before, kept)
    assert execute(data, "SELECT DISTINCT data FROM event WHERE seq = 3") == [('{"completed"',)]

"""Rows go back beside newer ones, into tables that have changed since."""

import pytest
from support.chat_tables import ChatTables, reasons

STRUCTURE = """CREATE TABLE message_structure (
    session_id text, message_id bigint REFERENCES agent_messages (id), branch_id text,
    sequence_number int)"""
JOINED = """SELECT structure.session_id, sequence_number, message_data
            FROM message_structure AS structure JOIN agent_messages ON id = message_id
            ORDER BY 1, 2"""


def test_rows_whose_numbers_are_taken_get_new_ones_and_references_follow(tables):
    tables.run(STRUCTURE)
    tables.say("old", "first", "same", "same", "last")
    tables.run("INSERT INTO message_structure SELECT session_id, id, '', id FROM agent_messages")
    before = tables.run(JOINED)
    tables.prune("old")
    if tables.is_postgres:
        tables.run("ALTER TABLE agent_messages ALTER id RESTART")
    tables.say("new", "one", "two")

    assert tables.restore("old").sessions == ["old"]
    assert tables.said("old") == ["first", "same", "same", "last"]
    assert (tables.said("new"), tables.run(JOINED)) == (["one", "two"], before)
    assert reasons(tables.restore("old")) == {"old": "it is in the store already"}
    tables.say("old", "next")
    assert tables.said("old")[-2:] == ["last", "next"]


def test_a_sequence_that_is_behind_is_moved_past_the_restored_rows(postgres, tmp_path):
    tables = ChatTables(postgres, tmp_path)
    tables.say("a", "one", "two")
    tables.prune("a")
    tables.run("ALTER TABLE agent_messages ALTER id RESTART")
    tables.restore("a")
    tables.say("a", "three")
    assert tables.said("a") == ["one", "two", "three"]


def test_a_table_may_have_gained_and_lost_columns(tables, caplog):
    tables.run("ALTER TABLE agent_messages ADD mood text DEFAULT 'calm'")
    tables.say("a", "one")
    tables.prune("a")
    tables.run(
        "ALTER TABLE agent_messages DROP mood; ALTER TABLE agent_messages ADD n int DEFAULT 7"
    )
    assert tables.restore("a").sessions == ["a"]
    assert tables.run("SELECT message_data, n FROM agent_messages") == [("one", 7)]
    assert "no longer has 'mood'" in caplog.text
    assert reasons(tables.restore("a")) == {"a": "it is in the store already"}


def test_a_session_that_cannot_go_back_whole_does_not_go_back_at_all(tables):
    tables.say("a", "one")
    tables.say("b", "two")
    tables.prune("a", "b")
    tables.run("CREATE UNIQUE INDEX once ON agent_messages (message_data)")
    tables.say("c", "one")
    outcome = tables.restore("a", "b")
    assert (outcome.sessions, len(outcome.failures)) == (["b"], 1)
    assert "unique" in reasons(outcome)["a"].lower()
    assert tables.run("SELECT session_id FROM agent_sessions ORDER BY 1") == [("b",), ("c",)]


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_a_reference_to_a_row_that_has_gone_follows_its_foreign_key(tables, action):
    tables.run(
        f"""CREATE TABLE projects (name text PRIMARY KEY); INSERT INTO projects VALUES ('p');
            ALTER TABLE agent_messages ADD project text REFERENCES projects ON DELETE {action}"""
    )
    tables.say("a", "one")
    tables.run("UPDATE agent_messages SET project = 'p'")
    tables.prune("a")
    tables.run("DELETE FROM projects")
    outcome = tables.restore("a")
    if action == "CASCADE":
        assert "the row of table projects that it refers to is gone" in reasons(outcome)["a"]
    else:
        assert tables.run("SELECT message_data, project FROM agent_messages") == [("one", None)]

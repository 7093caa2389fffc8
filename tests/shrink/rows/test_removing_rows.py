"""Only what was archived is deleted, whatever the schema and the application do."""

from contextlib import closing

import apsw
import pytest
from support.chat_tables import ChatTables, reasons

from agentfootprint.shrink.holders.rows import holder, postgres_database, sqlite_database
from agentfootprint.shrink.removal import CHANGED


def on_step(name, action):
    done = []

    def progress(step, *_):
        if step == name and not done:
            done.append(action())

    return progress


def test_a_session_that_is_rewritten_in_place_after_it_was_archived_is_left(tables):
    for name in "abc":
        tables.say(name, "one")
    rewrite = "UPDATE agent_messages SET message_data = 'two' WHERE session_id = 'b'"
    outcome = tables.plan(*"abc").apply(on_step("Removing", lambda: tables.run(rewrite)))
    assert reasons(outcome) == {"b": CHANGED}
    assert [tables.said(name) for name in "abc"] == [[], ["two"], []]


def test_a_change_that_was_archived_and_then_undone_leaves_the_session(tables):
    tables.say("a", "one")
    plan = tables.plan("a")
    tables.run("UPDATE agent_messages SET message_data = 'two'")
    undo = "UPDATE agent_messages SET message_data = 'one'"
    assert reasons(plan.apply(on_step("Removing", lambda: tables.run(undo)))) == {"a": CHANGED}


def test_a_first_row_in_another_table_is_a_change(tables):
    tables.run("CREATE TABLE branch_reservations (session_id text, branch_id text)")
    tables.say("a", "one")
    plan = tables.plan("a")
    tables.run("INSERT INTO branch_reservations VALUES ('a', 'main')")
    assert reasons(plan.apply()) == {"a": CHANGED}


def test_a_row_that_is_committed_between_the_check_and_the_delete_stays(tables, monkeypatch):
    tables.say("a", "one")
    check_links, refused = holder.RowsHolder._check_links, []

    def write_first(self, conditions):
        try:
            tables.say("a", "two")
        except apsw.BusyError:
            refused.append("two")
        check_links(self, conditions)

    monkeypatch.setattr(holder.RowsHolder, "_check_links", write_first)
    outcome = tables.prune("a")
    if tables.is_postgres:
        assert (reasons(outcome), tables.said("a")) == ({"a": CHANGED}, ["one", "two"])
    else:
        assert (outcome.sessions, refused) == (["a"], ["two"])


def test_a_session_that_a_staying_row_refers_to_is_left_and_its_batch_goes(tables):
    reply = "reply_to bigint REFERENCES agent_messages ON DELETE CASCADE"
    tables.run(f"ALTER TABLE agent_messages ADD {reply}")
    for name in "abcd":
        tables.say(name, "one", "two")
    tables.run("UPDATE agent_messages SET reply_to = id - 1 WHERE message_data = 'two'")
    tables.run("UPDATE agent_messages SET reply_to = 3 WHERE id = 7")
    outcome = tables.prune(*"abc")
    assert reasons(outcome) == {"b": "a row that stays in table agent_messages refers to it"}
    assert [len(tables.said(name)) for name in "abcd"] == [0, 2, 0, 2]


def test_a_session_whose_trigger_would_delete_other_rows_is_left(tables):
    for name in "ab":
        tables.say(name, "one")
    tables.run("CREATE TABLE bills (owner text PRIMARY KEY); INSERT INTO bills VALUES ('b')")
    body = "BEGIN DELETE FROM bills WHERE owner = old.session_id;"
    trigger = "CREATE TRIGGER tidy AFTER DELETE ON agent_sessions FOR EACH ROW"
    if tables.is_postgres:
        function = f"tidy() RETURNS trigger LANGUAGE plpgsql AS $$ {body} RETURN old; END $$"
        tables.run(f"CREATE FUNCTION {function}; {trigger} EXECUTE FUNCTION tidy()")
    else:
        tables.run(f"{trigger} {body} END")
    outcome = tables.prune("a", "b")
    assert reasons(outcome) == {"b": "deleting it would also take other rows from table bills"}
    assert (outcome.sessions, tables.run("SELECT * FROM bills")) == (["a"], [("b",)])
    assert tables.said("b") == ["one"]


def test_a_full_text_index_must_follow_by_its_triggers(sqlite):
    sqlite.say("a", "needle")
    sqlite.run(
        """CREATE VIRTUAL TABLE words USING fts5(message_data, content=agent_messages,
                                                 content_rowid=id);
           INSERT INTO words (words) VALUES ('rebuild')"""
    )
    assert "full-text index words" in reasons(sqlite.prune("a"))["a"]
    sqlite.run(
        """CREATE TRIGGER goes AFTER DELETE ON agent_messages BEGIN
               INSERT INTO words (words, rowid, message_data)
               VALUES ('delete', old.id, old.message_data); END;
           CREATE TRIGGER comes AFTER INSERT ON agent_messages BEGIN
               INSERT INTO words (rowid, message_data) VALUES (new.id, new.message_data); END"""
    )
    assert sqlite.prune("a").sessions == ["a"]
    assert sqlite.run("SELECT rowid FROM words('needle')") == []
    sqlite.restore("a")
    assert sqlite.run("SELECT * FROM words('needle')") == [("needle",)]


def test_a_locked_database_leaves_every_session_after_one_wait(tables, monkeypatch):
    for module in (sqlite_database, postgres_database):
        monkeypatch.setattr(module, "LOCK_WAIT_SECONDS", 0.05)
    for name in "ab":
        tables.say(name, "one")
    lock = "BEGIN; LOCK agent_messages IN SHARE MODE" if tables.is_postgres else "BEGIN IMMEDIATE"
    with closing(tables.connect()) as other:
        outcome = tables.plan("a", "b").apply(on_step("Removing", lambda: other.execute(lock)))
    assert [why.partition(":")[0] for why in reasons(outcome).values()] == [
        "the database is busy"
    ] * 2
    assert tables.said("a") == ["one"]


def test_a_locked_row_leaves_only_its_session(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres_database, "_ROW_LOCK_SECONDS", 0.02)
    tables = ChatTables(postgres, tmp_path)
    for name in "abc":
        tables.say(name, "one")
    with closing(tables.connect()) as other:
        other.execute("BEGIN; SELECT FROM agent_sessions WHERE session_id = 'b' FOR UPDATE")
        outcome = tables.prune(*"abc")
    assert reasons(outcome) == {"b": "another transaction has locked its rows"}
    assert [len(tables.said(name)) for name in "abc"] == [0, 1, 0]


@pytest.mark.slow
def test_the_work_grows_in_step_with_the_sessions_where_an_index_is_missing(tmp_path, monkeypatch):
    steps = []

    def count_steps(db):
        db.set_progress_handler(lambda: bool(steps.append(1)), 100)

    def work(sessions):
        (folder := tmp_path / str(sessions)).mkdir()
        tables = ChatTables(folder / "chat.db", folder)
        tables.run(
            f"""WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {sessions})
                INSERT INTO agent_sessions SELECT i, '2020-01-01', '2020-01-01' FROM n;
                INSERT INTO agent_messages (session_id)
                SELECT session_id FROM agent_sessions, json_each('{[0] * 20}')"""
        )
        names = list(map(str, range(0, sessions, 2)))
        steps.clear()
        assert len(tables.prune(*names).sessions) == len(tables.restore(*names).sessions) > 0
        assert not tables.restore(*names).sessions
        return len(steps)

    monkeypatch.setattr(apsw, "connection_hooks", [count_steps])
    assert work(80) < 4.6 * work(20)

"""The rules of frameworks' session stores, on databases that those frameworks wrote."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.pruning import ids_in, new_archive, prune, restore

from agentfootprint.frameworks.sessions.catalog import find_sessions

OPENAI, AGNO_2, AGNO_3 = "file-qa/openai-agents", "file-qa/agno", "current/agno-25"
ADK, PYDANTIC = "current/google-adk-25", "current/pydantic-ai-25"
TENANT = json.dumps({"tenant": "acme"})


@pytest.fixture
def changed(stores, tmp_path):
    """Gives the database of a copy of a store, after running a script on it."""

    def change(name, script=""):
        store = shutil.copytree(stores / name, tmp_path / "store")
        (database,) = (path for path in store.rglob("*") if path.suffix in (".db", ".sqlite"))
        with closing(sqlite3.connect(database)) as db:
            db.executescript(script)
        return database

    return change


@pytest.mark.parametrize(
    ("name", "of_no_session"),
    [
        (OPENAI, {"sqlite_sequence"}),
        (AGNO_2, {"agno_schema_versions"}),
        (AGNO_3, {"agno_schema_versions"}),
        (ADK, {"adk_internal_metadata", "app_states", "user_states"}),
        (PYDANTIC, set()),
    ],
)
def test_a_session_has_every_row_but_those_that_outlive_it(changed, name, of_no_session):
    database = changed(name)
    (session,) = find_sessions(database).sessions
    with closing(sqlite3.connect(database)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        counts = {t: db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for (t,) in tables}
    owned = {
        table: count for table, count in counts.items() if count and table not in of_no_session
    }
    assert {part.rule.table: part.count for part in session.parts} == owned
    assert session.last > 1_700_000_000


@pytest.mark.parametrize(
    ("name", "script"),
    [
        (AGNO_2, f"UPDATE agno_sessions SET metadata = '{json.dumps(TENANT)}'"),
        (AGNO_3, f"UPDATE agno_sessions SET metadata = '{TENANT}'"),
        (ADK, f"UPDATE sessions SET state = '{TENANT}'"),
        (PYDANTIC, f"UPDATE conversation_records SET metadata = '{TENANT}'"),
    ],
)
def test_the_applications_metadata_is_read(changed, name, script):
    (session,) = find_sessions(changed(name, script)).sessions
    assert session.metadata["tenant"] == "acme"


@pytest.mark.parametrize(
    ("name", "script", "table"),
    [
        (OPENAI, "ALTER TABLE agent_messages RENAME TO items", "agent_messages"),
        (OPENAI, "CREATE TABLE titles (of REFERENCES agent_sessions)", "titles"),
        (AGNO_3, "ALTER TABLE agno_sessions RENAME TO chats", "agno_sessions"),
        (AGNO_3, "ALTER TABLE agno_runs RENAME run_id TO id", "agno_runs"),
        (ADK, "ALTER TABLE events RENAME session_id TO thread", "events"),
        (
            PYDANTIC,
            "ALTER TABLE conversation_entries RENAME parent_id TO up",
            "conversation_entries",
        ),
    ],
)
def test_a_schema_that_is_only_partly_known_is_not_listed(changed, name, script, table):
    catalog = find_sessions(changed(name, script))
    (warning,) = catalog.warnings
    assert catalog.sessions == [] and f"table {table} " in warning


def dump(database):
    with closing(sqlite3.connect(database)) as db:
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        return sorted(db.iterdump())


def count(database, table):
    return sum(line.startswith(f'INSERT INTO "{table}"') for line in dump(database))


def test_a_pydantic_ai_fork_keeps_the_entries_and_messages_that_it_shares(changed, tmp_path):
    entry = "(SELECT id FROM conversation_entries ORDER BY rowid LIMIT 1 OFFSET {})".format
    database = changed(
        PYDANTIC,
        f"""INSERT INTO conversation_entries SELECT 'again', {entry(9)}, kind, sha256
                FROM conversation_entries WHERE id = {entry(50)};
            INSERT INTO conversation_records VALUES ('fork', 'r', 'again', NULL, 1.7e9, '', '', '');
            INSERT INTO conversation_branches VALUES ('fork', {entry(19)});""",
    )
    before, archive = dump(database), new_archive(tmp_path)
    tables = ("conversation_entries", "conversation_messages")
    prune(database, archive, "session-1")
    assert [count(database, table) for table in tables] == [21, 21]
    prune(database, archive, "fork")
    assert [count(database, table) for table in tables] == [0, 0]
    restore(database, archive, "session-1")
    assert [count(database, table) for table in tables] == [100, 100]
    restore(database, archive, "fork")
    assert dump(database) == before


def test_agnos_offloaded_results_go_with_their_session_and_other_files_stay(changed, tmp_path):
    """These tables have some of the columns in Agno's source. Agno did not write them."""
    database = changed(
        AGNO_3,
        """CREATE TABLE agno_tool_results (result_id, namespace, path, session_id);
           CREATE TABLE agno_fs (namespace, path, content);
           INSERT INTO agno_tool_results VALUES ('r', 'n', 'results/run/r.txt', 'session-1');
           INSERT INTO agno_fs VALUES ('n', 'results/run/r.txt', 'big'), ('notes', 'a.md', '');""",
    )
    before, archive = dump(database), new_archive(tmp_path)
    prune(database, archive, "session-1")
    assert (ids_in(database), count(database, "agno_fs")) == ([], 1)
    restore(database, archive, "session-1")
    assert dump(database) == before

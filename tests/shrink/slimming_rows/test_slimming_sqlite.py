"""Any SQLite database: its forecast, what is left alone, and an undo to the byte."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager

import apsw
import pytest
from support.prunable import execute
from support.slimmable_databases import files_in, make_database, planned, rows_in, undo, why_left

from agentfootprint import Archive
from agentfootprint.frameworks.slim_rules import DeleteRows, RewriteCells
from agentfootprint.shrink.holders.rows import sqlite_database
from agentfootprint.shrink.slimming import plan
from agentfootprint.shrink.slimming.rows import edits

_PROGRAM = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    print(db.execute(line).fetchall(), flush=True)"""


@contextmanager
def another_program(database):
    """Gives a function that has it run a statement."""
    command = [sys.executable, "-S", "-c", _PROGRAM, database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as app:

        def run(statement):
            print(statement, file=app.stdin, flush=True)
            return app.stdout.readline().strip()

        run("SELECT count(*) FROM notes")
        yield run


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sqlite_database, "LOCK_WAIT_SECONDS", 0.02)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("delete", "logs_2.sqlite"), ("wal", "app.db"), ("killed", "logs_2.sqlite"), ("killed", "x")],
)
def test_it_frees_what_was_foreseen_and_comes_back_byte_for_byte(store, archive, mode, name):
    database = make_database(store, mode, name)
    files, rows = files_in(store), rows_in(database)
    slim = planned(database if name == "x" else store, archive)
    assert files_in(store) == files

    outcome = slim.apply()
    assert (outcome.left, outcome.failures) == ([], [])
    assert outcome.before - outcome.after == pytest.approx(slim.frees, abs=4096)
    assert outcome.after < outcome.before * 0.7
    assert rows_in(database) == (rows | {"logs": []} if name.startswith("logs") else rows)
    assert planned(store).changed == []

    assert undo(store, archive).changed == [name]
    assert files_in(store) == files
    assert "as it was" in why_left(undo(store, archive))


def test_a_checkpoint_that_grows_the_main_file_is_foreseen(store):
    database = make_database(store, "killed", "app.db")
    with closing(apsw.Connection(str(database))) as db:
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.execute("CREATE TABLE plain (x); INSERT INTO plain (rowid, x) VALUES (7, 1)")
    main, slim = database.stat().st_size, planned(store)
    outcome = slim.apply()
    assert "table plain, which has no other key" in why_left(outcome)
    assert slim.frees == outcome.before - outcome.after
    assert slim.room == database.stat().st_size - main > 0
    assert execute(database, "SELECT rowid FROM plain") == [(7,)]


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        ("CREATE VIRTUAL TABLE found USING fts5(body, content=notes)", "a full-text index"),
        ("CREATE INDEX sorted ON notes (name COLLATE own)", "the collation own"),
    ],
)
def test_it_says_why_it_does_not_vacuum(store, schema, why):
    with closing(apsw.Connection(str(make_database(store, "delete", "app.db")))) as db:
        db.create_collation("own", lambda a, b: (a < b) - (a > b))
        db.execute(schema)
    files = files_in(store)
    assert why in why_left(planned(store).apply())
    assert files_in(store) == files


def test_the_vacuum_can_be_skipped(store):
    database = make_database(store, "delete")
    outcome = planned(store, skip=["sqlite-free-space"]).apply()
    assert outcome.after == outcome.before
    assert (rows_in(database)["logs"], outcome.reusable > 150_000) == ([], True)


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TRIGGER also AFTER DELETE ON logs BEGIN DELETE FROM notes; END",
        "CREATE TABLE marks (log REFERENCES logs ON DELETE CASCADE)",
        "CREATE VIRTUAL TABLE found USING fts5(body, content=logs, content_rowid=id)",
    ],
)
def test_rows_on_which_something_else_depends_stay(store, schema):
    database = make_database(store, "delete")
    execute(database, schema)
    rows = rows_in(database)
    assert "logs" in why_left(planned(store).apply())
    assert rows_in(database) == rows


@pytest.mark.parametrize("is_archived", [True, False])
def test_a_write_since_the_plan_leaves_every_row(store, archive, is_archived):
    database = make_database(store, "wal")
    slim = planned(store, archive if is_archived else None)
    execute(database, "UPDATE logs SET ts = 1e12 WHERE id = 3")
    assert "after the plan" in why_left(slim.apply())
    assert len(rows_in(database)["logs"]) == 60


@pytest.mark.slow
def test_a_write_between_two_transactions_ends_the_work(store, monkeypatch):
    database = make_database(store, "wal")
    monkeypatch.setattr(edits, "BATCH_ROWS", 20)
    batches = edits.Edits.batches
    with another_program(database) as run:

        def interrupted(self):
            for batch in batches(self):
                yield batch
                run("UPDATE logs SET ts = 1e12")

        monkeypatch.setattr(edits.Edits, "batches", interrupted)
        assert "only a part" in why_left(planned(store).apply())
        assert run("SELECT count(*) FROM logs") == "[(40,)]"


@pytest.mark.slow
@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_beside_a_running_program(store, archive, mode):
    database = make_database(store, mode)
    with another_program(database) as run:
        run("BEGIN IMMEDIATE")
        outcome = planned(store, archive).apply()
        assert ("busy" in why_left(outcome), outcome.failures) == (True, [])
        run("ROLLBACK")
        assert planned(store, archive).apply().left == []
        assert "has it open" in why_left(undo(store, archive))
        assert run("SELECT count(*) FROM logs") == "[(0,)]"
    assert undo(store, archive).failures == []
    assert len(rows_in(database)["logs"]) == 60


@pytest.mark.slow
@pytest.mark.usefixtures("impatient")
def test_the_lock_stops_an_undo_under_a_program_that_cannot_be_seen(store, archive, monkeypatch):
    database = make_database(store, "killed")
    planned(store, archive).apply()
    monkeypatch.setattr("psutil.Process.open_files", lambda _: [])
    with another_program(database) as run:
        assert "has it open" in why_left(undo(store, archive))
        assert run("SELECT count(*) FROM logs") == "[(0,)]"


@pytest.mark.parametrize(
    "write",
    [
        "UPDATE notes SET body = '' WHERE name = '0001'",
        "CREATE INDEX bodies ON notes (body)",
        "PRAGMA user_version = 2",
    ],
)
def test_an_undo_never_overwrites_a_later_write(store, archive, write):
    database = make_database(store, "wal")
    planned(store, archive).apply()
    execute(database, write)
    files = files_in(store)
    assert "changed or gone since the slim" in undo(store, archive).failures[0]
    assert files_in(store) == files


def test_cells_are_rewritten_and_a_deletion_wins(store, archive, monkeypatch):
    def shortened(sql, _):
        return (((name,), json.dumps(name)) for (name,) in sql.stream("SELECT name FROM notes"))

    common = {"removes": "", "price": "", "proved_on": (), "table": "notes", "columns": "body"}
    rules = [
        RewriteCells(name="short", key="name", column="body", rewrite=shortened, **common),
        DeleteRows(name="gone", key="name", choose=lambda *_: [("0000",), ("none",)], **common),
    ]
    monkeypatch.setattr(plan, "rules_without", lambda _: dict.fromkeys(rules, "app"))
    monkeypatch.setattr(edits, "BATCH_ROWS", 4)
    database = make_database(store, "delete", "app.db")
    files, slim = files_in(store), planned(store, archive)
    outcome = slim.apply()
    assert {"short": 9, "gone": 1}.items() <= {use.name: use.items for use in slim.rules}.items()
    assert outcome.before - outcome.after == pytest.approx(slim.frees, abs=4096)
    assert rows_in(database)["notes"] == [(f"{n:04}", f'"{n:04}"') for n in range(1, 10)]
    undo(store, archive)
    assert files_in(store) == files


def test_a_damaged_database_is_left_and_the_others_are_slimmed(store):
    damaged = make_database(store, "delete", "a.db")
    damaged.write_bytes(cut := damaged.read_bytes()[:50_000])
    make_database(store, "delete", "b.db")
    outcome = planned(store).apply()
    assert ([each.name for each in outcome.left], outcome.changed) == (["a.db"], ["b.db"])
    assert damaged.read_bytes() == cut

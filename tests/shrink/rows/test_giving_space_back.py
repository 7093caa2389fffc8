"""What a dry run foresees comes back, and a database that keeps its space says why."""

import random
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import apsw
import pytest
from support.chat_tables import ChatTables
from support.old_threads import write_threads

from agentfootprint import plan_prune
from agentfootprint.cli.main import run
from agentfootprint.core.errors import UsageError
from agentfootprint.shrink.holders import sqlite as sqlite_holder

NAMES = [f"session-{number}" for number in range(10)]


def fill(tables, count, sizes):
    """The sessions take turns, so that each one's rows lie among the others'."""
    draw = random.Random(0)
    texts = (draw.randbytes(draw.randint(*sizes) // 2).hex() for _ in range(count))
    rows = ", ".join(f"('{NAMES[at % 10]}', '{text}')" for at, text in enumerate(texts))
    sessions = ", ".join(f"('{name}', '2020-01-01', '2020-01-01')" for name in NAMES)
    tables.run(
        f"""CREATE INDEX by_session ON agent_messages (session_id, id);
            INSERT INTO agent_sessions VALUES {sessions};
            INSERT INTO agent_messages (session_id, message_data) VALUES {rows}"""
    )


@contextmanager
def held_open(path):
    program = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); "
    program += "print(db.execute('PRAGMA schema_version').fetchall(), flush=True); input()"
    command = [sys.executable, "-c", program, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield
        process.communicate(b"\n")


@pytest.mark.parametrize(
    ("settings", "count", "sizes", "going"),
    [
        ("", 8000, (2, 60), 3),
        ("", 400, (2050, 2200), 2),
        ("PRAGMA journal_mode = wal", 100, (100, 40_000), 1),
        ("PRAGMA page_size = 512", 1000, (10, 1500), 9),
        ("PRAGMA auto_vacuum = full", 1000, (10, 3000), 4),
        ("PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = wal", 1000, (500, 900), 5),
    ],
)
def test_sqlite_frees_what_was_foreseen(tmp_path, settings, count, sizes, going):
    place = tmp_path / "chat.db"
    with closing(apsw.Connection(str(place))) as db:
        db.execute(f"{settings}; CREATE TABLE other (id PRIMARY KEY) WITHOUT ROWID").fetchall()
    fill(tables := ChatTables(place, tmp_path), count, sizes)
    before, plan = place.stat().st_size, tables.plan(*NAMES[:going])
    assert before - plan.frees <= plan.room < before  # VACUUM writes what stays, to a journal.
    assert not plan.apply().notes
    assert before - place.stat().st_size == pytest.approx(plan.frees, rel=0.1)
    assert plan.frees > before * going / 20


def test_a_trim_frees_what_was_foreseen(tmp_path):
    place = write_threads(tmp_path / "threads.db", dict.fromkeys("ab", 0), rounds=6)
    plan = plan_prune(place, archive=None, keep_checkpoints=4)
    outcome = plan.apply()
    assert outcome.before - outcome.after == pytest.approx(plan.frees, rel=0.1)
    assert outcome.after < outcome.before / 2


@pytest.mark.parametrize(
    ("count", "sizes"), [(10_000, (2, 60)), (1500, (10, 3000)), (150, (9000, 40_000))]
)
def test_postgres_can_reuse_what_was_foreseen(postgres, tmp_path, count, sizes):
    def packed_size():
        tables.run("VACUUM FULL ANALYZE agent_messages")
        return tables.run("SELECT pg_total_relation_size('agent_messages')")[0][0]

    fill(tables := ChatTables(postgres, tmp_path), count, sizes)
    before = packed_size()
    outcome = tables.prune(*NAMES[:6])
    assert before - packed_size() == pytest.approx(outcome.reusable, rel=0.1)
    assert 'VACUUM "public"."agent_messages", "public"."agent_sessions"' in outcome.notes[0]


@pytest.mark.parametrize(
    ("schema", "dependant"),
    [
        ("CREATE VIRTUAL TABLE words USING fts5(text, content=notes)", "a full-text index"),
        ("CREATE TRIGGER t AFTER INSERT ON notes BEGIN SELECT new.rowid; END", "trigger t"),
        ("", "table notes"),
    ],
)
def test_rowids_that_something_may_depend_on_are_kept(sqlite, schema, dependant):
    fill(sqlite, 100, (3000, 4000))
    sqlite.run(f"CREATE TABLE notes (text); INSERT INTO notes (rowid) VALUES (7); {schema}")
    plan = sqlite.plan(*NAMES[:5])
    outcome = plan.apply()
    assert (plan.frees, outcome.after) == (0, outcome.before)
    assert sqlite.run("SELECT rowid FROM notes") == [(7,)]
    for notes in (plan.preview().notes, outcome.notes):
        assert [dependant in note for note in notes] == [True]


def test_without_room_the_space_comes_back_when_there_is_some(sqlite, monkeypatch):
    fill(sqlite, 100, (3000, 4000))
    usage = shutil.disk_usage(sqlite.place)._replace(free=50_000)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        first = sqlite.prune(*NAMES[:5])
    assert first.after == first.before
    assert "VACUUM needs 2" in first.notes[0]
    again = sqlite.prune(*NAMES[:5])
    assert (again.sessions, again.after < first.after * 0.6) == ([], True)


def test_a_long_vacuum_waits_until_the_program_has_stopped(sqlite, monkeypatch):
    monkeypatch.setattr(sqlite_holder, "QUICK_VACUUM_BYTES", 100_000)
    sqlite.run("PRAGMA journal_mode = wal")
    fill(sqlite, 100, (3000, 4000))
    sqlite_holder._files_of_others.cache_clear()
    with held_open(sqlite.place):
        first = sqlite.prune(*NAMES[:5])
    assert (len(first.sessions), first.after) == (5, first.before)
    assert "would hold up the program that has it open" in first.notes[0]
    sqlite_holder._files_of_others.cache_clear()
    assert sqlite.prune(*NAMES[:5]).after < first.after * 0.6


def test_a_prune_that_was_killed_in_a_transaction_is_finished_by_the_next(sqlite):
    fill(sqlite, 100, (3000, 4000))
    killed = """import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.execute("PRAGMA cache_size = 1")
db.execute("UPDATE agent_messages SET message_data = ''")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed, sqlite.place], check=True)
    assert sqlite.place.with_name("chat.db-journal").exists()
    with pytest.raises(UsageError, match="mid-transaction"):
        sqlite.plan(NAMES[0])  # As a dry run, which changes no file.
    assert run(["prune", str(sqlite.place), "--session", NAMES[0], "--no-archive", "--yes"]) == 0
    assert not sqlite.said(NAMES[0])
    assert all(sqlite.said(NAMES[5]))

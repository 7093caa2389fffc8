"""Scrubbing clears every byte of deleted rows, and changes nothing that a query can see."""

import random
import sqlite3
from contextlib import closing

import apsw
import pytest
from support.erasing import files_with

from agentfootprint.shrink.erasing import scrubbing
from agentfootprint.shrink.erasing.scrubbing import scrub_database

MARKER = "zqxsecret"


def connect(path, *pragmas):
    db = sqlite3.connect(path, isolation_level=None)
    for pragma in ("secure_delete = 0", "synchronous = 0", *pragmas):
        db.execute(f"PRAGMA {pragma}")
    return db


def fill_and_delete(db, seed=0):
    """Rows of all sizes, under indexes that depend on their implicit rowids."""
    noise = random.Random(seed)
    db.executescript("""
        CREATE TABLE notes (gone, body); CREATE INDEX by_body ON notes (body);
        CREATE VIRTUAL TABLE five USING fts5(body, content=notes);
        CREATE VIRTUAL TABLE four USING fts4(body);
        CREATE TRIGGER added AFTER INSERT ON notes BEGIN
            INSERT INTO five (rowid, body) VALUES (new.rowid, new.body);
            INSERT INTO four (docid, body) VALUES (new.rowid, new.body); END;
        CREATE TRIGGER deleted AFTER DELETE ON notes BEGIN
            INSERT INTO five (five, rowid, body) VALUES ('delete', old.rowid, old.body);
            DELETE FROM four WHERE docid = old.rowid; END;
        BEGIN""")
    for _ in range(120):
        gone = noise.random() < 0.5
        body = f"{MARKER if gone else 'kept'} " * noise.choice([1, 7, 90, 1100]) + str(
            noise.random()
        )
        db.execute("INSERT INTO notes VALUES (?, ?)", (gone, body))
    db.execute("COMMIT")
    db.execute("DELETE FROM notes WHERE gone")


def seen(db):
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    queries = [f"SELECT rowid, body FROM {t} WHERE {t} MATCH 'kept'" for t in ("four", "five")]
    return [db.execute(query).fetchall() for query in ("SELECT rowid, * FROM notes", *queries)]


@pytest.mark.parametrize(
    "pragmas",
    [
        ["journal_mode = persist"],
        ["page_size = 512", "journal_mode = wal"],
        ["page_size = 65536", "auto_vacuum = incremental"],
    ],
)
def test_no_byte_of_a_deleted_row_stays(pragmas, tmp_path):
    path = tmp_path / "a.db"
    with closing(connect(path, *pragmas)) as db:
        fill_and_delete(db, seed=str(pragmas))
        before = seen(db)
    with closing(apsw.Connection(str(path))) as db:
        db.execute("ANALYZE")
    assert files_with(path, MARKER)
    assert scrub_database(path) == []
    assert files_with(path, MARKER) == []
    with closing(connect(path)) as db:
        assert seen(db) == before


def test_a_running_program_does_not_write_its_cached_pages_back(tmp_path):
    path = tmp_path / "a.db"
    with closing(apsw.Connection(str(path))) as db:
        db.execute("PRAGMA journal_mode = wal; CREATE TABLE t (body)").fetchall()
        db.execute("INSERT INTO t VALUES (?), ('kept')", (MARKER * 20,))
        db.execute("DELETE FROM t WHERE body <> 'kept'")
        assert scrub_database(path) == []
        db.execute("INSERT INTO t VALUES ('new')")
        assert files_with(path, MARKER) == []


def test_a_log_that_a_reader_holds_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(scrubbing, "_CHECKPOINT_WAIT_MILLISECONDS", 1)
    path = tmp_path / "a.db"
    with closing(apsw.Connection(str(path))) as db:
        db.execute("PRAGMA journal_mode = wal; CREATE TABLE t (body)").fetchall()
        db.execute("BEGIN; SELECT * FROM t").fetchall()
        (why,) = scrub_database(path)
    assert "its log, which a program is using" in why


def test_a_damaged_list_of_free_pages_is_not_followed(tmp_path):
    path = tmp_path / "a.db"
    with closing(connect(path)) as db:
        db.executescript("CREATE TABLE t (body); INSERT INTO t VALUES ('kept')")
    data = bytearray(path.read_bytes())
    data[32:40] = (2).to_bytes(4) + (1).to_bytes(4)  # The table's own page.
    path.write_bytes(data)
    (why,) = scrub_database(path)
    assert "damaged" in why and path.read_bytes() == data

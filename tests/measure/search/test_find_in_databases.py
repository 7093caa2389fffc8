import random
from contextlib import closing

import apsw
import pytest
from msgspec.structs import replace

from agentfootprint import find
from agentfootprint.shrink.finding import api


def counts(store, **query):
    found = find(store, isolate=False, jobs=1, **query)
    assert found.complete, found.unsearched
    return {match.place.partition(", ")[2]: match.count for match in found.matches}


@pytest.fixture
def db(tmp_path):
    with closing(apsw.Connection(str(tmp_path / "state.db"))) as connection:
        for name, value in {"secure_delete": 0, "synchronous": 0, "page_size": 512}.items():
            connection.pragma(name, value)
        yield connection


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le", "UTF-16be"])
def test_a_deleted_value_is_found_across_its_pages(db, tmp_path, encoding):
    db.execute(f"PRAGMA encoding='{encoding}'; CREATE TABLE t (a); CREATE TABLE spare (a)")
    db.execute("INSERT INTO t VALUES ('stays'), (?)", ("." * 9 + "Zoë Marker " * 300,))
    db.execute("INSERT INTO spare VALUES (1), (zeroblob(600))")
    assert counts(tmp_path, text="Zoë Marker") == {"table t": 300}
    # The first page to be freed is overwritten with the list of the others.
    db.execute("DELETE FROM spare WHERE rowid = 2; DELETE FROM t WHERE rowid = 2")
    found = counts(tmp_path, text="Zoë Marker")
    assert set(found) - {"the unused space of a page"} == {"a free page"}
    assert sum(found.values()) == 300


@pytest.mark.parametrize(
    ("mode", "place"),
    [("WAL", "an old frame of the write-ahead log"), ("PERSIST", "the rollback journal")],
)
def test_a_row_is_found_in_a_sidecar(db, tmp_path, mode, place):
    db.execute(f"PRAGMA journal_mode={mode}; PRAGMA secure_delete=ON").fetchall()
    db.execute("CREATE TABLE t (a); INSERT INTO t VALUES ('marker'); DELETE FROM t")
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.close()
    assert counts(tmp_path, text="marker") == {place: 1}


@pytest.mark.parametrize(
    "module",
    [
        "fts5(a)",
        "fts5(a, tokenize='trigram')",
        "fts5(a, tokenize='porter unicode61 remove_diacritics 2', prefix=2)",
        "fts5(a, detail=none)",
        "fts4(a)",
        "fts4(a, order=desc, tokenize=porter)",
    ],
)
def test_a_deleted_phrase_is_found_in_a_full_text_index(db, tmp_path, module):
    rng = random.Random(1)
    db.execute(f"CREATE VIRTUAL TABLE notes USING {module}")
    if module.startswith("fts5"):
        db.execute("INSERT INTO notes (notes, rank) VALUES ('pgsz', 64)")
    others = [f"{rng.choice(['Ada', 'Lovelace'])} wrote note{n}" for n in range(200)]
    with db:
        rows = [*others, "for Ada Lovelace", *others, "by Ada Lovelace"]
        db.executemany("INSERT INTO notes VALUES (?)", zip(rows))
    db.execute("VACUUM")
    assert counts(tmp_path, text="Ada Lovelace") == {"table notes_content": 2}
    db.execute("DELETE FROM notes WHERE a LIKE '%Ada Lovelace'; VACUUM")
    index = "table notes, words that only its full-text index holds"
    assert counts(tmp_path, text="Ada Lovelace") == {index: 2}
    db.execute("INSERT INTO notes (notes) VALUES ('rebuild'); VACUUM")
    assert counts(tmp_path, text="Ada Lovelace") == {}


def test_a_journal_with_several_headers_is_searched_whole(db, tmp_path):
    db.pragma("journal_mode", "PERSIST")
    db.execute("CREATE TABLE t (a)")
    with db:
        db.executemany("INSERT INTO t VALUES (?)", [("marker" * 20,)] * 300)
    db.pragma("synchronous", 1)
    db.pragma("cache_size", 10)  # Each time that it spills, a new header is written.
    db.execute("UPDATE t SET a = upper(a)")
    stored = (tmp_path / "state.db-journal").read_bytes().count(b"marker")
    assert counts(tmp_path, text="marker")["the rollback journal"] == stored >= 6000


def test_slices_give_what_the_whole_does(db, tmp_path, monkeypatch):
    db.execute("CREATE TABLE t (marker DEFAULT 'a marker')")
    with db:
        db.executemany("INSERT INTO t VALUES (?)", ((f"marker {n}",) for n in range(500)))
    db.execute("DELETE FROM t WHERE rowid % 5 = 0")
    whole = counts(tmp_path, regex="marker")
    monkeypatch.setattr(api, "SETTINGS", replace(api.SETTINGS, part_bytes=2000))
    assert (whole["table t"], whole["table sqlite_schema"]) == (400, 2)
    assert counts(tmp_path, regex="marker") == whole

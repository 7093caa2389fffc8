"""The parts that decide what is read: each must divide a store without gap or overlap."""

import io
import random
import sqlite3
from contextlib import closing, contextmanager

import pytest

from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.sampling import lines
from agentfootprint.measure.sampling.rows import RowFinder
from agentfootprint.measure.sampling.runs import GROUPS, Run, weigh, weights_without
from agentfootprint.measure.sampling.survey import Survey, SurveyedRow, opened
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import Folder
from agentfootprint.sources.records import Limits
from agentfootprint.sources.sqlite.btree import PageReader, walk
from agentfootprint.sources.sqlite.rows import count_pages


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_every_byte_is_in_one_run_of_whole_lines(ending, monkeypatch):
    monkeypatch.setattr(lines, "LARGEST_RECORD", 150)
    rng = random.Random(1)
    data = ending.join(b"x" * rng.choice([0, 3, 20, 90, 200]) for _ in range(40))
    finder = lines.LineFinder(io.BytesIO(data), (0, len(data)))
    runs = [finder.run_at(offset, 64) for offset in range(len(data))]
    for run in set(runs):
        start, end = run.span
        assert runs[start:end] == [run] * (end - start)
        assert runs.count(run) == end - start
        assert end == len(data) or data[:end].endswith(ending)
        assert run.is_oversized == (b"x" * 200 in data[start:end])


def test_runs_stand_for_their_stratum_and_a_giant_for_itself():
    giant = Run(Tally(8), {"f": 800}, list(range(16)))
    small = [Run(Tally(8), {"f": size}, [16 + at]) for at, size in enumerate([5, 10, 20, 25])]
    weigh([giant, *small], 1000)
    assert [run.weight for run in (giant, *small)] == [1, 10, 5, 2.5, 2]
    for group in range(GROUPS + 1):
        assert weights_without([giant, *small], group) @ [800, 5, 10, 20, 25] == pytest.approx(1000)


@contextmanager
def surveyed(path, pages=100_000):
    (whole,) = with_sidecars(list(Folder(path).files()))
    with opened(whole) as (db, reader):
        yield db, Survey(db, reader, pages, random.Random(0))


def write_mixed(db, rng, count=150):
    db.executescript("""
        CREATE TABLE "a b" (n INTEGER PRIMARY KEY, text, more); CREATE INDEX i ON "a b" (text);
        CREATE TABLE keyed (name TEXT, n, value, PRIMARY KEY (name, n)) WITHOUT ROWID;
        CREATE TABLE empty (x);""")
    for n in range(count):
        text = "x" * int(rng.expovariate(1 / rng.choice([20, 3000])))
        db.execute('INSERT INTO "a b" VALUES (?, ?, NULL)', (rng.randrange(-(2**62), 2**62), text))
        db.execute("INSERT INTO keyed VALUES (?, ?, ?)", (f"é{n % 7}", n - 50, text))
    db.execute("DELETE FROM keyed WHERE n > 80")
    db.commit()


@pytest.mark.parametrize(
    "pragma",
    [
        "page_size = 512",
        "page_size = 65536",
        "auto_vacuum = 1",
        "journal_mode = WAL",
        "encoding = 'UTF-16le'",
    ],
)
def test_a_survey_of_every_page_agrees_with_sqlite(tmp_path, pragma):
    with closing(sqlite3.connect(tmp_path / "db")) as writer:
        writer.executescript(f"PRAGMA {pragma}; PRAGMA synchronous = OFF")
        write_mixed(writer, random.Random(pragma))
        with surveyed(tmp_path / "db") as (db, survey):
            truth, found = count_pages(db), survey.sizes()[GROUPS]
    assert (found.pages.tables, found.pages.indexes) == (truth.tables, truth.indexes)
    assert {name: size.rows for name, size in found.tables.items()} == {
        "a b": 150,
        "keyed": 131,
        "empty": 0,
    }


def test_a_run_without_row_numbers_starts_at_the_drawn_row(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as writer:
        write_mixed(writer, random.Random(0))
    with surveyed(tmp_path / "db") as (db, survey):
        finder = RowFinder(db, survey, 1)
        drawn = survey.rows_at([at / 50 for at in range(50)])
        keyed = [row for row in drawn if row.table.name == "keyed"]
        assert len(keyed) > 10
        for row in keyed:
            (batch,) = finder.read(finder.run_of(row), Limits())
            assert batch.sizes == [pytest.approx(row.size, abs=8)]


@pytest.mark.parametrize("has_index", [True, False])
def test_every_row_is_in_one_run(tmp_path, has_index):
    rng = random.Random(0)
    with closing(sqlite3.connect(tmp_path / "db")) as writer, writer:
        for table in ("turns", "notes"):
            writer.execute(f"CREATE TABLE {table} (session_id, text)")
            if has_index:
                writer.execute(f"CREATE INDEX of_{table} ON {table} (session_id)")
            rows = [(rng.choice(["a", "a", "b", None, n]), "x" * n * 5) for n in range(60)]
            writer.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
    with surveyed(tmp_path / "db") as (db, survey):
        finder = RowFinder(db, survey, 1000)
        runs = {
            (name, rowid): finder.run_of(SurveyedRow(table, rowid, 1))
            for name, table in survey.tables.items()
            for rowid in range(1, 61)
        }
    assert len({run.key for run in runs.values()}) > 5
    assert any(len(run.rows) == 2 for run in runs.values())
    for run in runs.values():
        members = {(name, rowid) for name, rows in run.rows.items() for rowid in rows[:, 0]}
        assert members == {row for row, other in runs.items() if other.key == run.key}


def test_damaged_pages_end_a_walk_without_an_error(tmp_path):
    rng = random.Random(0)
    with closing(sqlite3.connect(tmp_path / "db")) as writer:
        writer.execute("PRAGMA page_size = 512")
        write_mixed(writer, rng, 40)
    sound = (tmp_path / "db").read_bytes()
    for _ in range(30):
        data = bytearray(sound[: rng.randrange(len(sound))])
        for _ in range(len(data) // 30):
            data[rng.randrange(len(data))] = rng.choice([0, 2, 5, 13, 255])
        visits = list(walk(PageReader(io.BytesIO(data), None, 512), 2, 8, 1000, rng))
        assert len(visits) <= 20 * 17

"""A sample's footprint, held against the full scan's."""

import gzip
import json
import random
import sqlite3
from contextlib import closing

import msgspec
import pytest
from support.files import digest_tree, write_jsonl
from support.samples import holds, sample_of
from support.scans import scan_here

from agentfootprint import Archive, scan
from agentfootprint.core.errors import UsageError
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.sampling.projection import TOO_LARGE


def words(rng, size):
    return rng.randbytes(size // 2).hex(" ", 3).replace("a", "é")


def states(rng, turns):
    messages = [{"role": "user", "content": words(rng, 200)} for _ in range(turns)]
    return [{"messages": messages[: n + 1], "note": words(rng, 150)} for n in range(turns)]


def write_lines(store, sessions=80):
    rng = random.Random(0)
    write_jsonl(store / "all.jsonl", [s for _ in range(sessions) for s in states(rng, 15)])


def write_files(store, sessions=80):
    rng = random.Random(0)
    for session in range(sessions):
        write_jsonl(store / f"{session}.jsonl", states(rng, 15))


def write_interleaved(store, sessions=80):
    """No two neighbouring rows are of one session, as in a busy service."""
    rng = random.Random(0)
    talks = [states(rng, 15) for _ in range(sessions)]
    with closing(sqlite3.connect(store / "db")) as db, db:
        db.execute("CREATE TABLE states (session_id, step, state, PRIMARY KEY (session_id, step))")
        rows = [(n, t, json.dumps(talk[t])) for t in range(15) for n, talk in enumerate(talks)]
        db.executemany("INSERT INTO states VALUES (?, ?, ?)", rows)


def sums_up(rows, total):
    inner = all(sums_up(row.children, row.bytes) for row in rows if row.children)
    return inner and sum(row.bytes for row in rows) == total


@pytest.mark.parametrize("write", [write_lines, write_files, write_interleaved])
def test_it_names_the_cause_from_a_part_of_the_store(tmp_path, write):
    write(tmp_path)
    before = digest_tree(tmp_path)
    full, found = scan_here(tmp_path), sample_of(tmp_path)
    assert digest_tree(tmp_path) == before
    assert found.sample.bytes < full.bytes.total / 2
    assert (found.bytes, found.files) == (full.bytes, full.files)
    assert [(row.name, row.bytes, row.interval) for row in found.breakdown] == [
        (row.name, row.bytes, None) for row in full.breakdown
    ]
    first, truth = found.findings[0], full.findings[0]
    assert (first.kind, first.place) == ("history-resaved", truth.place)
    assert holds(first, truth.bytes)
    assert first.interval.low > truth.bytes / 2
    assert first.frees is None
    assert "at most about" in first.evidence
    assert sums_up(found.breakdown, found.bytes.total)
    assert msgspec.json.decode(msgspec.json.encode(found), type=Footprint) == found


@pytest.mark.slow
@pytest.mark.parametrize("write", [write_lines, write_files, write_interleaved])
def test_intervals_hold_the_full_scans_figures(tmp_path, write):
    write(tmp_path, 150)
    full = scan_here(tmp_path, by="path")
    samples = [sample_of(tmp_path, seed=seed, by=("path",)) for seed in range(10)]
    assert len({found.findings[0].bytes for found in samples}) > 1
    assert sum(holds(found.findings[0], full.findings[0].bytes) for found in samples) >= 9
    counts = [found.sample.intervals["records"] for found in samples]
    assert sum(each.low <= full.records <= each.high for each in counts) >= 9
    for truth in full.breakdown[:2]:
        rows = [row for found in samples for row in found.breakdown if row.name == truth.name]
        assert sum(holds(row, truth.bytes) for row in rows) >= 9


def test_distinct_content_has_no_waste_and_what_is_unknown_is_null(tmp_path):
    rng = random.Random(0)
    write_jsonl(tmp_path / "s", [{"role": "user", "content": words(rng, 900)} for _ in range(600)])
    found = sample_of(tmp_path, 100_000)
    assert [finding.kind for finding in found.findings if finding.recoverable] == []
    unknown = {
        "healthy": found.healthy,
        "duplication.content": found.duplication.content,
        "content": found.content,
        "growth": found.growth,
        "compressibility": found.compressibility.ratio,
        "reconstructability": found.reconstructability.score,
    }
    assert set(unknown.values()) == {None}
    assert unknown.keys() <= found.unavailable.keys()


def test_a_small_store_is_read_whole(tmp_path):
    write_lines(tmp_path, 1)
    found = scan_here(tmp_path, sample=True)
    assert (found.sample, found.parameters["mode"], found.records) == (None, "full", 15)


@pytest.mark.parametrize(
    "option",
    [{"quick": True}, {"show_content": True}, {"inputs": "."}, {"requests": "r"}, {"by": "idle"}],
)
def test_what_needs_every_record_is_refused(tmp_path, option):
    with pytest.raises(UsageError, match="sample"):
        scan(tmp_path, sample=True, **option)


@pytest.mark.slow
def test_the_seed_alone_decides(tmp_path):
    write_lines(tmp_path)
    first, again, other = (sample_of(tmp_path, seed=seed).findings for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.slow
@pytest.mark.parametrize("size", [5_000_000, 40_000_000])
@pytest.mark.parametrize("container", ["lines", "sqlite"])
def test_one_record_that_is_most_of_the_store_is_found(tmp_path, container, size):
    rng = random.Random(0)
    texts = [words(rng, 60) for _ in range(30_000)]
    texts[12_345] = rng.randbytes(size * 3 // 7).hex(" ", 3)
    if container == "lines":
        write_jsonl(tmp_path / "s", [{"text": text} for text in texts])
    else:
        with closing(sqlite3.connect(tmp_path / "db")) as db, db:
            db.executescript("PRAGMA page_size = 512; CREATE TABLE t (text)")
            db.executemany("INSERT INTO t VALUES (?)", zip(texts))
    found = sample_of(tmp_path, by=("path",))
    first = found.findings[0]
    assert first.kind == "giant-record"
    assert holds(first, scan_here(tmp_path).findings[0].bytes)
    assert first.interval.low > 0.8 * size
    assert found.records == pytest.approx(30_000, rel=0.1)
    assert found.breakdown[0].name == ("text" if size < 32e6 else TOO_LARGE)
    assert found.complete == (size < 32e6)


@pytest.mark.slow
def test_a_compressed_file_says_that_only_its_beginning_was_read(tmp_path):
    write_lines(tmp_path, 150)
    plain = tmp_path / "all.jsonl"
    (tmp_path / "all.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
    plain.unlink()
    found = sample_of(tmp_path)
    assert found.findings[0].kind == "history-resaved"
    assert found.records is None
    assert "records" in found.unavailable
    assert any("beginning" in note for note in found.sample.notes)


@pytest.mark.slow
def test_odd_files_keep_every_total_exact(tmp_path):
    write_files(tmp_path)
    write_interleaved(tmp_path)
    rng = random.Random(0)
    (tmp_path / "cut.sqlite").write_bytes((tmp_path / "db").read_bytes()[:1_500_000])
    (tmp_path / "artifact.bin").write_bytes(b"\1" + rng.randbytes(900_000))
    (tmp_path / "empty").touch()
    (tmp_path / "one-line.log").write_text(words(rng, 900_000))
    with (tmp_path / "sparse.log").open("wb") as file:
        file.seek(2_000_000)
        file.write(b"a line of a log\n" * 20_000)
    with closing(sqlite3.connect(tmp_path / "emptied.sqlite")) as db:
        db.executescript("CREATE TABLE t AS SELECT zeroblob(2000000); DELETE FROM t")
    full = scan_here(tmp_path, artifacts=tmp_path / "artifact.bin")
    for by in (
        ("file", "table"),
        ("channel", "file"),
        ("session", "path"),
        ("tool", "age", "type"),
    ):
        found = sample_of(tmp_path, by=by, is_artifact=lambda file: file.name == "artifact.bin")
        assert found.bytes == full.bytes
        assert sums_up(found.breakdown, full.bytes.total)
        assert not found.complete
        assert any("cut.sqlite" in warning for warning in found.warnings)


@pytest.mark.slow
def test_a_large_store_is_sampled_by_workers_while_its_writer_holds_a_transaction(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None, timeout=0)) as db:
        db.executescript("""
            PRAGMA synchronous = OFF;
            CREATE TABLE t AS
            WITH RECURSIVE n (i) AS (VALUES (1) UNION SELECT i + 1 FROM n LIMIT 1400)
            SELECT i, hex(zeroblob(50000)) || ' end' AS body FROM n;
            PRAGMA journal_mode = WAL;
            CREATE TABLE late AS SELECT 'only in the log' AS text;
            BEGIN; DELETE FROM t WHERE i < 10""")
        found = scan(tmp_path / "db", sample=True, seed=3, by="table")
        db.execute("COMMIT")
    assert (found.sample.seed, found.complete, found.records) == (3, True, 1401)
    assert "late" in {row.name for row in found.breakdown}


@pytest.mark.slow
def test_a_snapshot_gives_the_estimate_of_the_same_files_on_disk(tmp_path):
    (store := tmp_path / "store").mkdir()
    write_lines(store, 20)
    write_interleaved(store, 10)
    archive = Archive(tmp_path / "archive")
    archive.add(store)
    local, archived = (sample_of(each).findings[0] for each in (store, archive.snapshot()))
    assert (archived.kind, archived.interval) == (local.kind, local.interval)


@pytest.mark.slow
def test_the_tables_of_a_surveyed_database_have_intervals_that_hold(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        db.execute("PRAGMA page_size = 512")
        for table, count, size in (("a", 60_000, 150), ("b", 8_000, 700)):
            db.execute(f"CREATE TABLE {table} (text)")
            rows = (("x " * (n * 7919 % size),) for n in range(count))
            db.executemany(f"INSERT INTO {table} VALUES (?)", rows)
    truths = {row.name: row.bytes for row in scan_here(tmp_path, quick=True).breakdown[0].children}
    samples = [sample_of(tmp_path, seed=seed) for seed in range(5)]
    rows = [row for found in samples for row in found.breakdown[0].children[:2]]
    assert all(0 < row.interval.high - row.interval.low < row.bytes / 5 for row in rows)
    assert sum(holds(row, truths[row.name]) for row in rows) >= 9

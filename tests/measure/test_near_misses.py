"""For each kind of finding, a store that resembles its cause and must not be given it."""

import base64
import json
import random
import sqlite3
import subprocess
from contextlib import closing

import msgspec
import pytest
from support.files import write_jsonl
from support.known_stores import make_document
from support.scans import scan_here
from support.shapes import noise, write_rows
from support.vector_stores import write_chroma, write_lance

from agentfootprint.measure.findings.kinds.table import KINDS

DAY = 86_400


def talk(n, size=1500):
    return make_document(size, str(n))


def kinds(store):
    return [finding.kind for finding in scan_here(store).findings]


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)


def make_project(folder):
    folder.mkdir(parents=True)
    (folder / "notes.txt").write_text(talk(folder.name, 60_000))
    git("init", "--template=", folder)
    git("-C", folder, "add", ".")
    git("-C", folder, "commit", "-m", "Add notes")
    return folder


def history_resaved(store):
    """Conversations that only begin alike."""
    opening = [{"content": talk("system", 300)}, {"content": talk("task", 300)}]
    runs = [opening + [{"content": talk((run, n))} for n in range(8 + run)] for run in range(10)]
    write_jsonl(store / "s", [{"messages": run} for run in runs])


def repeated_media(store):
    """Many images, each stored once."""
    images = [b"\x89PNG\r\n\x1a\n" + random.Random(n).randbytes(30_000) for n in range(20)]
    write_jsonl(store / "s", [{"x": base64.b64encode(image).decode()} for image in images])


def no_retention(store):
    """A busy month, after a few much older records."""
    days = [0, 1, 2, *range(300, 325)]
    write_jsonl(store / "s", [{"timestamp": 1.7e9 + n * DAY, "text": talk(n)} for n in days])


def forked_copies(store):
    """Sessions that share nothing but their first record."""
    for session in "abc":
        own = [{"text": talk((session, n))} for n in range(20)]
        write_jsonl(store / session, [{"text": talk("system")}, *own])


def streaming_updates(store):
    """The same events, but each is about a part of its own."""
    with closing(sqlite3.connect(store / "s")) as db, db:
        db.execute("CREATE TABLE event (id, aggregate_id, seq, type, data)")
        for n in range(60):
            part = {"id": f"prt_{n}", "type": "text", "text": talk(n)}
            data = json.dumps({"sessionID": "ses_1", "part": part}, separators=(",", ":"))
            row = (f"evt_{n}", "ses_1", n, "message.part.updated.1", data)
            db.execute("INSERT INTO event VALUES (?, ?, ?, ?, ?)", row)


def orphans(store):
    """Index folders that are all in use."""
    write_chroma(store, live=3, deleted=0)


def old_versions(store):
    """Versions that only add, so that the latest needs every file."""
    write_lance(store, "a", "ab", "abc")


def free_pages(store):
    """A tenth of the rows were deleted."""
    with closing(sqlite3.connect(store / "s")) as db, db:
        db.execute("CREATE TABLE t (body)")
        db.executemany("INSERT INTO t VALUES (?)", [(talk(n),) for n in range(100)])
        db.execute("DELETE FROM t WHERE rowid > 90")


def large_wal(store):
    """A log that holds only the latest few writes."""
    with closing(sqlite3.connect(store.parent / "live", isolation_level=None)) as db:
        db.execute("CREATE TABLE t (body)")
        db.executemany("INSERT INTO t VALUES (?)", [(talk(n),) for n in range(100)])
        db.execute("PRAGMA journal_mode=WAL")
        db.executemany("INSERT INTO t VALUES (?)", [(talk(-n),) for n in range(1, 9)])
        for suffix in ("", "-wal"):
            (store / f"s{suffix}").write_bytes((store.parent / f"live{suffix}").read_bytes())


def git_snapshots(store):
    """People's own repositories, with names and forms that an agent's also have."""
    project = make_project(store / "checkpoint-snapshot-tool")
    git("clone", "--bare", "--no-hardlinks", "--template=", project, store / "mirror.git")
    library = make_project(store.parent / "library")
    git("-C", project, "-c", "protocol.file.allow=always", "submodule", "add", library)


def runaway_log(store):
    """A log that is a small part of the store."""
    (store / "log").write_text("".join(f"2026-01-01 10:00:00 DEBUG {talk(n)}" for n in range(9)))
    write_jsonl(store / "s", [{"text": talk(-n)} for n in range(1, 40)])


def constant_payload(store):
    """Every record has the same short value, beside its own long one."""
    write_jsonl(store / "s", [{"tools": talk("same", 100), "text": talk(n)} for n in range(20)])


def same_value_twice(store):
    """Two fields that only now and then hold the same."""
    records = [{"shown": talk(n), "raw": talk(n if n % 20 == 0 else -n)} for n in range(40)]
    write_jsonl(store / "s", records)


def near_size_limit(store):
    """Checkpoints that would be too large for DynamoDB, in a database that takes them."""
    write_rows(store / "s", "CREATE TABLE t (checkpoint)", [(noise(n, 500_000),) for n in range(3)])


def doubling_list(store):
    """A history that grows by one entry at a time."""
    calls = [{"input": noise(n, 300)} for n in range(60)]
    write_jsonl(store / "s", [{"calls": calls[:n]} for n in range(60)])


def text_resaved(store):
    """Texts that begin alike, and go on differently."""
    write_jsonl(store / "s", [{"reply": noise("same", 200) + noise(n, 900 + n)} for n in range(50)])


def sliding_window(store):
    """Pages of entries, which do not overlap."""
    entries = [{"said": noise(n, 300)} for n in range(300)]
    write_jsonl(store / "s", [{"recent": entries[n : n + 10]} for n in range(0, 300, 10)])


def superseded_versions(store):
    """Different documents under one heading."""
    write_jsonl(store / "s", [{"draft": noise("same", 3000) + noise(n, 50_000)} for n in range(40)])


def row_per_token(store):
    """Many small rows, of names."""
    rows = [(f"user-{n:030}", noise(n, 8).replace(" ", "")) for n in range(2000)]
    write_rows(store / "s", "CREATE TABLE t (id UNIQUE, name)", rows)


def search_indexes(store):
    """A full-text table that has the only copy of its text."""
    rows = [(talk(n % 20, 3000).replace("e", str(n % 7)),) for n in range(600)]
    write_rows(store / "s", "CREATE VIRTUAL TABLE t USING fts5(body, detail=none)", rows)


def large_indexes(store):
    """An index on a short column."""
    schema = "CREATE TABLE t (a, b); CREATE INDEX x ON t (b)"
    write_rows(store / "s", schema, [(noise(n, 700), n) for n in range(2000)])


def inline_media(store):
    """Images in files of their own."""
    for n in range(5):
        (store / f"{n}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + random.Random(n).randbytes(30_000))


def numbers_as_text(store):
    """Vectors as a list in msgpack, where numbers are binary."""
    numbers = random.Random(0)
    rows = [(msgspec.msgpack.encode([numbers.random() for _ in range(256)]),) for _ in range(20)]
    write_rows(store / "s", "CREATE TABLE t (v)", rows)


def bytes_as_text(store):
    """Digests, which are hex and encode nothing."""
    write_jsonl(store / "s", [{"x": random.Random(n).randbytes(32).hex()} for n in range(200)])


def giant_record(store):
    """A few records that are all large."""
    write_jsonl(store / "s", [{"out": noise(n, 1_100_000)} for n in range(3)])


def largest_part(store):
    """A long conversation, of messages of an ordinary size."""
    write_jsonl(store / "s", [{"role": "user", "content": noise(n, 2000)} for n in range(600)])


def small_files(store):
    """Many files, which fill their blocks."""
    for n in range(60):
        write_jsonl(store / f"{n}.json", [{"text": talk(n, 7000)}])


def credentials(store):
    """Talk about keys, without one."""
    text = "Set OPENAI_API_KEY=sk-proj-... or use a ghp_ token, as in the task-sk-list."
    write_jsonl(store / "s", [{"text": text + talk(n)} for n in range(2)])


def opaque(store):
    """Bytes that look random, and are a known kind of file."""
    (store / "s").write_bytes(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(50_000))


# Only a Redis server can come near the kind that is left out. `test_redis.py` has its near miss.
@pytest.mark.parametrize("kind", [kind.name for kind in KINDS if kind.name != "keys-never-expire"])
def test_a_near_miss_is_not_given_the_finding(kind, tmp_path):
    (store := tmp_path / "store").mkdir()
    globals()[kind.replace("-", "_")](store)
    assert scan_here(store).bytes.total > 1000
    assert kind not in kinds(store)


def test_a_projects_own_git_folder_is_no_snapshot(tmp_path):
    assert "git-snapshots" not in kinds(make_project(tmp_path / "project") / ".git")


@pytest.mark.parametrize("git_folder", ["history/3fa2", "history/3fa2/.git"])
def test_a_repository_of_files_that_lie_elsewhere_is_a_snapshot(git_folder, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "notes.txt").write_text(talk(0, 60_000))
    (shadow := tmp_path / "store" / git_folder).mkdir(parents=True)
    places = [f"--git-dir={shadow}", f"--work-tree={work}", "-C", work]
    git(*places, "init", "--template=")
    git(*places, "add", ".")
    git(*places, "commit", "-m", "Before the edit")
    assert kinds(tmp_path / "store") == ["git-snapshots"]


def test_a_quick_scan_never_takes_the_only_copy_of_a_text_for_an_index(tmp_path):
    search_indexes(tmp_path)
    assert "search-indexes" not in [each.kind for each in scan_here(tmp_path, quick=True).findings]

"""After `erase --credentials` no search sees a key, all else is the same, and sessions resume."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from random import Random

import psycopg
import pytest
from langchain_core.messages import HumanMessage
from support.coding_agents import small_store
from support.langgraph_graphs import chat, compact, encrypting, stock, talk, text, thread
from support.made_up_keys import KEY, OTHER_KEY, made_up_keys
from support.prunable import execute, prune, select

from agentfootprint import Archive, plan_erase
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.claude_code.digests import row_digest
from agentfootprint.shrink.erasing.credentials.stand_ins import stand_in
from agentfootprint.shrink.finding.api import find

GONE = stand_in(KEY.encode()).decode()


def plan(store, quiet_for=timedelta(0)):
    return plan_erase(store, credentials=True, quiet_for=quiet_for, isolate=False)


def erase(store, quiet_for=timedelta(0)):
    """The plan must have said what then happens, and neither may show a key."""
    erasure = plan(store, quiet_for)
    planned, receipt = erasure.preview(), erasure.apply()
    assert (receipt.erased, receipt.left, receipt.failures) == (planned.erased, planned.left, [])
    assert KEY[4:] not in repr(receipt) and "Rotate" in receipt.notes[0]
    return receipt


def erase_by_command(store):
    command = [sys.executable, "-m", "agentfootprint", "erase", store, "--credentials", "--yes"]
    done = subprocess.run(command, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert (done.returncode, "Rotate" in said, KEY[4:] in said) == (0, True, False), said


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_no_key(store):
    assert find(store, credentials=True, isolate=False, jobs=1).matches == []
    for data in files_in(store).values() if hasattr(store, "rglob") else ():
        assert KEY[4:].lower().encode() not in data.lower()


def contents(graph, name):
    states = graph.get_state_history(thread(name))
    return [[each.content for each in state.values.get("messages", [])] for state in states]


@pytest.mark.slow
@pytest.mark.parametrize("saver_at", [stock, compact])
@pytest.mark.parametrize("server", [None, "postgres"])
def test_langgraph_resumes_in_a_saver_that_stays_open(saver_at, server, request, tmp_path):
    place = request.getfixturevalue(server) if server else tmp_path / "graph.sqlite"
    with saver_at(place) as saver:
        graph = chat(saver)
        for name in "ab":  # The two share the message's pieces.
            message = HumanMessage(f"{text(1, 9000)} use {KEY} {text(2)}", id="q")
            graph.invoke({"messages": [message]}, thread(name) | {"metadata": {"token": KEY}})
        talk(graph, 1, "clean")
        before = {name: contents(graph, name) for name in ("a", "b", "clean")}

        if server:
            assert erase(place).complete
        else:  # SQLite's locks do not hold within one process.
            erase_by_command(place)

        for name, states in before.items():
            assert contents(graph, name) == json.loads(json.dumps(states).replace(KEY, GONE))
        assert graph.get_state(thread("a")).metadata["token"] == GONE
        assert len(talk(graph, 1, "a")["messages"]) == 4
    assert_no_key(place if server else tmp_path)


@pytest.mark.slow
def test_keys_that_lie_across_pieces_are_replaced(tmp_path):
    keys = [made_up_keys(Random(seed))[2] for seed in range(150)]
    with compact(tmp_path / "graph.sqlite") as saver:
        chat(saver).invoke({"messages": [HumanMessage(" ".join(keys))]}, thread())
    assert erase(tmp_path).complete
    with compact(tmp_path / "graph.sqlite") as saver:
        expected = " ".join(stand_in(key.encode()).decode() for key in keys)
        assert contents(chat(saver), "t")[0][0] == expected
    assert_no_key(tmp_path)


def test_encrypted_rows_are_named(tmp_path):
    with stock(tmp_path / "graph.sqlite", encrypting()) as saver:
        chat(saver).invoke({"messages": [HumanMessage(KEY)]}, thread())
    assert any("graph.sqlite" in each.name for each in erase(tmp_path).left)


def test_cells_indexes_and_deleted_rows_of_any_sqlite_database(tmp_path):
    path = tmp_path / "app.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA secure_delete = 0;
            CREATE TABLE notes (body TEXT, edits DEFAULT 0, size AS (length(body)));
            CREATE TRIGGER counting AFTER UPDATE OF body ON notes BEGIN
                UPDATE notes SET edits = edits + 1; END;
            INSERT INTO notes (body) VALUES ('plain'), ('use {KEY}'),
                                            (CAST(x'ff20' AS TEXT) || '{KEY}'), ('deleted {KEY}');
            DELETE FROM notes WHERE rowid = 4;
            CREATE VIRTUAL TABLE outer5 USING fts5(body, content=notes);
            INSERT INTO outer5 (outer5) VALUES ('rebuild');
            CREATE VIRTUAL TABLE own4 USING fts4(body);
            INSERT INTO own4 VALUES ('use {KEY}');
            CREATE TABLE keyed (name PRIMARY KEY, n) WITHOUT ROWID;
            INSERT INTO keyed VALUES ('{KEY}', 1), ('{OTHER_KEY}', 2);""")
    assert erase(path).left == []
    assert_no_key(tmp_path)
    with closing(sqlite3.connect(path)) as db:
        notes = db.execute("SELECT CAST(body AS BLOB), typeof(body), edits FROM notes").fetchall()
        bodies = [b"plain", f"use {GONE}".encode(), b"\xff " + GONE.encode()]
        assert notes == [(body, "text", 0) for body in bodies]
        for index in ("outer5", "own4"):
            query = f"SELECT body FROM {index} WHERE {index} MATCH 'use redacted'"
            assert db.execute(query).fetchall() == [(f"use {GONE}",)]
        assert db.execute("SELECT n FROM keyed WHERE name = ?", (GONE,)).fetchall() == [(1,)]


@pytest.mark.slow
def test_cells_of_any_postgres_table(postgres):
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute("CREATE SCHEMA app")
        db.execute('CREATE TABLE app."N %" (t text, b bytea, j jsonb, a text[], n numeric)')
        row = [f"use {KEY}", gzip.compress(KEY.encode()), json.dumps({"k": KEY}), [KEY, "b"], 1.5]
        db.execute('INSERT INTO app."N %%" VALUES (%s, %s, %s, %s, %s)', row)
        assert erase(postgres).left == []
        plain, packed, *rest = db.execute('SELECT * FROM app."N %"').fetchone()
    assert (plain, gzip.decompress(packed)) == (f"use {GONE}", GONE.encode())
    assert rest == [{"k": GONE}, [GONE, "b"], 1.5]


def test_files_keep_their_offsets_modes_and_times(tmp_path):
    private_key = made_up_keys(Random(0))[-1]
    escaped = json.dumps(private_key).replace("/", "\\/")
    lines = f'{{"a":"{KEY}"}}\r\n{{"b":{escaped}}}\n{{"c":1}}'
    log = "a line\n" * 37_440 + f"-----BEGIN {private_key}-----END\n"  # It crosses a block's end.
    (tmp_path / "a.jsonl").write_bytes(lines.encode())
    (tmp_path / "a.jsonl").chmod(0o640)
    (tmp_path / "a.jsonl.zst").write_bytes(zstd.compress(lines.encode()))
    (tmp_path / "a.log").write_bytes(log.encode())
    before = (tmp_path / "a.jsonl").stat()
    assert erase(tmp_path).left == []
    assert_no_key(tmp_path)
    new, after = (tmp_path / "a.jsonl").read_bytes(), (tmp_path / "a.jsonl").stat()
    assert list(map(len, new.split(b"\n"))) == list(map(len, lines.split("\n")))
    assert json.loads(new.splitlines()[1])["b"] == stand_in(private_key.encode()).decode()
    assert (after.st_mode, after.st_mtime_ns) == (before.st_mode, before.st_mtime_ns)
    assert zstd.decompress((tmp_path / "a.jsonl.zst").read_bytes()) == new
    assert (tmp_path / "a.log").read_text() == log.replace(
        private_key, stand_in(private_key.encode()).decode()
    )


@pytest.mark.slow
def test_claude_codes_request_log_still_names_its_rows(tmp_path):
    small_store("claude-code", tmp_path)
    path = max(tmp_path.glob("home/.claude/projects/*/*.jsonl"), key=os.path.getsize)
    data = path.read_text()
    rows = [json.loads(line) for line in data.splitlines()]
    row = next(r for r in rows if r["type"] == "user" and f'"{row_digest(r)}"' in data)
    old, line = row_digest(row), data.splitlines()[rows.index(row)]
    row["message"]["content"] = f"use {KEY}"
    path.write_text(data.replace(line, json.dumps(row)).replace(old, row_digest(row)))
    mentions = path.read_text().count(row_digest(row))
    erase(tmp_path / "home")
    row["message"]["content"] = f"use {GONE}"
    assert path.read_text().count(row_digest(row)) == mentions > 0


def test_what_must_stay_is_named_and_unchanged(tmp_path):
    staying = {
        ".codex/auth.json": json.dumps({"key": KEY}).encode(),
        ".claude/settings.json": json.dumps({"env": {"TOKEN": KEY}}).encode(),
        ".claude.json.backup": json.dumps({"primaryApiKey": KEY}).encode(),
        f"shadow/objects/ab/{'c' * 38}": gzip.compress(KEY.encode()),
        "vectors.bin": Random(0).randbytes(3000) + f" {KEY} ".encode(),
        "open.log": KEY.encode(),
        "linked.log": KEY.encode(),
    }
    for name, data in staying.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "twin.log").hardlink_to(tmp_path / "linked.log")
    execute(tmp_path / "opencode.db", f"CREATE TABLE account AS SELECT '{KEY}' AS access_token")
    execute(tmp_path / "opencode.db", f"CREATE TABLE part AS SELECT '{KEY}' AS data")
    with (tmp_path / "open.log").open("ab"):
        receipt = erase(tmp_path)
    named = " ".join([*receipt.out_of_reach, *(e.name for e in receipt.left)]).replace("\\", "/")
    for name, data in staying.items():
        assert (tmp_path / name).read_bytes() == data
        assert name in named
    assert "table account" in named
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as db:
        assert db.execute("SELECT * FROM account, part").fetchall() == [(KEY, GONE)]


def test_a_key_in_a_files_name_stays_and_one_in_its_content_does_not(tmp_path):
    (path := tmp_path / f"{KEY}.log").write_text(KEY)
    receipt = plan(tmp_path).apply()
    assert (path.read_text(), receipt.complete, KEY in repr(receipt)) == (GONE, False, False)


def test_a_file_that_is_recent_or_changes_after_the_plan_is_left(tmp_path):
    (path := tmp_path / "a.log").write_text(f"{KEY}\n")
    assert "quiet" in erase(tmp_path, timedelta(hours=1)).left[0].why
    erasure = plan(tmp_path)
    path.write_text(f"{KEY}\nmore\n")
    assert len(erasure.apply().left) == 1
    assert path.read_text() == f"{KEY}\nmore\n"


def test_an_archives_snapshots_are_rewritten(tmp_path):
    (store := tmp_path / "store").mkdir()
    archive = Archive(tmp_path / "archive")
    execute(store / "a.db", f"CREATE TABLE notes AS SELECT '{KEY}' AS body")
    for number in range(2):
        (store / "a.log").write_text(f"{number} {KEY}\n")
        archive.add(store)
    assert erase(archive).left == []
    assert_no_key(archive)
    archive.restore("latest", tmp_path / "back")
    assert next((tmp_path / "back").rglob("a.log")).read_text() == f"1 {GONE}\n"
    assert_no_key(tmp_path / "back")


@pytest.mark.slow
def test_a_snapshot_that_prune_made_is_named(tmp_path):
    with stock(path := tmp_path / "graph.sqlite") as saver:
        chat(saver).invoke({"messages": [HumanMessage(KEY)]}, thread())
    prune(path, select("t"), archive := Archive(tmp_path / "archive"))
    receipt = plan(archive).apply()
    assert (receipt.erased, receipt.complete) == ([], False)
    assert "prune made this snapshot" in receipt.left[0].why

"""Small stores whose sessions are known by construction, and ways to compare what they hold."""

import json
import os
import random
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from agentfootprint import Selection, plan_prune, plan_restore

DAY = 86_400
NOW = int(time.time())
_SCHEMAS = {
    "state_5.sqlite": "threads (id TEXT PRIMARY KEY, rollout_path, updated_at, cwd, title)",
    "thread_history_1.sqlite": "thread_items (thread_id, n, item, PRIMARY KEY (thread_id, n))",
}


def uid(number):
    return f"{number:08x}-0000-7000-8000-000000000000"


def numbers(ids):
    return sorted(int(each[:8], 16) for each in ids)


def reasons(outcome):
    return {int(left.name[:8], 16): left.why for left in outcome.left}


def rollout(home, number):
    return home / "sessions" / "2026" / f"rollout-2026-01-01T00-00-00-{uid(number)}.jsonl"


def execute(database, query, *values):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(query, values).fetchall()


def append_line(home, number, text):
    with (home / "history.jsonl").open("a") as index:
        index.write(json.dumps({"session_id": uid(number), "text": text}) + "\n")


def add_session(home, number, days, *, fork_of=None, part_of=None, size=20_000):
    """Give a store in Codex's layout a session, with files, lines, and rows in two databases."""
    noise, when = random.Random(number), NOW - days * DAY
    payload = {"id": uid(number), "cwd": f"/work/{number % 2}", "cli_version": "1"}
    if fork_of:
        payload["history_base"] = {"thread_id": uid(fork_of)}
    if part_of:
        payload["parent_thread_id"] = uid(part_of)
    records = [{"type": "session_meta", "payload": payload}, {"text": noise.randbytes(size).hex()}]
    files = {
        rollout(home, number): "".join(json.dumps(record) + "\n" for record in records),
        home / "generated_images" / uid(number) / "picture.png": "picture",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o640)
        os.utime(path, (when, when))
    append_line(home, number, "first")
    rows = {
        "state_5.sqlite": (uid(number), "", when, payload["cwd"], f"title {number}"),
        "thread_history_1.sqlite": (uid(number), 0, noise.randbytes(size)),
    }
    for name, row in rows.items():
        with closing(sqlite3.connect(home / name)) as connection, connection:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {_SCHEMAS[name]}")
            if part_of and name == "state_5.sqlite":
                connection.execute(
                    "CREATE TABLE thread_spawn_edges (parent_thread_id, child_thread_id)"
                )
                connection.execute(
                    "INSERT INTO thread_spawn_edges VALUES (?, ?)", (uid(part_of), uid(number))
                )
            marks = ", ".join("?" * len(row))
            connection.execute(f"INSERT INTO {_SCHEMAS[name].split()[0]} VALUES ({marks})", row)


def codex_home(folder, size=20_000):
    """3 is a fork of 2, and that of 1. 5 is a sub-agent of 4. The higher, the newer."""
    home = folder / ".codex"
    add_session(home, 1, 90, size=size)
    add_session(home, 2, 70, fork_of=1, size=size)
    add_session(home, 3, 50, fork_of=2, size=size)
    add_session(home, 4, 40, size=size)
    add_session(home, 5, 40, part_of=4, size=size)
    add_session(home, 6, 1, size=size)
    for number in (4, 1, 6):
        append_line(home, number, "second")
    (home / "config.toml").write_text("model = 'any'\n")
    return home


def contents(store):
    """All that a prune and a restore together must leave as it was. A database must be sound."""
    if not isinstance(store, Path):
        return _server_contents(store)
    found = {}
    for path in [store] if store.is_file() else sorted(store.rglob("*")):
        name = path.relative_to(store).as_posix()
        if path.is_symlink():
            found[name] = path.readlink()
        elif path.suffix == ".sqlite":
            assert execute(path, "PRAGMA integrity_check") == [("ok",)]
            for (table,) in execute(path, "SELECT name FROM sqlite_master WHERE type = 'table'"):
                found[name, table] = sorted(execute(path, f"SELECT * FROM {table}"), key=repr)
        elif path.is_file() and not name.endswith(("-wal", "-shm")):
            status = path.stat()
            found[name] = (path.read_bytes(), status.st_mode, status.st_mtime_ns)
    return found


def _server_contents(url):
    import psycopg

    with psycopg.connect(url) as connection:
        return {
            table: sorted(connection.execute(f"SELECT * FROM {table}").fetchall(), key=repr)
            for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
        }


def select(*sessions, days=None, **others):
    ids = [each if isinstance(each, str) else uid(each) for each in sessions]
    return Selection(ids, None if days is None else timedelta(days), **others)


def plan(store, selection, archive=None, **options):
    options = {"quiet_for": timedelta(0), "grace": timedelta(0)} | options
    return plan_prune(store, selection, archive=archive, **options)


def prune(store, selection, archive=None, **options):
    return plan(store, selection, archive, **options).apply()


def restore(store, archive, *sessions, snapshot=None):
    return plan_restore(store, archive, select(*sessions).sessions, snapshot).apply()

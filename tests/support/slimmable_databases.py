"""SQLite databases with something to slim, and short ways to slim and restore them."""

import random
import shutil
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw

from agentfootprint import plan_restore, plan_slim

_SCHEMA = """
    CREATE TABLE logs (id INTEGER PRIMARY KEY, ts, ts_nanos, level, target, thread_id, body);
    CREATE TABLE notes (name TEXT PRIMARY KEY, body TEXT)"""


def make_database(folder, mode, name="logs_2.sqlite", rows=60):
    """It has old rows of Codex's log, which go if it has Codex's name, and free pages.

    In the mode `killed`, it is as a program that never closed it leaves it: most is in the log.
    """
    folder.mkdir(exist_ok=True)
    generator = random.Random(0)
    with TemporaryDirectory() as scratch, closing(apsw.Connection(f"{scratch}/{name}")) as db:
        db.pragma("synchronous", "off")
        db.pragma("journal_mode", "delete" if mode == "delete" else "wal")
        db.execute(_SCHEMA)
        for number in range(rows):
            body = generator.randbytes(1500).hex()
            db.execute("INSERT INTO logs VALUES (NULL, 1, 0, 'INFO', 'core', 't', ?)", (body,))
            db.execute("INSERT INTO notes VALUES (?, ?)", (f"{number:04}", body))
            if number == rows // 4:
                db.wal_checkpoint()
        db.execute("DELETE FROM notes WHERE name > '0009'")
        if mode != "killed":
            db.close()
        shutil.copytree(scratch, folder, dirs_exist_ok=True)
    return folder / name


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rows_in(database):
    """Each table's rows, as the next program to open it would find them. It must be sound."""
    with TemporaryDirectory() as scratch:
        for path in database.parent.glob(f"{database.name}*"):
            shutil.copy(path, scratch)
        with closing(apsw.Connection(str(Path(scratch, database.name)))) as db:
            assert db.pragma("integrity_check") == "ok"
            tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
            return {name: db.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables}


def planned(store, archive=None, **options):
    options = {"quiet_for": timedelta(0), "recover": True} | options
    return plan_slim(store, archive=archive, **options)


def undo(store, archive, snapshot="latest"):
    return plan_restore(store, archive, snapshot=snapshot, recover=True).apply()


def why_left(outcome):
    return " ".join(each.why for each in outcome.left)

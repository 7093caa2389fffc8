"""SQLite databases that take far more room than their rows."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from support.langgraph_shapes import prose


def with_free_pages(path, schema="CREATE TABLE t (body)"):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(schema)
        db.executemany("INSERT INTO t (body) VALUES (?)", [(prose(n),) for n in range(200)])
        db.execute("DELETE FROM t WHERE rowid > 10")


def with_large_log(path):
    with TemporaryDirectory() as folder:
        live = Path(folder, "live")
        with closing(sqlite3.connect(live, isolation_level=None)) as db:
            db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 0 AS x")
            db.executemany("UPDATE t SET x = ?", [(n,) for n in range(100)])
            for suffix in ("", "-wal"):
                shutil.copy(f"{live}{suffix}", f"{path}{suffix}")

"""The tests' field stores, grown to many times their size.

A store is written again and again with new content, since copies would be a cause of their own.
Files of lines and ordinary databases that have one name become one large file. Anything else, such
as a JSON document or a database with a full-text index, lies beside its like in a numbered folder.
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import psycopg

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.field_stores import SHAPES
from support.field_stores.content import rng

SHAPE_NAMED = {shape.__name__: shape for shape in SHAPES}

# These name a session or a row within one small store, and would collide in the large one.
_NAMING_COLUMNS = {"thread_id", "session_id", "aggregate_id", "message_id", "chat_id", "talk", "id"}


def grow(name, fold, folder, executor):
    """The grown store's folder. One that an earlier run finished is used again."""
    store, unfinished = folder / f"{name}-{fold}", folder / f"{name}-{fold}.unfinished"
    if not store.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        parts = executor.map(partial(_write_part, name, unfinished), range(fold))
        for number, part in enumerate(parts):
            _merge(part, number, unfinished)
        unfinished.rename(store)
    return store


def copy_to_postgres(store, url):
    """Copy a store that is one SQLite file, with its indexes. False if it is anything else."""
    path, *others = store.iterdir()
    if others or not (path.is_file() and _is_ordinary_database(path)):
        return False
    with closing(sqlite3.connect(path)) as source, psycopg.connect(url) as db:
        schema = source.execute("SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL")
        for kind, name, statement in schema.fetchall():
            db.execute(statement.replace("BLOB", "bytea").replace("INTEGER", "bigint"))
            if kind == "table":
                with db.cursor().copy(f'COPY "{name}" FROM STDIN') as copy:
                    for row in source.execute(f'SELECT * FROM "{name}"'):
                        copy.write_row(row)
    return True


def _write_part(name, store, number):
    part = store / f"part-{number:03}"
    part.mkdir(parents=True)
    rng.seed(f"{name} {number}")
    SHAPE_NAMED[name](part, True)
    return part


def _merge(part, number, store):
    files = sorted(filter(Path.is_file, part.rglob("*")))
    if all(file.suffix in (".jsonl", ".ndjson") for file in files):
        for file in files:
            target = store / file.relative_to(part)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("ab") as lines:
                lines.write(file.read_bytes())
    elif len(files) == 1 and _is_ordinary_database(files[0]):
        _merge_database(files[0], number, store / files[0].name)
    else:
        return
    shutil.rmtree(part)


def _is_ordinary_database(path):
    with path.open("rb") as file:
        if file.read(6) != b"SQLite":
            return False
    with closing(sqlite3.connect(path)) as db:
        return not db.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%VIRTUAL%'").fetchone()


def _merge_database(source, number, target):
    if not target.exists():
        shutil.copy(source, target)
        return
    with closing(sqlite3.connect(target)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.execute("ATTACH ? AS part", [str(source)])
        tables = db.execute("SELECT name FROM part.sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            columns = db.execute("SELECT name, type, pk FROM pragma_table_info(?)", [table])
            columns = columns.fetchall()
            has_one_key = sum(bool(key) for *_, key in columns) == 1
            cells = ", ".join(
                _cell(name, number, is_rowid=has_one_key and bool(key) and kind == "INTEGER")
                for name, kind, key in columns
            )
            db.execute(f'INSERT INTO main."{table}" SELECT {cells} FROM part."{table}"')


def _cell(column, number, *, is_rowid):
    if is_rowid:
        return "NULL"
    return f"""'{number}-' || "{column}" """ if column in _NAMING_COLUMNS else f'"{column}"'

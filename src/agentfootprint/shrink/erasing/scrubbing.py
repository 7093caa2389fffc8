"""Clearing what deleted rows leave in a SQLite database's files.

VACUUM would do most of it, but it needs room for a copy and may renumber rows. So the bytes that
belong to no row are overwritten where they lie, under the write lock. Nothing reads those bytes, so
neither a reader nor a kill can come to harm. See https://www.sqlite.org/fileformat2.html.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import apsw

from agentfootprint.core.errors import FootprintError
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.holders.sqlite import QUICK_VACUUM_BYTES, is_open_elsewhere
from agentfootprint.shrink.results import cause_of
from agentfootprint.sources.sql import quoted
from agentfootprint.sources.sqlite.connect import harden
from agentfootprint.sources.sqlite.file_format import read_at, unused_spans

_FULL_TEXT = re.compile(r"""\busing\s*['"`\[]?fts[345]""", re.I)
_CHECKPOINT_WAIT_MILLISECONDS = 2000
_ATTEMPTS = 5
_POINTER = 4
_RESERVED_AT, _FIRST_TRUNK_AT = 20, 32
_CHECKSUM_BYTES = 8
"""What SQLite's checksum VFS reserves at the end of each page."""
_AGAIN = "The same command will finish the job"


def scrub_database(path: Path) -> list[str]:
    """Purge a database's full-text indexes, free pages, unused space, log and journal.

    This process must not have it open. Gives a clause for each reason why traces may remain.
    """
    path = path.resolve()
    try:
        # Closing a file drops the process's locks on it, so this one outlives the connection.
        with path.open("r+b", buffering=0) as file:
            if obstacle := _obstacle(path, file):
                return [f"deleted rows may still be in it, since {obstacle}"]
            with closing(SqliteDatabase(path)) as database, database.connected() as db:
                harden(db)  # For an application's own collations.
                return [*_purge_indexes(database, db), *_clear_pages(database, db, file)]
    except (OSError, FootprintError) as error:
        return [f"deleted rows may still be in it: {cause_of(error)}. {_AGAIN}"]


def _obstacle(path: Path, file: BinaryIO) -> str | None:
    if read_at(file, _RESERVED_AT, 1) == bytes([_CHECKSUM_BYTES]):
        return "its pages have checksums. VACUUM it with its own program"
    if path.stat().st_size > QUICK_VACUUM_BYTES and is_open_elsewhere(path):
        return f"clearing it would hold up the program that has it open. Stop that. {_AGAIN}"
    return None


def _purge_indexes(database: SqliteDatabase, db: Any) -> Iterator[str]:
    """A full-text index only marks words as deleted, until its segments are merged."""
    query = "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND rootpage = 0"
    for name, sql in db.execute(query).fetchall():
        if _FULL_TEXT.search(sql):
            try:
                db.execute(f"INSERT INTO {quoted(name)} ({quoted(name)}) VALUES ('optimize')")
            except apsw.SQLError as error:  # Such as a tokenizer that only its program has.
                yield f"its full-text index {name} may keep deleted words: {error}"
    if db.table_exists("main", "sqlite_stat4"):  # The planner's samples are copies of keys.
        with database.writing([]):
            db.execute("DELETE FROM sqlite_stat4")


def _clear_pages(database: SqliteDatabase, db: Any, file: BinaryIO) -> list[str]:
    for _ in range(_ATTEMPTS):
        if not _empty_log(database, db):
            break
        with database.writing([]):
            log = Path(f"{database.path}-wal")
            if log.exists() and log.stat().st_size:
                continue  # A writer came first, so the file alone is not the database.
            if damage := _damage(db):
                return [f"deleted rows may still be in it, since it is damaged: {damage}"]
            _zero_unused(db, file)
            # A commit makes other connections drop their cached pages, and deletes a kept journal.
            db.execute(f"PRAGMA user_version = {db.pragma('user_version')}")
        _empty_log(database, db)  # What it holds now is newer than the erasure.
        return []
    return [f"deleted rows may still be in it and its log, which a program is using. {_AGAIN}"]


def _empty_log(database: SqliteDatabase, db: Any) -> bool:
    with database.waiting_only(_CHECKPOINT_WAIT_MILLISECONDS):
        is_blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
    return not is_blocked


def _damage(db: Any) -> str | None:
    """Only in a sound file is a free page sure to hold no row."""
    db.pragma("ignore_check_constraints", True)  # They may call an application's functions.
    verdict: str = db.execute("PRAGMA quick_check(1)").get
    return None if verdict == "ok" else verdict.splitlines()[-1]


def _zero_unused(db: Any, file: BinaryIO) -> None:
    page_size = db.pragma("page_size")
    usable = page_size - read_at(file, _RESERVED_AT, 1)[0]

    def read(number: int) -> bytes:
        return read_at(file, (number - 1) * page_size, usable)

    def zero(number: int, page: bytes, start: int, stop: int = usable) -> None:
        if (span := page[start:stop]).strip(b"\0"):
            file.seek((number - 1) * page_size + start)
            file.write(bytes(len(span)))

    # SQLite 3.51.0 gives a negative figure for an empty page of 64 KiB.
    query = "SELECT pageno, pagetype, payload FROM dbstat WHERE unused != 0"
    for number, kind, payload in db.execute(query):
        page = read(number)
        if kind == "overflow":
            zero(number, page, _POINTER + payload)
        else:
            for at, span in enumerate(unused_spans(page, number)):
                # All but the first are free blocks, which begin with a link and a size.
                zero(number, page, span.start + (_POINTER if at else 0), span.stop)
    trunk = int.from_bytes(read_at(file, _FIRST_TRUNK_AT, _POINTER))
    while trunk:
        page = read(trunk)
        following, count = struct.unpack_from(">II", page)
        for leaf in struct.unpack_from(f">{count}I", page, 2 * _POINTER):
            zero(leaf, read(leaf), 0)
        zero(trunk, page, (2 + count) * _POINTER)
        trunk = following
    os.fsync(file.fileno())

"""Connections that change no file and create none.

An ordinary connection absorbs and deletes a write-ahead log, `mode=ro` rewrites or creates
`-shm` and `-wal`, and `immutable=1` misses the rows in the log. So the way to open a database
depends on which of its files exist.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import apsw

from agentfootprint.sources.sql import file_uri

Signature = tuple[tuple[int, int, int] | None, ...]

_LARGEST_COPY = 256 << 20
_PATIENCE_SECONDS = 10
_FLAGS = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
_PASSING = (apsw.BusyError, apsw.CantOpenError, apsw.ProtocolError, apsw.ReadOnlyError)


class ChangedError(apsw.Error):
    """A writer got in while the database was read without a snapshot."""


class _LookOnly(apsw.VFS):
    """Even a read-only connection creates a missing log, and deletes one that looks stale."""

    def __init__(self, base: str) -> None:
        self.name, self._base = f"agentfootprint-{base}", base
        super().__init__(self.name, base)

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        if name is not None:
            writing = apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_READWRITE
            flags[0] = flags[0] & ~writing | apsw.SQLITE_OPEN_READONLY
        return apsw.VFSFile(self._base, name, flags)

    def xDelete(self, filename: str, syncdir: bool) -> None:
        pass


_look_only = cache(_LookOnly)


def signature(path: Path) -> Signature:
    """Differs once anything has written to the database."""
    return tuple(_status(f"{path}{suffix}") for suffix in ("", "-wal", "-journal"))


def _status(path: str) -> tuple[int, int, int] | None:
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def open_unlocked(path: Path) -> apsw.Connection:
    """Takes no lock, so the caller must compare signatures from before and after."""
    log = _status(f"{path}-wal")
    if not (log and log[1]):
        return harden(apsw.Connection(f"{file_uri(path)}?immutable=1", _FLAGS))
    lockless = "unix-none" if "unix-none" in apsw.vfs_names() else "win32-none"
    db = apsw.Connection(f"{file_uri(path)}?mode=ro", _FLAGS, _look_only(lockless).name)
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.execute("PRAGMA locking_mode=EXCLUSIVE")  # Keeps the log's index in memory, not in -shm.
    return harden(db)


def _open_locked(path: Path) -> apsw.Connection:
    db = apsw.Connection(f"{file_uri(path)}?mode=ro&readonly_shm=1", _FLAGS, _look_only("").name)
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.set_busy_timeout(_PATIENCE_SECONDS * 1000)
    return harden(db)


def harden(db: apsw.Connection) -> apsw.Connection:
    """Run nothing that the schema names, and read what can be read of a damaged file."""
    db.config(apsw.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0)
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_VIEW, 0)
    db.config(apsw.SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1)
    # Tables are only read through, so an application's own collation need not be the real one.
    db.collation_needed(lambda db, name: db.create_collation(name, lambda a, b: (a > b) - (a < b)))
    return db


@contextmanager
def snapshot(path: Path) -> Iterator[apsw.Connection]:
    """The database at one moment, without holding up an agent that is writing to it.

    Where that cannot be had (a large database with no shared log) and it did change,
    ChangedError is raised at the end.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        before = signature(path)
        try:
            db, frozen = _try_snapshot(path, before)
            break
        except apsw.Error as error:
            changed = signature(path) != before
            if time.monotonic() > deadline or not (changed or _may_pass(error)):
                raise
            time.sleep(0.002)
    with closing(db):
        yield db
    if not frozen and signature(path) != before:
        raise ChangedError("it changed while it was read; stop its writer for exact figures")


def _may_pass(error: apsw.Error) -> bool:
    needs_rollback = getattr(error, "extendedresult", 0) == apsw.SQLITE_READONLY_ROLLBACK
    return isinstance(error, _PASSING) and not needs_rollback


def _try_snapshot(path: Path, before: Signature) -> tuple[apsw.Connection, bool]:
    with path.open("rb") as file:  # Before connecting: closing it would drop our locks.
        logged = file.read(20)[18:] == b"\x02\x02"
    if logged and before[1] and Path(f"{path}-shm").exists():
        db = _open_locked(path)
        try:
            db.execute("BEGIN; SELECT count(*) FROM sqlite_schema").fetchall()
        except apsw.Error:
            db.close()
            raise
        return db, True
    # Without a log, a lock blocks writers. So hold one only for as long as a copy takes.
    db = open_unlocked(path) if logged else _open_locked(path)
    if sum(status[1] for status in before if status) > _LARGEST_COPY:
        return db, False
    copy = harden(apsw.Connection(":memory:"))
    with closing(db), copy.backup("main", db, "main") as backup:
        backup.step()
    if logged and signature(path) != before:
        raise ChangedError("it kept changing while it was read")
    return copy, True

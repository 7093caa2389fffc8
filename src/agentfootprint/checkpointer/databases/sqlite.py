"""The store in a SQLite file.

It uses the standard library's SQLite, as the application most likely does: two copies of SQLite in
one process would release each other's locks.
"""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from agentfootprint.checkpointer.databases.database import (
    Access,
    CheckpointDatabase,
    RetryableError,
    closed_error,
    wait_for_lock,
    wait_for_turn,
)
from agentfootprint.checkpointer.databases.schema import is_only_stock, is_stock
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.core.waiting import POLL_SECONDS, Wait, WaitedTooLongError
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.sql import Sql, file_uri

_READER_WAIT_SECONDS = 5
_SETTINGS = (
    "synchronous = FULL",
    "secure_delete = ON",  # A deleted thread's bytes must not linger in free pages.
    # The log would otherwise be larger than most of these databases.
    "wal_autocheckpoint = 256",
    "journal_size_limit = 2097152",
)

_log = logging.getLogger(__name__)


class _WaitingSql(Sql):
    """A connection that waits for locks in Python, since Ctrl-C cannot end a wait in SQLite."""

    def __init__(self, connection: sqlite3.Connection, start_wait: Callable[[], Wait]) -> None:
        super().__init__(connection)
        self._start_wait = start_wait

    def run(self, query: str, *values: object) -> Any:
        wait = self._start_wait()
        while True:
            try:
                return super().run(query, *values)
            except sqlite3.OperationalError as error:
                if _result_code(error) != sqlite3.SQLITE_BUSY:
                    raise
            wait.pause(0.01)  # For some locks, SQLite itself does not wait at all.

    def commit(self) -> None:
        self.run("COMMIT")


class SqliteDatabase(CheckpointDatabase):
    """A SQLite file, with one connection that the process's threads take turns on."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path = path
        self._has_lasting_reader = False
        self._turn = threading.Lock()
        self._sql: Sql | None = None
        self._is_closed = False

    @contextmanager
    def transaction(self, access: Access) -> Iterator[Sql]:
        with self._borrowed() as sql:
            try:
                sql.run("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
                yield sql
                sql.commit()
            except BaseException:
                with suppress(Exception):  # A failed rollback must not hide the first failure.
                    sql.connection.rollback()
                raise

    def close(self) -> None:
        self._is_closed = True
        with self._taking_turns():
            if self._sql:
                self._sql.connection.close()
                self._sql = None

    def is_stock(self) -> bool:
        """Whether it has LangGraph's own tables and none of ours.

        An ordinary connection would fold a leftover write-ahead log into the file, and delete the
        log. So the file is first read as immutable, which ignores the log. If it shows neither kind
        of table, they may still be in the log, which another process then reads.
        """
        if not self._path.is_file():
            return False
        uri = f"{file_uri(self._path)}?immutable=1"
        # It takes no lock, so a writer can make it fail. Real faults show again on connecting.
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # Overlooks a half-written header.
            if TABLES & Sql(connection).tables():
                return False
            if is_stock(Sql(connection)):
                return True
        log = Path(f"{self._path}-wal")
        with suppress(FileNotFoundError):
            if log.stat().st_size:
                from agentfootprint.core.executors.mapping import local_processes

                # On POSIX, closing the file here would drop every lock that this process has on it.
                with local_processes(1) as elsewhere:
                    return elsewhere.submit(_is_stock_with_log, self._path).result()
        return False

    def settle(self) -> None:
        """Switch to a write-ahead log, unless the database is read-only."""
        with self._borrowed() as sql:
            try:
                sql.rows("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if _result_code(error) != sqlite3.SQLITE_READONLY:
                    raise

    def erase_deleted(self) -> None:
        """Write the overwritten pages into the file, and empty the log, which has the old ones.

        The deletion itself is committed, so a failure here is only a warning.
        """
        # A reader that outlasted one wait must not cost each further deletion another.
        limit = 0 if self._has_lasting_reader else _READER_WAIT_SECONDS
        wait = Wait(f"other connections to finish reading {self.name}", limit)
        try:
            while not self._empty_log():
                wait.pause()
        except FootprintError as error:
            self._has_lasting_reader = isinstance(error, WaitedTooLongError)
            _log.warning(
                "What was deleted stays in the files of %s until a later deletion, or until its "
                "last connection closes. %s",
                self.name,
                "Another connection is using it." if self._has_lasting_reader else error,
            )
        else:
            self._has_lasting_reader = False

    def _empty_log(self) -> bool:
        """Try to move the log into the file. False if another connection is in the way."""
        with self._borrowed() as sql:
            ((is_blocked, _, _),) = sql.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_blocked

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        wait = wait_for_turn(self.name)
        while not self._turn.acquire(timeout=POLL_SECONDS):
            wait.check()
        try:
            yield
        finally:
            self._turn.release()

    @contextmanager
    def _borrowed(self) -> Iterator[Sql]:
        """The connection, for this thread alone. The driver's errors come out as ours."""
        with self._taking_turns():
            if self._is_closed:
                raise closed_error(self.name)
            try:
                self._sql = self._sql or self._connect()
                yield self._sql
            except sqlite3.Error as error:
                raise self._explain(error) from error

    def _connect(self) -> Sql:
        connection = sqlite3.connect(
            self._path, timeout=POLL_SECONDS, isolation_level=None, check_same_thread=False
        )
        sql = _WaitingSql(connection, partial(wait_for_lock, self.name))
        try:
            is_new = sql.rows("PRAGMA page_count") == [(0,)]
            if is_new:
                sql.run("PRAGMA auto_vacuum = FULL")  # So that deleting shrinks it.
            for setting in _SETTINGS:
                sql.rows(f"PRAGMA {setting}")
        except BaseException:
            connection.close()
            raise
        return sql

    def _explain(self, error: sqlite3.Error) -> FootprintError:
        code = _result_code(error)
        if code == sqlite3.SQLITE_CORRUPT or "decode to UTF-8" in str(error):
            return DamageError(f"{self.name} is damaged: {str(error)[:80]}.")
        if code == sqlite3.SQLITE_CONSTRAINT:  # The same content is stored, in other pieces.
            return RetryableError(f"Cannot use {self.name}: {error}.")
        cause = _why_unopenable(self._path) if code == sqlite3.SQLITE_CANTOPEN else None
        return FootprintError(f"Cannot use {self.name}: {cause or error}.")


def _result_code(error: sqlite3.Error) -> int:
    """SQLite's primary result code, or 0 for an error that Python's module raised itself."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _why_unopenable(path: Path) -> str | None:
    """The likely cause, since SQLite says only that it is unable to open the file."""
    if path.is_dir():
        return "it is a folder"
    if not path.parent.is_dir():
        return "its folder does not exist"
    return None if os.access(path.parent, os.W_OK) else "its folder cannot be written to"


def _is_stock_with_log(path: Path) -> bool:
    """Whether the file and its log together are a stock database. It runs in a worker."""
    import apsw

    from agentfootprint.sources.sqlite.connect import snapshot

    with suppress(apsw.Error), snapshot(path) as connection:
        return is_only_stock(Sql(connection))
    return False

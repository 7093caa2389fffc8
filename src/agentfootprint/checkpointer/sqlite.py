"""The store in a SQLite file.

It uses the standard library's SQLite, as the application most likely does: two copies of SQLite in
one process would release each other's locks.
"""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from agentfootprint.checkpointer.database import Access, Database, RetryableError
from agentfootprint.checkpointer.schema import is_only_stock, is_stock
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.sql import Sql, file_uri

_PATIENCE_SECONDS = 60
_SETTINGS = (
    "synchronous = FULL",
    "secure_delete = ON",  # A deleted thread's bytes must not linger in free pages.
    # The log would otherwise be larger than most of these databases.
    "wal_autocheckpoint = 256",
    "journal_size_limit = 2097152",
)


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path = path

    def is_stock(self) -> bool:
        """An ordinary connection would fold a leftover log into the file, and delete it."""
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
                from agentfootprint.core.executors import local_processes

                with local_processes(1) as elsewhere:  # Closing it here would drop our locks.
                    return elsewhere.submit(_is_stock_with_log, self._path).result()
        return False

    def settle(self) -> None:
        with self._borrowed() as sql:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while True:
                try:
                    sql.rows("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_READONLY:
                        return
                    # SQLite does not wait for this lock as it does for others.
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def _connect(self) -> Sql:
        connection = sqlite3.connect(
            self._path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
                connection.execute("PRAGMA auto_vacuum = FULL")  # So that deleting shrinks it.
            for setting in _SETTINGS:
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()
            raise
        return Sql(connection)

    def _begin(self, sql: Sql, access: Access) -> Sql:
        sql.run("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
        return sql

    def _explain(self, error: Exception) -> FootprintError | None:
        if not isinstance(error, sqlite3.Error):
            return None
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_CORRUPT or "decode to UTF-8" in str(error):
            return DamageError(f"{self.name} is damaged: {str(error)[:80]}.")
        if code == sqlite3.SQLITE_CONSTRAINT:
            return RetryableError(f"Cannot use {self.name}: {error}.")
        cause = _obstacle(self._path) if code == sqlite3.SQLITE_CANTOPEN else None
        return FootprintError(f"Cannot use {self.name}: {cause or error}.")


def _obstacle(path: Path) -> str | None:
    """SQLite says only that it is unable to open the file."""
    if path.is_dir():
        return "it is a folder"
    if not path.parent.is_dir():
        return "its folder does not exist"
    return None if os.access(path.parent, os.W_OK) else "its folder cannot be written to"


def _is_stock_with_log(path: Path) -> bool:
    import apsw

    from agentfootprint.sources.sqlite.connect import snapshot

    with suppress(apsw.Error), snapshot(path) as connection:
        return is_only_stock(Sql(connection))
    return False

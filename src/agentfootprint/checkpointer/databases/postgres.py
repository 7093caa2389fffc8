"""The store in PostgreSQL."""

from typing import Any

import psycopg

from agentfootprint.checkpointer.databases.batching import BatchingSql, begin_with
from agentfootprint.checkpointer.databases.database import (
    LOCK_WAIT_SECONDS,
    Access,
    CheckpointDatabase,
    RetryableError,
)
from agentfootprint.checkpointer.databases.schema import LOCK_CLASS, is_only_stock
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.waiting import POLL_SECONDS
from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.servers.postgres.snapshot import (
    first_line,
    lock_timeout,
    open_connection,
)
from agentfootprint.sources.sql import PostgresSql, Sql

_LOCK = f"{LOCK_CLASS}, coalesce(hashtext(current_schema()), 0)"
# Writers must see what the lock's last holder did, whatever the server's default isolation.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
# The store's own lock is asked for in short attempts, so that the wait can be announced.
_SHORT_TIMEOUT, _LONG_TIMEOUT = lock_timeout(POLL_SECONDS), lock_timeout(LOCK_WAIT_SECONDS)
_BEGIN: dict[Access, list[str]] = {
    "read": ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", _LONG_TIMEOUT],
    "add": [_WRITE, _SHORT_TIMEOUT, f"SELECT pg_advisory_xact_lock_shared({_LOCK})", _LONG_TIMEOUT],
    "remove": [_WRITE, _SHORT_TIMEOUT, f"SELECT pg_advisory_xact_lock({_LOCK})", _LONG_TIMEOUT],
}


class PostgresDatabase(CheckpointDatabase):
    """One schema of a PostgreSQL database.

    An advisory lock orders its writers. Those who add share the lock, and one who removes takes it
    alone, so that no piece is deleted while another writer counts on it.
    """

    is_postgres = True
    most_connections = 4  # LangGraph writes from several threads, even in one run.

    def __init__(self, address: PostgresAddress) -> None:
        super().__init__(address)
        self._address = address

    def is_stock(self) -> bool:
        with self.transaction("read") as sql:
            return is_only_stock(sql)

    def settle(self) -> None:
        """The server needs no settings."""
        pass

    def erase_deleted(self) -> None:
        """The server's vacuum erases deleted rows, in its own time."""

    def _connect(self) -> Sql:
        return PostgresSql(self._open_connection())

    def _open_connection(self) -> psycopg.Connection[Any]:
        return open_connection(psycopg.Connection, self._address)

    def _begin(self, sql: Sql, access: Access) -> Sql:
        if sql.connection.closed:
            sql.connection = self._open_connection()
        if access == "add":
            return BatchingSql(sql.connection, _BEGIN[access], self._wait_for_lock())
        try:
            begin_with(sql.connection, _BEGIN[access], self._wait_for_lock())
        except psycopg.OperationalError:
            if not sql.connection.broken:
                raise
            # The server restarted, or dropped an idle connection. Nothing has been done yet.
            sql.connection = self._open_connection()
            begin_with(sql.connection, _BEGIN[access], self._wait_for_lock())
        return sql

    def _explain(self, error: Exception) -> FootprintError | None:
        if not isinstance(error, psycopg.Error):
            return None
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return self._wait_for_lock().failure()
        state = error.sqlstate or ""
        was_ended_by_server = state.startswith("57P")
        was_disconnected = not state and type(error) is psycopg.OperationalError
        # A hold inserts NULL when another writer has stored the same content in other pieces.
        was_cut_otherwise = isinstance(error, psycopg.errors.NotNullViolation)
        can_retry = was_ended_by_server or was_disconnected or was_cut_otherwise
        kind = RetryableError if can_retry else FootprintError
        return kind(f"Cannot use {self.name}: {first_line(error)}")

"""The store in PostgreSQL."""

from typing import Any

import psycopg

from agentfootprint.checkpointer.batching import BatchingSql
from agentfootprint.checkpointer.database import Access, Database, RetryableError
from agentfootprint.checkpointer.schema import is_only_stock
from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.postgres.tables import connection_options, first_line
from agentfootprint.sources.sql import PostgresSql, Sql

_LOCK = "1634100848, coalesce(hashtext(current_schema()), 0)"  # "afpp", and which store.
# Writers must see what the lock's last holder did, whatever the server's default isolation.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN: dict[Access, list[str]] = {
    "read": ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"],
    "add": [_WRITE, f"SELECT pg_advisory_xact_lock_shared({_LOCK})"],
    "remove": [_WRITE, f"SELECT pg_advisory_xact_lock({_LOCK})"],
}


class PostgresDatabase(Database):
    is_postgres = True
    most_connections = 4  # LangGraph writes from several threads, even in one run.

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._address = address

    def is_stock(self) -> bool:
        with self.transaction("read") as sql:
            return is_only_stock(sql)

    def settle(self) -> None:
        pass

    def _connect(self) -> Sql:
        return PostgresSql(self._connection())

    def _connection(self) -> psycopg.Connection[Any]:
        return psycopg.connect(autocommit=True, **connection_options(self._address))

    def _begin(self, sql: Sql, access: Access) -> Sql:
        if sql.connection.closed:
            sql.connection = self._connection()
        if access == "add":
            return BatchingSql(sql.connection, _BEGIN[access])
        try:
            sql.connection.execute(";".join(_BEGIN[access]), prepare=False)
        except psycopg.OperationalError:
            if not sql.connection.broken:
                raise
            # The server restarted, or dropped an idle connection. Nothing has been done yet.
            sql.connection = self._connection()
            sql.connection.execute(";".join(_BEGIN[access]), prepare=False)
        return sql

    def _explain(self, error: Exception) -> FootprintError | None:
        if not isinstance(error, psycopg.Error):
            return None
        state = error.sqlstate or ""
        is_lost = state.startswith("57P") or (not state and type(error) is psycopg.OperationalError)
        is_miscut = isinstance(error, psycopg.errors.NotNullViolation)
        kind = RetryableError if is_lost or is_miscut else FootprintError
        return kind(f"Cannot use {self.name}: {first_line(error)}")

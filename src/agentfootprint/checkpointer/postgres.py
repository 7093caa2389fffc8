"""The store in PostgreSQL."""

from typing import Any

import psycopg

from agentfootprint.checkpointer.database import Access, Database
from agentfootprint.checkpointer.schema import is_only_stock
from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.postgres.tables import connection_options, first_line
from agentfootprint.sources.sql import PostgresSql, Sql

_LOCK = "1634100848, coalesce(hashtext(current_schema()), 0)"  # "afpp", and which store.
# Writers must see what the lock's last holder did, whatever the server's default isolation.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN: dict[Access, str] = {
    "read": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    "add": f"{_WRITE}; SELECT pg_advisory_xact_lock_shared({_LOCK})",
    "remove": f"{_WRITE}; SELECT pg_advisory_xact_lock({_LOCK})",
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

    def _begin(self, sql: Sql, access: Access) -> None:
        try:
            sql.connection.execute(_BEGIN[access], prepare=False)
        except psycopg.OperationalError:
            if not sql.connection.broken:
                raise
            # The server restarted, or dropped an idle connection. Nothing has been done yet.
            sql.connection = self._connection()
            sql.connection.execute(_BEGIN[access], prepare=False)

    def _explain(self, error: Exception) -> FootprintError | None:
        if not isinstance(error, psycopg.Error):
            return None
        return FootprintError(f"Cannot use {self.name}: {first_line(error)}")

"""Choosing between SQLite and PostgreSQL, and between our own connections and the caller's."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias

from agentfootprint.checkpointer.databases.connection_strings import DatabaseLocation, locate
from agentfootprint.checkpointer.databases.database import CheckpointDatabase
from agentfootprint.checkpointer.databases.sqlite import SqliteDatabase
from agentfootprint.core.extras import require
from agentfootprint.sources.servers.postgres.address import PostgresAddress

if TYPE_CHECKING:
    from psycopg import AsyncConnection, Connection
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

Connectable: TypeAlias = (
    "str | os.PathLike[str] | Connection[Any] | AsyncConnection[Any]"
    " | ConnectionPool[Any] | AsyncConnectionPool[Any]"
)
"""What a saver is made from: a path, a connection string, or a psycopg pool or connection."""


def open_given(given: Connectable) -> CheckpointDatabase:
    """The database that a caller names or is connected to. It connects when it is first used."""
    if isinstance(given, str | os.PathLike):
        return open_database(locate(given))
    if not any(kind.__module__.startswith("psycopg") for kind in type(given).__mro__):
        raise _wrong_kind(given)
    require("psycopg_pool", "postgres")
    from agentfootprint.checkpointer.databases.lent import connections_of
    from agentfootprint.checkpointer.databases.postgres import PostgresDatabase

    if (connections := connections_of(given)) is None:
        raise _wrong_kind(given)
    return PostgresDatabase(connections)


def open_database(location: DatabaseLocation) -> CheckpointDatabase:
    """The database at a location. It connects when it is first used."""
    if isinstance(location, PostgresAddress):
        require("psycopg_pool", "postgres")
        from agentfootprint.checkpointer.databases.own_pool import OwnPool
        from agentfootprint.checkpointer.databases.postgres import PostgresDatabase

        return PostgresDatabase(OwnPool(location))
    return SqliteDatabase(location)


def _wrong_kind(given: object) -> TypeError:
    return TypeError(
        "Give a path, a PostgreSQL URL, or a pool or connection of psycopg 3, "
        f"not a {type(given).__name__}."
    )

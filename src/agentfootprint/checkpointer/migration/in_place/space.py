"""The size of a database that is converted in place, and getting space back from PostgreSQL."""

from collections.abc import Iterable
from pathlib import Path

from agentfootprint.checkpointer.databases.connection_strings import DatabaseLocation
from agentfootprint.checkpointer.migration import inspection
from agentfootprint.core.units import format_bytes
from agentfootprint.sources.compact.homes import Home
from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.sql import Sql

_WORTH_A_NOTE_BYTES = 1_000_000


def database_bytes(location: DatabaseLocation, sql: Sql) -> int:
    """The size of a SQLite file and its log, or of both savers' tables in PostgreSQL."""
    compact, stock = inspection.layout_of("compact", sql), inspection.layout_of("stock", sql)
    if isinstance(location, Path):
        return inspection.stored_bytes(location, stock)
    return _table_bytes(sql, compact.tables() | stock.tables())


def vacuum_emptied_tables(address: PostgresAddress, home: Home) -> list[str]:
    """Return the space of the tables that the threads have left, and say what remains.

    A plain VACUUM holds nobody up, and cuts the empty pages off a table's end. TRUNCATE would be
    quicker, but a saver's snapshot from before the last move would then show that thread empty.
    """
    import psycopg

    from agentfootprint.sources.servers.postgres.snapshot import first_line, open_connection

    with inspection.open_snapshot(address) as sql:
        layout = inspection.layout_of(home, sql)
    tables = sorted(layout.tables() - layout.fixed_tables)
    names = ", ".join(tables)
    notes = []
    try:
        with open_connection(psycopg.Connection, address) as connection:
            connection.execute(f"VACUUM (SKIP_LOCKED) {names}", prepare=False)
    except psycopg.Error as error:
        notes.append(f"The {home} tables were not vacuumed: {first_line(error)}.")
    with inspection.open_snapshot(address) as sql:
        kept = _table_bytes(sql, tables)
    if kept >= _WORTH_A_NOTE_BYTES:
        notes.append(
            f"The {home} tables and their indexes still take {format_bytes(kept)}. This returns "
            f"what is unused, and locks each table while it copies any rows: VACUUM FULL {names}"
        )
    return notes


def _table_bytes(sql: Sql, tables: Iterable[str]) -> int:
    query = "SELECT sum(pg_total_relation_size(to_regclass(name))) FROM unnest(?::text[]) AS name"
    return int(sql.rows(query, list(tables))[0][0] or 0)

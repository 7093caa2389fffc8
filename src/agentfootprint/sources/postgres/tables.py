"""Every table's rows and sizes, streamed from one read-only snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from msgspec import Struct
from psycopg import conninfo, sql

from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows

Connection = psycopg.Connection[Any]

_TABLES = """
    SELECT n.nspname, c.relname, pg_total_relation_size(c.oid), pg_indexes_size(c.oid),
           array_agg(a.attname::text ORDER BY a.attnum),
           array_agg(a.atttypid::regtype::text ORDER BY a.attnum)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE c.relkind IN ('r', 'm') AND c.relispopulated
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
    GROUP BY n.nspname, c.relname, c.oid ORDER BY 1, 2
"""
_TAKEN_AS_IS = ("bytea", "smallint", "integer", "bigint", "real", "double precision", "boolean")


class Table(Struct):
    schema: str
    relation: str
    on_disk: int
    indexes: int
    columns: list[str]
    types: list[str]
    stored: int = 0
    """What the rows read so far take after TOAST compression."""

    @property
    def name(self) -> str:
        return self.relation if self.schema == "public" else f"{self.schema}.{self.relation}"


def connection_options(address: Address) -> dict[str, Any]:
    defaults = {"connect_timeout": 10, "application_name": "agentfootprint"}
    return defaults | conninfo.conninfo_to_dict(address.url)


@contextmanager
def connect(address: Address) -> Iterator[Connection]:
    try:
        with psycopg.connect(**connection_options(address)) as db:
            db.read_only, db.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            db.execute("SET LOCAL search_path = pg_catalog")  # So no user's function is called.
            db.execute("SET LOCAL row_security = off")  # An error, rather than fewer rows.
            db.execute("SET LOCAL synchronize_seqscans = off")  # Rows in the order written.
            yield db
    except psycopg.Error as error:
        raise FootprintError(f"Cannot read {address.name}: {first_line(error)}") from None


@contextmanager
def within_schema(db: Connection, schema: str) -> Iterator[None]:
    """Its tables need no prefix, though its functions still cannot stand in for the server's."""
    with db.transaction(force_rollback=True):
        db.execute(sql.SQL("SET LOCAL search_path = pg_catalog, {}").format(sql.Identifier(schema)))
        yield


def list_tables(db: Connection) -> list[Table]:
    return [Table(*row) for row in db.execute(_TABLES)]


def read_rows(
    db: Connection, table: Table, limits: Limits, most: int | None = None
) -> Iterator[Batch | Gap]:
    names = [sql.Identifier(column) for column in table.columns]
    cells = [
        sql.SQL("{}" if kind in _TAKEN_AS_IS else "convert_to({}::text, 'UTF8')").format(name)
        for name, kind in zip(names, table.types, strict=True)
    ]
    sizes = (sql.SQL("coalesce(pg_column_size({}), 0)::bigint").format(name) for name in names)
    query = sql.SQL("SELECT {}, {} FROM ONLY {} LIMIT {}").format(
        sql.SQL(" + ").join(sizes),
        sql.SQL(", ").join(cells),
        sql.Identifier(table.schema, table.relation),
        sql.Literal(most),
    )

    def rows() -> Iterator[list[Any]]:
        for stored, *row in db.cursor().stream(query, binary=True):
            table.stored += stored
            yield row

    try:
        with db.transaction():  # A savepoint, so that one refused table does not end the snapshot.
            yield from batch_rows(table.name, table.columns, rows(), limits)
    except psycopg.Error as error:
        if db.broken:
            raise
        yield Gap("unreadable", first_line(error), 0, table.name)


def first_line(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0]

"""One way to put a query to SQLite or a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote

T = TypeVar("T")

Row = tuple[Any, ...]

_MOST_VALUES = 900  # Older SQLites take 999 parameters.
_ROWS_AT_ONCE = 2000


class Sql:
    """A SQLite connection, from sqlite3 or apsw, and the base of the servers' classes.

    Queries mark a value with `?`, and a list of values with `IN ?`.
    """

    is_postgres: ClassVar[bool] = False
    size_function: ClassVar[str] = "octet_length"
    """Gives a cell's stored size without loading it. SQLite has had this one since 3.43."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def run(self, query: str, *values: object) -> Any:
        flat: list[object] = []
        for value in values:
            if isinstance(value, list):
                query = query.replace("IN ?", f"IN ({','.join('?' * len(value))})", 1)
                flat += value
            else:
                flat.append(value)
        return self.connection.execute(query, flat)

    def rows(self, query: str, *values: object) -> list[Row]:
        rows: list[Row] = self.run(query, *values).fetchall()
        return rows

    def stream(self, query: str) -> Iterator[Row]:
        """The rows of a query that takes no values, without holding them all."""
        yield from self.connection.execute(query)

    def ask(self, query: str, *values: object) -> Callable[[], list[Row]]:
        """Queue a query, and give a function that returns its rows.

        A subclass may then send it to the server together with a later query.
        """
        rows = self.rows(query, *values)
        return lambda: rows

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.connection.executemany(query, rows)

    def commit(self) -> None:
        self.connection.commit()

    def hold(self, tables: Iterable[str]) -> None:
        """Keep others from locking or dropping these tables until the transaction ends.

        SQLite has no locks on tables, so only PostgreSQL has anything to do.
        """

    def tables(self) -> set[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        return {name for (name,) in self.rows(query)}

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table)}

    def references(self) -> list[Row]:
        """Each table that has a foreign key, with the table that the key refers to."""
        return self.rows(
            """SELECT tables.name, keys."table"
               FROM sqlite_master AS tables, pragma_foreign_key_list(tables.name) AS keys
               WHERE tables.type = 'table'"""
        )


class PostgresSql(Sql):
    """A psycopg connection that takes the same queries."""

    is_postgres = True
    size_function = "pg_column_size"

    def run(self, query: str, *values: object) -> Any:
        return self.connection.execute(for_psycopg(query), values, binary=True)

    def stream(self, query: str) -> Iterator[Row]:
        with self.connection.cursor("streamed") as cursor:
            cursor.itersize = _ROWS_AT_ONCE
            yield from cursor.execute(query)

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) == 1:  # A pipeline costs more than it saves.
            self.run(query, *rows[0])
        elif rows:
            self.connection.cursor().executemany(for_psycopg(query), rows)

    def hold(self, tables: Iterable[str]) -> None:
        """Lock the tables, or raise UnreadableTableError. The connection must be a snapshot."""
        for table in sorted(tables):
            self.connection.hold(table)

    def tables(self) -> set[str]:
        """The tables that can be named without their schema."""
        query = """SELECT relname::text FROM pg_class
                   WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid)
                     AND relnamespace <> 'pg_catalog'::regnamespace"""
        return {name for (name,) in self.rows(query)}

    def columns(self, table: str) -> set[str]:
        query = """SELECT attname::text FROM pg_attribute
                   WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped"""
        return {name for (name,) in self.rows(query, quoted(table))}

    def references(self) -> list[Row]:
        return self.rows(
            """SELECT own.relname::text, other.relname::text FROM pg_constraint
               JOIN pg_class AS own ON own.oid = conrelid
               JOIN pg_class AS other ON other.oid = confrelid
               WHERE contype = 'f' AND pg_table_is_visible(other.oid)"""
        )


def for_psycopg(query: str) -> str:
    """`query` with psycopg's marks for values."""
    return query.replace("%", "%%").replace("IN ?", "= ANY(?)").replace("?", "%s")


def quoted(name: str) -> str:
    """A table's or column's name, as it must be written in a query."""
    return '"' + name.replace('"', '""') + '"'


def in_batches(values: list[T]) -> Iterator[list[T]]:
    """`values`, cut into lists that are short enough for `IN ?`."""
    return (values[at : at + _MOST_VALUES] for at in range(0, len(values), _MOST_VALUES))


@cache
def insertion(table: str, columns: tuple[str, ...], key: tuple[str, ...], *, replace: bool) -> str:
    """An INSERT statement. If the key is taken, the new row replaces the old one or is dropped."""
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key)
    on_conflict = f"UPDATE SET {changes}" if replace else "NOTHING"
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
        f"ON CONFLICT ({', '.join(key)}) DO {on_conflict}"
    )


def file_uri(path: Path) -> str:
    """A path as a URI for SQLite, which refuses what `Path.as_uri` gives for a Windows share."""
    return f"file:{quote(bytes(path))}"

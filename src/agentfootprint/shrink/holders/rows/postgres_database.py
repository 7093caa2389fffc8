"""A PostgreSQL schema as a `Database`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg import errors
from psycopg.sql import quote

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.waiting import Wait, WaitedTooLongError
from agentfootprint.frameworks.sessions.rows import row_size
from agentfootprint.shrink.holders.rows.database import Database, LockedError, RefusedError, Tally
from agentfootprint.shrink.holders.rows.tables import Keying, Link, Table, plain_key
from agentfootprint.shrink.removal import CHANGED
from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.servers.postgres.snapshot import (
    first_line,
    lock_timeout,
    open_connection,
    without_time_limits,
)
from agentfootprint.sources.sql import PostgresSql, Row, Sql, quoted

LOCK_WAIT_SECONDS = 10.0

# Less than the server's usual `deadlock_timeout`, so that in a deadlock it is we who give way.
_ROW_LOCK_SECONDS = 0.25
_NATIVE_TYPES = ("bytea", "smallint", "integer", "bigint")
_SETTINGS = (
    "SET LOCAL row_security = off",  # An error, rather than fewer rows.
    "SET LOCAL jit = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",  # The application needs the processors.
    # These fix the text form of values, so that it is exact, and the same on every server.
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL datestyle = 'ISO, YMD'",
    "SET LOCAL intervalstyle = postgres",
    "SET LOCAL timezone = 'UTC'",
    "SET LOCAL extra_float_digits = 3",
    "SET LOCAL bytea_output = hex",
)
_VERSION = "xmin::text::bigint"
"""The transaction that wrote a row. An update gives the row another."""

_COLUMNS = """
    SELECT attname::text, format_type(atttypid, -1), attgenerated <> '',
           pg_get_serial_sequence(attrelid::regclass::text, attname) IS NOT NULL
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    WHERE attrelid = to_regclass(?) AND relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum"""


def _names(table: str, numbers: str) -> str:
    """The expression for the names of a table's columns, given an array of their numbers."""
    return f"""ARRAY(SELECT coalesce(attname::text, '')
                     FROM unnest({numbers}) WITH ORDINALITY AS listed(number, place)
                     LEFT JOIN pg_attribute ON attrelid = {table} AND attnum = number
                     ORDER BY place)"""


_INDEXES = f"""
    SELECT {_names("indrelid", "(indkey::int2[])[0:indnkeyatts - 1]")}, indisunique, indisprimary
    FROM pg_index WHERE indrelid = to_regclass(?) AND indisvalid AND indpred IS NULL"""
_LINKS = f"""
    SELECT child.relname::text, {_names("conrelid", "conkey")},
           parent.relname::text, {_names("confrelid", "confkey")}, confdeltype = 'n',
           (SELECT nspname::text FROM pg_namespace
            WHERE oid = child.relnamespace AND oid <> parent.relnamespace)
    FROM pg_constraint JOIN pg_class child ON child.oid = conrelid
                       JOIN pg_class parent ON parent.oid = confrelid
    WHERE contype = 'f' AND conparentid = 0 AND parent.relnamespace = to_regnamespace(?)"""
_HAS_TRIGGERS = """
    SELECT 1 FROM pg_class
    WHERE (relhasrules OR EXISTS (SELECT FROM pg_trigger
                                  WHERE tgrelid = pg_class.oid AND NOT tgisinternal))
      AND coalesce(pg_partition_root(oid), oid) IN (SELECT to_regclass(unnest(?::text[])))"""
_DELETIONS = """
    SELECT CASE WHEN root.relnamespace = to_regnamespace(?) THEN root.relname::text
                ELSE root.oid::regclass::text END, sum(n_tup_del)::bigint
    FROM pg_stat_xact_user_tables
    JOIN pg_class root ON root.oid = coalesce(pg_partition_root(relid), relid)
    WHERE n_tup_del > 0 GROUP BY 1"""


class PostgresDatabase(Database):
    def __init__(self, address: PostgresAddress, schema: str) -> None:
        super().__init__()
        self.name, self.schema, self._address = address.name, schema, address
        self._connection: Any = None

    def close(self) -> None:
        super().close()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self, mode: str, search_path: str) -> Iterator[Sql]:
        """All settings are the transaction's own, so that it can go through a pooler."""
        try:
            if self._connection is None:
                self._connection = open_connection(psycopg.Connection, self._address)
                self._connection.prepare_threshold = None
            connection = self._connection
            settings = [*_SETTINGS, *without_time_limits(connection)]
            settings += [f"SET LOCAL search_path = {search_path}", lock_timeout(LOCK_WAIT_SECONDS)]
            connection.execute(";".join([f"BEGIN {mode}", *settings]))
            self.sql = PostgresSql(connection)
            yield self.sql
            connection.execute("COMMIT")
        except BaseException as error:
            self._disconnect()  # That rolls back, whatever state a query was left in.
            if isinstance(error, psycopg.Error):
                raise self._explained(error) from None
            raise

    def _explained(self, error: psycopg.Error) -> FootprintError:
        if isinstance(error, errors.SerializationFailure):
            return RefusedError(CHANGED)
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            return RefusedError("another transaction has locked its rows")
        if isinstance(error, psycopg.IntegrityError | psycopg.DataError | errors.RaiseException):
            return RefusedError(f"the database refused: {first_line(error)}")
        return FootprintError(f"Cannot use {self.name}: {first_line(error)}")

    @contextmanager
    def reading(self, *, fresh: bool = True) -> Iterator[Sql]:
        mode = "ISOLATION LEVEL REPEATABLE READ READ ONLY"
        try:
            with self._transaction(mode, f"pg_catalog, {quoted(self.schema)}") as sql:
                yield sql
        except RefusedError as refusal:
            raise FootprintError(f"Cannot read {self.name}: {refusal}.") from None

    @contextmanager
    def writing(
        self, tables: Sequence[str], *, isolation: str = "REPEATABLE READ"
    ) -> Iterator[Sql]:
        """At this isolation, a delete takes only rows that the transaction's queries see."""
        self.forget_places()
        search_path = f"pg_catalog, {quoted(self.schema)}, public"  # Triggers may need the last.
        try:
            with self._transaction(f"ISOLATION LEVEL {isolation}", search_path) as sql:
                self._connection.execute(lock_timeout(_ROW_LOCK_SECONDS))
                if tables:
                    self._hold(tables)
                yield sql
        finally:
            self.forget_places()

    def _hold(self, tables: Sequence[str]) -> None:
        """Take the lock that every writer shares, so that any later wait is one for a row."""
        names = ", ".join(f"{quoted(self.schema)}.{quoted(table)}" for table in tables)
        wait = Wait(f"a lock on the tables of {self.name}", LOCK_WAIT_SECONDS)
        while True:
            try:
                lock = f"LOCK {names} IN ROW EXCLUSIVE MODE"
                self._connection.execute(f"SAVEPOINT holding; {lock}; RELEASE holding")
                return
            except errors.LockNotAvailable:
                self._connection.execute("ROLLBACK TO holding; RELEASE holding")
            try:
                wait.check()
            except WaitedTooLongError:
                raise LockedError(f"another session keeps a table of {self.name} locked") from None

    def execute(self, query: str) -> list[Row]:
        cursor = self._connection.execute(query)
        rows: list[Row] = cursor.fetchall() if cursor.description else []
        return rows

    def _stream(self, query: str) -> Iterator[Row]:
        with closing(self._connection.cursor().stream(query, binary=True)) as rows:
            yield from rows

    def among(self, table: Table, columns: Sequence[str], keys: Sequence[Row]) -> str:
        arrays = [
            f"{self._array([key[at] for key in keys])}::{table.types.get(name, 'text')}[]"
            for at, name in enumerate(columns)
        ]
        names = ", ".join(map(table.column, columns))
        if len(columns) == 1:
            return f"{names} = ANY({arrays[0]})"
        return f"({names}) IN (SELECT * FROM unnest({', '.join(arrays)}))"

    def _array(self, values: Sequence[object]) -> str:
        texts = [f"\\x{each.hex()}" if isinstance(each, bytes) else str(each) for each in values]
        # No text in PostgreSQL has a NUL, so it can mark the joints while all is escaped at once.
        escaped = "\0".join(texts).replace("\\", "\\\\").replace('"', '\\"')
        members = '"' + escaped.replace("\0", '","') + '"' if texts else ""
        return quote(f"{{{members}}}", self._connection)

    def _at_places(self, table: Table, places: str) -> str:
        return f"ctid = ANY({self._array(places.split())}::tid[])"

    def tallies(self, keying: Keying, condition: str) -> dict[Row, Tally]:
        table, key = quoted(keying.table), self.session_of_row(keying)
        size = row_size(self.sql, self.sql.columns(keying.table), table)
        sums = f"count(*), sum({size})::bigint, sum({_VERSION})::bigint"
        groups = ", ".join(str(at + 1) for at in range(len(key)))
        query = f"SELECT {', '.join(key)}, {sums} FROM {table} WHERE {condition} GROUP BY {groups}"
        return {plain_key(row[:-3]): Tally(*row[-3:]) for row in self.execute(query)}

    def select(
        self, table: Table, columns: Sequence[str], condition: str
    ) -> Iterator[tuple[Row, int]]:
        cells = [
            table.column(name) + ("" if table.types[name] in _NATIVE_TYPES else "::text")
            for name in columns
        ]
        order = ", ".join(map(table.column, table.primary_key)) or "ctid"
        source = f"{quoted(table.name)} WHERE {condition} ORDER BY {order}"
        for row in self._stream(f"SELECT {', '.join(cells)}, {_VERSION} FROM {source}"):
            yield row[:-1], row[-1]

    def delete(self, conditions: Sequence[tuple[str, str]]) -> Counter[str]:
        has_triggers = self.sql.rows(_HAS_TRIGGERS, [quoted(table) for table, _ in conditions])
        earlier = self._deletions() if has_triggers else None
        deleted: Counter[str] = Counter()
        for table, condition in conditions:
            query = f"DELETE FROM {quoted(table)} WHERE {condition}"
            deleted[table] += self._connection.execute(query).rowcount
        if earlier is None:
            return deleted
        self._connection.execute("SET CONSTRAINTS ALL IMMEDIATE")  # Runs the deferred triggers.
        return self._deletions() - earlier

    def _deletions(self) -> Counter[str]:
        """The rows that this connection has lately deleted from each table, by any means."""
        return Counter(dict(self.sql.rows(_DELETIONS, quoted(self.schema))))

    def insert(self, table: Table, columns: Sequence[str], rows: Sequence[Row]) -> None:
        # COPY takes each value in its text form, and fills an identity column as it is told.
        query = f"COPY {quoted(table.name)} ({', '.join(map(quoted, columns))}) FROM STDIN"
        with self._connection.cursor().copy(query) as copy:
            for row in rows:
                copy.write_row(row)

    def new_numbers(self, table: Table, count: int, above: int) -> list[int]:
        highest = f"SELECT max({quoted(table.counter or '')}) FROM {quoted(table.name)}"
        self.reserve_numbers(table, self.execute(highest)[0][0] or 0)
        query = "SELECT nextval(pg_get_serial_sequence(?, ?)) FROM generate_series(1, ?::int)"
        return sorted(n for (n,) in self.sql.rows(query, quoted(table.name), table.counter, count))

    def reserve_numbers(self, table: Table, up_to: int) -> None:
        """The sequence is behind only in a database other than the one that the rows came from."""
        query = """SELECT setval(name, ?::bigint) FROM pg_get_serial_sequence(?, ?) AS name
                   WHERE coalesce(pg_sequence_last_value(name::regclass), 0) < ?::bigint"""
        self.sql.rows(query, up_to, quoted(table.name), table.counter, up_to)

    def _describe(self, name: str) -> Table | None:
        full_name = f"{quoted(self.schema)}.{quoted(name)}"
        if not (columns := self.sql.rows(_COLUMNS, full_name)):
            return None
        types = {column: kind for column, kind, is_generated, _ in columns if not is_generated}
        table = Table(name, types, [], [], (), None, "ctid")
        for names, is_unique, is_primary in self.sql.rows(_INDEXES, full_name):
            table.indexes.append(tuple(names))
            if is_unique:
                table.unique.append(tuple(names))
            if is_primary:
                table.primary_key = tuple(names)
        for column, *_, has_sequence in columns:
            if has_sequence and table.primary_key == (column,):
                table.counter = column
        return table

    def _list_links(self) -> list[Link]:
        return [
            Link(child, tuple(columns), parent, tuple(keys), is_optional, child_schema)
            for child, columns, parent, keys, is_optional, child_schema in self.sql.rows(
                _LINKS, quoted(self.schema)
            )
        ]

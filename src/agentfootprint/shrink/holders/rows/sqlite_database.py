"""A SQLite file as a `Database`."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import apsw
from msgspec.msgpack import Ext
from xxhash import xxh3_64_intdigest

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.waiting import Wait, WaitedTooLongError
from agentfootprint.frameworks.sessions.rows import row_size
from agentfootprint.shrink.holders.rows import sqlite_schema
from agentfootprint.shrink.holders.rows.database import Database, LockedError, RefusedError, Tally
from agentfootprint.shrink.holders.rows.encoding import encode_row, raw_text
from agentfootprint.shrink.holders.rows.tables import Keying, Link, Table
from agentfootprint.sources.sql import Row, Sql, file_uri, quoted
from agentfootprint.sources.sqlite.connect import ChangedError, Signature, signature, snapshot

LOCK_WAIT_SECONDS = 10.0

_RETRY_SECONDS = 0.002
_TURN_SECONDS = 0.5
_PAUSE_SECONDS = 0.11  # A writer that waits with SQLite's own handler tries every 0.1 s at least.


class SqliteDatabase(Database):
    """It has one connection at a time: opening a reader closes a file, and that drops all locks."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.name = path, str(path)
        self.has_written = False
        self._connection: Any = None
        self._opened = ExitStack()
        self._is_writer = False
        self._follows_writers = False
        """Whether the reader shares the log of other connections, and so sees what they write."""
        self._seen: Signature = ()
        self._locked_seconds = 0.0

    def close(self) -> None:
        super().close()
        self._disconnect()

    def _disconnect(self) -> None:
        self._connection, self._is_writer = None, False
        # What was read under a writer may be wrong, but no stamp that is made from it will hold.
        with suppress(ChangedError):
            self._opened.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.ConstraintError as error:
            raise RefusedError(f"the database refused: {error}") from None
        except (apsw.BusyError, WaitedTooLongError):
            raise LockedError(f"another program keeps {self.name} locked") from None
        except (apsw.Error, FileNotFoundError) as error:
            cause = getattr(error, "strerror", error)
            raise FootprintError(f"Cannot use {self.name}: {cause}.") from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Sql]:
        connection = self._connection
        self.sql = Sql(connection)
        if not connection.in_transaction:
            connection.execute(begin)
        try:
            yield self.sql
            connection.execute("COMMIT")
        finally:
            if connection is self._connection and connection.in_transaction:
                connection.execute("ROLLBACK")

    @contextmanager
    def reading(self, *, fresh: bool = True) -> Iterator[Sql]:
        with self._explained():
            if not self._is_writer and self._needs_new_reader(fresh):
                self._disconnect()
                self._seen = signature(self.path)
                self._connection = self._opened.enter_context(snapshot(self.path))
                self._follows_writers = self._connection.in_transaction
                self._connection.pragma("temp_store", "memory")
            with self._transaction("BEGIN") as sql:
                yield sql

    def _needs_new_reader(self, fresh: bool) -> bool:
        if self._connection is None:
            return True
        is_copy = not self._connection.filename
        if self._follows_writers or (is_copy and not fresh):
            return False
        return signature(self.path) != self._seen

    @contextmanager
    def connected(self) -> Iterator[apsw.Connection]:
        """The connection that writes, outside any transaction."""
        with self._explained():
            if not self._is_writer:
                self._disconnect()
                flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
                connection = apsw.Connection(file_uri(self.path), flags)
                self._connection = self._opened.enter_context(closing(connection))
                connection.set_busy_handler(self._wait_for_lock)
                connection.pragma("temp_store", "memory")
                # The holder checks them itself. SQLite would scan a table for each row that goes.
                connection.pragma("foreign_keys", False)
                self._is_writer = True
            yield self._connection

    @contextmanager
    def waiting_only(self, milliseconds: int) -> Iterator[None]:
        """Have the connection that writes give up sooner on a lock."""
        self._connection.set_busy_timeout(milliseconds)
        try:
            yield
        finally:
            self._connection.set_busy_handler(self._wait_for_lock)

    def _wait_for_lock(self, earlier_attempts: int) -> bool:
        if not earlier_attempts:
            self._wait = Wait(f"another program to unlock {self.path.name!r}", LOCK_WAIT_SECONDS)
        self._wait.pause(_RETRY_SECONDS)
        return True

    @contextmanager
    def writing(self, tables: Sequence[str]) -> Iterator[Sql]:
        if self._locked_seconds > _TURN_SECONDS:  # SQLite has no queue, so others would starve.
            time.sleep(_PAUSE_SECONDS)
            self._locked_seconds = 0
        self.forget_places()
        try:
            with self.connected(), self._transaction("BEGIN IMMEDIATE") as sql:
                started = time.monotonic()
                yield sql
            self._locked_seconds += time.monotonic() - started
            self.has_written = True
        finally:
            self.forget_places()

    def execute(self, query: str) -> list[Row]:
        return list(self._stream(query))

    def _stream(self, query: str) -> Iterator[Row]:
        with closing(self._connection.execute(query, can_cache=False)) as cursor:
            yield from cursor

    def among(self, table: Table, columns: Sequence[str], keys: Sequence[Row]) -> str:
        names = ", ".join(map(table.column, columns))
        if len(columns) == 1:
            return f"{names} IN ({','.join(_literal(value) for (value,) in keys)})"
        values = ",".join(f"({','.join(map(_literal, key))})" for key in keys)
        return f"({names}) IN (SELECT * FROM (VALUES {values}))"  # Bare VALUES get no index.

    def _at_places(self, table: Table, places: str) -> str:
        return f"{table.locator} IN ({','.join(places.split())})"

    def tallies(self, keying: Keying, condition: str) -> dict[Row, Tally]:
        table, width = self.table(keying.table), len(keying.session)
        size = row_size(self.sql, self.sql.columns(table.name), quoted(table.name))
        extras = [*self.session_of_row(keying), size]
        sums: dict[Row, list[int]] = {}
        for row, extra in self._cells(table, list(table.types), condition, extras):
            tally = sums.setdefault(extra[:width], [0, 0, 0])
            tally[0] += 1
            tally[1] += extra[width]
            tally[2] += xxh3_64_intdigest(encode_row(row))
        return {key: Tally(*tally) for key, tally in sums.items()}

    def select(
        self, table: Table, columns: Sequence[str], condition: str
    ) -> Iterator[tuple[Row, int]]:
        if rowid := table.locator:  # Only the rowids are sorted, and not whole rows.
            chosen = f"SELECT {rowid} FROM {quoted(table.name)} WHERE {condition}"
            condition = f"{rowid} IN ({chosen}) ORDER BY {rowid}"
        elif table.primary_key:
            condition += f" ORDER BY {', '.join(map(quoted, table.primary_key))}"
        for row, _ in self._cells(table, columns, condition, []):
            yield row, xxh3_64_intdigest(encode_row(row))

    def _cells(
        self, table: Table, columns: Sequence[str], condition: str, extras: list[str]
    ) -> Iterator[tuple[Row, Row]]:
        """Each row's cells, and its values of `extras`. Text may be invalid, so it is cast."""
        encoding, width = self._connection.pragma("encoding"), len(columns)
        names = [table.column(name) for name in columns]
        cells = [f"iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})" for name in names]
        are_text = " || ".join(["''", *(f"(typeof({name}) = 'text')" for name in names)])
        selected = ", ".join([*cells, are_text, *extras])
        texts: dict[str, list[int]] = {}
        for found in self._stream(f"SELECT {selected} FROM {quoted(table.name)} WHERE {condition}"):
            row, pattern = list(found[:width]), found[width]
            if pattern not in texts:
                texts[pattern] = [at for at, flag in enumerate(pattern) if flag == "1"]
            for at in texts[pattern]:
                try:
                    row[at] = row[at].decode(encoding)
                except UnicodeDecodeError:
                    row[at] = raw_text(row[at])
            yield tuple(row), found[width + 1 :]

    def delete(self, conditions: Sequence[tuple[str, str]]) -> Counter[str]:
        connection = self._connection
        for table, _ in conditions:
            if index := sqlite_schema.unsynced_text_index(connection, table):
                raise RefusedError(f"no trigger would take it out of the full-text index {index}")
        deleted: Counter[str] = Counter()
        with self._counting_deletions(deleted) as is_counting:
            for table, condition in conditions:
                self.execute(f"DELETE FROM {quoted(table)} WHERE {condition}")
                if not is_counting:
                    deleted[table] += connection.changes()
        return deleted

    @contextmanager
    def _counting_deletions(self, deleted: Counter[str]) -> Iterator[bool]:
        """If the schema has triggers, count what goes from each table, with triggers of our own.

        Those are temporary, so no other connection sees them, and a rollback drops them.
        """
        connection = self._connection
        has_triggers = self.execute("SELECT 1 FROM main.sqlite_schema WHERE type = 'trigger'")
        tables = sqlite_schema.ordinary_tables(connection) if has_triggers else []
        connection.create_scalar_function("note_deletion", lambda at: deleted.update([tables[at]]))
        for at, table in enumerate(tables):
            event = f"AFTER DELETE ON main.{quoted(table)}"
            self.execute(
                f"CREATE TEMP TRIGGER count_{at} {event} BEGIN SELECT note_deletion({at}); END"
            )
        yield bool(tables)
        for at in range(len(tables)):
            self.execute(f"DROP TRIGGER temp.count_{at}")

    def insert(self, table: Table, columns: Sequence[str], rows: Sequence[Row]) -> None:
        # ABORT overrides a column's own ON CONFLICT REPLACE, which would delete the other row.
        start = f"INSERT OR ABORT INTO {quoted(table.name)} ({', '.join(map(quoted, columns))})"
        for are_raw, alike in groupby(rows, lambda row: [type(cell) is Ext for cell in row]):
            if any(are_raw):
                for row in alike:
                    self.execute(f"{start} VALUES ({', '.join(map(_literal, row))})")
            else:
                self._connection.executemany(
                    f"{start} VALUES ({','.join('?' * len(columns))})", alike
                )

    def new_numbers(self, table: Table, count: int, above: int) -> list[int]:
        used = self.execute(f"SELECT max({table.locator}) FROM {quoted(table.name)}")
        if self._connection.table_exists("main", "sqlite_sequence"):
            used += self.sql.rows("SELECT seq FROM sqlite_sequence WHERE name = ?", table.name)
        first = max(above, *(number or 0 for (number,) in used)) + 1
        return list(range(first, first + count))

    def reserve_numbers(self, table: Table, up_to: int) -> None:
        """SQLite does so itself, when the rows are inserted."""

    def _describe(self, name: str) -> Table | None:
        return sqlite_schema.describe(self._connection, name)

    def _list_links(self) -> list[Link]:
        return sqlite_schema.list_links(self._connection)


def _literal(value: Any) -> str:
    if isinstance(value, Ext):
        return f"CAST(x'{bytes(value.data).hex()}' AS TEXT)"
    if isinstance(value, str):
        return "'" + value.replace("'", "''").replace("\0", "' || char(0) || '") + "'"
    return apsw.format_sql_value(value)

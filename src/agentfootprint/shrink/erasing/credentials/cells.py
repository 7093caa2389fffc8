"""Replacing the keys in the cells of a SQLite database or a PostgreSQL schema."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import apsw
from msgspec.msgpack import Ext

from agentfootprint.frameworks.recognise import profiles
from agentfootprint.shrink.erasing.credentials.layers import Findings, Replacer
from agentfootprint.shrink.erasing.credentials.stand_ins import holds_key
from agentfootprint.shrink.holders.rows.database import Database
from agentfootprint.shrink.holders.rows.sqlite_schema import ordinary_tables
from agentfootprint.shrink.holders.rows.tables import Table
from agentfootprint.sources.sql import Row, in_batches, quoted
from agentfootprint.sources.sqlite import full_text

_ROWS_AT_ONCE = 32


def login_reason(tool: str) -> str:
    return f"it is {tool}'s own login or settings, which are never changed"


class CellKeys(ABC):
    """The keys in some tables. Making one reads them, and changes nothing."""

    def __init__(self, database: Database, tables: Collection[str]) -> None:
        self._database = database
        self._places: dict[str, list[Row]] = {}
        """Where each table's rows lie that will change, so that writers wait only for those."""
        self.findings: dict[str, Findings] = {}
        with closing(database), database.reading():
            for name in self._writable(tables):
                table = database.table(name)
                if tool := _tool_of_login(table):
                    self.findings[name] = Findings(left={login_reason(tool)})
                    continue
                replacer = Replacer()
                changes = _changes(self._rows(table, None), replacer)
                if places := [place for place, _ in changes]:
                    self._places[name] = places
                self.findings[name] = replacer.findings

    def rewrite(self) -> dict[str, Findings]:
        """Change the cells in one transaction. Each row is read again, as it may have changed."""
        if not self._places:
            return self.findings
        database, done = self._database, dict(self.findings)
        with closing(database), database.writing(list(self._places)):
            self._begin()
            for name, places in self._places.items():
                table, replacer = database.table(name), Replacer()
                for batch in in_batches(places):
                    for place, cells in _changes(self._rows(table, batch), replacer):
                        self._update(table, place, cells)
                done[name] = Findings(replacer.findings.replaced, self.findings[name].left)
            self._finish()
        return done

    @abstractmethod
    def _writable(self, tables: Collection[str]) -> list[str]:
        """Those among the tables whose cells may be set."""

    @abstractmethod
    def _rows(self, table: Table, places: list[Row] | None) -> Iterator[tuple[Row, dict[str, Any]]]:
        """Where each row lies, and its cells: of all rows, or of those at some places."""

    @abstractmethod
    def _update(self, table: Table, place: Row, cells: dict[str, Any]) -> None: ...

    def _begin(self) -> None:  # noqa: B027 - optional
        """Prepare the transaction that writes."""

    def _finish(self) -> None:  # noqa: B027 - optional
        """Bring up to date what depends on the cells, before the commit."""


class SqliteKeys(CellKeys):
    """Triggers are off, since one could note the old value or set a time."""

    def __init__(self, database: Database, tables: Collection[str]) -> None:
        super().__init__(database, tables)
        with closing(database), database.reading() as sql:
            for index, content in full_text.external_contents(sql.connection).items():
                if self._places and not content:
                    why = "this full-text index keeps no text to be rebuilt from, so may have a key"
                    self.findings[index] = Findings(left={why})

    def _writable(self, tables: Collection[str]) -> list[str]:
        sql = self._database.sql
        # An index's own copy of the text is an ordinary table, from which it can be rebuilt.
        indexes = full_text.full_text_indexes(names := sql.tables())
        copies = {index: index + full_text.COPY_OF_TEXT for index in indexes}
        writable = {*ordinary_tables(sql.connection), *copies.values()} & names
        return sorted(writable & {copies.get(name, name) for name in tables})

    def _rows(self, table: Table, places: list[Row] | None) -> Iterator[tuple[Row, dict[str, Any]]]:
        key = _key_of(table)
        condition = "true" if places is None else self._database.among(table, key, places)
        for row, _ in self._database.select(table, [*key, *table.types], condition):
            yield row[: len(key)], dict(zip(table.types, row[len(key) :], strict=True))

    def _update(self, table: Table, place: Row, cells: dict[str, Any]) -> None:
        marks = {name: "CAST(? AS TEXT)" if type(v) is Ext else "?" for name, v in cells.items()}
        changes = ", ".join(f"{quoted(name)} = {mark}" for name, mark in marks.items())
        where = self._database.among(table, _key_of(table), [place])
        values = [cell.data if type(cell) is Ext else cell for cell in cells.values()]
        # ABORT overrides a column's own ON CONFLICT REPLACE, which would delete the other row.
        query = f"UPDATE OR ABORT {quoted(table.name)} SET {changes} WHERE {where}"
        self._database.sql.connection.execute(query, values, can_cache=False)

    def _begin(self) -> None:
        connection = self._database.sql.connection
        connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        connection.pragma("secure_delete", True)

    def _finish(self) -> None:
        """Rebuild each full-text index whose text may have changed: it has a key's words."""
        sql = self._database.sql
        tables = sql.tables()
        unchanged = {name.lower() for name in tables - self._places.keys()}
        external = full_text.external_contents(sql.connection)
        for index in full_text.full_text_indexes(tables):
            content = external.get(index, (index + full_text.COPY_OF_TEXT).lower())
            if content and content not in unchanged:  # A view may show any table's text.
                sql.run(f"INSERT INTO {quoted(index)} ({quoted(index)}) VALUES ('rebuild')")


class PostgresKeys(CellKeys):
    """A cell that is not bytea is read and written in its text form, which jsonb has too."""

    def _writable(self, tables: Collection[str]) -> list[str]:
        query = "SELECT 1 FROM pg_class WHERE oid = to_regclass(?) AND relkind = 'r'"
        return sorted(name for name in tables if self._database.sql.rows(query, quoted(name)))

    def _rows(self, table: Table, places: list[Row] | None) -> Iterator[tuple[Row, dict[str, Any]]]:
        cells = (quoted(n) + ("" if t == "bytea" else "::text") for n, t in table.types.items())
        query = f"SELECT ctid::text, {', '.join(cells)} FROM ONLY {quoted(table.name)}"
        if places is not None:
            listed = ", ".join(f"'{ctid}'" for (ctid,) in places)
            query += f" WHERE ctid = ANY(ARRAY[{listed}]::tid[])"
        with self._database.sql.connection.cursor("keys", binary=True) as cursor:
            cursor.itersize = _ROWS_AT_ONCE
            for ctid, *row in cursor.execute(query):
                yield (ctid,), dict(zip(table.types, row, strict=True))

    def _update(self, table: Table, place: Row, cells: dict[str, Any]) -> None:
        # The driver sends a string with no type, so the server reads it as the column's.
        changes = ", ".join(f"{quoted(name).replace('%', '%%')} = %s" for name in cells)
        name = quoted(table.name).replace("%", "%%")
        query = f"UPDATE ONLY {name} SET {changes} WHERE ctid = %s::tid"
        self._database.sql.connection.execute(query, [*cells.values(), *place])


def _changes(
    rows: Iterator[tuple[Row, dict[str, Any]]], replacer: Replacer
) -> Iterator[tuple[Row, dict[str, Any]]]:
    """Where each row lies that changes, and its new cells."""
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        values = chain.from_iterable(cells.values() for _, cells in batch)
        if not holds_key(*(cell.data if type(cell) is Ext else cell for cell in values)):
            continue
        for place, cells in batch:
            new = {name: _replaced(cell, replacer) for name, cell in cells.items()}
            if changed := {name: cell for name, cell in new.items() if cell != cells[name]}:
                yield place, changed


def _replaced(cell: object, replacer: Replacer) -> object:
    if isinstance(cell, Ext):  # Text that is not valid in its database's encoding.
        return Ext(cell.code, replacer.text(bytes(cell.data)))
    return replacer.cell(cell)


def _key_of(table: Table) -> tuple[str, ...]:
    """The columns that single out a row of a SQLite table."""
    return table.primary_key if table.counter or not table.locator else (table.locator,)


def _tool_of_login(table: Table) -> str | None:
    known = profiles().items()
    return next((t for t, p in known if p.keys.login_tables.get(table.name) in table.types), None)

"""The rows that rules delete from a SQLite database, and the cells that they rewrite.

They are noted in a private database, which SQLite moves to a nameless temporary file once it
outgrows its cache. So memory does not grow with their number.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import apsw

from agentfootprint.frameworks.sessions.rows import row_size
from agentfootprint.frameworks.slim_rules import (
    CannotSlimError,
    DeleteRows,
    RewriteCells,
    RowRule,
    UnknownFormatError,
)
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.holders.rows.sqlite_packing import Sizes
from agentfootprint.shrink.slimming.change import Saving
from agentfootprint.shrink.slimming.rows.content import row_digest
from agentfootprint.shrink.slimming.rows.fitting import check_fit
from agentfootprint.sources.sql import Row, quoted
from agentfootprint.sources.sqlite.full_text import external_contents

BATCH_ROWS = 5000
BATCH_BYTES = 16 << 20

_WHOLE_ROW = ""
_SCHEMA = """
    PRAGMA cache_size = -32000;
    CREATE TABLE edits (tbl, number, col, rule, session, size, saved, value);
    CREATE UNIQUE INDEX cells ON edits (tbl, number, col)"""
_TRIGGERS = "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"


class Edit(NamedTuple):
    """What becomes of one row."""

    table: str
    rowid: int
    cells: dict[str, str | bytes] | None
    """The new values by column, or None if the row goes."""


class Edits:
    """All that is planned for one database. Each method that reads it needs a transaction."""

    def __init__(self, database: SqliteDatabase) -> None:
        self._database = database
        self._rules: list[RowRule] = []
        self._notes = apsw.Connection("")
        self._notes.execute(_SCHEMA)

    def add(self, rule: RowRule, quiet_since: float) -> None:
        """Note all that a rule chooses or, if it raises CannotSlimError, nothing."""
        database = self._database
        check_fit(rule, database)
        self._check_side_effects(rule.table)
        sql, table = database.sql, database.table(rule.table)
        chosen: Iterable[tuple[Row, str | bytes | None]] = ()
        size = old_size = row_size(sql, table.types, quoted(table.name))
        column = _WHOLE_ROW
        if isinstance(rule, RewriteCells):
            chosen, column = rule.rewrite(sql, quiet_since), rule.column
            old_size = row_size(sql, [column], quoted(table.name))
        elif isinstance(rule, DeleteRows):
            chosen = ((key, None) for key in rule.choose(sql, quiet_since))
        has_key = " AND ".join(f"{table.column(name)} = ?" for name in rule.key.split())
        session = f"CAST({table.column(rule.session)} AS text)" if rule.session else "NULL"
        query = f"""SELECT {table.locator}, {session}, {size}, {old_size}
                    FROM {quoted(table.name)} WHERE {has_key}"""
        with self._notes:
            for key, value in chosen:
                new_size = len(value.encode() if isinstance(value, str) else value or b"")
                for rowid, owner, row_bytes, old_bytes in sql.rows(query, *key):
                    facts = (len(self._rules), owner, row_bytes, old_bytes - new_size, value)
                    self._note((table.name, rowid), column, facts)
        self._rules.append(rule)

    def _check_side_effects(self, table: str) -> None:
        sql = self._database.sql
        if self._database.table(table).locator is None:
            raise UnknownFormatError(f"its table {table} has no rowids")
        if triggers := sql.rows(_TRIGGERS, table):
            raise CannotSlimError(f"its table {table} has the trigger {triggers[0][0]}")
        if table.lower() in external_contents(sql.connection).values():
            raise CannotSlimError(f"a full-text index takes its text from the table {table}")

    def _note(self, row: Row, column: str, facts: Row) -> None:
        of_row = "FROM edits WHERE tbl = ? AND number = ?"
        if column == _WHOLE_ROW:
            self._notes.execute(f"DELETE {of_row} AND col <> ''", row)
        elif self._notes.execute(f"SELECT 1 {of_row} AND col = ''", row).get:
            return
        insertion = "INSERT OR IGNORE INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._notes.execute(insertion, (*row, column, *facts))

    def savings(self) -> list[Saving]:
        query = "SELECT rule, count(*), sum(saved) FROM edits GROUP BY rule"
        return [Saving(self._rules[at], *sums) for at, *sums in self._notes.execute(query)]

    def sessions(self) -> list[str]:
        query = "SELECT DISTINCT session FROM edits WHERE session IS NOT NULL ORDER BY 1"
        return [session for (session,) in self._notes.execute(query)]

    def resize(self, table: str, sizes: Sizes) -> Sizes:
        """A table's rows as they will be. They come, and are given, in the order of rowids."""
        query = """SELECT number, sum(saved), min(col) = '' FROM edits WHERE tbl = ?
                   GROUP BY number ORDER BY number"""
        edits = self._notes.execute(query, (table,))
        edit = next(edits, None)
        for rowid, size in sizes:
            if edit and edit[0] == rowid:
                if not edit[2]:
                    yield rowid, size - edit[1]
                edit = next(edits, None)
            else:
                yield rowid, size

    def batches(self) -> Iterator[list[Edit]]:
        """The edits, cut the same way each time into runs that suit one short transaction."""
        query = "SELECT tbl, number, size, col, value FROM edits ORDER BY tbl, number, col"
        batch: list[Edit] = []
        size = 0
        for (table, rowid, row_bytes), notes in groupby(self._notes.execute(query), _row_of):
            cells = {column: value for *_, column, value in notes}
            batch.append(Edit(table, rowid, None if _WHOLE_ROW in cells else cells))
            size += row_bytes
            if len(batch) >= BATCH_ROWS or size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def effect(self, batch: list[Edit]) -> int:
        """What a batch will add to the digest of the database's content."""
        effect = 0
        for edit in batch:
            cells = self._cells(edit)
            effect -= row_digest(edit.table, tuple(cells.values()))
            if edit.cells is not None:
                effect += row_digest(edit.table, tuple((cells | edit.cells).values()))
        return effect

    def make(self, batch: list[Edit]) -> None:
        """Change the rows, and raise if the database did not take a value as it was given."""
        for edit in batch:
            table, run = self._database.table(edit.table), self._database.sql.run
            is_row = f"{table.locator} = ?"
            if edit.cells is None:
                run(f"DELETE FROM {quoted(table.name)} WHERE {is_row}", edit.rowid)
                continue
            settings = ", ".join(f"{quoted(column)} = ?" for column in edit.cells)
            update = f"UPDATE OR ABORT {quoted(table.name)} SET {settings} WHERE {is_row}"
            run(update, *edit.cells.values(), edit.rowid)
            if not edit.cells.items() <= self._cells(edit).items():
                raise CannotSlimError(f"its table {table.name} would alter a new value")

    def _cells(self, edit: Edit) -> dict[str, object]:
        table = self._database.table(edit.table)
        columns = list(table.types)
        ((row, _),) = self._database.select(table, columns, f"{table.locator} = {edit.rowid}")
        return dict(zip(columns, row, strict=True))


def _row_of(note: Row) -> Row:
    return note[:3]

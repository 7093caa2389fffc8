"""Finding and reading the run of rows that holds one row of a SQLite database.

Every row is in one *family*: its session in all tables, where an index leads to that, and otherwise
the same fraction of each table's row numbers. A large family is cut into parts, at points that do
not depend on which of its rows was drawn. So a run's chance is in proportion to its size.
"""

import json
from collections.abc import Hashable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from agentfootprint.frameworks.recognise import recognise
from agentfootprint.measure.sampling.runs import LARGEST_RECORD
from agentfootprint.measure.sampling.survey import Survey, SurveyedRow, size_of_row
from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows
from agentfootprint.sources.sql import quoted
from agentfootprint.sources.sqlite.btree import leading_values
from agentfootprint.sources.sqlite.rows import SqliteTable, select_rows

_MOST_ROWS_OF_A_SESSION = 5_000  # They may lie far apart, each on a page of its own.
_MOST_NEIGHBOURS = 100_000

Listing = NDArray[np.int64]
"""The number and the size of each of some rows, in the order of their numbers."""


class RowRun(NamedTuple):
    """Rows to read together."""

    key: Hashable
    """It is equal for the same rows."""
    rows: dict[str, Listing]
    """By table. It is empty in a table without row numbers, where the run starts at `drawn`."""
    drawn: SurveyedRow


class RowFinder:
    """The runs of one database."""

    def __init__(self, db: apsw.Connection, survey: Survey, run_bytes: int) -> None:
        self._db, self._tables, self._run_bytes = db, survey.tables, run_bytes
        self._held = {
            name: size for name, size in survey.row_bytes().items() if self._tables[name].rowid
        }
        columns = {name: self._indexed_session(self._tables[name]) for name in self._held}
        self._session_columns = {name: column for name, column in columns.items() if column}
        self._ends: dict[str, Any] = {}

    def _indexed_session(self, table: SqliteTable) -> str | None:
        _, layout = recognise(Batch("row", [dict.fromkeys(table.columns)], [0], [], table.name))
        query = """SELECT 1 FROM pragma_index_list(?) AS list, pragma_index_info(list.name) AS info
                   WHERE NOT list.partial AND info.seqno = 0 AND info.name = ?"""
        column = layout.session if isinstance(layout.session, str) else None
        return column if self._db.execute(query, (table.name, column)).fetchall() else None

    def run_of(self, row: SurveyedRow) -> RowRun:
        name, rowid = row.table.name, row.address
        alone = RowRun((name, rowid), {}, row)
        if isinstance(rowid, bytes) or row.table.rowid is None:
            return alone
        if row.size > LARGEST_RECORD:
            return alone._replace(rows={name: np.array([[rowid, row.size]], np.int64)})
        family = self._family(name, rowid)
        if family is None or rowid not in family[name][:, 0]:
            # Row numbers are bunched too closely to list, or a writer has removed the row.
            rows = self._list(name, f"{row.table.rowid} >= {rowid}", _MOST_NEIGHBOURS)
            before = np.cumsum(rows[:, 1]) - rows[:, 1]
            return alone._replace(rows={name: rows[before < self._run_bytes]})
        part = _part_with(family, name, rowid, self._run_bytes)
        key = tuple((table, int(rows[0, 0]), len(rows)) for table, rows in part.items())
        return RowRun(key, part, row)

    def _family(self, name: str, rowid: int) -> dict[str, Listing] | None:
        if name not in self._session_columns:
            tables = [each for each in self._held if each not in self._session_columns]
            return self._list_all(self._neighbours(name, rowid, tables), _MOST_NEIGHBOURS)
        session = f"""(SELECT {quoted(self._session_columns[name])} FROM {quoted(name)}
                       WHERE {self._tables[name].rowid} = {rowid})"""
        in_session = {
            table: f"{quoted(column)} IS {session}"
            for table, column in self._session_columns.items()
        }
        if family := self._list_all(in_session, _MOST_ROWS_OF_A_SESSION):
            return family
        near = self._neighbours(name, rowid, list(in_session))
        # The plus sign keeps SQLite from going through the whole session by its index.
        return self._list_all(
            {table: f"{near[table]} AND +{in_session[table]}" for table in near}, _MOST_NEIGHBOURS
        )

    def _neighbours(self, name: str, rowid: int, tables: list[str]) -> dict[str, str]:
        """A condition for each table, that selects the rows written at about the same time."""
        blocks = max(round(sum(self._held[table] for table in tables) / self._run_bytes), 1)
        low, count = self._numbers(name)
        block = (rowid - low) * blocks // count
        conditions = {}
        for table in tables:
            low, count = self._numbers(table)
            first, after = (low - (-edge * count // blocks) for edge in (block, block + 1))
            conditions[table] = f"{self._tables[table].rowid} BETWEEN {first} AND {after - 1}"
        return conditions

    def _numbers(self, name: str) -> tuple[int, int]:
        """A table's lowest row number, and how many there could be up to its highest."""
        if name not in self._ends:
            rowid = self._tables[name].rowid
            ends = (f"(SELECT {end}({rowid}) FROM {quoted(name)})" for end in ("min", "max"))
            self._ends[name] = self._db.execute(f"SELECT {', '.join(ends)}").get
        low, high = self._ends[name]
        return (0, 1) if low is None else (low, high - low + 1)

    def _list_all(self, conditions: dict[str, str], most: int) -> dict[str, Listing] | None:
        """The rows that meet each table's condition, or None if one has too many."""
        for name, condition in conditions.items():
            query = f"SELECT 1 FROM {quoted(name)} WHERE {condition} LIMIT 1 OFFSET {most}"
            if self._db.execute(query).fetchall():
                return None
        return {name: self._list(name, condition, most) for name, condition in conditions.items()}

    def _list(self, name: str, condition: str, most: int) -> Listing:
        """A row that is too large to decode is a run of its own, and so is in no list."""
        table = self._tables[name]
        query = f"""SELECT {table.rowid}, {size_of_row(table)} FROM {quoted(name)}
                    WHERE {condition} LIMIT {most}"""
        rows = np.array(sorted(self._db.execute(query)), np.int64).reshape(-1, 2)
        kept: Listing = rows[rows[:, 1] <= LARGEST_RECORD]
        return kept

    def read(self, run: RowRun, limits: Limits) -> Iterator[Batch | Gap]:
        if run.drawn.size > LARGEST_RECORD:
            yield limits.oversized(run.drawn.size, run.drawn.table.name)
        elif not run.rows:
            yield from self._read_onwards(run.drawn, limits)
        else:
            for name, listing in run.rows.items():
                table, numbers = self._tables[name], json.dumps(listing[:, 0].tolist())
                clause = f"WHERE {table.rowid} IN (SELECT value FROM json_each(?))"
                rows = select_rows(self._db, table, clause, (numbers,))
                yield from batch_rows(name, table.columns, rows, limits)

    def _read_onwards(self, row: SurveyedRow, limits: Limits) -> Iterator[Batch | Gap]:
        """The rows from one on, in a table that is ordered by its primary key."""
        table, clause, values = row.table, "", []
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        columns = [quoted(str(name)) for (name,) in self._db.execute(query, (table.name,))]
        if isinstance(row.address, bytes):
            is_utf16 = self._db.pragma("encoding") != "UTF-8"
            values = leading_values(row.address, len(columns), is_utf16=is_utf16)
        if values:
            key = ", ".join(columns[: len(values)])
            clause = f"WHERE ({key}) >= ({', '.join('?' * len(values))})"

        def enough(rows: Iterator[Any]) -> Iterator[Any]:
            size = 0
            for cells in rows:
                yield cells
                size += sum(len(cell) if isinstance(cell, str | bytes) else 4 for cell in cells)
                if size >= self._run_bytes:
                    return

        with closing(select_rows(self._db, table, clause, tuple(values))) as rows:
            yield from batch_rows(table.name, table.columns, enough(rows), limits)


def _part_with(
    family: dict[str, Listing], name: str, rowid: int, run_bytes: int
) -> dict[str, Listing]:
    """The part of a family that holds a row. A family of up to two runs' bytes is one part.

    The largest table is cut by bytes, and the others at the same fractions of their rows, which
    keeps together what was written together.
    """
    family = {table: rows for table, rows in family.items() if len(rows)}
    total = sum(int(rows[:, 1].sum()) for rows in family.values())
    if total <= 2 * run_bytes:
        return family
    sizes = max((rows[:, 1] for rows in family.values()), key=lambda each: int(each.sum()))
    part_of_largest = (np.cumsum(sizes) - sizes) * (total // run_bytes) // sizes.sum()
    parts = {
        table: part_of_largest[np.arange(len(rows)) * len(sizes) // len(rows)]
        for table, rows in family.items()
    }
    wanted = parts[name][np.searchsorted(family[name][:, 0], rowid)]
    chosen = {table: rows[parts[table] == wanted] for table, rows in family.items()}
    return {table: rows for table, rows in chosen.items() if len(rows)}

"""Finding some of a PostgreSQL table's rows, and their sizes, without reading their values.

A large value lies in the table's TOAST relation. The row holds only a pointer, which has the
value's size. So a table's own pages tell what each row takes, and are often a small part of it.
"""

from collections.abc import Hashable

import psycopg
from psycopg import sql

from agentfootprint.sources.servers.postgres.snapshot import PostgresSnapshot, first_line
from agentfootprint.sources.servers.postgres.tables import PostgresTable
from agentfootprint.sources.servers.sampling import RowStub, Survey
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.sql import Row

_PILOT_PAGES = 32
_FEWEST_PAGES = 256  # Rows of one page are alike, so many pages matter more than many rows.
_MOST_PAGES = 4096
_MOST_PAGES_SEARCHED = 32_768
_LARGE_ROW_SHARE = 1 / 500

_SIZES = """
    SELECT pg_relation_size(oid) / current_setting('block_size')::bigint,
           coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)
    FROM pg_class WHERE oid = {}::oid
"""
_LEADING_INDEXES = """
    SELECT FROM pg_index i
    JOIN pg_class c ON c.oid = i.indexrelid
    JOIN pg_am method ON method.oid = c.relam
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
    WHERE i.indrelid = {}::oid AND a.attname = {} AND i.indisvalid AND i.indpred IS NULL
      AND method.amname IN ('btree', 'hash') AND i.indcollation[0] = a.attcollation
"""


class Surveyor:
    """Surveys one table. Its queries raise `UnreadableTableError`."""

    def __init__(self, db: PostgresSnapshot, table: PostgresTable, column: str | None) -> None:
        self._db, self._table, self._column = db, table, column
        self._is_indexed: bool | None = None

    def survey(self, rows: int, seed: int) -> Survey:
        """Whole pages at random and, where they are cheap to find, all the largest rows."""
        ((pages, toast_bytes),) = self._ask(sql.SQL(_SIZES).format(self._table.oid)) or [(None, 0)]
        if pages is None:
            raise UnreadableTableError(self._table.name, "it was replaced meanwhile")
        share = self._share_for(rows, pages, seed)
        found = _stubs(self._ask(self._listing(_some_pages(share, seed))))
        self._db.keep_locks()
        if share == 1 or pages > _MOST_PAGES_SEARCHED or not toast_bytes:
            return Survey(found, share)
        # A few rows may hold most of the bytes, and random pages would miss them.
        least = round(_LARGE_ROW_SHARE * self._table.on_disk)
        if toast_bytes < least:
            return Survey(found, share)
        is_large = sql.SQL("WHERE {} >= {}").format(self._table.row_size, least)
        large = _stubs(self._ask(self._listing(is_large)))
        return Survey([row for row in found if row.size < least], share, large)

    def rows_of_session(self, session: Hashable, most: int) -> list[RowStub] | None:
        if self._is_indexed is None:
            query = sql.SQL(_LEADING_INDEXES).format(self._table.oid, self._column)
            self._is_indexed = bool(self._ask(query))
        if not self._is_indexed:
            return None
        # The session is a literal of no type, so the server takes it for the column's own.
        choice = sql.SQL("WHERE {} = {} LIMIT {}")
        column = sql.Identifier(str(self._column))
        query = self._listing(choice.format(column, sql.Literal(str(session)), most))
        try:
            with self._db.under_kept_locks():
                return _stubs(self._db.execute(query).fetchall())
        except psycopg.Error as error:
            if self._db.broken:
                raise
            raise UnreadableTableError(self._table.name, first_line(error)) from None

    def _share_for(self, rows: int, pages: int, seed: int) -> float:
        """The share of pages that has about `rows` rows. Statistics may be stale or missing."""
        if pages <= _FEWEST_PAGES:
            return 1.0
        pilot = sql.SQL("SELECT count(*) FROM ONLY {} {}").format(
            self._table.identifier, _some_pages(_PILOT_PAGES / pages, seed + 1)
        )
        ((seen,),) = self._ask(pilot)
        wanted = rows * _PILOT_PAGES / max(seen, 1)
        return float(min(min(max(wanted, _FEWEST_PAGES), _MOST_PAGES) / pages, 1.0))

    def _listing(self, choice: sql.Composable) -> sql.Composed:
        """A query for the rows that a clause chooses, in the order in which they lie on disk."""
        session = sql.Identifier(self._column) if self._column else sql.NULL
        return sql.SQL(
            """SELECT place::text, size, session FROM
               (SELECT ctid, {}, {}::text FROM ONLY {} {}) chosen (place, size, session)
               ORDER BY chosen.place"""
        ).format(self._table.row_size, session, self._table.identifier, choice)

    def _ask(self, query: sql.Composed) -> list[Row]:
        return self._db.ask_about(self._table.name, query)


def _stubs(listing: list[Row]) -> list[RowStub]:
    return [RowStub(*row) for row in listing]


def _some_pages(share: float, seed: int) -> sql.Composed:
    clause = sql.SQL("TABLESAMPLE SYSTEM ({}) REPEATABLE ({})")
    return clause.format(100 * share, seed % 2**32)

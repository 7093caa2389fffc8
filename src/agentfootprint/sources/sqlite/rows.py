"""A database's live rows, and the pages that each table takes."""

import io
from collections.abc import Container, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import apsw
from msgspec import Struct

from agentfootprint.sources.records import Batch, Gap, Limits, Pages, batch_rows
from agentfootprint.sources.sql import quoted
from agentfootprint.sources.sqlite.connect import StillLockedError, harden
from agentfootprint.sources.sqlite.file_format import shortfall
from agentfootprint.sources.sqlite.full_text import depends_on_implicit_rowids

_VIRTUAL_COLUMN = 2
_HIGHEST_COUNTER = 10**9  # Above it, row numbers are the application's own ids or times.


class SqliteTable(Struct):
    """A table. `rowid` is a name that reaches its row numbers, if it has them."""

    name: str
    columns: list[str]
    rowid: str | None


def list_tables(db: apsw.Connection) -> list[SqliteTable]:
    """The tables that have pages. A virtual table has none, but its shadow tables are listed."""
    tables = []
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 ORDER BY name"
    for (name,) in db.execute(query).fetchall():
        listing = db.execute("SELECT name, hidden FROM pragma_table_xinfo(?)", (name,)).fetchall()
        taken = {str(column).lower() for column, _ in listing}
        aliases = [alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken]
        is_without_rowid = db.execute("SELECT 1 FROM pragma_index_info(?)", (name,)).fetchall()
        rowid = aliases[0] if aliases and not is_without_rowid else None
        columns = [str(column) for column, hidden in listing if hidden != _VIRTUAL_COLUMN]
        tables.append(SqliteTable(str(name), columns, rowid))
    return tables


def count_pages(db: apsw.Connection) -> Pages:
    """The bytes that each table takes with its indexes, and those that are free."""
    size = db.pragma("page_size")
    query = """SELECT coalesce(tbl_name, d.name), sum(pgsize), sum(iif(type = 'index', pgsize, 0)),
                      sum(iif(pgsize = :size, 0, unused))
               FROM dbstat('main', 1) d LEFT JOIN sqlite_schema USING (name) GROUP BY 1"""
    found: list[Any] = db.execute(query, {"size": size}).fetchall()
    return Pages(
        tables={table: in_all for table, in_all, _, _ in found},
        free=db.pragma("freelist_count") * size,
        total=db.pragma("page_count") * size,
        indexes={table: in_indexes for table, _, in_indexes, _ in found},
        slack=sum(unused for *_, unused in found),
        depends_on_implicit_rowids=depends_on_implicit_rowids(db),
    )


def read_rows(
    db: apsw.Connection,
    limits: Limits,
    part: int = 0,
    parts: int = 1,
    batches: int | None = None,
    skip: Container[str] = (),
) -> Iterator[Batch | Gap]:
    """One of `parts` slices of every table, or its first `batches`. Text comes as UTF-8."""
    for table in list_tables(db):
        if table.name in skip:
            continue
        try:
            if (where := _slice(db, table, part, parts)) is not None:
                rows = select_rows(db, table, where)
                yield from islice(batch_rows(table.name, table.columns, rows, limits), batches)
        except StillLockedError:
            raise  # Or each table would wait in its turn.
        except apsw.TooBigError:
            yield limits.oversized(0, table.name)
        except (apsw.Error, UnicodeDecodeError) as error:
            yield Gap("unreadable", f"not read to its end: {error}", 0, table.name)


def first_rows(db: apsw.Connection, table: SqliteTable, count: int) -> Iterator[dict[str, object]]:
    for row in select_rows(db, table, f"LIMIT {count}"):
        yield dict(zip(table.columns, row, strict=True))


def count_deleted_rows(db: apsw.Connection, table: SqliteTable) -> int:
    """How many of the numbers that SQLite gave to rows, counting from 1, are no longer there."""
    query = "SELECT 1 FROM sqlite_schema WHERE name = ? AND sql LIKE '%ON CONFLICT REPLACE%'"
    renumbers_on_update = db.execute(query, (table.name,)).fetchall()
    if table.rowid is None or renumbers_on_update:
        return 0
    query = f"SELECT count(*), coalesce(max({table.rowid}), 0) FROM {quoted(table.name)}"
    count, highest = db.execute(query).get
    if db.table_exists("main", "sqlite_sequence"):  # It remembers rows deleted from the end.
        query = "SELECT seq FROM sqlite_sequence WHERE name = ? AND typeof(seq) = 'integer'"
        highest = max([highest, *(seq for (seq,) in db.execute(query, (table.name,)))])
    return max(int(highest - count), 0) if highest < _HIGHEST_COUNTER else 0


def select_rows(
    db: apsw.Connection, table: SqliteTable, clause: str, bindings: tuple[Any, ...] = ()
) -> apsw.Cursor:
    """The cells of the rows that a clause selects, in the table's own order."""
    # As bytes, text that is not valid UTF-8 is no error, and nothing is decoded twice.
    in_utf8 = db.pragma("encoding") == "UTF-8"
    cell = "iif(typeof({0}) = 'text', CAST({0} AS BLOB), {0})" if in_utf8 else "{0}"
    cells = ", ".join(cell.format(quoted(column)) for column in table.columns)
    return db.execute(f"SELECT {cells} FROM {quoted(table.name)} NOT INDEXED {clause}", bindings)


def _slice(db: apsw.Connection, table: SqliteTable, part: int, parts: int) -> str | None:
    """The WHERE clause for one of `parts` slices of a table, or None if that slice is empty."""
    if parts == 1 or table.rowid is None:
        return "" if part == 0 else None
    ends = (f"(SELECT {end}({table.rowid}) FROM {quoted(table.name)})" for end in ("min", "max"))
    low, high = db.execute(f"SELECT {', '.join(ends)}").get
    if low is None:
        return None
    start, stop = (low + (high - low + 1) * index // parts for index in (part, part + 1))
    return f"WHERE {table.rowid} BETWEEN {start} AND {stop - 1}" if start < stop else None


def read_image(image: bytes, limits: Limits) -> Iterator[Batch | Gap]:
    """The rows of a database that was found inside something else."""
    if cause := shortfall(io.BytesIO(image)):
        yield Gap("unreadable", f"a SQLite database in it was cut short: {cause}", 0)
    with closing(harden(apsw.Connection(":memory:"))) as db:
        try:
            # SQLite will not open an image whose header says that it uses a log.
            db.deserialize("main", b"".join((image[:18], b"\x01\x01", memoryview(image)[20:])))
            yield from read_rows(db, limits)
        except apsw.Error as error:
            yield Gap("damaged", f"a SQLite database in it: {error}", len(image))

"""A database's live rows, and the pages that each table takes."""

from collections.abc import Container, Iterator
from contextlib import closing
from itertools import islice

import apsw
from msgspec import Struct

from agentfootprint.sources.records import Batch, Gap, Limits, Pages, batch_rows
from agentfootprint.sources.sqlite.connect import harden

_VIRTUAL_COLUMN = 2


class Table(Struct):
    name: str
    columns: list[str]
    rowid: str | None


def list_tables(db: apsw.Connection) -> list[Table]:
    """Tables that have pages. A virtual table's data is in its shadow tables, which do."""
    tables = []
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 ORDER BY name"
    for (name,) in db.execute(query).fetchall():
        listing = db.execute("SELECT name, hidden FROM pragma_table_xinfo(?)", (name,)).fetchall()
        taken = {str(column).lower() for column, _ in listing}
        aliases = [alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken]
        keyed = db.execute("SELECT 1 FROM pragma_index_info(?)", (name,)).fetchall()
        columns = [str(column) for column, hidden in listing if hidden != _VIRTUAL_COLUMN]
        tables.append(Table(str(name), columns, aliases[0] if aliases and not keyed else None))
    return tables


def count_pages(db: apsw.Connection) -> Pages:
    size = db.pragma("page_size")
    query = """SELECT coalesce(tbl_name, d.name), sum(pgsize)
               FROM dbstat('main', 1) d LEFT JOIN sqlite_schema USING (name) GROUP BY 1"""
    return Pages(
        dict(db.execute(query)), db.pragma("freelist_count") * size, db.pragma("page_count") * size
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
    in_utf8 = db.pragma("encoding") == "UTF-8"
    for table in list_tables(db):
        if table.name in skip:
            continue
        # As bytes, text that is not valid UTF-8 is no error, and nothing is decoded twice.
        cell = "iif(typeof({0}) = 'text', CAST({0} AS BLOB), {0})" if in_utf8 else "{0}"
        cells = ", ".join(cell.format(quote(column)) for column in table.columns)
        try:
            if (where := _slice(db, table, part, parts)) is not None:
                rows = db.execute(f"SELECT {cells} FROM {quote(table.name)} NOT INDEXED {where}")
                yield from islice(batch_rows(table.name, table.columns, rows, limits), batches)
        except apsw.TooBigError:
            yield limits.oversized(0, table.name)
        except (apsw.Error, UnicodeDecodeError) as error:
            yield Gap("unreadable", f"not read to its end: {error}", 0, table.name)


def _slice(db: apsw.Connection, table: Table, part: int, parts: int) -> str | None:
    if parts == 1 or table.rowid is None:
        return "" if part == 0 else None
    ends = (f"(SELECT {end}({table.rowid}) FROM {quote(table.name)})" for end in ("min", "max"))
    low, high = db.execute(f"SELECT {', '.join(ends)}").get
    if low is None:
        return None
    start, stop = (low + (high - low + 1) * index // parts for index in (part, part + 1))
    return f"WHERE {table.rowid} BETWEEN {start} AND {stop - 1}" if start < stop else None


def read_image(image: bytes, limits: Limits) -> Iterator[Batch | Gap]:
    """A database found inside something else."""
    with closing(harden(apsw.Connection(":memory:"))) as db:
        try:
            # SQLite will not open an image whose header says that it uses a log.
            db.deserialize("main", b"".join((image[:18], b"\x01\x01", memoryview(image)[20:])))
            yield from read_rows(db, limits)
        except apsw.Error as error:
            yield Gap("damaged", f"a SQLite database: {error}", len(image))


def quote(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'

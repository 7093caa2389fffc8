"""The size that a SQLite database would have after VACUUM, once some rows are gone.

VACUUM fills each page with whole cells, in order, so the result depends on each row's size: rows of
2.1 KiB take twice their bytes. This follows https://www.sqlite.org/fileformat2.html, and reads only
the sizes of cells.
"""

from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import Any

from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.holders.rows.tables import Choice, Table
from agentfootprint.sources.sql import quoted

_PAGE_HEADER = 8
_POINTER = 2
_PAGE_NUMBER = 4
_BYTES_OF_INTERIOR_CELL = 9
_BYTES_OF_POINTER_MAP_ENTRY = 5

Sizes = Iterable[tuple[int, int]]
"""The rowid and the record's size of each row."""


def packed_size(
    database: SqliteDatabase,
    going: Choice,
    edited: Callable[[str, Sizes], Sizes] = lambda table, sizes: sizes,
) -> int:
    """Call it within a transaction. `edited` may drop or resize a table's rows that stay."""
    db = database.sql.connection
    page_size = db.pragma("page_size")
    schema = "SELECT count(*) FROM dbstat WHERE name = 'sqlite_schema'"
    pages = db.execute(schema).get
    query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0"
    for (name,) in db.execute(query).fetchall():
        table = database.table(name)
        tree = _Tree(page_size, is_index=table.locator is None)
        tree.fill(edited(table.name, _staying_rows(database, table, going)))
        pages += tree.pages + sum(_index_pages(db, table, tree.cells, page_size))
    if db.pragma("auto_vacuum"):
        pages += ceil(pages / (page_size // _BYTES_OF_POINTER_MAP_ENTRY))
    return int(pages * page_size)


class _Tree:
    """The pages of one B-tree that is built from left to right."""

    def __init__(self, page_size: int, *, is_index: bool) -> None:
        self._usable, self._is_index = page_size, is_index
        self.cells = self.pages = 0

    def fill(self, rows: Sizes) -> None:
        usable = self._usable
        least_local = (usable - 12) * 32 // 255 - 23
        most_local = (usable - 12) * 64 // 255 - 23 if self._is_index else usable - 35
        leaves, room, raised = 1, usable - _PAGE_HEADER, 0
        for rowid, size in rows:
            self.cells += 1
            local = size
            if size > most_local:
                local = least_local + (size - least_local) % (usable - _PAGE_NUMBER)
                local = least_local if local > most_local else local
                self.pages += ceil((size - local) / (usable - _PAGE_NUMBER))
                local += _PAGE_NUMBER
            cell = _POINTER + _varint(size) + local + (0 if self._is_index else _varint(rowid))
            if cell > room:
                leaves, room = leaves + 1, usable - _PAGE_HEADER
                # In an index, one cell between each two leaves lies in their parent.
                raised += cell + _PAGE_NUMBER if self._is_index else _BYTES_OF_INTERIOR_CELL
            room -= cell
        self.pages += leaves + ceil(raised / usable)


def _varint(number: int) -> int:
    return (number.bit_length() + 6) // 7 or 1


def _staying_rows(
    database: SqliteDatabase, table: Table, going: Choice
) -> Iterator[tuple[int, int]]:
    selected = [table.locator or "0", _record_size(table)]
    tests = []
    for keying, keys in going.items():
        if keying.table == table.name:
            start = len(selected)
            selected += [*database.session_of_row(keying), *map(table.column, keying.subset)]
            tests.append((slice(start, len(selected)), set(keys)))
    # An index that covers these columns would give the rows in another order.
    query = f"SELECT {', '.join(selected)} FROM {quoted(table.name)} NOT INDEXED"
    for row in database.sql.stream(query):
        if not any(row[key] in keys for key, keys in tests):
            yield row[:2]


def _record_size(table: Table) -> str:
    """The expression for the size of a row's record: each cell, and its type in the header."""
    sizes = [
        f"""CASE typeof({name}) WHEN 'null' THEN 1 WHEN 'real' THEN 9
            WHEN 'integer' THEN 1 + ({name} NOT IN (0, 1)) + ({name} NOT BETWEEN -128 AND 127)
                + ({name} > 32767) + ({name} > 8388607) + 2 * ({name} > 2147483647)
                + 2 * ({name} > 140737488355327)
            ELSE 1 + octet_length({name}) + (octet_length({name}) > 57)
                + (octet_length({name}) > 8185) END"""
        for name in map(quoted, table.types.keys() - {table.counter})
    ]
    return " + ".join(["2" if table.counter else "1", *sizes])


def _index_pages(db: Any, table: Table, staying_rows: int, page_size: int) -> Iterator[int]:
    """The pages of each index. Its cells are small, so it shrinks in step with its table's rows."""
    query = "SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = ? AND rootpage > 0"
    indexes = db.execute(query, (table.name,)).fetchall()
    rows = db.execute(f"SELECT count(*) FROM {quoted(table.name)}").get if indexes else 0
    for index in indexes:
        query = "SELECT pgsize - unused, ncell FROM dbstat('main', 1) WHERE name = ?"
        used, cells = db.execute(query, index).get
        capacity = max(page_size - used / max(cells, 1) / 2, page_size / 2)
        leaves = ceil(used * staying_rows / max(rows, 1) / capacity)
        yield leaves + 1 if leaves > 1 else 1

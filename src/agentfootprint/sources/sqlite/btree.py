"""A random part of a database's b-trees, read page by page. See sqlite.org/fileformat2.html.

A cell states the size of its row, so large rows are weighed without reading their overflow pages.
"""

import random
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from agentfootprint.sources.sqlite.file_format import read_at, read_log

_INTERIOR_INDEX, _INTERIOR_TABLE, _LEAF_INDEX, _LEAF_TABLE = 2, 5, 10, 13
_HEADER_BYTES = 100
_DEEPEST = 20  # SQLite takes a deeper tree for a damaged one.
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_FLOAT, _ZERO, _ONE, _FIRST_BLOB = 7, 8, 9, 12

KeyValue = int | float | str | bytes


class TreeCell(NamedTuple):
    """A row, or an entry of an index."""

    payload: int
    overflow: int
    """The bytes of the pages that hold what does not fit in its own."""
    address: int | bytes
    """Its row number or, in a tree without any, the beginning of its record."""


class Page(NamedTuple):
    """A b-tree page. A leaf has no children."""

    cells: list[TreeCell]
    children: list[int]
    unused: int


class Visit(NamedTuple):
    """A page that was read, and how many pages of its level it stands for."""

    page: Page
    weight: float


class PageReader:
    """A database's pages, as the last commit in its log leaves them."""

    def __init__(self, database: BinaryIO, log: BinaryIO | None, page_size: int) -> None:
        self._database, self._log, self.page_size = database, log, page_size
        frames = read_log(log, page_size).committed if log else []
        self._in_log = {frame.page: frame.offset for frame in frames}
        first = self._bytes(1).ljust(_HEADER_BYTES, b"\0")
        self._usable = page_size - first[20]

    def _bytes(self, number: int) -> bytes:
        if self._log and number in self._in_log:
            return read_at(self._log, self._in_log[number], self.page_size)
        return read_at(self._database, (number - 1) * self.page_size, self.page_size)

    def page(self, number: int) -> Page | None:
        """None if it is no b-tree page, as when it is damaged or a writer has just reused it."""
        try:
            return self._parse(self._bytes(number), number) if number > 0 else None
        except (IndexError, struct.error):
            return None

    def _parse(self, data: bytes, number: int) -> Page | None:
        start = _HEADER_BYTES if number == 1 else 0
        kind, _, count, first_cell = struct.unpack_from(">BHHH", data, start)
        if kind not in (_INTERIOR_INDEX, _INTERIOR_TABLE, _LEAF_INDEX, _LEAF_TABLE):
            return None
        is_interior = kind in (_INTERIOR_INDEX, _INTERIOR_TABLE)
        pointers = start + (12 if is_interior else 8)
        offsets = struct.unpack_from(f">{count}H", data, pointers)
        children = []
        if is_interior:
            children = [int.from_bytes(data[at : at + 4]) for at in (*offsets, start + 8)]
        cells = []
        if kind != _INTERIOR_TABLE:
            cells = [self._cell(data, at + 4 * is_interior, kind) for at in offsets]
        return Page(cells, children, max((first_cell or 1 << 16) - pointers - 2 * count, 0))

    def _cell(self, data: bytes, at: int, kind: int) -> TreeCell:
        payload, at = _varint(data, at)
        usable, local, overflow_pages = self._usable, payload, 0
        most = usable - 35 if kind == _LEAF_TABLE else (usable - 12) * 64 // 255 - 23
        if payload > most:
            least = (usable - 12) * 32 // 255 - 23
            local = least + (payload - least) % (usable - 4)
            local = local if local <= most else least
            overflow_pages = -(-(payload - local) // (usable - 4))
        if kind != _LEAF_TABLE:
            return TreeCell(payload, overflow_pages * self.page_size, data[at : at + local])
        rowid, _ = _varint(data, at)
        return TreeCell(payload, overflow_pages * self.page_size, rowid - (rowid >> 63 << 64))


def walk(
    reader: PageReader, root: int, most_pages: int, most_cells: int, rng: random.Random
) -> Iterator[Visit]:
    """A tree's pages from the root down. Of a level with too many, one from each equal stretch."""
    level, weight = [root], 1.0
    for _ in range(_DEEPEST):
        probe = reader.page(level[len(level) // 2])
        most = min(most_pages, most_cells // max(len(probe.cells) if probe else 0, 1) + 1)
        if probe and probe.children:  # These are all much alike, so fewer will do.
            most = most // 8 + 16
        if len(level) > most:
            step = len(level) / most
            level = [level[int((at + rng.random()) * step)] for at in range(most)]
            weight *= step
        below: list[int] = []
        for page in filter(None, map(reader.page, level)):
            below += page.children
            yield Visit(page, weight)
        if not (level := below):
            return


def leading_values(record: bytes, count: int, *, is_utf16: bool) -> list[KeyValue]:
    """Up to `count` of a record's first values: those that its beginning holds whole."""
    values: list[KeyValue] = []
    try:
        body, at = _varint(record, 0)
        header_end = body
        while at < header_end and len(values) < count:
            serial, at = _varint(record, at)
            size = max(serial - _FIRST_BLOB, 0) // 2 + _INTEGER_BYTES.get(serial, 0)
            size += 8 * (serial == _FLOAT)
            data, body = record[body : body + size], body + size
            if not serial or len(data) < size or (is_utf16 and serial > _FIRST_BLOB and serial % 2):
                break
            values.append(_value(serial, data))
    except (IndexError, UnicodeDecodeError):
        pass  # The values so far still say roughly where the row is.
    return values


def _value(serial: int, data: bytes) -> KeyValue:
    if serial >= _FIRST_BLOB:
        return data.decode() if serial % 2 else data
    if serial == _FLOAT:
        return float(struct.unpack(">d", data)[0])
    return serial - _ZERO if serial in (_ZERO, _ONE) else int.from_bytes(data, signed=True)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and the offset after it."""
    value = 0
    for end in range(at + 1, at + 9):
        byte = data[end - 1]
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    return value << 8 | data[at + 8], at + 9

"""The terms in a full-text index, read from its segments.

Deleting a row only adds a mark to the index. Its words stay until the segments are merged, and no
query shows them. The formats are described in SQLite's fts5_index.c and fts3.c.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import apsw

from agentfootprint.sources.sql import quoted

Position = tuple[int, int]
"""A column, and a token's number in it."""
Postings = Iterator[tuple[int, list[Position]]]
"""Each row's number with the term's positions there. A mark of deletion has none."""
_Varint = Callable[[bytes, int], tuple[int, int]]

DAMAGE = (IndexError, TypeError, ValueError)
"""What reading a damaged index raises."""

_MAIN_INDEX = b"0"  # The terms of FTS5's indexes of prefixes begin with other digits.
_NEW_COLUMN = 1
_ROW_NUMBERS = 1 << 64


class IndexOptions(NamedTuple):
    """What an index's CREATE statement says."""

    is_fts5: bool
    statement: str

    def value(self, name: str) -> str | None:
        """An option's value, without its outer quotes."""
        pattern = rf"""\b{name}\s*=\s*(?:'((?:[^']|'')*)'|"([^"]*)"|[`\[]?([^,)`\]]*))"""
        found = re.search(pattern, self.statement, re.IGNORECASE)
        return found and found[found.lastindex or 0].replace("''", "'").strip()

    @property
    def has_positions(self) -> bool:
        return (self.value("detail") or "full").lower() == "full"


def options_of(db: apsw.Connection, index: str) -> IndexOptions | None:
    """None if the tables only look like those of a full-text index."""
    query = "SELECT sql FROM sqlite_schema WHERE name = ? AND rootpage = 0"
    statement = str(db.execute(query, (index,)).get)
    module = re.search(r"""\busing\s*['"`\[]?fts([345])""", statement, re.IGNORECASE)
    return module and IndexOptions(module[1] == "5", statement[module.end() :])


def read_terms(
    db: apsw.Connection, index: str, options: IndexOptions
) -> Iterator[tuple[bytes, Callable[[], Postings]]]:
    """Each term of each segment, with a function that decodes its postings."""
    if options.is_fts5:
        has_lists = (options.value("detail") or "").lower() != "none"
        for term, parts in _fts5_terms(db, index):
            if term.startswith(_MAIN_INDEX):
                yield term[1:], partial(_fts5_postings, parts, has_lists)
        return
    sign = -1 if (options.value("order") or "").lower() == "desc" else 1
    segments, roots = quoted(f"{index}_segments"), quoted(f"{index}_segdir")
    for (node,) in db.execute(f"SELECT block FROM {segments} UNION ALL SELECT root FROM {roots}"):
        if node and node[0] == 0:  # A leaf. Its height doubles as its first term's shared length.
            term, at = b"", 0
            while at < len(node):
                term, at = _next_term(node, at, term, _little_varint)
                length, at = _little_varint(node, at)
                yield term, partial(_fts3_postings, node[at : at + length], sign)
                at += length


def _next_term(data: bytes, at: int, previous: bytes, varint: _Varint) -> tuple[bytes, int]:
    """A term is stored as how much it shares with the previous one, and the rest."""
    shared, at = varint(data, at)
    length, at = varint(data, at)
    return previous[:shared] + data[at : at + length], at + length


def _fts5_terms(db: apsw.Connection, index: str) -> Iterator[tuple[bytes, list[bytes]]]:
    """Each term with its postings, in parts that each begin with a whole row number."""
    # An id holds a segment, then six bits that are 0 for a leaf, and then a page.
    leaves = f"""SELECT id >> 37, block FROM {quoted(f"{index}_data")}
                 WHERE id >> 37 > 0 AND id >> 37 < 65536 AND (id >> 31) & 63 = 0 ORDER BY id"""
    term, parts, last_segment = b"", [b""], None
    for segment, page in db.execute(leaves):
        first_row, end = int.from_bytes(page[:2]), int.from_bytes(page[2:4])
        starts, at = [0], end
        while at < len(page):
            step, at = _big_varint(page, at)
            starts.append(starts[-1] + step)
        starts = [*starts[1:], end]
        if segment == last_segment:  # The last term's postings may go on here.
            parts[-1] += page[4 : first_row or starts[0]]
            if first_row:
                parts.append(page[first_row : starts[0]])
        last_segment = segment
        for number, start in enumerate(starts[:-1]):
            yield term, parts
            if number:
                term, at = _next_term(page, start, term, _big_varint)
            else:
                length, at = _big_varint(page, start)
                term, at = page[at : at + length], at + length
            parts = [page[at : starts[number + 1]]]
    yield term, parts


def _fts5_postings(parts: list[bytes], has_lists: bool) -> Postings:
    for part in parts:
        row = at = 0
        while at < len(part):
            step, at = _big_varint(part, at)
            row += step
            if has_lists:
                size, at = _big_varint(part, at)  # Its lowest bit marks a deletion.
                positions, _ = _positions(part[at : at + size // 2], 0, _big_varint)
                at += size // 2
            else:
                positions = []
                while part[at : at + 1] == b"\0":
                    at += 1
            yield _signed(row), positions


def _fts3_postings(data: bytes, sign: int) -> Postings:
    row = at = 0
    while at < len(data):
        direction = sign if at else 1
        step, at = _little_varint(data, at)
        row += direction * step
        positions, at = _positions(data, at, _little_varint)
        yield _signed(row), positions


def _positions(data: bytes, at: int, varint: _Varint) -> tuple[list[Position], int]:
    positions = []
    column = token = 0
    while at < len(data):
        value, at = varint(data, at)
        if not value:
            break
        if value == _NEW_COLUMN:
            (column, at), token = varint(data, at), 0
        else:
            token += value - 2
            positions.append((column, token))
    return positions, at


def _signed(row: int) -> int:
    return (row + _ROW_NUMBERS // 2) % _ROW_NUMBERS - _ROW_NUMBERS // 2


def _big_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for offset in range(at, at + 8):
        value = value << 7 | data[offset] & 0x7F
        if data[offset] < 0x80:
            return value, offset + 1
    return value << 8 | data[at + 8], at + 9


def _little_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for number in range(10):
        value |= (data[at + number] & 0x7F) << 7 * number
        if data[at + number] < 0x80:
            break
    return value, at + number + 1

"""Dating the rows of a table that has no times, by the tables beside it."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from xxhash import xxh3_64_intdigest

Loans = Iterable[tuple[Sequence[object], float]]
"""Keys, each with a time in seconds since 1970."""

BORROWED_TIME = "\0time"
"""The key under which a reader adds the time to a row. No column can have this name."""


@dataclass(frozen=True)
class BorrowedTime:
    """A layout's `time`, for rows that only a server's other tables can date.

    The layout's `content` must leave the time out, since it is not stored: see `without_time`.

    Args:
        key: The columns by which a row finds its time.
        lenders: The tables that `query` reads. They are in the row's schema.
        query: For PostgreSQL. Gives the `key` columns and `seconds` since 1970, at most once for
            each key. `{name}` stands for a lender.
        lend: For other servers. Gives the keys that a row of the one lender dates. The earliest
            time of each key counts.
    """

    key: tuple[str, ...]
    lenders: tuple[str, ...]
    query: str
    lend: Callable[[dict[str, Any]], Loans] | None = None

    def __call__(self, row: dict[str, Any]) -> object:
        return row.get(BORROWED_TIME)


class LentTimes:
    """The earliest time of each key, held as 16 bytes for each loan."""

    def __init__(self, key: Sequence[str], loans_by_row: Iterable[Loans]) -> None:
        import numpy as np  # It is slow to import, and every profile imports this module.

        self._key = key
        hashes, times = array("Q"), array("d")
        for loans in loans_by_row:
            for cells, seconds in loans:
                hashes.append(_hash(cells))
                times.append(seconds)
        order = np.lexsort((times, hashes))
        self._hashes, self._times = np.asarray(hashes)[order], np.asarray(times)[order]

    def add_to(self, rows: Iterable[dict[str, Any]]) -> None:
        """Give each row its time, or 0 if none was lent."""
        for row in rows:
            wanted = self._hashes.dtype.type(_hash([row[column] for column in self._key]))
            at = self._hashes.searchsorted(wanted)
            is_dated = at < len(self._hashes) and self._hashes[at] == wanted
            row[BORROWED_TIME] = float(self._times[at]) if is_dated else 0.0


def _hash(cells: Sequence[object]) -> int:
    return xxh3_64_intdigest(repr(tuple(cells)).encode())


def without_time(row: dict[str, Any]) -> dict[str, Any]:
    """`row` as it is stored, without the time that it borrowed."""
    return {column: cell for column, cell in row.items() if column != BORROWED_TIME}

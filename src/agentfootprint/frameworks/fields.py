"""Helpers for the functions that a profile uses to pick fields out of records.

A value may be of any type and hundreds of megabytes long, so each helper tolerates both.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

Record = dict[str, Any]

Field = str | Callable[[dict[str, Any]], object]
"""A record's key, a dotted path of keys, or a function of the record. Text cells are bytes."""

_EDGE = 4096
_PLAUSIBLE = range(946_684_800, 4_102_444_800)  # The years 2000 to 2099.


def head(cell: object, length: int = _EDGE) -> bytes:
    """The first bytes of a text or binary value, and none of anything else."""
    if isinstance(cell, str):
        return cell[:length].encode(errors="replace")
    return cell[:length] if isinstance(cell, bytes) else b""


def tail(cell: object, length: int = _EDGE) -> bytes:
    """The last bytes of a text or binary value, and none of anything else."""
    return head(cell[-length:], length) if isinstance(cell, str | bytes) else b""


def nested(value: object, *keys: str) -> object:
    """The value at a path of keys, or None if the path leads nowhere."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def seconds(value: object) -> float | None:
    """A time from a date, ISO 8601 text, or a number in any unit from seconds to nanoseconds."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, int | float):
        for unit in (1, 10**3, 10**6, 10**9):
            if _PLAUSIBLE.start * unit <= value < _PLAUSIBLE.stop * unit:
                return value / unit
    return None


def one_of(key: str, *words: str) -> Callable[[Record], bool]:
    """A check that a JSON record's `key` is one of `words`."""
    return lambda record: isinstance(value := record.get(key), str) and value in words


def json_member(column: str, key: str) -> Callable[[Record], bytes | int | None]:
    """A short string or integer under `key`, at any depth, near either end of a JSON cell.

    Parsing the cell would double the cost of a scan, for the sake of a label.
    """
    pattern = re.compile(rb'"%b": ?(?:"([^"\\]{1,200})"|(\d{1,19}))' % re.escape(key).encode())

    def find(row: Record) -> bytes | int | None:
        cell = row.get(column)
        found = pattern.search(head(cell)) or pattern.search(tail(cell))
        return (found[1] or int(found[2])) if found else None

    return find

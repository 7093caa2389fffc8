"""One BSON document as plain values.

The driver is not used for this: a dump must be readable without it, and its own classes for ids,
dates and the like would each have to be converted again.
"""

import struct
from collections.abc import Callable
from typing import Any
from uuid import UUID

_LENGTH = struct.Struct("<i")
_STRING, _DOCUMENT, _ARRAY, _BINARY, _PATTERN, _POINTER, _SCOPED_CODE = 2, 3, 4, 5, 11, 12, 15
_TEXTS = (_STRING, 13, 14)  # The others are code and a symbol.
_OLD_BINARY, _UUID = 2, 4
_ID_BYTES = 12


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


_OF_FIXED_SIZE: dict[int, tuple[int, Callable[[bytes], Any]]] = {
    1: (8, lambda data: struct.unpack("<d", data)[0]),
    7: (_ID_BYTES, bytes.hex),
    8: (1, any),
    9: (8, _integer),  # A date, in milliseconds since 1970.
    16: (4, _integer),
    17: (8, lambda data: int.from_bytes(data[4:], "little")),  # A timestamp's seconds.
    18: (8, _integer),
    19: (16, bytes),  # A decimal.
    **dict.fromkeys((6, 10, 127, 255), (0, lambda _: None)),
}


class NotBsonError(ValueError):
    """The bytes are no BSON document."""


def length_of(data: bytes, at: int = 0) -> int:
    """The length that is written at `at`, such as that of the document that begins there."""
    length: int = _LENGTH.unpack_from(data, at)[0]
    return length


def decode_document(data: bytes, deepest: int) -> dict[str, Any]:
    """The document that fills `data`. Ids become text, and dates numbers.

    Raises:
        NotBsonError: It is damaged.
        RecursionError: It nests more than `deepest` levels.
    """
    try:
        members, end = _members(data, 0, len(data), deepest)
    except (struct.error, ValueError, LookupError):
        raise NotBsonError from None
    if end != len(data):
        raise NotBsonError
    return dict(members)


def _members(data: bytes, at: int, limit: int, deepest: int) -> tuple[list[tuple[str, Any]], int]:
    """The names and values of the document at `at`, and where it ends."""
    if deepest < 0:
        raise RecursionError
    last = at + length_of(data, at) - 1
    if not at + _LENGTH.size <= last < limit or data[last]:
        raise NotBsonError
    members = []
    at += _LENGTH.size
    while at < last:
        name_end = data.index(0, at + 1, last)
        value, end = _value(data[at], data, name_end + 1, last, deepest)
        members.append((data[at + 1 : name_end].decode(errors="replace"), value))
        at = end
    if at != last:
        raise NotBsonError
    return members, last + 1


def _value(kind: int, data: bytes, at: int, limit: int, deepest: int) -> tuple[Any, int]:
    """The value of type `kind` at `at`, and where it ends."""
    if kind in _TEXTS:
        end = _end_of_counted(data, at, limit)
        return _text(data[at + _LENGTH.size : end - 1]), end
    if kind == _BINARY:
        end = _end_of_counted(data, at, limit) + 1
        subtype = at + _LENGTH.size
        return binary_value(data[subtype + 1 : end], data[subtype]), end
    if kind in (_DOCUMENT, _ARRAY):
        members, end = _members(data, at, limit, deepest - 1)
        return dict(members) if kind == _DOCUMENT else [value for _, value in members], end
    if kind == _PATTERN:
        middle = data.index(0, at, limit)
        return _text(data[at:middle]), data.index(0, middle + 1, limit) + 1
    if kind == _POINTER:
        collection, end = _value(_STRING, data, at, limit, deepest)
        return collection, end + _ID_BYTES
    if kind == _SCOPED_CODE:
        code, middle = _value(_STRING, data, at + _LENGTH.size, limit, deepest)
        scope, end = _value(_DOCUMENT, data, middle, limit, deepest)
        return [code, scope], end
    size, convert = _OF_FIXED_SIZE[kind]
    return convert(data[at : at + size]), at + size


def binary_value(data: bytes, subtype: int) -> bytes | str:
    """A binary value's content. A UUID becomes text, since it may name a session."""
    if subtype == _UUID and len(data) == 16:
        return str(UUID(bytes=data))
    is_counted_again = subtype == _OLD_BINARY and _integer(data[:4]) == len(data) - 4
    return data[4:] if is_counted_again else data


def _end_of_counted(data: bytes, at: int, limit: int) -> int:
    start = at + _LENGTH.size
    if not start <= (end := start + length_of(data, at)) <= limit:
        raise NotBsonError
    return end


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data  # The server takes such strings.

"""JSON, whole or embedded in other text."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

NOT_JSON: Any = object()
_LONGEST_INTEGER = 1000


def parse_integer(digits: str, base: int = 10) -> int | float:
    """An integer in JSON, or infinity for one so long that Python refuses to convert it."""
    if len(digits) > _LONGEST_INTEGER:
        return math.inf
    return int(digits, base)


_strict = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(strict=False, parse_int=parse_integer)
# Each starts with a literal, which the regex engine finds at memchr speed.
_OBJECT = r'\{\s*"'
_STRINGS = r'\[(?<![^\s=:]\[)\s*"'  # Not a subscript, as in row["name"].
_BYTE_OPENINGS = [re.compile(pattern.encode()).search for pattern in (_OBJECT, _STRINGS)]
_OPENING = re.compile(rf"(?:\[\s{{0,64}})?{_OBJECT}|{_STRINGS}")
_FIRST_WINDOW = 4096
_FALSE_START_WORK = 512


def parse_json(data: bytes) -> Any:
    """The JSON value in `data`, or NOT_JSON. Raises RecursionError on very deep nesting."""
    try:
        return _strict(data)
    except ValueError:
        pass
    try:  # NaN and lone surrogates, which Python's json writes and msgspec refuses.
        return _lenient.decode(data.decode("utf-8-sig", "surrogateescape"))
    except ValueError:
        return NOT_JSON


def split_embedded(data: bytes, charge: Callable[[int], None]) -> tuple[list[bytes], list[Any]]:
    """The stretches of plain text in `data`, and the JSON values between them.

    Args:
        charge: Is told the bytes that each false start cost, and may raise to end the search.
    """
    if not any(search(data) for search in _BYTE_OPENINGS):
        return [data], []
    text = data.decode(errors="surrogateescape")
    plain, found = [], []
    done = 0
    for start, end, value in find_embedded(text, charge):
        plain.append(text[done:start])
        found.append(value)
        done = end
    if not found:
        return [data], []
    plain.append(text[done:])
    return [part.encode(errors="surrogateescape") for part in plain if part.strip()], found


def find_embedded(text: str, charge: Callable[[int], None]) -> Iterator[tuple[int, int, Any]]:
    """The start, end and value of each JSON object or array of strings in `text`."""
    at = 0
    while opening := _OPENING.search(text, at):
        value, length = _parse_prefix(text, opening.start(), charge)
        at = opening.start() + max(length, 1)
        if value is not NOT_JSON:
            yield opening.start(), at, value


def _parse_prefix(text: str, start: int, charge: Callable[[int], None]) -> tuple[Any, int]:
    """The value that starts here and its length, or NOT_JSON and how much to skip.

    An error costs time in proportion to the text that the parser was given, so it is given
    growing windows. That keeps a text full of near-JSON linear.
    """
    size = _FIRST_WINDOW
    while True:
        window = text[start : start + size]
        try:
            return _lenient.raw_decode(window)
        except json.JSONDecodeError as error:
            ran_out = error.pos > size - 16 or error.msg.startswith("Unterminated")
            if not ran_out or len(window) < size:
                charge(_FALSE_START_WORK + error.pos)
                # Look inside what was cut short: its complete members still count.
                return NOT_JSON, 1
        size *= 8

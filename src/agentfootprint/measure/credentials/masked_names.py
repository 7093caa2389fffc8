"""Masking the keys in a result: in names of files, tables and sessions, and what quotes them."""

from typing import TypeVar

import msgspec
from xxhash import xxh3_64_hexdigest

from agentfootprint.measure.credentials.patterns import find_bare_credentials

T = TypeVar("T", bound=msgspec.Struct | str)

_TAG_DIGITS = 6


def tag_of(key: bytes) -> str:
    """A few digits that keep keys apart, and are too few to give one away."""
    return xxh3_64_hexdigest(key)[:_TAG_DIGITS]


def mask_names(result: T) -> T:
    """The result with each key in its strings replaced, as in `[GitHub token 3fa2c1]`."""
    document = msgspec.json.encode(result)
    pieces = []
    shown_from = 0
    for kind, start, end in find_bare_credentials(document):
        if start >= shown_from:
            tag = tag_of(document[start:end])
            pieces += [document[shown_from:start], f"[{kind} {tag}]".encode()]
        shown_from = max(shown_from, end)
    if not pieces:
        return result
    return msgspec.json.decode(b"".join([*pieces, document[shown_from:]]), type=type(result))

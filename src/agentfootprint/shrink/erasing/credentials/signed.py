"""Telling the blocks that a model's provider has signed. It refuses a request with one altered."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from agentfootprint.measure.credentials.patterns import SIGNATURE_NAMES
from agentfootprint.sources.decode.json_text import parse_json

JSON_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[{}]', re.DOTALL)
"""A string or a brace."""
REASON = "it is in a signed block, which would be refused if it changed"

_SIGNATURE = re.compile(r"[\w+/=-]{16,}", re.ASCII)
_DEEPEST = 3


def may_be_signed(encoded: bytes) -> bool:
    """A quick test of JSON or msgpack, which spares most of it the decoding."""
    return b"ignature" in encoded


def is_signed_map(data: bytes) -> bool:
    """Whether a map in msgpack is a signed block."""
    try:
        return may_be_signed(data) and _is_signed(msgspec.msgpack.decode(data))
    except (ValueError, TypeError):
        return True  # It has the word, and cannot be looked into.


def spans_in_json(text: bytes) -> list[tuple[int, int]]:
    """Where the outermost signed objects in valid JSON start and end, the last one first."""
    spans: list[tuple[int, int]] = []
    opened, last_mention = [], -1
    for token in JSON_TOKEN.finditer(text) if may_be_signed(text) else ():
        if token[0] == b"{":
            opened.append(token.start())
        elif token[0] != b"}":
            last_mention = token.start() if may_be_signed(token[0][-12:]) else last_mention
        elif (start := opened.pop()) < last_mention and _is_signed(
            parse_json(text[start : token.end()])
        ):
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, token.end()))
    return spans[::-1]


def _is_signed(block: object) -> bool:
    """Whether an object has a signature of its own or, if it is reasoning, in its metadata."""
    if not isinstance(block, dict):
        return False
    return _has_signature(block, _DEEPEST if block.get("type") == "reasoning" else 0)


def _has_signature(block: Mapping[Any, Any], depth: int) -> bool:
    for signature in map(block.get, SIGNATURE_NAMES):
        if isinstance(signature, bytes) or (
            isinstance(signature, str) and _SIGNATURE.fullmatch(signature)
        ):
            return True
    inner = (member for member in block.values() if isinstance(member, dict))
    return depth > 0 and any(_has_signature(member, depth - 1) for member in inner)

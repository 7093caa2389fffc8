"""Telling the blocks that a model's provider has signed. It refuses a request with one altered."""

import re
from collections.abc import Mapping
from typing import Any

SIGNED = "it is in a signed block, which would be refused if it changed"

_NAMES = ("signature", "thoughtSignature", "thought_signature")
_SIGNATURE = re.compile(r"[\w+/=-]{16,}", re.ASCII)
_DEEPEST = 3


def may_be_signed(encoded: bytes) -> bool:
    """A quick test of JSON or msgpack, which spares most of it the decoding."""
    return b"ignature" in encoded


def is_signed(block: object) -> bool:
    """Whether an object has a signature of its own or, if it is reasoning, in its metadata."""
    if not isinstance(block, dict):
        return False
    return _has_signature(block, _DEEPEST if block.get("type") == "reasoning" else 0)


def _has_signature(block: Mapping[Any, Any], depth: int) -> bool:
    for signature in map(block.get, _NAMES):
        if isinstance(signature, bytes) or (
            isinstance(signature, str) and _SIGNATURE.fullmatch(signature)
        ):
            return True
    inner = (member for member in block.values() if isinstance(member, dict))
    return depth > 0 and any(_has_signature(member, depth - 1) for member in inner)

"""A checkpoint's metadata, in each form that the savers for other servers give it."""

import json
from typing import Any

import msgspec

from agentfootprint.frameworks.langgraph.outline import metadata_fields


def decoded_metadata(stored: object) -> dict[str, Any] | None:
    """The metadata as an object, if it is one. A value that is encrypted becomes None."""
    if not isinstance(stored, dict):
        return metadata_fields(stored)
    # Older releases keep each step's whole output under `writes`.
    return {name: _decoded(value) for name, value in stored.items() if name != "writes"}


def _decoded(value: object) -> object:
    """Python's MongoDB saver keeps the keys, and serialises each value that is no dict."""
    try:
        match value:
            case dict():
                return {name: _decoded(member) for name, member in value.items()}
            case ["msgpack", bytes(data)]:
                return msgspec.msgpack.decode(data)
            case ["json", bytes(data)] | bytes(data):
                return json.loads(data)
            case [str(), bytes()]:
                return None
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return value

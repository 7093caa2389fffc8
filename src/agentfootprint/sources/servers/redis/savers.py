"""The keys of LangGraph's savers for Redis, as the rows that its savers for SQL would have.

A key's name gives its thread, so those are known without reading any value.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from agentfootprint.sources.servers.redis.values import JSON_TYPE, Item

Row = dict[str, Any]

NOT_AS_EXPECTED = (ValueError, LookupError, TypeError, RecursionError, msgspec.DecodeError)
"""What `SaverKeys.rows` raises for a value that the saver did not write."""

_LONGEST_KEY = 1024
_NO_NAMESPACE = b"__empty__"
_NO_ID = b"00000000-0000-0000-0000-000000000000"


class Base64(NamedTuple):
    """A cell that is stored in base64. A scan counts it so, and a history reader needs it plain."""

    text: bytes
    plain: bytes


class SaverKeys(NamedTuple):
    """One kind of key of one saver."""

    name: re.Pattern[bytes]
    """Its group `start` is what all such keys begin with. The other groups are columns."""
    types: tuple[str, ...]
    columns: tuple[str, ...]
    """The last is `other`, for whatever else a value holds."""
    rows: Callable[[Item], Iterator[Row]]

    def cells_in(self, key: bytes) -> Row:
        """The cells that a key's name gives."""
        found = self.name.fullmatch(key)
        assert found is not None
        cells = found.groupdict()
        if cells["checkpoint_ns"] == _NO_NAMESPACE:
            cells["checkpoint_ns"] = b""
        return cells


def saver_keys_of(key: bytes, kind: str) -> tuple[SaverKeys, bytes] | None:
    """Which saver's key this is, if any, and what all keys like it begin with."""
    if len(key) <= _LONGEST_KEY:
        for keys in _SAVER_KEYS:
            if kind in keys.types and (found := keys.name.fullmatch(key)):
                return keys, found["start"]
    return None


def _members(document: bytes | Raw) -> dict[str, Raw]:
    return msgspec.json.decode(document, type=dict[str, Raw])


def _text(member: Raw) -> bytes:
    return (msgspec.json.decode(member, type=str | None) or "").encode()


def _base64(member: Raw) -> Base64:
    text = _text(member)
    return Base64(text, b64decode(text, validate=True))


def _rest(members: dict[str, Raw]) -> bytes | None:
    """The members that no column has taken, less those that repeat the key."""
    rest = {name: member for name, member in members.items() if name not in _IN_KEY}
    return msgspec.json.encode(rest) if rest else None


def _write(members: dict[str, Raw], value_name: str) -> Row:
    return {
        **{name: _text(members.pop(name)) for name in ("task_id", "channel", "type")},
        "task_path": _text(members.pop("task_path", Raw(b"null"))),
        "idx": msgspec.json.decode(members.pop("idx"), type=int),
        "value": _base64(members.pop(value_name)),
        "other": _rest(members),
    }


def _official_checkpoint(item: Item) -> Iterator[Row]:
    members = _members(item[1])
    parent = _text(members.pop("parent_checkpoint_id", Raw(b"null")))
    yield {
        "checkpoint_id": _text(members["checkpoint_id"]),  # A shallow saver's key has none.
        "parent_checkpoint_id": None if parent in (b"", _NO_ID) else parent,
        "type": b"json",
        "checkpoint": bytes(members.pop("checkpoint")),
        "metadata": _text(members.pop("metadata")),
        "other": _rest(members),
    }


def _official_write(item: Item) -> Iterator[Row]:
    yield _write(_members(item[1]), "blob")


def _aws_checkpoint(item: Item) -> Iterator[Row]:
    members = _members(item[1])
    yield {
        "parent_checkpoint_id": _text(members.pop("parent_checkpoint_id")) or None,
        "type": _text(members.pop("type")),
        "checkpoint": _base64(members.pop("checkpoint")),
        "metadata": _base64(members.pop("metadata")).plain,
        "other": _rest(members),
    }


def _aws_writes(item: Item) -> Iterator[Row]:
    for members in msgspec.json.decode(item[1], type=list[dict[str, Raw]]):
        yield _write(members, "value")


def _typed(packed: bytes) -> tuple[bytes, Base64]:
    """The name of a value's serialiser, and the value, as plainredis wraps them."""
    members = _members(packed)
    return _text(members["t"]), _base64(members["d"])


def _plain_checkpoint(item: Item) -> Iterator[Row]:
    kind, data = _typed(item[1])
    if kind != b"msgpack":  # Encrypted, so its parts cannot be told apart.
        yield {"type": kind, "checkpoint": data}
        return
    parts = msgspec.msgpack.decode(data.plain, type=dict[str, Raw])
    parent = msgspec.msgpack.decode(parts["parent_id"], type=str | None)
    metadata = msgspec.msgpack.decode(parts["metadata"], ext_hook=lambda _, raw: bytes(raw))
    yield {
        "parent_checkpoint_id": parent and parent.encode(),
        "type": kind,
        "checkpoint": _in_base64(parts["checkpoint"]),
        "metadata": msgspec.json.encode(metadata),
    }


def _plain_blob(item: Item) -> Iterator[Row]:
    kind, data = _typed(item[1])
    yield {"type": kind, "blob": data}


def _plain_write(item: Item) -> Iterator[Row]:
    task, _, index = item[0].rpartition(b":")
    kind, data = _typed(item[1])
    channel = ""
    if kind == b"msgpack":
        _, channel, value = msgspec.msgpack.decode(data.plain, type=tuple[str, str, Raw])
        data = _in_base64(value)
    yield {"task_id": task, "idx": int(index), "channel": channel, "type": kind, "value": data}


def _in_base64(part: Raw) -> Base64:
    """A part of a value that was stored in base64 as a whole."""
    return Base64(b64encode(part), bytes(part))


def _pointer(item: Item) -> Iterator[Row]:
    yield {"field": item[0], "other": item[1]}


_IN_KEY = ("thread_id", "checkpoint_ns", "checkpoint_id")
_CHECKPOINT = (*_IN_KEY, "parent_checkpoint_id", "type", "checkpoint", "metadata", "other")
_WRITE = (*_IN_KEY, "task_id", "task_path", "idx", "channel", "type", "value", "other")
_BLOB = ("thread_id", "checkpoint_ns", "channel", "version", "type", "blob", "other")
_POINTER = (*_IN_KEY, "field", "other")

# A thread's id may hold colons, as a subgraph's namespace does. But a namespace has a known form.
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SUBGRAPH = rf"[^:|]+:{_UUID}(?:\|[^:|]+:{_UUID}|\|\d+)*"
_PARTS = {
    "PREFIX": r"(?:[\w.-]{1,40}:){0,3}?",
    "THREAD": r"(?P<thread_id>.+?)",
    "TAGGED": r"\{(?P<thread_id>.+)\}",
    "NAMESPACE": rf"(?P<checkpoint_ns>|__empty__|{_SUBGRAPH})",
    "CHECKPOINT": rf"(?P<checkpoint_id>{_UUID}|[0-9A-Z]{{26}})",
}


def _name(start: str, rest: str) -> re.Pattern[bytes]:
    template = f"(?P<start>PREFIX{start}):{rest}"
    expression = re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], template)
    return re.compile(expression.encode(), re.DOTALL)


_STRING, _DOCUMENT = ("string",), (JSON_TYPE, "string")
_AT_THREAD, _AT_CHECKPOINT = "THREAD:NAMESPACE", "THREAD:NAMESPACE:CHECKPOINT"
_AT_TAG = "TAGGED:NAMESPACE"
_AT_VERSION = f"{_AT_THREAD}:(?P<channel>[^:]+|(?:branch|join):.+):(?P<version>[0-9.e-]+)"

_SAVER_KEYS = (
    # ValkeySaver, in langgraph-checkpoint-aws.
    SaverKeys(_name("checkpoint", f"{_AT_TAG}:CHECKPOINT"), _STRING, _CHECKPOINT, _aws_checkpoint),
    SaverKeys(_name("writes", f"{_AT_TAG}:CHECKPOINT"), _STRING, _WRITE, _aws_writes),
    SaverKeys(_name("thread", _AT_TAG), ("list",), _POINTER, _pointer),
    # langgraph-checkpoint-redis.
    SaverKeys(_name("checkpoint", _AT_CHECKPOINT), _DOCUMENT, _CHECKPOINT, _official_checkpoint),
    SaverKeys(_name("checkpoint", _AT_THREAD), (JSON_TYPE,), _CHECKPOINT, _official_checkpoint),
    SaverKeys(
        _name("checkpoint_write", rf"{_AT_CHECKPOINT}:[^:]+:-?\d+"),
        _DOCUMENT,
        _WRITE,
        _official_write,
    ),
    SaverKeys(_name("checkpoint_latest", _AT_THREAD), _STRING, _POINTER, _pointer),
    SaverKeys(_name("write_keys_zset", _AT_CHECKPOINT), ("zset",), _POINTER, _pointer),
    # langgraph-checkpoint-plainredis.
    SaverKeys(_name("cp", _AT_CHECKPOINT), _STRING, _CHECKPOINT, _plain_checkpoint),
    SaverKeys(_name("blob", _AT_VERSION), _STRING, _BLOB, _plain_blob),
    SaverKeys(_name("wr", _AT_CHECKPOINT), ("hash",), _WRITE, _plain_write),
    SaverKeys(_name("idx", _AT_THREAD), ("zset",), _POINTER, _pointer),
)

"""LangGraph's conversations: from checkpoints or, for a DeltaChannel, by replaying writes."""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_128_intdigest

from agentfootprint.frameworks.history.messages import Message, as_text, unwrap
from agentfootprint.frameworks.history.reader import Entry, Reader
from agentfootprint.frameworks.history.shapes import is_message, parse_message

_CHANNEL = "messages"
_PYDANTIC_EXTS, _DELTA_SNAPSHOT = (4, 5), 7
_REMOVE_ALL = "__remove_all__"
_COUNTERS = "counters_since_delta_snapshot"
_FILE_OF_A_COLLECTION = re.compile(r"[^/]*\.(bson|json|jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)
_WRITES_ARE_MISSING = (
    "A DeltaChannel keeps its latest messages in the collection of writes, which was not found. "
    "Export that to the same folder, and name the folder."
)
_ROLES = ("human", "ai", "tool", "system")


class _Item(NamedTuple):
    """A stored message. With no messages, it removes the one that has its id."""

    id: object
    messages: list[Message]


class _Snapshot(NamedTuple):
    """A DeltaChannel's whole value, from which later writes are replayed."""

    value: Any


class _Thread:
    """What has been read of one thread, in case its messages must be replayed."""

    def __init__(self) -> None:
        self.is_delta = False
        self.source = ""
        """Where its checkpoints are."""
        self.checkpoints: dict[bytes, tuple[bytes | None, object]] = {}
        """Each one's parent, and its snapshot or the version of one."""
        self.versions: dict[str, _Snapshot] = {}
        self.writes: dict[bytes, dict[Any, list[_Item]]] = defaultdict(dict)
        """By checkpoint, and then by what puts them in order."""


class LangGraphReader(Reader):
    def __init__(self, tool: str) -> None:
        super().__init__(tool)
        self._threads: dict[Entry, _Thread] = defaultdict(_Thread)
        self._decoded: dict[int, object] = {}
        self._unpack = msgspec.msgpack.Decoder(ext_hook=self._ext).decode

    def read(self, entry: Entry) -> None:
        row = entry.record
        # An encrypted store's rows come without their values, and its gap is reported already.
        if "checkpoint_ns" not in row or row.get("checkpoint", row.get("value", b"")) is None:
            return
        name = "/".join(filter(None, (entry.session, as_text(row["checkpoint_ns"]))))
        where = Entry(None, entry.source, name)
        # MongoDB's tools save checkpoints and writes as two files, side by side.
        home = _FILE_OF_A_COLLECTION.sub("", entry.source) if "_id" in row else entry.source
        thread = self._threads[Entry(None, home, name)]
        if "checkpoint" in row:
            thread.source = entry.source
            self._read_checkpoint(row, where, thread)
        elif row["channel"] == _CHANNEL.encode():
            value = self._load(row["type"], row.get("value", row.get("blob")))
            if "idx" in row:
                order = (row.get("task_path") or b"", row["task_id"], int(row["idx"]))
                thread.writes[row["checkpoint_id"]][order] = _items(value)
            elif isinstance(value, _Snapshot):
                thread.is_delta, thread.versions[as_text(row["version"])] = True, value
            else:
                self._save(where, _items(value))

    def _read_checkpoint(self, row: dict[str, Any], where: Entry, thread: _Thread) -> None:
        checkpoint = self._load(row["type"] or b"json", row["checkpoint"])
        values = checkpoint.get("channel_values", {})
        for channel, value in values.items():
            if isinstance(value, list) and not channel.startswith("__"):
                self._save(where, _items(value, strict=channel != _CHANNEL))
        seed = _as_snapshot(values.get(_CHANNEL))
        metadata, parent = row["metadata"] or b"", row.get("parent_checkpoint_id")
        counted = (_COUNTERS if isinstance(metadata, dict) else _COUNTERS.encode()) in metadata
        thread.is_delta |= counted or isinstance(seed, _Snapshot)
        if isinstance(seed, list):
            # A plain value seeds a channel that later became a DeltaChannel. Only the last can.
            thread.checkpoints.pop(parent or b"", None)
            seed = _Snapshot(seed)
        elif not isinstance(seed, _Snapshot):
            seed = checkpoint["channel_versions"].get(_CHANNEL)
        thread.checkpoints[row["checkpoint_id"]] = (parent, seed)

    def finish(self) -> None:
        for where, thread in self._threads.items():
            if thread.is_delta:
                self._replay(Entry(None, thread.source or where.source, where.session), thread)
                if thread.source != where.source and not thread.writes:
                    self.warn(thread.source, _WRITES_ARE_MISSING)

    def _replay(self, where: Entry, thread: _Thread) -> None:
        """Rebuild a DeltaChannel's value at each checkpoint, from its parent's and the writes
        between.
        """
        children = Counter(parent for parent, _ in thread.checkpoints.values())
        states: dict[bytes | None, list[_Item]] = {}
        for key, (parent, seed) in sorted(thread.checkpoints.items()):
            seed = seed if isinstance(seed, _Snapshot) else thread.versions.get(str(seed))
            if seed is not None:
                states[key] = _items(seed.value)
            else:
                writes = thread.writes.get(parent or b"", {})
                updates = [item for order in sorted(writes) for item in writes[order]]
                states[key] = _add_messages(states.get(parent, []), updates)
            self._save(where, states[key])
            children[parent] -= 1
            if not children[parent]:
                states.pop(parent, None)

    def _save(self, where: Entry, items: list[_Item]) -> None:
        self.snapshot(where, [message for item in items for message in item.messages])

    def _load(self, kind: bytes, data: bytes | None) -> Any:
        if not data:
            return None
        if kind == b"msgpack":
            return self._unpack(data)
        if kind == b"json":
            return _as_snapshot(unwrap(data))
        raise ValueError(f"values of type {as_text(kind)} cannot be read")

    def _ext(self, code: int, data: memoryview) -> object:
        """Decode a msgpack ext value: a snapshot, or a message, which is decoded only once."""
        if code == _DELTA_SNAPSHOT:
            return _Snapshot(msgspec.msgpack.decode(data, ext_hook=self._ext))
        if code not in _PYDANTIC_EXTS:
            return None
        key = xxh3_128_intdigest(data)
        if key not in self._decoded:
            self._decoded[key] = _from_fields(msgspec.msgpack.decode(data, ext_hook=self._ext)[2])
        return self._decoded[key]


def _from_fields(fields: dict[str, Any]) -> _Item | None:
    """The message that a LangChain object's fields describe, if they describe one."""
    kind = _plain_type(fields.get("type"))
    if kind == "remove":
        return _Item(fields["id"], [])
    role = kind if kind in _ROLES else None
    if kind == "chat":
        role = fields.get("role")
    return _Item(fields.get("id"), parse_message({**fields, "role": role})) if role else None


def _type_of_class(path: object) -> object:
    """The last name in a class's import path. In JavaScript, nothing else gives the type."""
    return path[-1] if isinstance(path, list) and path else None


def _plain_type(name: object) -> str:
    """A message's type from its own or its class's name: "ai" for AIMessageChunk too."""
    return re.sub(r"Message(Chunk)?$", "", as_text(name)).lower()


def _as_snapshot(value: object) -> object:
    """A channel's value or, where JSON marks it as a DeltaChannel's, a `_Snapshot`."""
    if isinstance(value, dict) and (value.get("lc"), value.get("type")) == (2, "delta_snapshot"):
        return _Snapshot(value.get("value"))
    if isinstance(value, dict) and value.get("__delta_snapshot__") is True:
        return _Snapshot(value.get("value"))
    return value


def _items(value: object, *, strict: bool = False) -> list[_Item]:
    """The messages in a channel's value. Unless `strict`, a graph's shorthands count too."""
    items = []
    for member in value if isinstance(value, list) else [value]:
        if isinstance(member, dict) and "kwargs" in member:  # LangGraph.js, and older Python.
            member = _from_fields({"type": _type_of_class(member.get("id")), **member["kwargs"]})
        elif not strict and isinstance(member, str):
            member = {"role": "user", "content": member}
        elif not strict and type(member) is list and len(member) == 2:
            member = {"role": member[0], "content": member[1]}
        if isinstance(member, dict) and is_message(member):
            member = _Item(member.get("id"), parse_message(member))
        if isinstance(member, _Item):
            items.append(member)
    return items


def _add_messages(state: list[_Item], updates: list[_Item]) -> list[_Item]:
    """LangGraph's usual reducer: a message replaces the one with its id, or else is appended."""
    if not updates:
        return state
    merged = {item.id or object(): item for item in state}
    for item in updates:
        if item.id == _REMOVE_ALL:
            merged.clear()
        elif item.messages:
            merged[item.id or object()] = item
        else:
            merged.pop(item.id, None)
    return list(merged.values())

"""What decides whether a checkpoint is needed, read without deserialising any of its values."""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct

from agentfootprint.frameworks.session_rules import CannotTrimError
from agentfootprint.sources.compact.channels import separate
from agentfootprint.sources.compact.records import SerialisedValue

COUNTERS = "counters_since_delta_snapshot"
JAVASCRIPT_DELTA_MARK = "delta_writes_versioned"
BOOKKEEPING = ("source", "step", "parents", "writes", COUNTERS, JAVASCRIPT_DELTA_MARK)
"""What LangGraph notes of each step, as against what the application says of the thread."""

# Ext 7 in each of msgpack's four framings, and LangGraph.js's marker.
_MSGPACK_SNAPSHOT = re.compile(rb"(?:[\xd4-\xd8]|\xc7.|\xc8..|\xc9....)\x07", re.DOTALL)
_JSON_SNAPSHOT = re.compile(rb'\{"lc": ?2, ?"type": ?"delta_snapshot"')


class Channels(Struct, frozen=True):
    """The names of a checkpoint's channels."""

    versioned: frozenset[str]
    stored: frozenset[str]
    """Those that have a value, so that nothing is replayed for them."""
    snapshots: frozenset[str]
    """Those whose value is known to be a DeltaChannel's snapshot."""
    format: int
    """The checkpoint's `v`."""


class Checkpoint(Struct, frozen=True):
    """A checkpoint's place in its thread."""

    namespace: str
    id: str
    parent: str | None
    callers: Mapping[str, str] = {}
    """For a subgraph, the checkpoint that each graph around it was at, by namespace."""
    counted: frozenset[str] = frozenset()
    """The DeltaChannels that its metadata names."""
    has_delta_mark: bool = False
    channels: Channels | None = None
    """None if it is encrypted, pickled or malformed."""
    written: frozenset[str] | None = None
    """The channels of the writes that are filed under it. None if they were not looked at."""


class _JsonCheckpoint(Struct):
    channel_versions: dict[str, Raw]
    channel_values: dict[str, Raw] = {}
    v: int = 1


def outline(
    namespace: str,
    checkpoint_id: str,
    parent: str | None,
    metadata: str | bytes | dict[str, Any] | None,
    channels: Channels | None,
    written: frozenset[str] | None = None,
) -> Checkpoint:
    """A checkpoint's outline. Raises CannotTrimError if its metadata is not LangGraph's JSON."""
    fields = metadata_fields(metadata or "{}")
    if fields is not None:
        callers, counters = fields.get("parents") or {}, fields.get(COUNTERS) or {}
        if isinstance(callers, dict) and isinstance(counters, dict):
            return Checkpoint(
                namespace,
                checkpoint_id,
                parent or None,
                {name: at for name, at in callers.items() if isinstance(at, str)},
                frozenset(counters),
                JAVASCRIPT_DELTA_MARK in fields,
                channels,
                written,
            )
    raise CannotTrimError(f"the metadata of its checkpoint {checkpoint_id} cannot be read")


def metadata_fields(cell: object) -> dict[str, Any] | None:
    """The object in a metadata cell. Python's saver may write NaN, which only `json` takes."""
    if isinstance(cell, str | bytes):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return None
    return cell if isinstance(cell, dict) else None


def own_fields(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's metadata, less LangGraph's bookkeeping."""
    return {name: value for name, value in metadata.items() if name not in BOOKKEEPING}


def channels_of(kind: str | None, data: bytes) -> Channels | None:
    """The channels of a checkpoint that is one serialised value, if it can be looked into."""
    try:
        if kind in (None, "json"):
            return _json_channels(data)
        return _msgpack_channels(SerialisedValue(kind, data))
    except (ValueError, RecursionError):
        return None


def _json_channels(data: bytes) -> Channels:
    checkpoint = msgspec.json.decode(data, type=_JsonCheckpoint)
    values = checkpoint.channel_values
    snapshots = (name for name, value in values.items() if _JSON_SNAPSHOT.match(memoryview(value)))
    versioned = frozenset(checkpoint.channel_versions)
    return Channels(versioned, frozenset(values), frozenset(snapshots), checkpoint.v)


def _msgpack_channels(checkpoint: SerialisedValue) -> Channels | None:
    if (separated := separate(checkpoint)) is None:
        return None
    frame, values = separated
    versions, version = frame.get("channel_versions"), frame.get("v", 1)
    if not isinstance(versions, dict) or not isinstance(version, int):
        return None
    snapshots = (
        name
        for name, value in values.items()
        if value.type == "msgpack" and _MSGPACK_SNAPSHOT.match(value.data)
    )
    return Channels(frozenset(versions), frozenset(values), frozenset(snapshots), version)

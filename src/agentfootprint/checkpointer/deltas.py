"""Following a checkpoint's ancestors on behalf of LangGraph's DeltaChannel.

A DeltaChannel stores its value only now and then. In between, LangGraph rebuilds the value from the
last one that was stored (the seed) and every write since.
"""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentfootprint.checkpointer.serialising import load_checkpoint
from agentfootprint.sources.compact.channels import TRIGGERS
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.rows import CheckpointRow

if TYPE_CHECKING:
    from langgraph.checkpoint.base import DeltaChannelHistory

_COUNTERS = "counters_since_delta_snapshot"


class Ancestor(NamedTuple):
    """What a walk back to a DeltaChannel's seed looks at in each checkpoint."""

    checkpoint_id: str
    metadata: Mapping[str, Any]
    values: Mapping[str, Any]


def delta_history(
    reader: CompactReader, serde: SerializerProtocol, row: CheckpointRow, channels: Iterable[str]
) -> "dict[str, DeltaChannelHistory]":
    """For each channel, its seed and the writes between that and this checkpoint, oldest first."""
    histories: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
    unseeded = set(histories)
    if not unseeded:
        return histories
    # The walk goes back in time, so the writes are gathered newest first and turned round after.
    for ancestor, write_rows in reader.ancestors(row, reading=unseeded):
        wanted = [write_row for write_row in write_rows if write_row.channel in unseeded]
        for write in reversed(reader.writes(wanted)):
            value = serde.loads_typed(write.value)
            histories[write.channel]["writes"].append((write.task_id, write.channel, value))
        values = _channel_values(reader, serde, ancestor)
        for channel in unseeded.intersection(values):
            histories[channel]["seed"] = values[channel]
        unseeded.difference_update(values)
        if not unseeded:
            break
    for history in histories.values():
        history["writes"].reverse()
    return histories


def needed_ancestors(
    reader: CompactReader, serde: SerializerProtocol, row: CheckpointRow
) -> list[str]:
    """`rebuilt_from`, for a checkpoint in the compact tables."""
    ancestors = (
        Ancestor(each.checkpoint_id, _metadata(each), _channel_values(reader, serde, each))
        for each, _ in reader.ancestors(row)
    )
    checkpoint = load_checkpoint(serde, reader.checkpoint(row).value)
    return rebuilt_from(checkpoint, _metadata(row), ancestors)


def rebuilt_from(
    checkpoint: Checkpoint, metadata: Mapping[str, Any], ancestors: Iterable[Ancestor]
) -> list[str]:
    """The ids of the ancestors without which this checkpoint's state would change.

    Its metadata names the delta channels, as a rule. Where it does not, any channel with a version
    and no value is taken for one if the way back to its last value shows a sign of a DeltaChannel.
    """
    absent = checkpoint["channel_versions"].keys() - checkpoint["channel_values"].keys()
    unseeded = {channel for channel in absent if not channel.startswith(TRIGGERS)}
    if delta_channels := metadata.get(_COUNTERS):
        unseeded.intersection_update(delta_channels)
    if not unseeded:
        return []
    ids = []
    is_delta = _shows_deltas(metadata)
    for ancestor_id, its_metadata, values in ancestors:
        ids.append(ancestor_id)
        seed_types = {type(values[channel]).__name__ for channel in unseeded.intersection(values)}
        is_delta = is_delta or _shows_deltas(its_metadata) or "_DeltaSnapshot" in seed_types
        unseeded.difference_update(values)
        if not unseeded:
            break
    return ids if is_delta else []


def _channel_values(
    reader: CompactReader, serde: SerializerProtocol, row: CheckpointRow
) -> dict[str, Any]:
    return load_checkpoint(serde, reader.checkpoint(row).value)["channel_values"]


def _metadata(row: CheckpointRow) -> Any:
    return json.loads(row.metadata or b"{}")


def _shows_deltas(metadata: Mapping[str, Any]) -> bool:
    return not {_COUNTERS, "delta_writes_versioned"}.isdisjoint(metadata)

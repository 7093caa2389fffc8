"""What a DeltaChannel needs of a checkpoint's ancestors: a snapshot, and each write since."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from langgraph.checkpoint.serde.base import SerializerProtocol

from agentfootprint.checkpointer.serialising import load_checkpoint
from agentfootprint.sources.compact.channels import TRIGGERS
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.rows import CheckpointRow

if TYPE_CHECKING:
    from langgraph.checkpoint.base import DeltaChannelHistory

_COUNTERS = "counters_since_delta_snapshot"


def delta_history(
    reader: CompactReader, serde: SerializerProtocol, row: CheckpointRow, channels: Iterable[str]
) -> "dict[str, DeltaChannelHistory]":
    histories: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
    unseeded = set(histories)
    for ancestor, rows in reader.ancestors(row) if unseeded else ():
        for write in reversed(reader.writes([row for row in rows if row.channel in unseeded])):
            value = serde.loads_typed(write.value)
            histories[write.channel]["writes"].append((write.task_id, write.channel, value))
        values = load_checkpoint(serde, reader.checkpoint(ancestor).value)["channel_values"]
        for channel in unseeded.intersection(values):
            histories[channel]["seed"] = values[channel]
        if not (unseeded := unseeded.difference(values)):
            break
    for history in histories.values():
        history["writes"].reverse()
    return histories


def needed_ancestors(
    reader: CompactReader, serde: SerializerProtocol, row: CheckpointRow
) -> list[str]:
    """The ids of those without which this checkpoint's state would change.

    Its metadata names the delta channels, as a rule. Where it does not, any channel with a version
    and no value is taken for one if the way back to its last value shows a sign of a DeltaChannel.
    """
    checkpoint = load_checkpoint(serde, reader.checkpoint(row).value)
    absent = checkpoint["channel_versions"].keys() - checkpoint["channel_values"].keys()
    unseeded = {channel for channel in absent if not channel.startswith(TRIGGERS)}
    unseeded.intersection_update(json.loads(row.metadata or b"{}").get(_COUNTERS) or unseeded)
    ids, is_delta = [], _is_marked(row)
    for ancestor, _ in reader.ancestors(row) if unseeded else ():
        ids.append(ancestor.checkpoint_id)
        values = load_checkpoint(serde, reader.checkpoint(ancestor).value)["channel_values"]
        seeds = (type(values[channel]).__name__ for channel in unseeded.intersection(values))
        is_delta = is_delta or _is_marked(ancestor) or "_DeltaSnapshot" in seeds
        if not (unseeded := unseeded.difference(values)):
            break
    return ids if is_delta else []


def _is_marked(row: CheckpointRow) -> bool:
    return not {_COUNTERS, "delta_writes_versioned"}.isdisjoint(json.loads(row.metadata or b"{}"))

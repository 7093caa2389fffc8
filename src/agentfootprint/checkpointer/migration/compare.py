"""Whether two databases hold the same checkpoints and writes."""

import json
from collections.abc import Callable
from typing import Any

from agentfootprint.checkpointer.migration.layout import TableLayout
from agentfootprint.sources.compact.channels import separate
from agentfootprint.sources.compact.records import SerialisedCheckpoint, SerialisedValue


def find_difference(
    source: TableLayout, target: TableLayout, advance: Callable[[int], None]
) -> str | None:
    """The first difference, worded about the target, or None if it is a true copy.

    `advance` is called with the number of rows that each step has compared.
    """
    expected, found = source.counts(), target.counts()
    if found != expected:
        return (
            f"it has {found.checkpoints:,} checkpoints and {found.writes:,} writes, where the "
            f"source has {expected.checkpoints:,} and {expected.writes:,}"
        )
    unseen = sum(expected)
    for thread_id in source.threads():
        for key, counts in source.keys(thread_id).items():
            checkpoint, writes = source.checkpoint(key), source.writes(key)
            if not is_same_checkpoint(checkpoint, target.checkpoint(key)):
                return f"the {key} differs"
            if writes != target.writes(key):
                return f"the writes of the {key} differ"
            unseen -= len(writes) + (checkpoint is not None)
            advance(sum(counts))
    return f"{unseen:,} of the source's rows cannot be found by their keys" if unseen else None


def is_same_checkpoint(
    original: SerialisedCheckpoint | None, copy: SerialisedCheckpoint | None
) -> bool:
    """Whether a checkpoint equals its copy, apart from what stock PostgreSQL tables respell."""
    if original == copy:
        return True
    if original is None or copy is None:
        return False
    return (
        original.parent_id == copy.parent_id
        and json.loads(original.metadata or b"{}") == json.loads(copy.metadata or b"{}")
        and (original.value == copy.value or _has_same_channels(original.value, copy.value))
    )


def _has_same_channels(original: SerialisedValue, copy: SerialisedValue) -> bool:
    """Whether two checkpoints have equal values and frames.

    Writing to stock PostgreSQL tables may add digits to a channel's version. They are taken off
    again before the frames are compared.
    """
    expected, found = separate(original), separate(copy)
    if expected is None or found is None or expected.values != found.values:
        return False
    frame: dict[str, Any] = found.frame
    for channel, version in expected.frame["channel_versions"].items():
        longer = frame["channel_versions"].get(channel)
        if isinstance(longer, str) and longer.startswith(str(version)):
            for versions in (frame["channel_versions"], *frame["versions_seen"].values()):
                if versions.get(channel) == longer:
                    versions[channel] = version
    return expected.frame == frame

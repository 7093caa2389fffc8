"""The table of finding kinds. A new kind is a function, a line here and a general remedy."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from agentfootprint.measure.findings.evidence import Cause, Evidence
from agentfootprint.measure.findings.kinds import (
    bulk,
    disk,
    encodings,
    expiry,
    exposure,
    indexes,
    leftovers,
    repetition,
    sequences,
)


class FindingKind(NamedTuple):
    """A kind of finding. Its name is in results and in profiles' remedies, so it never changes."""

    name: str
    detect: Callable[[Evidence], Iterable[Cause]]
    is_a_risk: bool = False
    """It is no reason for the store's size, so it is listed after those that are."""


# Each kind gets only the bytes that those above it have left, so the more exact causes come first.
KINDS = (
    FindingKind("free-pages", disk.free_pages),
    FindingKind("large-wal", disk.large_wal),
    FindingKind("small-files", disk.small_files),
    FindingKind("git-snapshots", disk.git_snapshots),
    FindingKind("orphans", leftovers.orphans),
    FindingKind("old-versions", leftovers.old_versions),
    FindingKind("search-indexes", indexes.search_indexes),
    FindingKind("streaming-updates", sequences.streaming_updates),
    FindingKind("doubling-list", repetition.doubling_list),
    FindingKind("history-resaved", repetition.history_resaved),
    FindingKind("text-resaved", repetition.text_resaved),
    FindingKind("sliding-window", repetition.sliding_window),
    FindingKind("repeated-media", repetition.repeated_media),
    FindingKind("forked-copies", repetition.forked_copies),
    FindingKind("constant-payload", repetition.constant_payload),
    FindingKind("same-value-twice", repetition.same_value_twice),
    FindingKind("superseded-versions", repetition.superseded_versions),
    FindingKind("row-per-token", encodings.row_per_token),
    FindingKind("large-indexes", indexes.large_indexes),
    FindingKind("inline-media", encodings.inline_media),
    FindingKind("opaque", exposure.opaque),
    FindingKind("numbers-as-text", encodings.numbers_as_text),
    FindingKind("bytes-as-text", encodings.bytes_as_text),
    FindingKind("giant-record", bulk.giant_record),
    FindingKind("runaway-log", disk.runaway_log),
    FindingKind("no-retention", sequences.no_retention),
    FindingKind("largest-part", bulk.largest_part),
    FindingKind("credentials", exposure.credentials, is_a_risk=True),
    FindingKind("near-size-limit", exposure.near_size_limit, is_a_risk=True),
    FindingKind("keys-never-expire", expiry.keys_never_expire, is_a_risk=True),
)

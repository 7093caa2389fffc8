"""When LangGraph's rows were written. A checkpoint's id, a version 6 UUID, begins with the time."""

import re

import msgspec

from agentfootprint.frameworks.fields import Record, head
from agentfootprint.sources.compact.recipes import DIGEST_BYTES
from agentfootprint.sources.row_times import BorrowedTime, Loans

UUID6 = re.compile(rb"([0-9a-f]{8})-([0-9a-f]{4})-6([0-9a-f]{3})-")

_GREGORIAN_TO_UNIX = 12_219_292_800


def checkpoint_time(row: Record) -> float | None:
    found = UUID6.match(head(row.get("checkpoint_id")))
    if found is None:
        return None
    tenths_of_microseconds = int(b"".join(found.groups()), 16)
    return tenths_of_microseconds / 1e7 - _GREGORIAN_TO_UNIX


def first_id_at(time: float) -> str:
    """Text that sorts after the ids of all earlier checkpoints, and before those of later ones."""
    digits = f"{max(round((time + _GREGORIAN_TO_UNIX) * 1e7), 0):015x}"
    return f"{digits[:8]}-{digits[8:12]}-6{digits[12:]}"


# `checkpoint_time` in PostgreSQL. Braces are doubled because the query is a template.
_UUID6_IN_QUERY = UUID6.pattern.decode().replace("{", "{{").replace("}", "}}")
_SECONDS = f"""
    CASE WHEN checkpoint_id ~ '^{_UUID6_IN_QUERY}' THEN
        ('x' || substr(checkpoint_id, 1, 8) || substr(checkpoint_id, 10, 4)
             || substr(checkpoint_id, 16, 3))::bit(60)::bigint / 10000000 - {_GREGORIAN_TO_UNIX}
    END"""


class _Versions(msgspec.Struct):
    channel_versions: dict[str, str | int | float]


def _blobs_named(row: Record) -> Loans:
    """The keys of the blobs that a row of `checkpoints` names, each with the checkpoint's time."""
    if (seconds := checkpoint_time(row)) is None:
        return
    try:
        versions = msgspec.json.decode(row["checkpoint"], type=_Versions).channel_versions
        thread = row["thread_id"], row["checkpoint_ns"]
    except (KeyError, TypeError, ValueError, RecursionError, msgspec.DecodeError):
        return  # Its blobs stay undated, unless another checkpoint names them.
    for channel, version in versions.items():
        yield (*thread, channel.encode(), str(version).encode()), seconds


BLOB_TIME = BorrowedTime(
    key=("thread_id", "checkpoint_ns", "channel", "version"),
    lenders=("checkpoints",),
    query=f"""
        SELECT thread_id, checkpoint_ns, used.channel, used.version, min({_SECONDS}) AS seconds
        FROM ONLY {{checkpoints}},
             jsonb_each_text(checkpoint -> 'channel_versions') AS used (channel, version)
        GROUP BY 1, 2, 3, 4""",
    lend=_blobs_named,
)
"""A blob is as old as the first checkpoint that names its version."""

_REFERENCES = f"generate_series(1, length(refs), {DIGEST_BYTES}) AS place"
_DIGEST = f"substr(refs, place, {DIGEST_BYTES})"

PIECE_TIME = BorrowedTime(
    key=("digest",),
    lenders=("compact_checkpoints", "compact_writes", "compact_content"),
    # Times are rounded down to the hour, so that a piece is visited once for each hour in which it
    # was used, and not once for each checkpoint.
    query=f"""
        WITH RECURSIVE used (digest, seconds) AS (
            SELECT {_DIGEST}, min({_SECONDS}) / 3600 * 3600
            FROM (SELECT checkpoint_id, refs FROM ONLY {{compact_checkpoints}}
                  UNION ALL
                  SELECT checkpoint_id, refs FROM ONLY {{compact_writes}}) AS roots, {_REFERENCES}
            GROUP BY 1
          UNION
            SELECT {_DIGEST}, seconds
            FROM used JOIN ONLY {{compact_content}} USING (digest), {_REFERENCES})
        SELECT digest, min(seconds) AS seconds FROM used GROUP BY 1""",
)
"""A piece of CompactSaver's content is as old as the first checkpoint or write that has it."""

"""Telling cheaply whether a thread's stock rows have changed since they were read."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
from blake3 import blake3

from agentfootprint.sources.compact.homes import row_tables
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Sql

Stamps = dict[CheckpointKey, bytes]
"""For each key of a thread, a hash that changes whenever one of that key's rows does."""

# A stock checkpoint's value depends on the blobs that its versions name.
_BLOB_VERSIONS = """ARRAY(
    SELECT b.channel || ' ' || b.xmin::text
    FROM jsonb_each_text(CASE WHEN jsonb_typeof(checkpoint -> 'channel_versions') = 'object'
                              THEN checkpoint -> 'channel_versions' END) AS wanted,
    LATERAL (
        SELECT channel, xmin FROM checkpoint_blobs
        WHERE thread_id = checkpoints.thread_id AND checkpoint_ns = checkpoints.checkpoint_ns
        AND channel = wanted.key AND version = wanted.value LIMIT 1) AS b
    ORDER BY 1)"""


def read_stamps(sql: Sql, thread_id: str, ids: list[str] | None = None) -> Stamps:
    """The stamps of a thread's keys, or of those that have one of a few checkpoint `ids`."""
    hashes: dict[CheckpointKey, list[bytes]] = defaultdict(list)
    where = "thread_id = ?" if ids is None else "thread_id = ? AND checkpoint_id IN ?"
    values = (thread_id,) if ids is None else (thread_id, ids)
    for table, columns in _telling_columns(is_postgres=sql.is_postgres):
        query = f"SELECT checkpoint_ns, checkpoint_id, {columns} FROM {table} WHERE {where}"
        # SQLite's rows are whole, so they are taken from the cursor one at a time.
        rows = sql.rows(query, *values) if sql.is_postgres else sql.run(query, *values)
        for namespace, checkpoint_id, *cells in rows:
            row_hash = blake3(msgspec.msgpack.encode(cells)).digest()
            hashes[CheckpointKey(thread_id, namespace, checkpoint_id)].append(row_hash)
    return {key: blake3(b"".join(sorted(each))).digest() for key, each in hashes.items()}


def _telling_columns(*, is_postgres: bool) -> Iterator[tuple[str, str]]:
    """Each stock table, with the columns in which a change to a row would show."""
    checkpoints, writes = row_tables("stock", is_postgres=is_postgres)
    if is_postgres:  # `xmin` is the transaction that wrote the row.
        yield checkpoints, f"xmin::text, {_BLOB_VERSIONS}"
        yield writes, "xmin::text, task_id, idx"
    else:
        yield from ((checkpoints, "*"), (writes, "*"))

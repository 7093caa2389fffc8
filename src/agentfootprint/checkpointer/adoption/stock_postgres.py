"""The stock tables in PostgreSQL."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple

from agentfootprint.checkpointer.adoption.stock_tables import (
    IN_NAMESPACE,
    NewCheckpoint,
    StockTables,
    wanted_row,
)
from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.sources.compact.channels import VALUES
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Row, Sql

SENDS = "__pregel_tasks"
FIRST_FORMAT_WITH_OWN_SENDS = 4
"""In an older format, a checkpoint's pending sends are its parent's writes to `SENDS`."""

_PAGE = 256
_WITHOUT_METADATA = "checkpoint_id, parent_checkpoint_id, thread_id, checkpoint_ns, checkpoint"

# LATERAL with LIMIT finds each blob by its key. A join would be planned from guesses about the
# thread's size, which are worst for the longest threads.
_BLOB = """LATERAL (
    SELECT type, blob FROM checkpoint_blobs
    WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns
      AND channel = {channel} AND version = {version} AND type <> 'empty' LIMIT 1)"""
_BLOBS = f"""SELECT v.key, b.type, b.blob
    FROM ({{wanted}}) AS c, jsonb_each_text(c.checkpoint -> 'channel_versions') AS v,
         {_BLOB.format(channel="v.key", version="v.value")} AS b"""
_OLD_SENDS = f"""SELECT w.* FROM ({{wanted}}) AS c, LATERAL (
        SELECT task_path, task_id, idx, channel, type, blob FROM checkpoint_writes
        WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns
          AND checkpoint_id = c.parent_checkpoint_id AND channel = '{SENDS}' OFFSET 0) AS w
    WHERE (c.checkpoint ->> 'v')::int < {FIRST_FORMAT_WITH_OWN_SENDS}"""
_ANCESTORS = f"""
    WITH RECURSIVE chain AS (
        SELECT 0 AS depth, * FROM ({{wanted}}) AS start
        UNION ALL
        SELECT depth + 1, parent.* FROM chain, LATERAL (
            SELECT {_WITHOUT_METADATA} FROM checkpoints
            WHERE thread_id = chain.thread_id AND checkpoint_ns = chain.checkpoint_ns
              AND checkpoint_id = chain.parent_checkpoint_id LIMIT 1) AS parent
        WHERE depth < {_PAGE})
    SELECT checkpoint_id, ARRAY(
        SELECT name FROM unnest(?::text[]) AS name
        WHERE checkpoint -> 'channel_values' ->> name IS NOT NULL OR EXISTS (SELECT 1 FROM {
    _BLOB.format(channel="name", version="c.checkpoint -> 'channel_versions' ->> name")
} AS b))
    FROM chain AS c WHERE depth > 0 ORDER BY depth"""
_PUT_BLOB = """INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
_PUT_CHECKPOINT = """INSERT INTO checkpoints
    (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
    VALUES (?, ?, ?, ?, ?::jsonb, ?::jsonb) ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
    DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata"""
_BLOBS_OF_DOOMED = f"""SELECT v.key, v.value
    FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions') AS v
    WHERE {IN_NAMESPACE} GROUP BY 1, 2 HAVING bool_and(checkpoint_id IN ?)"""


class PostgresTables(StockTables):
    """The tables of `PostgresSaver`.

    A checkpoint is JSON, with its scalar values inline. Each other value is a blob, which is stored
    when its channel gets a new version.
    """

    writes_table = "checkpoint_writes"
    value_column = "blob"
    searchable = """(SELECT thread_id, checkpoint_ns, checkpoint_id, metadata::text AS metadata
                     FROM checkpoints) AS stock"""
    run_id = "metadata ->> 'run_id'"

    def reading(self, key: CheckpointKey) -> list[Statement]:
        columns = "checkpoint_id, parent_checkpoint_id, checkpoint::text, metadata::text"
        wanted, values = wanted_row(key, _WITHOUT_METADATA)
        return [
            wanted_row(key, columns),
            (_BLOBS.format(wanted=wanted), values),
            (_OLD_SENDS.format(wanted=wanted), values),
            self._reading_writes(key),
        ]

    def load(self, key: CheckpointKey, answers: Sequence[list[Row]]) -> CheckpointTuple | None:
        rows, blobs, old_sends, writes = answers
        if not rows:
            return None
        ((checkpoint_id, parent_id, text, metadata),) = rows
        checkpoint = json.loads(text)
        loaded = {channel: self.serde.loads_typed((kind, data)) for channel, kind, data in blobs}
        checkpoint[VALUES] = (checkpoint.get(VALUES) or {}) | loaded
        if old_sends:
            checkpoint[VALUES][SENDS] = [send for _, _, send in self._load_writes(old_sends)]
            versions = checkpoint["channel_versions"]
            versions[SENDS] = max(versions.values(), default=f"{1:032}.0")
        return self._tuple(key.at(checkpoint_id), parent_id, checkpoint, metadata, writes)

    def putting(self, new: NewCheckpoint) -> list[Statement]:
        key = new.key
        statements: list[Statement] = []
        inline: dict[str, Any] = {}
        for channel, value in new.checkpoint["channel_values"].items():
            if value is None or isinstance(value, str | int | float):
                inline[channel] = value
                continue
            if type(value).__name__ == "_DeltaSnapshot":
                inline[channel] = True  # The stock saver's mark for a DeltaChannel's snapshot.
            if channel in new.new_versions:
                blob_key = (*key[:2], channel, str(new.new_versions[channel]))
                statements.append((_PUT_BLOB, (*blob_key, *self.serde.dumps_typed(value))))
        frame = json.dumps({**new.checkpoint, VALUES: inline})
        metadata = json.dumps(
            {name: each for name, each in new.metadata.items() if name != "writes"}
        )
        return [*statements, (_PUT_CHECKPOINT, (*key, new.parent_id, frame, metadata))]

    def _stored_channels(
        self, sql: Sql, key: CheckpointKey, channels: Collection[str]
    ) -> Iterator[tuple[str, set[str]]]:
        seen = set()
        while True:
            wanted, values = wanted_row(key, _WITHOUT_METADATA)
            page = sql.rows(_ANCESTORS.format(wanted=wanted), *values, list(channels))
            for ancestor_id, stored in page:
                if ancestor_id in seen:
                    return
                seen.add(ancestor_id)
                yield ancestor_id, set(stored)
            if len(page) < _PAGE:
                return
            key = key.at(page[-1][0])

    def delete_values(self, sql: Sql, namespace: CheckpointKey, doomed_ids: list[str]) -> None:
        """Delete the blobs that only these checkpoints name.

        A blob that no checkpoint names stays, since it can commit before its checkpoint does.
        """
        blobs = sql.rows(_BLOBS_OF_DOOMED, *namespace[:2], doomed_ids)
        sql.run_many(
            f"DELETE FROM checkpoint_blobs WHERE {IN_NAMESPACE} AND channel = ? AND version = ?",
            [(*namespace[:2], *blob) for blob in blobs],
        )

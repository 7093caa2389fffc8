"""Checkpoints and writes into the compact tables. The caller holds the transaction."""

import json
from collections.abc import Sequence

from agentfootprint.checkpointer.content import Pieces, draft, keep
from agentfootprint.sources.compact.records import (
    CHECKPOINT_KEY,
    KEY_IS,
    WRITE_KEY,
    Checkpoint,
    Key,
    Write,
)
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, WriteRow, seal_of
from agentfootprint.sources.sql import Sql, insertion

_PARENT_WRITES = f"""SELECT (SELECT count(*) FROM compact_writes WHERE {KEY_IS})
                     FROM compact_checkpoints WHERE {KEY_IS}"""


def put_checkpoint(sql: Sql, checkpoint: Checkpoint) -> None:
    key, parent_id, metadata, value = checkpoint
    kind, size, refs, body, pieces = draft(value, is_checkpoint=True)
    keep(sql, key.thread_id, pieces)
    parent = sql.rows(_PARENT_WRITES, *key.at(parent_id), *key.at(parent_id)) if parent_id else []
    writes, run_id = parent[0][0] if parent else None, _run_id(metadata)
    row = CheckpointRow(*key, parent_id, writes, run_id, metadata, kind, size, refs, body)
    put_rows(sql, [row], replace=True)


def put_writes(sql: Sql, key: Key, writes: Sequence[Write], *, replace: bool) -> None:
    rows: list[WriteRow] = []
    all_pieces: Pieces = {}
    for task_path, task_id, idx, channel, value in writes:
        kind, size, refs, body, pieces = draft(value)
        all_pieces |= pieces
        rows.append(WriteRow(*key, task_id, idx, task_path, channel, kind, size, refs, body))
    keep(sql, key.thread_id, all_pieces)
    put_rows(sql, rows, replace=replace)


def put_rows(sql: Sql, rows: Sequence[CheckpointRow | WriteRow], *, replace: bool) -> None:
    """All of one kind."""
    if rows:
        kind, key = type(rows[0]), CHECKPOINT_KEY if type(rows[0]) is CheckpointRow else WRITE_KEY
        query = insertion(TABLE_OF[kind], (*kind._fields, "seal"), key, replace=replace)
        sql.run_many(query, [(*row, seal_of(row)) for row in rows])


def _run_id(metadata: bytes | None) -> str | None:
    run_id = json.loads(metadata).get("run_id") if metadata and b'"run_id"' in metadata else None
    return None if run_id is None else str(run_id)

"""Writing checkpoints and writes to the compact tables. The caller holds the transaction."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from agentfootprint.checkpointer.content import Pieces, draft, store_pieces
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.records import (
    CHECKPOINT_KEY,
    KEY_IS,
    WRITE_KEY,
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedWrite,
)
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, WriteRow, key_of, seal_of
from agentfootprint.sources.sql import Sql, insertion

_PARENT_WRITES = f"""SELECT (SELECT count(*) FROM compact_writes WHERE {KEY_IS})
                     FROM compact_checkpoints WHERE {KEY_IS}"""


class DraftedRows(NamedTuple):
    """Rows that are ready to store. Drafting needs no transaction, so it keeps nobody waiting."""

    thread_id: str
    checkpoints: list[CheckpointRow]
    writes: list[WriteRow]
    pieces: Pieces
    codec: Codec


def draft_checkpoint(checkpoint: SerialisedCheckpoint, codec: Codec = PLAIN) -> DraftedRows:
    """The row and pieces for a checkpoint. `put` fills in `parent_writes`."""
    key, parent_id, metadata, value = checkpoint
    kind, size, refs, body, pieces = draft(value, codec, is_checkpoint=True)
    row = CheckpointRow(*key, parent_id, None, _run_id(metadata), metadata, kind, size, refs, body)
    return DraftedRows(key.thread_id, [row], [], pieces, codec)


def draft_writes(
    key: CheckpointKey, writes: Sequence[SerialisedWrite], codec: Codec = PLAIN
) -> DraftedRows:
    """The rows and pieces for writes that belong to the checkpoint at `key`."""
    drafted = DraftedRows(key.thread_id, [], [], {}, codec)
    for task_path, task_id, idx, channel, value in writes:
        kind, size, refs, body, pieces = draft(value, codec)
        drafted.pieces.update(pieces)
        row = WriteRow(*key, task_id, idx, task_path, channel, kind, size, refs, body)
        drafted.writes.append(row)
    return drafted


def put(sql: Sql, drafted: DraftedRows, *, replace: bool = True) -> None:
    """Store drafted rows and their pieces.

    With `replace`, a row overwrites one that has the same key. Without it, the old row stays.
    """
    # A checkpoint records how many writes its parent has, so that a reader notices if any is lost.
    # Asking now and reading the answer later lets the question share a round trip to the server.
    parents = [key_of(row).at(row.parent_checkpoint_id or "") for row in drafted.checkpoints]
    answers = [sql.ask(_PARENT_WRITES, *parent, *parent) for parent in parents]
    store_pieces(sql, drafted.thread_id, drafted.pieces, drafted.codec)
    for row, answer in zip(drafted.checkpoints, answers, strict=True):
        parent_writes = next((count for (count,) in answer()), None)
        put_rows(sql, [row._replace(parent_writes=parent_writes)], replace=replace)
    put_rows(sql, drafted.writes, replace=replace)


def put_rows(sql: Sql, rows: Sequence[CheckpointRow | WriteRow], *, replace: bool) -> None:
    """Seal and insert rows, which must be all checkpoints or all writes."""
    if not rows:
        return
    kind = type(rows[0])
    key_columns = CHECKPOINT_KEY if kind is CheckpointRow else WRITE_KEY
    query = insertion(TABLE_OF[kind], (*kind._fields, "seal"), key_columns, replace=replace)
    sql.run_many(query, [(*row, seal_of(row)) for row in rows])


def _run_id(metadata: bytes | None) -> str | None:
    """The run's id in a checkpoint's metadata. It has a column, for `delete_for_runs`."""
    if not metadata or b'"run_id"' not in metadata:  # Searching is cheaper than parsing.
        return None
    run_id = json.loads(metadata).get("run_id")
    return None if run_id is None else str(run_id)

"""The writes and blobs that no checkpoint refers to, which LangGraph therefore cannot reach.

They remain when checkpoints are deleted by hand, or when a run dies before it saves one. Only keys
and metadata are gone by, so it is the same for LangGraph.js and for encrypted values.
"""

from collections.abc import Iterator
from functools import partial

from agentfootprint.frameworks.langgraph.outline import COUNTERS, JAVASCRIPT_DELTA_MARK
from agentfootprint.frameworks.langgraph.times import checkpoint_time, first_id_at
from agentfootprint.frameworks.langgraph.trimming import flaw, has_history, writes_table
from agentfootprint.frameworks.slim_rules import CannotSlimError, DeleteRows, UnknownFormatError
from agentfootprint.sources.sql import Row, Sql

_WRITE_KEY = "thread_id checkpoint_ns checkpoint_id task_id idx"
_BLOB_KEY = "thread_id checkpoint_ns channel version"

# Before format 4, a checkpoint's pending sends are read from the writes under its parent's id,
# whether or not the parent is still there.
_UNUSED_WRITES = f"""
    SELECT {_WRITE_KEY.replace(" ", ", ")} FROM {{writes}} AS own
    WHERE thread_id = ? AND NOT EXISTS (
        SELECT 1 FROM checkpoints WHERE thread_id = own.thread_id
        AND checkpoint_ns = own.checkpoint_ns AND checkpoint_id = own.checkpoint_id)
    AND (channel <> '__pregel_tasks' OR checkpoint_id NOT IN (
        SELECT parent_checkpoint_id FROM checkpoints
        WHERE thread_id = ? AND parent_checkpoint_id IS NOT NULL))"""

_UNUSED_BLOBS = """
    SELECT thread_id, checkpoint_ns, channel, version FROM checkpoint_blobs WHERE thread_id = ?
    EXCEPT
    SELECT thread_id, checkpoint_ns, used.key, used.value FROM checkpoints, jsonb_each_text(
        CASE jsonb_typeof(checkpoint -> 'channel_versions') WHEN 'object'
             THEN checkpoint -> 'channel_versions' END) AS used
    WHERE thread_id = ?"""

# A blob has no time, but the server numbers its transactions in order.
_AGE_OF_FIRST_RECENT = 'SELECT max(age(xmin)) FROM checkpoints WHERE checkpoint_id COLLATE "C" >= ?'
_AGE_OF_LAST_BLOB = "SELECT min(age(xmin)) FROM checkpoint_blobs WHERE thread_id = ?"


def _require_history(sql: Sql) -> None:
    if not has_history(sql):
        raise UnknownFormatError("its saver is shallow, or not one of LangGraph's own")
    if "compact_checkpoints" in sql.tables():
        raise CannotSlimError("it also has CompactSaver's tables, to which threads may be moving")


def _unused(table: str, query: str, sql: Sql, quiet_since: float) -> Iterator[Row]:
    """The keys that a query gives for each thread that is quiet and has no DeltaChannel."""
    first_recent = None
    if sql.is_postgres:
        ((first_recent,),) = sql.rows(_AGE_OF_FIRST_RECENT, first_id_at(quiet_since))
    for (thread,) in sql.rows(f"SELECT DISTINCT thread_id FROM {table}"):
        if not (keys := sql.rows(query, thread, thread)):
            continue
        if _is_quiet(sql, thread, quiet_since, first_recent) and not _replays_writes(sql, thread):
            yield from keys


def _is_quiet(sql: Sql, thread: str, since: float, first_recent: int | None) -> bool:
    """Writes count too: one can commit before its checkpoint does, and bears that one's id."""
    query = f"""SELECT checkpoint_id FROM checkpoints WHERE thread_id = ?
                UNION SELECT checkpoint_id FROM {writes_table(sql)} WHERE thread_id = ?"""
    times = [checkpoint_time({"checkpoint_id": id_}) for (id_,) in sql.rows(query, thread, thread)]
    if not times and first_recent is not None:
        return bool(sql.rows(_AGE_OF_LAST_BLOB, thread)[0][0] > first_recent)
    return all(time is not None and time < since for time in times)


def _replays_writes(sql: Sql, thread: str) -> bool:
    """Whether it may have a DeltaChannel, whose writes are the only copy of its state."""
    query = """SELECT 1 FROM checkpoints WHERE thread_id = ?
               AND (CAST(metadata AS text) LIKE ? OR CAST(metadata AS text) LIKE ?) LIMIT 1"""
    is_marked = sql.rows(query, thread, f"%{COUNTERS}%", f"%{JAVASCRIPT_DELTA_MARK}%")
    return bool(is_marked or flaw(sql, (thread,)))


def _rule(name: str, what: str, table: str, key: str, query: str, reads: str) -> DeleteRows:
    return DeleteRows(
        name=name,
        removes=f"{what} that no checkpoint refers to, in quiet threads with no DeltaChannel",
        price="If the checkpoints that they belonged to come back from a backup, they are missed.",
        proved_on=("LangGraph 1.3.6",),
        table=table,
        columns="thread_id checkpoint_ns channel " + ("value" if table == "writes" else "blob"),
        key=key,
        session="thread_id",
        require=_require_history,
        choose=partial(_unused, table, query.format(writes=table)),
        reads=reads,
    )


SLIM = (
    _rule("langgraph-writes", "writes", "writes", _WRITE_KEY, _UNUSED_WRITES, "checkpoints"),
    _rule(
        "langgraph-postgres-writes",
        "writes",
        "checkpoint_writes",
        _WRITE_KEY,
        _UNUSED_WRITES,
        "checkpoints checkpoint_blobs",
    ),
    _rule(
        "langgraph-postgres-blobs",
        "blobs",
        "checkpoint_blobs",
        _BLOB_KEY,
        _UNUSED_BLOBS,
        "checkpoints checkpoint_writes",
    ),
)

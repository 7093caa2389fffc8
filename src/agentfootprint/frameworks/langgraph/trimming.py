"""The rows that a thread in the stock tables can do without."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from agentfootprint.frameworks.langgraph.keeping import CheckpointKey, choose, first_flaw
from agentfootprint.frameworks.langgraph.outline import Channels, Checkpoint, channels_of, outline
from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.session_rules import CannotTrimError, Subset
from agentfootprint.sources.sql import Row, Sql, quoted

_CHECKPOINT_KEY = ("checkpoint_ns", "checkpoint_id")
_BLOB_KEY = ("checkpoint_ns", "channel", "version")

_SQLITE_CHECKPOINTS = """
    SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id, CAST(metadata AS BLOB),
           type, CAST(checkpoint AS BLOB)
    FROM checkpoints WHERE thread_id = ?"""

# Versions are numbers in JavaScript. The server turns them into text, as it does for the savers.
_POSTGRES_CHECKPOINTS = """
    SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id,
           CASE jsonb_typeof(metadata) WHEN 'object' THEN (metadata - 'writes')::text
                ELSE metadata::text END,
           checkpoint ->> 'v',
           CASE jsonb_typeof(checkpoint -> 'channel_versions') WHEN 'object' THEN ARRAY(
               SELECT ARRAY[key, value] FROM jsonb_each_text(checkpoint -> 'channel_versions')) END,
           CASE jsonb_typeof(checkpoint -> 'channel_values') WHEN 'object' THEN ARRAY(
               SELECT ARRAY[key, jsonb_typeof(value)]
               FROM jsonb_each(checkpoint -> 'channel_values')) END
    FROM checkpoints WHERE thread_id = ?"""


class _Thread(NamedTuple):
    checkpoints: list[Checkpoint]
    blobs: dict[CheckpointKey, list[Row]]
    """The keys of the blobs that each checkpoint names."""


def trim(sql: Sql, key: Row, keep: int) -> list[Subset]:
    """The older checkpoints of a thread, with their writes and the blobs that only they name.

    Writes and blobs that no checkpoint claims stay, since they can commit before theirs does.
    """
    if not has_history(sql):
        return []
    thread = _read(sql, key)
    if any(checkpoint_time({"checkpoint_id": each.id}) is None for each in thread.checkpoints):
        raise CannotTrimError("its checkpoints' ids do not tell which are the newest")
    kept = choose(thread.checkpoints, keep)
    if not (going := {(each.namespace, each.id) for each in thread.checkpoints} - kept):
        return []
    blobs = _named_blobs(thread, going) - _named_blobs(thread, kept)
    subsets = [
        subset_of(sql, key, writes_table(sql), _CHECKPOINT_KEY, going),
        subset_of(sql, key, "checkpoint_blobs", _BLOB_KEY, blobs),
        subset_of(sql, key, "checkpoints", _CHECKPOINT_KEY, going),
    ]
    return [subset for subset in subsets if subset.count]


def flaw(sql: Sql, key: Row) -> str | None:
    """Says so if one of a thread's checkpoints lacks an ancestor that it is rebuilt from."""
    try:
        return first_flaw(_read(sql, key).checkpoints) if has_history(sql) else None
    except CannotTrimError as error:
        return str(error)


def has_history(sql: Sql) -> bool:
    """Whether these are the tables of a saver that keeps more than a thread's last checkpoint."""
    is_chained = "parent_checkpoint_id" in sql.columns("checkpoints")
    return is_chained and bool(sql.columns(writes_table(sql)))


def writes_table(sql: Sql) -> str:
    return "checkpoint_writes" if sql.is_postgres else "writes"


def _read(sql: Sql, key: Row) -> _Thread:
    written: dict[CheckpointKey, frozenset[str]] = defaultdict(frozenset)
    query = f"""SELECT checkpoint_ns, checkpoint_id, channel FROM {writes_table(sql)}
                WHERE thread_id = ?"""
    for namespace, id_, channel in sql.run(query, *key):
        written[namespace, id_] |= {channel}
    return (_read_postgres if sql.is_postgres else _read_sqlite)(sql, key, written)


def _read_sqlite(sql: Sql, key: Row, written: dict[CheckpointKey, frozenset[str]]) -> _Thread:
    """Read a thread whose values lie in its checkpoints, holding one of those at a time."""
    checkpoints = []
    for namespace, id_, parent, metadata, kind, data in sql.run(_SQLITE_CHECKPOINTS, *key):
        channels = channels_of(kind, data or b"")
        checkpoints.append(
            outline(namespace, id_, parent, metadata, channels, written[namespace, id_])
        )
    return _Thread(checkpoints, {})


def _read_postgres(sql: Sql, key: Row, written: dict[CheckpointKey, frozenset[str]]) -> _Thread:
    """Read a thread whose values are blobs. None is loaded, so their encryption hides nothing."""
    query = """SELECT checkpoint_ns, channel, version FROM checkpoint_blobs
               WHERE thread_id = ? AND type <> 'empty'"""
    filled = set(sql.rows(query, *key))
    thread = _Thread([], {})
    for row in sql.run(_POSTGRES_CHECKPOINTS, *key):
        namespace, id_, parent, metadata, format_, versions, inline = row
        if versions is None:
            raise CannotTrimError(f"its checkpoint {id_} does not say which blobs it needs")
        blobs = [(namespace, channel, version) for channel, version in versions]
        in_blobs = {blob[1] for blob in blobs if blob in filled}
        in_row = {channel: kind for channel, kind in inline or () if kind != "null"}
        channels = Channels(
            versioned=frozenset(channel for channel, _ in versions),
            stored=frozenset(in_blobs.union(in_row)),
            # Python's saver leaves `true` in the row for a snapshot, and nothing for other blobs.
            snapshots=frozenset(name for name in in_blobs if in_row.get(name) == "boolean"),
            format=int(format_) if format_ and format_.isdecimal() else 1,
        )
        thread.blobs[namespace, id_] = blobs
        thread.checkpoints.append(
            outline(namespace, id_, parent, metadata, channels, written[namespace, id_])
        )
    return thread


def _named_blobs(thread: _Thread, checkpoints: Iterable[CheckpointKey]) -> set[Row]:
    return {blob for checkpoint in checkpoints for blob in thread.blobs.get(checkpoint, ())}


def subset_of(
    sql: Sql, key: Row, table: str, columns: tuple[str, ...], going: Iterable[Row]
) -> Subset:
    """Those of a thread's rows in a table that have one of the keys in `going`."""
    sizes: dict[Row, list[int]] = {each: [] for each in going}
    if sizes:
        cells = (f"coalesce({sql.size_function}({quoted(name)}), 0)" for name in sql.columns(table))
        query = f"""SELECT {", ".join(columns)}, {" + ".join(sorted(cells))} FROM {table}
                    WHERE thread_id = ?"""
        for row in sql.run(query, *key):
            sizes.get(row[:-1], []).append(row[-1])
    found = {each: rows for each, rows in sizes.items() if rows}
    count, size = sum(map(len, found.values())), sum(map(sum, found.values()))
    return Subset(table, columns, tuple(sorted(found)), count, size)

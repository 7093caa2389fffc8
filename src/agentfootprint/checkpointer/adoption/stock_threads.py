"""Pruning and copying the threads of an adopted database, where the stock tables are involved.

The caller holds a transaction that may "remove". That does not keep the stock saver out, so rows
go by their ids, and what it adds meanwhile stays.
"""

from collections import defaultdict
from collections.abc import Sequence

from langgraph.checkpoint.base import CheckpointTuple

from agentfootprint.checkpointer import threads
from agentfootprint.checkpointer.adoption.stock_postgres import FIRST_FORMAT_WITH_OWN_SENDS, SENDS
from agentfootprint.checkpointer.adoption.stock_tables import IN_NAMESPACE, StockTables
from agentfootprint.checkpointer.databases.adopting import moving
from agentfootprint.checkpointer.deltas import Ancestor, rebuilt_from
from agentfootprint.checkpointer.migration.layout import CompactLayout, TableLayout
from agentfootprint.checkpointer.migration.stock import StockSqliteLayout
from agentfootprint.checkpointer.migration.stock_postgres import StockPostgresLayout
from agentfootprint.core.errors import UsageError
from agentfootprint.sources.compact.codec import Codec
from agentfootprint.sources.compact.homes import home_of, new_threads_home, stock_tables
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Sql, in_batches, quoted


def keep_latest(sql: Sql, tables: StockTables, thread_id: str) -> None:
    """Delete all but each namespace's latest checkpoint and those that it is rebuilt from.

    The namespaces of finished subgraph calls go altogether.
    """
    ids: dict[str, list[str]] = defaultdict(list)
    query = "SELECT checkpoint_ns, checkpoint_id FROM checkpoints WHERE thread_id = ?"
    for namespace, checkpoint_id in sorted(sql.rows(query, thread_id)):
        ids[namespace].append(checkpoint_id)
    keys = (CheckpointKey(thread_id, namespace, each[-1]) for namespace, each in ids.items())
    latest = {key.checkpoint_ns: found for key in keys if (found := tables.read(sql, key))}
    roots = ids.get("", [])
    metadata = {namespace: found.metadata for namespace, found in latest.items()}
    finished = threads.finished_calls(metadata, set(roots), roots[-1:])
    for namespace, found in latest.items():
        if namespace in finished:
            for table in stock_tables(sql):
                sql.run(f"DELETE FROM {table} WHERE {IN_NAMESPACE}", thread_id, namespace)
        else:
            doomed = set(ids[namespace][:-1]).difference(_needed_ancestors(sql, tables, found))
            _remove(sql, tables, CheckpointKey(thread_id, namespace, ""), doomed)


def delete_runs(sql: Sql, tables: StockTables, run_ids: Sequence[str]) -> None:
    """Delete the checkpoints of some runs, unless one that remains is rebuilt from them."""
    doomed: dict[CheckpointKey, set[str]] = defaultdict(set)
    query = f"""SELECT thread_id, checkpoint_ns, checkpoint_id FROM checkpoints
                WHERE {tables.run_id} IN ?"""
    for batch in in_batches(list(run_ids)):
        for thread_id, name, checkpoint_id in sql.rows(query, batch):
            doomed[CheckpointKey(thread_id, name, "")].add(checkpoint_id)
    for namespace, ids in doomed.items():
        for key in _surviving_children(sql, namespace, ids):
            if (child := tables.read(sql, key)) and _needed_ancestors(sql, tables, child):
                raise UsageError(
                    f"Nothing was deleted, because the {key} rebuilds a DeltaChannel, or takes "
                    "its pending sends, from these runs. Name the later runs too, or prune the "
                    "thread."
                )
        _remove(sql, tables, namespace, ids)


def _needed_ancestors(sql: Sql, tables: StockTables, child: CheckpointTuple) -> list[str]:
    """The ids of the ancestors without which a checkpoint's state would change."""
    ancestors = (
        Ancestor(
            found.config["configurable"]["checkpoint_id"],
            found.metadata,
            found.checkpoint["channel_values"],
        )
        for found in tables.ancestors(sql, child)
    )
    needed = rebuilt_from(child.checkpoint, child.metadata, ancestors)
    is_old = child.checkpoint["v"] < FIRST_FORMAT_WITH_OWN_SENDS
    if is_old and child.parent_config and child.checkpoint["channel_values"].get(SENDS):
        needed.append(child.parent_config["configurable"]["checkpoint_id"])
    return needed


def _surviving_children(sql: Sql, namespace: CheckpointKey, ids: set[str]) -> list[CheckpointKey]:
    """The checkpoints that would outlive their parents, if those with these ids went."""
    query = f"SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints WHERE {IN_NAMESPACE}"
    rows = sql.rows(query, *namespace[:2])
    return [namespace.at(child) for child, parent in rows if parent in ids and child not in ids]


def _remove(sql: Sql, tables: StockTables, namespace: CheckpointKey, ids: set[str]) -> None:
    """Delete checkpoints, their writes, and the values that no other checkpoint needs."""
    if not ids:
        return
    sql.run_many(
        f"""UPDATE checkpoints SET parent_checkpoint_id = NULL
            WHERE {IN_NAMESPACE} AND checkpoint_id = ?""",
        _surviving_children(sql, namespace, ids),
    )
    tables.delete_values(sql, namespace, list(ids))
    for table in (tables.writes_table, "checkpoints"):
        query = f"DELETE FROM {table} WHERE {IN_NAMESPACE} AND checkpoint_id IN ?"
        for batch in in_batches(list(ids)):
            sql.run(query, *namespace[:2], batch)


def copy_thread(sql: Sql, codec: Codec, source: str, target: str) -> None:
    """Copy a thread, whichever homes it and the target have. The target's own rows are left."""
    with moving(sql, target):
        if (origin := home_of(sql, source)) is None:
            return
        is_encrypted = origin == "compact" and bool(codec.key_check)
        destination = home_of(sql, target) or (origin if is_encrypted else new_threads_home(sql))
        if origin == destination == "compact":
            threads.copy_thread(sql, source, target)
        elif origin == destination:
            _copy_stock_rows(sql, source, target)
        elif is_encrypted:
            raise UsageError(
                f"Nothing was copied: thread {source!r} is encrypted with the saver's key, and "
                f"{target!r} lives in the stock tables, where it would not be."
            )
        else:
            stock = (StockPostgresLayout if sql.is_postgres else StockSqliteLayout)(sql)
            compact = CompactLayout(sql, codec=codec)
            if origin == "stock":
                _copy_between(stock, compact, source, target)
            else:
                _copy_between(compact, stock, source, target)


def _copy_stock_rows(sql: Sql, source: str, target: str) -> None:
    # On PostgreSQL each statement sees more than the last. Checkpoints go first, so that all that
    # they need is copied too.
    for table in stock_tables(sql):
        columns = ", ".join(map(quoted, sql.columns(table) - {"thread_id"}))
        query = f"""INSERT INTO {table} (thread_id, {columns}) SELECT ?, {columns} FROM {table}
                    WHERE thread_id = ? ON CONFLICT DO NOTHING"""
        sql.run(query, target, source)


def _copy_between(origin: TableLayout, destination: TableLayout, source: str, target: str) -> None:
    existing = destination.keys(target)
    for key in origin.keys(source):
        new_key = key._replace(thread_id=target)
        checkpoints, writes = existing.get(new_key, (0, 0))
        try:
            if not checkpoints and (checkpoint := origin.checkpoint(key)):
                destination.add_checkpoint(checkpoint._replace(key=new_key))
        except ValueError as error:
            raise UsageError(f"Nothing was copied, because of the {key}: {error}.") from None
        taken = {(w.task_id, w.idx) for w in destination.writes(new_key)} if writes else set()
        new_writes = [w for w in origin.writes(key) if (w.task_id, w.idx) not in taken]
        destination.add_writes(new_key, new_writes)

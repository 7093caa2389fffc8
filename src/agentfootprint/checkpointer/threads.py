"""Copying, pruning and deleting threads. The caller holds a transaction that bars other writers."""

import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

from agentfootprint.checkpointer.content import release
from agentfootprint.checkpointer.writer import put_rows
from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.sources.compact.records import KEY_IS, CheckpointKey
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, WriteRow, key_of, select
from agentfootprint.sources.sql import Sql, in_batches

_ROOT = ""

FindAncestors = Callable[[CheckpointRow], list[str]]
"""Gives the ids of the ancestors that a checkpoint's state is rebuilt from."""


def delete_thread(sql: Sql, thread_id: str) -> None:
    """Delete a thread. No checkpoint is decoded, so a damaged thread can be deleted too."""
    for table in TABLE_OF.values():
        sql.run(f"DELETE FROM {table} WHERE thread_id = ?", thread_id)
    release(sql, thread_id)


def copy_thread(sql: Sql, source: str, target: str) -> None:
    """Copy a thread's rows, and share its pieces. Rows that the target already has are left."""
    where = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id IN ?"
    for namespace, ids in _id_batches(sql, source):
        checkpoints = select(sql, CheckpointRow, where, source, namespace, ids)
        put_rows(sql, [row._replace(thread_id=target) for row in checkpoints], replace=False)
        writes = select(sql, WriteRow, where, source, namespace, ids)
        put_rows(sql, [row._replace(thread_id=target) for row in writes], replace=False)
    sql.run(
        """INSERT INTO compact_holds (digest, thread_id)
           SELECT digest, ? FROM compact_holds WHERE thread_id = ? ON CONFLICT DO NOTHING""",
        target,
        source,
    )


def _id_batches(sql: Sql, thread_id: str) -> Iterator[tuple[str, list[str]]]:
    """The checkpoint ids that a thread's rows have, in batches, each with its namespace."""
    namespaces = defaultdict(list)
    selects = (
        f"SELECT checkpoint_ns, checkpoint_id FROM {table} WHERE thread_id = ?"
        for table in TABLE_OF.values()
    )
    for namespace, checkpoint_id in sql.rows(" UNION ".join(selects), thread_id, thread_id):
        namespaces[namespace].append(checkpoint_id)
    return ((name, batch) for name, ids in namespaces.items() for batch in in_batches(ids))


def keep_latest(sql: Sql, thread_id: str, needed_ancestors: FindAncestors) -> None:
    """Delete all but each namespace's latest checkpoint and those that it is rebuilt from.

    The namespaces of finished subgraph calls go altogether.
    """
    query = """SELECT thread_id, checkpoint_ns, checkpoint_id FROM compact_checkpoints
               WHERE thread_id = ? ORDER BY 2, 3"""
    keys = [CheckpointKey(*row) for row in sql.rows(query, thread_id)]
    latest_keys = {key.checkpoint_ns: key for key in keys}  # The last of each one wins.
    latest = {
        name: select(sql, CheckpointRow, KEY_IS, *key)[0] for name, key in latest_keys.items()
    }
    roots = [key.checkpoint_id for key in keys if key.checkpoint_ns == _ROOT]
    metadata = {name: json.loads(row.metadata or b"{}") for name, row in latest.items()}
    finished = finished_calls(metadata, set(roots), roots[-1:])
    doomed = set(keys)
    for name in latest.keys() - finished:
        kept_ids = (latest[name].checkpoint_id, *needed_ancestors(latest[name]))
        doomed.difference_update(map(latest_keys[name].at, kept_ids))
    # A call that died may have left writes whose checkpoint was never saved.
    for name, ids in _id_batches(sql, thread_id):
        if name in finished:
            doomed.update(CheckpointKey(thread_id, name, id_) for id_ in ids)
    delete_checkpoints(sql, thread_id, doomed)


def finished_calls(
    latest_metadata: Mapping[str, Any], saved_roots: Container[str], kept_roots: Container[str]
) -> set[str]:
    """The namespaces of the subgraph calls that go with the root checkpoint they started from.

    This is PostgresSaver's rule. A call's namespace has its task's id after a colon, which that of
    a subgraph with `checkpointer=True` lacks. A call whose root checkpoint is not saved stays,
    since a run saves in the background and the call may have committed first.

    Args:
        latest_metadata: The metadata of each namespace's latest checkpoint.
        saved_roots: The ids of the root graph's checkpoints.
        kept_roots: Those of them that a run may still go on from.
    """
    finished = set()
    for namespace, metadata in latest_metadata.items():
        match metadata:
            case {"parents": {"": str(root)}} if ":" in namespace:
                if root in saved_roots and root not in kept_roots:
                    finished.add(namespace)
    return finished


def delete_checkpoints(sql: Sql, thread_id: str, doomed: set[CheckpointKey]) -> None:
    """Delete some of a thread's checkpoints. None that stays may be rebuilt from them."""
    _remove(sql, thread_id, doomed, surviving_children(sql, thread_id, doomed))


def delete_runs(sql: Sql, run_ids: Sequence[str], needed_ancestors: FindAncestors) -> None:
    """Delete the checkpoints of some runs, unless one that remains is rebuilt from them."""
    threads: dict[str, set[CheckpointKey]] = defaultdict(set)
    for batch in in_batches(list(run_ids)):
        for row in select(sql, CheckpointRow, "run_id IN ?", batch):
            threads[row.thread_id].add(key_of(row))
    for thread_id, doomed in threads.items():
        children = surviving_children(sql, thread_id, doomed)
        for child in children:
            if needed_ancestors(child):
                raise UsageError(
                    f"Nothing was deleted, because the {key_of(child)} rebuilds a DeltaChannel "
                    "from these runs. Name the later runs too, or prune the thread."
                )
        _remove(sql, thread_id, doomed, children)


def surviving_children(sql: Sql, thread_id: str, doomed: set[CheckpointKey]) -> list[CheckpointRow]:
    """The checkpoints that will outlive their parents."""
    query = """SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id
               FROM compact_checkpoints WHERE thread_id = ?"""
    children = []
    for namespace, checkpoint_id, parent_id in sql.rows(query, thread_id):
        key = CheckpointKey(thread_id, namespace, checkpoint_id)
        if key not in doomed and key.at(parent_id) in doomed:
            children += select(sql, CheckpointRow, KEY_IS, *key)
    return children


def _remove(
    sql: Sql, thread_id: str, doomed: set[CheckpointKey], children: list[CheckpointRow]
) -> None:
    """Delete checkpoints, their writes, and the pieces that nothing else needs."""
    # A reader takes a missing parent for damage, so the children must stop naming theirs.
    orphans = [row._replace(parent_checkpoint_id=None, parent_writes=None) for row in children]
    put_rows(sql, orphans, replace=True)
    kept_refs: list[bytes] = []
    for table in TABLE_OF.values():
        sql.run_many(f"DELETE FROM {table} WHERE {KEY_IS}", list(doomed))
        query = f"SELECT refs FROM {table} WHERE thread_id = ?"
        kept_refs += (refs for (refs,) in sql.rows(query, thread_id))
    try:
        release(sql, thread_id, kept_refs)
    except DamageError as error:
        raise DamageError(f"Thread {thread_id!r} is damaged, and was left: {error}.") from None

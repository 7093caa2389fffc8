"""Telling a thread that a run wrote to after what it had read was removed.

A run leaves no trace between reading its thread and its first write. If the thread goes in that
gap, the run saves a checkpoint whose parent is missing, and LangGraph says nothing: a DeltaChannel
is rebuilt from what is left, and on PostgreSQL every channel that did not change is lost. A new
conversation under the same id differs in that it begins with a checkpoint that has no parent.
"""

from collections.abc import Sequence

from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.langgraph.trimming import has_history, writes_table
from agentfootprint.frameworks.session_rules import Removed
from agentfootprint.sources.sql import Sql, in_batches

_ROUNDING = 1e-5
"""How far, in seconds, a time that was written down may lie from the one in a checkpoint's id."""


def reappeared(sql: Sql, removals: Sequence[Removed]) -> list[Removed]:
    """The removals that took a checkpoint on which a run has built since."""
    if not has_history(sql):
        return []
    return built_on(sql, removals, "checkpoints", writes_table(sql))


def built_on(sql: Sql, removals: Sequence[Removed], checkpoints: str, writes: str) -> list[Removed]:
    """`reappeared`, for checkpoints and writes in the tables with these names."""
    by_thread = {removed.key[0]: removed for removed in removals}
    found = set()
    for threads in in_batches(list(by_thread)):
        query = _orphans(checkpoints, checkpoints, "parent_checkpoint_id")
        for thread, child, parent in sql.rows(query, threads):
            if is_cut_off(child, parent, by_thread[thread]):
                found.add(thread)
    # A run that is resumed, and interrupted again, saves writes and no checkpoint.
    for threads in in_batches([thread for thread, each in by_thread.items() if each.whole]):
        query = _orphans(checkpoints, writes, "checkpoint_id")
        for thread, _, checkpoint in sql.rows(query, threads):
            if not is_later(checkpoint, by_thread[thread]):
                found.add(thread)
    return [removed for removed in removals if removed.key[0] in found]


def _orphans(checkpoints: str, table: str, column: str) -> str:
    """A query for some threads' rows that name a missing checkpoint: thread, own id, that id."""
    named = f"own.{column}"
    return f"""
        SELECT own.thread_id, own.checkpoint_id, {named} FROM {table} AS own
        WHERE own.thread_id IN ? AND {named} <> '' AND NOT EXISTS (
            SELECT 1 FROM {checkpoints} AS other
            WHERE other.thread_id = own.thread_id AND other.checkpoint_ns = own.checkpoint_ns
              AND other.checkpoint_id = {named})"""


def is_cut_off(child: str, parent: str, removed: Removed) -> bool:
    """Whether a checkpoint whose parent is missing was saved on top of what a removal took."""
    # A trim itself leaves its oldest checkpoints without their parents.
    return not is_later(parent, removed) and (removed.whole or is_later(child, removed))


def is_later(checkpoint_id: str, removed: Removed) -> bool:
    """Whether a checkpoint is known to be newer than all that the thread had at the removal."""
    time = checkpoint_time({"checkpoint_id": checkpoint_id})
    return time is not None and removed.last is not None and time > removed.last + _ROUNDING

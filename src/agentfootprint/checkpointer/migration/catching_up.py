"""Bringing an earlier copy up to date with a source that has been used since.

A source does not only grow. A node that is retried replaces its error, interrupt or answer under
the same key, and threads are pruned and deleted. An unfinished target follows all of that, since no
saver has opened it. A finished one may be in use, so nothing is ever removed from it.
"""

from collections.abc import Callable, Iterator

from agentfootprint.checkpointer import threads
from agentfootprint.checkpointer.migration.compare import is_same_checkpoint
from agentfootprint.checkpointer.migration.layout import CompactLayout, TableLayout
from agentfootprint.sources.compact.records import CheckpointKey, SerialisedWrite


def find_own_data(
    source: TableLayout, target: TableLayout, advance: Callable[[int], None]
) -> str | None:
    """The first thing in a finished target that the source cannot account for, in words.

    `advance` is called with the number of rows that each step has compared.
    """
    for thread_id in target.threads():
        for key, counts in target.keys(thread_id).items():
            if cause := _own_data_at(key, source, target):
                return cause
            advance(sum(counts))
    return None


def discard_outdated(source: TableLayout, target: TableLayout) -> Iterator[None]:
    """Remove each thread of an unfinished target that adding rows would not put right.

    It yields wherever a commit would leave the target consistent.
    """
    for thread_id in target.threads():
        if any(_own_data_at(key, source, target) for key in target.keys(thread_id)):
            remove_thread(target, thread_id)
        yield


def remove_thread(layout: TableLayout, thread_id: str) -> None:
    """Delete all that a layout's tables hold of one thread."""
    if isinstance(layout, CompactLayout):
        threads.delete_thread(layout.sql, thread_id)
        return
    for table in sorted(layout.tables() - layout.fixed_tables):
        layout.sql.run(f"DELETE FROM {table} WHERE thread_id = ?", thread_id)


def _own_data_at(key: CheckpointKey, source: TableLayout, target: TableLayout) -> str | None:
    if copy := target.checkpoint(key):
        if (original := source.checkpoint(key)) is None:
            return f"the source has no {key}"
        if not is_same_checkpoint(original, copy):
            return f"the {key} differs"
    originals = {(write.task_id, write.idx): write for write in source.writes(key)}
    for write in target.writes(key):
        current = originals.get((write.task_id, write.idx))
        if current is None or (current != write and not _is_replaceable(write)):
            return f"the writes of the {key} differ"
    return None


def _is_replaceable(write: SerialisedWrite) -> bool:
    """Whether it is an error, an interrupt or the like, which LangGraph numbers below zero."""
    return write.idx < 0

"""Moving one thread from the compact tables back to the stock ones, under that thread's lock."""

from functools import partial

from agentfootprint.checkpointer.databases.adopting import delete_stock_thread, moving
from agentfootprint.checkpointer.migration.compare import is_same_checkpoint
from agentfootprint.checkpointer.migration.in_place.conversion import (
    Conversion,
    UnconvertibleError,
    total,
)
from agentfootprint.checkpointer.migration.layout import RowCounts
from agentfootprint.sources.sql import Sql


def move_to_stock(conversion: Conversion, thread_id: str) -> RowCounts | None:
    """Move a thread, and count its rows. Gives None if it has left the compact tables meanwhile."""
    counts = conversion.database.transact("add", partial(_move, conversion, thread_id))
    # Releasing pieces keeps every writer out, so it has a short transaction of its own.
    conversion.discard_unused_pieces(thread_id)
    return counts


def _move(conversion: Conversion, thread_id: str, sql: Sql) -> RowCounts | None:
    with moving(sql, thread_id):
        if not conversion.may_move(sql, thread_id):
            return None
        compact, stock = conversion.source(sql), conversion.target(sql)
        delete_stock_thread(sql, thread_id)  # A write that was refused may have left its blobs.
        counts = compact.keys(thread_id)
        for key in counts:
            stock.add_writes(key, compact.writes(key))
            if checkpoint := compact.checkpoint(key):
                stock.add_checkpoint(checkpoint)
        # Checkpoints share their blobs, so none is compared until all are stored.
        for key in counts:
            is_same = is_same_checkpoint(compact.checkpoint(key), stock.checkpoint(key))
            if not is_same or compact.writes(key) != stock.writes(key):
                raise UnconvertibleError(f"the copy of the {key} differs")
        if stock.keys(thread_id) != counts:
            raise UnconvertibleError("some of its rows cannot be found by their keys")
        for table in (compact.checkpoints_table, compact.writes_table):
            sql.run(f"DELETE FROM {table} WHERE thread_id = ?", thread_id)
        return total(counts.values())

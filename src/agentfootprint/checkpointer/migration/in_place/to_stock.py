"""Moving one thread from the compact tables back to the stock ones, under that thread's lock."""

from collections.abc import Iterator
from functools import partial

from agentfootprint.checkpointer.databases.adopting import delete_stock_thread
from agentfootprint.checkpointer.migration.compare import is_same_checkpoint
from agentfootprint.checkpointer.migration.in_place.conversion import (
    Conversion,
    UnconvertibleError,
    total,
)
from agentfootprint.checkpointer.migration.in_place.reading import Entry, read_compact, read_stock
from agentfootprint.checkpointer.migration.layout import RowCounts
from agentfootprint.checkpointer.migration.stock_cipher import StockCipher
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.sql import Sql


def move_to_stock(conversion: Conversion, thread_id: str) -> RowCounts | None:
    """Move a thread, and count its rows. Gives None if it has left the compact tables meanwhile."""
    counts = conversion.move(thread_id, partial(_switch, conversion, thread_id))
    # Releasing pieces keeps every writer out, so it has a short transaction of its own.
    conversion.discard_unused_pieces(thread_id)
    return counts


def _switch(conversion: Conversion, thread_id: str, sql: Sql) -> RowCounts:
    compact, stock = conversion.source(sql), conversion.target(sql)
    delete_stock_thread(sql, thread_id)  # A write that was refused may have left its blobs.
    counts = compact.keys(thread_id)
    assembler, cipher = Assembler(conversion.keys.codec), conversion.keys.stock_cipher()

    def batches() -> Iterator[list[Entry]]:
        for entries in read_compact(sql, assembler, thread_id):
            yield [_decrypted(entry, cipher) for entry in entries]

    for entries in batches():
        for key, checkpoint, writes in entries:
            stock.add_writes(key, writes)
            if checkpoint:
                stock.add_checkpoint(checkpoint)
    # Checkpoints share their blobs, so none is compared until all are stored.
    for entries in batches():
        copies = read_stock(sql, conversion.target, [entry.key for entry in entries])
        for original, copy in zip(entries, copies, strict=True):
            is_same = is_same_checkpoint(original.checkpoint, copy.checkpoint)
            if not is_same or original.writes != copy.writes:
                raise UnconvertibleError(f"the copy of the {original.key} differs")
    if stock.keys(thread_id) != counts:
        raise UnconvertibleError("some of its rows cannot be found by their keys")
    for table in (compact.checkpoints_table, compact.writes_table):
        sql.run(f"DELETE FROM {table} WHERE thread_id = ?", thread_id)
    return total(counts.values())


def _decrypted(entry: Entry, cipher: StockCipher) -> Entry:
    """An entry as a layout gives it. One that was copied from a stock thread may be ciphertext."""
    key, checkpoint, writes = entry
    if checkpoint:
        checkpoint = checkpoint._replace(value=cipher.decrypt(checkpoint.value))
    return Entry(
        key, checkpoint, [each._replace(value=cipher.decrypt(each.value)) for each in writes]
    )

"""Replacing the keys in CompactSaver's tables, through the saver's own writer.

A key may lie across two pieces, so whole values are rebuilt, changed and stored anew. A piece is
named by its hash, so nothing that a running saver has cached can be mistaken for the new content.
"""

from collections.abc import Iterator
from contextlib import closing

from agentfootprint.checkpointer import content
from agentfootprint.checkpointer.writer import put_rows
from agentfootprint.core.errors import DamageError
from agentfootprint.shrink.erasing.credentials.layers import Findings, Replacer
from agentfootprint.shrink.erasing.credentials.stand_ins import holds_key
from agentfootprint.shrink.holders.rows.database import Database, LockedError
from agentfootprint.shrink.holders.sharing.compact import as_saver
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.codec import Codec
from agentfootprint.sources.compact.pieces import spare_pieces
from agentfootprint.sources.compact.records import KEY_IS, SerialisedValue
from agentfootprint.sources.compact.rows import (
    TABLE_OF,
    CheckpointRow,
    WriteRow,
    select,
)
from agentfootprint.sources.compact.unlocking import NoKeyError, key_check_of, unlock
from agentfootprint.sources.sql import Sql

PLACE = "compact_*"
"""What the tables are called together, since one value is spread over several."""


class CompactKeys:
    """The keys in a compact store. Making one reads it, and changes nothing."""

    def __init__(self, database: Database, schema: str) -> None:
        self._database, self._schema = database, schema
        self._changing: set[str] = set()
        replacer = Replacer()
        self.findings = {PLACE: replacer.findings}
        with closing(database), database.reading() as sql:
            try:
                self._codec = unlock(key_check_of(sql, database.name))
            except NoKeyError as error:
                replacer.findings.left.add(str(error))
                return
            # A conversion that was stopped leaves pieces to a thread that has no rows here.
            tables = (*TABLE_OF.values(), "compact_holds")
            query = " UNION ".join(f"SELECT thread_id FROM {each}" for each in tables)
            for (thread,) in sql.rows(query):
                try:
                    changes = sum(1 for _ in _changes(sql, self._codec, thread, replacer))
                    # A row that was overwritten leaves its pieces, and they may have a key.
                    if changes or spare_pieces(sql, thread, _refs_of(sql, thread)):
                        self._changing.add(thread)
                except DamageError:
                    replacer.findings.left.add(f"thread {thread!r} is damaged")

    def rewrite(self) -> dict[str, Findings]:
        """A transaction for each thread, so that a running saver never waits long."""
        done = Findings(left=set(self.findings[PLACE].left))
        with closing(self._database):
            for thread in sorted(self._changing):
                replacer = Replacer()
                try:
                    with as_saver(self._database, self._schema, []) as sql:
                        _rewrite_thread(sql, self._codec, thread, replacer)
                except LockedError as error:
                    done.left.add(str(error))
                    break
                done.add(replacer.findings)
        return {PLACE: done}


def _rewrite_thread(sql: Sql, codec: Codec, thread: str, replacer: Replacer) -> None:
    for row, pieces in _changes(sql, codec, thread, replacer):
        content.store_pieces(sql, thread, pieces, codec)
        put_rows(sql, [row], replace=True)
    content.release(sql, thread, _refs_of(sql, thread))


def _refs_of(sql: Sql, thread: str) -> list[bytes]:
    queries = (f"SELECT refs FROM {table} WHERE thread_id = ?" for table in TABLE_OF.values())
    return [refs for query in queries for (refs,) in sql.rows(query, thread)]


def _changes(
    sql: Sql, codec: Codec, thread: str, replacer: Replacer
) -> Iterator[tuple[CheckpointRow | WriteRow, content.Pieces]]:
    """Each row of a thread that changes, as it will be, with the pieces that it then needs."""
    assembler = Assembler(codec)
    for old in _rows_of(sql, thread):
        (data,) = assembler.assemble(sql, [old])
        row, pieces = old, content.Pieces()
        if (new := replacer.cell(data)) != data:
            value, is_checkpoint = SerialisedValue(row.type, new), isinstance(row, CheckpointRow)
            _, size, refs, body, pieces = content.draft(value, codec, is_checkpoint=is_checkpoint)
            row = row._replace(size=size, refs=refs, body=body)
        if isinstance(row, CheckpointRow):
            row = row._replace(
                metadata=replacer.cell(row.metadata), run_id=replacer.cell(row.run_id)
            )
        if holds_key(*(cell for cell in row if isinstance(cell, str))):
            replacer.findings.left.add("it is in the name of a thread, a task or a channel")
        if row != old:
            yield row, pieces


def _rows_of(sql: Sql, thread: str) -> Iterator[CheckpointRow | WriteRow]:
    query = "SELECT DISTINCT checkpoint_ns, checkpoint_id FROM {} WHERE thread_id = ? ORDER BY 1, 2"
    for key in sql.rows(query.format(TABLE_OF[CheckpointRow]), thread):
        yield from select(sql, CheckpointRow, KEY_IS, thread, *key)
    for key in sql.rows(query.format(TABLE_OF[WriteRow]), thread):
        yield from select(sql, WriteRow, KEY_IS, thread, *key)

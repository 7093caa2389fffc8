"""Reading many keys of one thread in few round trips, from either set of tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from agentfootprint.checkpointer.migration.layout import TableLayout
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.records import (
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedWrite,
)
from agentfootprint.sources.compact.rows import CheckpointRow, WriteRow, key_of, select
from agentfootprint.sources.sql import PostgresSql, Row, Sql

BATCH_BYTES, BATCH_KEYS = 8 << 20, 100


class Entry(NamedTuple):
    """All that is stored at one key. A run that was killed may have left no checkpoint."""

    key: CheckpointKey
    checkpoint: SerialisedCheckpoint | None
    writes: list[SerialisedWrite]

    @property
    def size(self) -> int:
        return sum(len(each.value.data) for each in (self.checkpoint, *self.writes) if each)


class CompactRows(NamedTuple):
    """The compact rows of one key, or of several."""

    checkpoints: list[CheckpointRow]
    writes: list[WriteRow]

    def each(self) -> list[CheckpointRow | WriteRow]:
        return [*self.checkpoints, *self.writes]


def read_stock(
    sql: Sql, layout_on: Callable[[Sql], TableLayout], keys: Sequence[CheckpointKey]
) -> list[Entry]:
    """The entries at these keys of the stock tables.

    A layout reads one key at a time, with queries that depend on each other's answers. On a server
    each reading is therefore taken as far as its next query, and begun again once the queries of
    all the keys have gone out together.
    """
    gathering = _GatheringSql(sql)
    layout = layout_on(gathering if sql.is_postgres else sql)
    checkpoints: dict[CheckpointKey, SerialisedCheckpoint | None] = {}
    writes: dict[CheckpointKey, list[SerialisedWrite]] = {}
    while len(checkpoints) < len(keys) or len(writes) < len(keys):
        for key in keys:
            with suppress(_UnansweredError):
                if key not in checkpoints:
                    checkpoints[key] = layout.checkpoint(key)
            with suppress(_UnansweredError):
                if key not in writes:
                    writes[key] = layout.writes(key)
        gathering.send()
    return [Entry(key, checkpoints[key], writes[key]) for key in keys]


def read_compact(sql: Sql, assembler: Assembler, thread_id: str) -> Iterator[list[Entry]]:
    """A thread's entries in the compact tables, in batches, oldest first within a namespace."""
    for keys in _compact_batches(sql, thread_id):
        by_key = {key: CompactRows([], []) for key in keys}
        for namespace in {key.checkpoint_ns for key in keys}:
            where = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id IN ?"
            ids = [key.checkpoint_id for key in keys if key.checkpoint_ns == namespace]
            for checkpoint in select(sql, CheckpointRow, where, thread_id, namespace, ids):
                by_key[key_of(checkpoint)].checkpoints.append(checkpoint)
            for write in select(sql, WriteRow, where, thread_id, namespace, ids):
                by_key[key_of(write)].writes.append(write)
        yield rebuild(sql, assembler, by_key)


def rebuild(
    sql: Sql, assembler: Assembler, by_key: dict[CheckpointKey, CompactRows]
) -> list[Entry]:
    """The entries that these rows stand for, read as a saver reads them."""
    if sql.is_postgres:  # This fetches the pieces of all the keys together, and the cache has them.
        assembler.assemble(sql, [row for rows in by_key.values() for row in rows.each()])
    reader = CompactReader(sql, assembler)
    return [
        Entry(key, next(map(reader.checkpoint, rows.checkpoints), None), reader.writes(rows.writes))
        for key, rows in by_key.items()
    ]


def _compact_batches(sql: Sql, thread_id: str) -> Iterator[list[CheckpointKey]]:
    sizes: dict[CheckpointKey, int] = defaultdict(int)
    for table in ("compact_checkpoints", "compact_writes"):
        query = f"SELECT checkpoint_ns, checkpoint_id, size FROM {table} WHERE thread_id = ?"
        for namespace, checkpoint_id, size in sql.rows(query, thread_id):
            sizes[CheckpointKey(thread_id, namespace, checkpoint_id)] += size
    batch: list[CheckpointKey] = []
    batch_bytes = 0
    for key, size in sorted(sizes.items()):
        if batch and (batch_bytes + size > BATCH_BYTES or len(batch) == BATCH_KEYS):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(key)
        batch_bytes += size
    if batch:
        yield batch


class _UnansweredError(Exception):
    """The query has been queued. Ask again once the queue has been sent."""


class _GatheringSql(PostgresSql):
    """A view of a transaction that answers only the queries which it has already sent."""

    def __init__(self, sql: Sql) -> None:
        super().__init__(connection=None)
        self._sql = sql
        self._queued: dict[str, Callable[[], list[Row]]] = {}
        self._answers: dict[str, list[Row]] = {}

    def rows(self, query: str, *values: object) -> list[Row]:
        question = repr((query, values))
        if question in self._answers:
            return self._answers[question]
        if question not in self._queued:
            self._queued[question] = self._sql.ask(query, *values)
        raise _UnansweredError

    def send(self) -> None:
        self._answers |= {question: answer() for question, answer in self._queued.items()}
        self._queued.clear()

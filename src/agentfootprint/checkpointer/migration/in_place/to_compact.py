"""Moving one thread from the stock tables to the compact ones.

Nearly all the work is done with no lock held: the thread is read in batches, its pieces are stored,
and each value is rebuilt from them and compared. No saver sees those pieces, since no row refers to
them yet. One short transaction then takes in what has changed meanwhile, inserts the rows, and
deletes the stock ones.
"""

import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from msgspec import msgpack

from agentfootprint.checkpointer import writer
from agentfootprint.checkpointer.content import Pieces, store_pieces
from agentfootprint.checkpointer.databases.adopting import delete_stock_thread
from agentfootprint.checkpointer.databases.database import RetryableError
from agentfootprint.checkpointer.migration.in_place.conversion import (
    Conversion,
    UnconvertibleError,
    total,
)
from agentfootprint.checkpointer.migration.in_place.reading import (
    BATCH_BYTES,
    BATCH_KEYS,
    CompactRows,
    Entry,
    read_stock,
    rebuild,
)
from agentfootprint.checkpointer.migration.in_place.stamps import Stamps, read_stamps
from agentfootprint.checkpointer.migration.layout import RowCounts
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.recipes import digests_in
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.compact.rows import CheckpointRow, WriteRow, key_of, select
from agentfootprint.sources.sql import Sql

_FIRST_KEYS, _MOST_KEYS_AT_ONCE = 4, 32
_MOST_KEYS_UNDER_LOCK = 20
_ATTEMPTS = 8


_RowsByKey = dict[CheckpointKey, CompactRows]


class _Batch(NamedTuple):
    """Some entries of the stock tables, and their stamps from the same moment."""

    entries: list[Entry]
    stamps: Stamps


class _Place(NamedTuple):
    """Where a key's rows are in the spool, and how many there are."""

    start: int
    length: int
    counts: RowCounts


def move_to_compact(conversion: Conversion, thread_id: str) -> RowCounts | None:
    """Move a thread, and count its rows. Gives None if it has left the stock tables meanwhile."""
    # Ciphertext is not cut into pieces, so its rows are as large as the thread itself.
    with SpooledTemporaryFile(BATCH_BYTES) as spool:
        return _Move(conversion, thread_id, spool).run()


class _Move:
    def __init__(self, conversion: Conversion, thread_id: str, spool: IO[bytes]) -> None:
        self._conversion, self._database = conversion, conversion.database
        self._thread_id, self._spool = thread_id, spool
        self._codec = conversion.keys.codec
        self._stamps: Stamps = {}
        """The state in which each key that is ready was read."""
        self._places: dict[CheckpointKey, _Place] = {}
        self._largest_entry = 0

    def run(self) -> RowCounts | None:
        for _ in range(_ATTEMPTS):
            try:
                self._prepare()
                return self._conversion.move(self._thread_id, self._switch)
            except _OutdatedError:
                continue
            except (_PiecesLostError, RetryableError):
                self._start_again()
        raise UnconvertibleError("it kept changing while it was converted")

    def _start_again(self) -> None:
        self._stamps.clear()
        self._places.clear()
        self._conversion.discard_unused_pieces(self._thread_id)

    def _prepare(self) -> None:
        """Store and check the pieces of each key that is not ready. No lock is held for long."""
        transact = self._database.transact
        pending = deque(transact("read", self._changed_keys))
        while pending:
            batch = transact("read", partial(self._read_batch, pending=pending))
            rows, pieces = self._draft(batch)
            transact("add", partial(self._store, pieces=pieces))
            transact("read", partial(self._verify, batch=batch, drafted=rows))
            self._keep(batch, rows)

    def _switch(self, sql: Sql) -> RowCounts:
        """Put the compact rows in the place of the stock ones. The thread's lock is held."""
        changed = deque(self._changed_keys(sql))
        if len(changed) > _MOST_KEYS_UNDER_LOCK:
            raise _OutdatedError
        while changed:
            batch = self._read_batch(sql, changed)
            rows, pieces = self._draft(batch)
            self._store(sql, pieces)
            self._verify(sql, batch, rows)
            self._keep(batch, rows)
        held = self._held(sql)
        for ready in self._ready_rows():
            _check_held(ready, held)
            self._insert(sql, ready)
        counts = {key: place.counts for key, place in self._places.items()}
        if counts != self._conversion.source(sql).keys(self._thread_id):
            raise UnconvertibleError("some of its rows cannot be found by their keys")
        delete_stock_thread(sql, self._thread_id)
        return total(counts.values())

    def _changed_keys(self, sql: Sql) -> list[CheckpointKey]:
        """The keys that are not ready as they now stand, oldest first within a namespace."""
        stamps = read_stamps(sql, self._thread_id)
        if self._stamps.keys() - stamps.keys():
            raise _PiecesLostError  # It was pruned, and must not keep the pieces of what went.
        return sorted(key for key, stamp in stamps.items() if self._stamps.get(key) != stamp)

    def _read_batch(self, sql: Sql, pending: deque[CheckpointKey]) -> _Batch:
        """Take keys from `pending`, and read them. Their rows must not change meanwhile."""
        entries: list[Entry] = []
        room = BATCH_BYTES
        while pending and room > 0 and len(entries) < BATCH_KEYS:
            # Sizes are not known beforehand, so the number of keys follows those seen so far.
            fitting = room // self._largest_entry if self._largest_entry else _FIRST_KEYS
            count = min(max(fitting, 1), _MOST_KEYS_AT_ONCE, len(pending))
            keys = [pending.popleft() for _ in range(count)]
            for entry in read_stock(sql, self._conversion.source, keys):
                entries.append(entry)
                room -= entry.size
                self._largest_entry = max(self._largest_entry, entry.size)
        stamps = read_stamps(sql, self._thread_id, [entry.key.checkpoint_id for entry in entries])
        return _Batch([entry for entry in entries if entry.key in stamps], stamps)

    def _draft(self, batch: _Batch) -> tuple[_RowsByKey, Pieces]:
        """The rows for each entry, and the pieces of them all."""
        rows: _RowsByKey = {}
        pieces: Pieces = {}
        for key, checkpoint, writes in batch.entries:
            drafted = writer.draft_writes(key, writes, self._codec)
            rows[key] = CompactRows([], drafted.writes)
            pieces.update(drafted.pieces)
            if checkpoint:
                drafted = writer.draft_checkpoint(checkpoint, self._codec)
                rows[key].checkpoints.extend(drafted.checkpoints)
                pieces.update(drafted.pieces)
        return rows, pieces

    def _store(self, sql: Sql, pieces: Pieces) -> None:
        store_pieces(sql, self._thread_id, pieces, self._codec)

    def _held(self, sql: Sql) -> set[bytes]:
        query = "SELECT digest FROM compact_holds WHERE thread_id = ?"
        return {digest for (digest,) in sql.rows(query, self._thread_id)}

    def _verify(self, sql: Sql, batch: _Batch, drafted: _RowsByKey) -> None:
        """Rebuild each value from the stored pieces, and compare it."""
        held = self._held(sql)
        for rows in drafted.values():
            _check_held(rows, held)
        copies = rebuild(sql, Assembler(self._codec), drafted)
        for original, copy in zip(batch.entries, copies, strict=True):
            if copy != original:
                raise UnconvertibleError(f"the copy of the {original.key} differs")

    def _keep(self, batch: _Batch, drafted: _RowsByKey) -> None:
        for key, rows in drafted.items():
            start = self._spool.seek(0, os.SEEK_END)
            length = self._spool.write(msgpack.encode(rows))
            self._places[key] = _Place(
                start, length, RowCounts(len(rows.checkpoints), len(rows.writes))
            )
            self._stamps[key] = batch.stamps[key]

    def _ready_rows(self) -> Iterator[CompactRows]:
        """All the rows that were kept, in batches."""
        batch, size = CompactRows([], []), 0
        for number, place in enumerate(self._places.values(), 1):
            self._spool.seek(place.start)
            rows = msgpack.decode(self._spool.read(place.length), type=CompactRows)
            batch.checkpoints.extend(map(self._with_parent_writes, rows.checkpoints))
            batch.writes.extend(rows.writes)
            size += place.length
            if size > BATCH_BYTES or number % BATCH_KEYS == 0 or number == len(self._places):
                yield batch
                batch, size = CompactRows([], []), 0

    def _with_parent_writes(self, row: CheckpointRow) -> CheckpointRow:
        parent = self._places.get(key_of(row).at(row.parent_checkpoint_id or ""))
        if parent and parent.counts.checkpoints:
            return row._replace(parent_writes=parent.counts.writes)
        return row

    def _insert(self, sql: Sql, rows: CompactRows) -> None:
        """Insert rows, and check that the database gives them back as they were given."""
        writer.put_rows(sql, rows.checkpoints, replace=False)
        writer.put_rows(sql, rows.writes, replace=False)
        where = "thread_id = ? AND checkpoint_id IN ?"
        ids = list({row.checkpoint_id for row in rows.each()})
        stored = CompactRows(
            select(sql, CheckpointRow, where, self._thread_id, ids),
            select(sql, WriteRow, where, self._thread_id, ids),
        )
        if not set(rows.each()) <= set(stored.each()):
            raise UnconvertibleError("its compact rows did not read back as they were written")


class _OutdatedError(Exception):
    """Too much of the thread has changed to convert the rest while its writers wait."""


class _PiecesLostError(Exception):
    """The pieces that the thread holds no longer match the rows that are ready."""


def _check_held(rows: CompactRows, held: set[bytes]) -> None:
    """Raise if a deletion has released the pieces of rows that were not yet inserted."""
    if any(not held.issuperset(digests_in(row.refs)) for row in rows.each()):
        raise _PiecesLostError

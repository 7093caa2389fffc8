"""Moving one thread from the stock tables to the compact ones.

Nearly all the work is done with no lock held: the thread is read in batches, its pieces are stored,
and each value is rebuilt from them and compared. No saver sees those pieces, since no row refers to
them yet. One short transaction then takes in what has changed meanwhile, inserts the rows, and
deletes the stock ones.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from msgspec import msgpack

from agentfootprint.checkpointer import writer
from agentfootprint.checkpointer.content import Pieces, store_pieces
from agentfootprint.checkpointer.databases.adopting import delete_stock_thread, moving
from agentfootprint.checkpointer.databases.database import RetryableError
from agentfootprint.checkpointer.migration.in_place.conversion import (
    Conversion,
    UnconvertibleError,
    total,
)
from agentfootprint.checkpointer.migration.in_place.stamps import Stamps, read_stamps
from agentfootprint.checkpointer.migration.layout import RowCounts
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.recipes import digests_in
from agentfootprint.sources.compact.records import (
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedWrite,
)
from agentfootprint.sources.compact.rows import CheckpointRow, WriteRow, key_of, select
from agentfootprint.sources.sql import Sql

_BATCH_BYTES, _BATCH_KEYS = 8 << 20, 100
_MOST_KEYS_UNDER_LOCK = 20
_ATTEMPTS = 8


class _Original(NamedTuple):
    """What the stock tables have at one key."""

    key: CheckpointKey
    stamp: bytes
    checkpoint: SerialisedCheckpoint | None
    writes: list[SerialisedWrite]


class _Rows(NamedTuple):
    """The compact rows for one key, or for several."""

    checkpoints: list[CheckpointRow]
    writes: list[WriteRow]


class _Place(NamedTuple):
    """Where a key's rows are in the spool, and how many there are."""

    start: int
    length: int
    counts: RowCounts


def move_to_compact(conversion: Conversion, thread_id: str) -> RowCounts | None:
    """Move a thread, and count its rows. Gives None if it has left the stock tables meanwhile."""
    # Ciphertext is not cut into pieces, so its rows are as large as the thread itself.
    with SpooledTemporaryFile(_BATCH_BYTES) as spool:
        return _Move(conversion, thread_id, spool).run()


class _Move:
    def __init__(self, conversion: Conversion, thread_id: str, spool: IO[bytes]) -> None:
        self._conversion, self._database = conversion, conversion.database
        self._thread_id, self._spool = thread_id, spool
        self._codec = conversion.keys.codec
        self._stamps: Stamps = {}
        """The state in which each key that is ready was read."""
        self._places: dict[CheckpointKey, _Place] = {}

    def run(self) -> RowCounts | None:
        for _ in range(_ATTEMPTS):
            try:
                self._prepare()
                return self._database.transact("add", self._finish)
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
            originals = transact("read", partial(self._read_batch, pending=pending))
            rows, pieces = self._draft(originals)
            transact("add", partial(self._store, pieces=pieces))
            transact("read", partial(self._verify, originals=originals, drafted=rows))
            self._keep(originals, rows)

    def _finish(self, sql: Sql) -> RowCounts | None:
        with moving(sql, self._thread_id):
            return self._switch(sql) if self._conversion.may_move(sql, self._thread_id) else None

    def _switch(self, sql: Sql) -> RowCounts:
        """Put the compact rows in the place of the stock ones. The thread's lock is held."""
        changed = deque(self._changed_keys(sql))
        if len(changed) > _MOST_KEYS_UNDER_LOCK:
            raise _OutdatedError
        while changed:
            originals = self._read_batch(sql, changed)
            rows, pieces = self._draft(originals)
            self._store(sql, pieces)
            self._verify(sql, originals, rows)
            self._keep(originals, rows)
        held = self._held(sql)
        for batch in self._ready_rows():
            _check_held(batch, held)
            self._insert(sql, batch)
        counts = {key: place.counts for key, place in self._places.items()}
        if counts != self._conversion.source(sql).keys(self._thread_id):
            raise UnconvertibleError("some of its rows cannot be found by their keys")
        delete_stock_thread(sql, self._thread_id)
        return total(counts.values())

    def _changed_keys(self, sql: Sql) -> list[CheckpointKey]:
        """The keys that are not ready as they now stand, oldest first within a namespace."""
        stamps = read_stamps(sql, "stock", self._thread_id)
        if self._stamps.keys() - stamps.keys():
            raise _PiecesLostError  # It was pruned, and must not keep the pieces of what went.
        return sorted(key for key, stamp in stamps.items() if self._stamps.get(key) != stamp)

    def _read_batch(self, sql: Sql, pending: deque[CheckpointKey]) -> list[_Original]:
        """Take keys from `pending`, and read them. Their rows must not change meanwhile."""
        stock = self._conversion.source(sql)
        found, size = [], 0
        while pending and size < _BATCH_BYTES and len(found) < _BATCH_KEYS:
            key = pending.popleft()
            checkpoint, writes = stock.checkpoint(key), stock.writes(key)
            found.append((key, checkpoint, writes))
            size += sum(len(each.value.data) for each in (checkpoint, *writes) if each)
        ids = [key.checkpoint_id for key, _, _ in found]
        stamps = read_stamps(sql, "stock", self._thread_id, ids)
        return [
            _Original(key, stamps[key], checkpoint, writes)
            for key, checkpoint, writes in found
            if key in stamps
        ]

    def _draft(self, originals: list[_Original]) -> tuple[list[_Rows], Pieces]:
        """The rows for each original, and the pieces of them all."""
        rows: list[_Rows] = []
        pieces: Pieces = {}
        for key, _, checkpoint, writes in originals:
            drafts = [writer.draft_writes(key, writes, self._codec)]
            if checkpoint:
                drafts.append(writer.draft_checkpoint(checkpoint, self._codec))
            rows.append(_Rows(drafts[-1].checkpoints, drafts[0].writes))
            for drafted in drafts:
                pieces.update(drafted.pieces)
        return rows, pieces

    def _store(self, sql: Sql, pieces: Pieces) -> None:
        store_pieces(sql, self._thread_id, pieces, self._codec)

    def _held(self, sql: Sql) -> set[bytes]:
        query = "SELECT digest FROM compact_holds WHERE thread_id = ?"
        return {digest for (digest,) in sql.rows(query, self._thread_id)}

    def _verify(self, sql: Sql, originals: list[_Original], drafted: list[_Rows]) -> None:
        """Rebuild each value from the stored pieces, as a saver would, and compare it."""
        reader = CompactReader(sql, Assembler(self._codec))
        held = self._held(sql)
        for original, rows in zip(originals, drafted, strict=True):
            _check_held(rows, held)
            checkpoint = next(map(reader.checkpoint, rows.checkpoints), None)
            if (checkpoint, reader.writes(rows.writes)) != (original.checkpoint, original.writes):
                raise UnconvertibleError(f"the copy of the {original.key} differs")

    def _keep(self, originals: list[_Original], drafted: list[_Rows]) -> None:
        for original, rows in zip(originals, drafted, strict=True):
            start = self._spool.seek(0, 2)
            length = self._spool.write(msgpack.encode(rows))
            self._places[original.key] = _Place(start, length, RowCounts(*map(len, rows)))
            self._stamps[original.key] = original.stamp

    def _ready_rows(self) -> Iterator[_Rows]:
        """All the rows that were kept, in batches."""
        batch, size = _Rows([], []), 0
        for number, place in enumerate(self._places.values(), 1):
            self._spool.seek(place.start)
            rows = msgpack.decode(self._spool.read(place.length), type=_Rows)
            batch.checkpoints.extend(map(self._with_parent_writes, rows.checkpoints))
            batch.writes.extend(rows.writes)
            size += place.length
            if size > _BATCH_BYTES or number % _BATCH_KEYS == 0 or number == len(self._places):
                yield batch
                batch, size = _Rows([], []), 0

    def _with_parent_writes(self, row: CheckpointRow) -> CheckpointRow:
        parent = self._places.get(key_of(row).at(row.parent_checkpoint_id or ""))
        if parent and parent.counts.checkpoints:
            return row._replace(parent_writes=parent.counts.writes)
        return row

    def _insert(self, sql: Sql, rows: _Rows) -> None:
        """Insert rows, and check that the database gives them back as they were given."""
        writer.put_rows(sql, rows.checkpoints, replace=False)
        writer.put_rows(sql, rows.writes, replace=False)
        where = "thread_id = ? AND checkpoint_id IN ?"
        ids = list({row.checkpoint_id for row in _each_row(rows)})
        stored = _Rows(
            select(sql, CheckpointRow, where, self._thread_id, ids),
            select(sql, WriteRow, where, self._thread_id, ids),
        )
        if not set(_each_row(rows)) <= set(_each_row(stored)):
            raise UnconvertibleError("its compact rows did not read back as they were written")


class _OutdatedError(Exception):
    """Too much of the thread has changed to convert the rest while its writers wait."""


class _PiecesLostError(Exception):
    """The pieces that the thread holds no longer match the rows that are ready."""


def _each_row(rows: _Rows) -> Iterable[CheckpointRow | WriteRow]:
    return (*rows.checkpoints, *rows.writes)


def _check_held(rows: _Rows, held: set[bytes]) -> None:
    """Raise if a deletion has released the pieces of rows that were not yet inserted."""
    if any(not held.issuperset(digests_in(row.refs)) for row in _each_row(rows)):
        raise _PiecesLostError

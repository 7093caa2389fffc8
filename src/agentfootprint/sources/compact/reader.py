"""Reading checkpoints and writes from the compact tables."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.assembler import Assembler, Fetch, fetch_pieces
from agentfootprint.sources.compact.records import (
    KEY_IS,
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedValue,
    SerialisedWrite,
)
from agentfootprint.sources.compact.rows import CheckpointRow, WriteRow, damaged, key_of, select
from agentfootprint.sources.sql import Sql

_IN_NAMESPACE = "thread_id = ? AND checkpoint_ns = ?"
_NEWEST_FIRST = "ORDER BY checkpoint_id DESC LIMIT"
# Most walks through ancestors end soon, so they are fetched in pages that start small and grow.
_FIRST_PAGE, _LONGEST_PAGE = 4, 256


class StoredCheckpoint(NamedTuple):
    """A checkpoint, and its pending writes in the order in which LangGraph applies them."""

    checkpoint: SerialisedCheckpoint
    writes: list[SerialisedWrite]


class CompactReader:
    """Reads checkpoints and writes, and raises DamageError for any that is not as it was stored.

    Use it within a transaction. One value takes several queries, and a deletion that came between
    them would pass for damage.
    """

    def __init__(self, sql: Sql, assembler: Assembler | None = None) -> None:
        self._sql = sql
        self._assembler = assembler or Assembler()
        self._fetch = partial(fetch_pieces, sql)

    def read(self, key: CheckpointKey) -> StoredCheckpoint | None:
        """A checkpoint with its writes, or the namespace's latest if the key has no id."""
        if (row := self.find(key)) is None:
            return None
        return StoredCheckpoint(self.checkpoint(row), self.writes_of(key_of(row)))

    def find(self, key: CheckpointKey) -> CheckpointRow | None:
        """A checkpoint's row, or the namespace's latest if the key has no checkpoint id."""
        if key.checkpoint_id:
            rows = select(self._sql, CheckpointRow, KEY_IS, *key)
        else:
            where = f"{_IN_NAMESPACE} {_NEWEST_FIRST} 1"
            rows = select(self._sql, CheckpointRow, where, key.thread_id, key.checkpoint_ns)
        return rows[0] if rows else None

    def checkpoint(self, row: CheckpointRow) -> SerialisedCheckpoint:
        """The checkpoint that a row stands for."""
        return checkpoint_from(self._assembler, self._fetch, row)

    def writes_of(self, key: CheckpointKey) -> list[SerialisedWrite]:
        """A checkpoint's pending writes, in the order in which LangGraph applies them."""
        return self.writes(select(self._sql, WriteRow, KEY_IS, *key))

    def writes(self, rows: Sequence[WriteRow]) -> list[SerialisedWrite]:
        """The writes that these rows stand for, in the order in which LangGraph applies them."""
        return writes_from(self._assembler, self._fetch, rows)

    def ancestors(
        self, row: CheckpointRow, reading: Container[str] = ()
    ) -> Iterator[tuple[CheckpointRow, list[WriteRow]]]:
        """Each ancestor with its writes, from the parent back.

        A DeltaChannel is rebuilt from these, and a gap would silently shorten it. So a parent or a
        write that was there when its child was stored, and is gone now, counts as damage.

        A caller that will read each ancestor, and its writes to some channels, names those channels
        in `reading`. The pieces are then fetched for many ancestors at once.
        """
        page: dict[str, tuple[CheckpointRow, list[WriteRow]]] = {}
        seen, length = {row.checkpoint_id}, _FIRST_PAGE
        while (parent := row.parent_checkpoint_id) and parent not in seen:
            if parent not in page:
                page = self._page(key_of(row).at(parent), length)
                if reading:
                    rows: list[CheckpointRow | WriteRow] = [each for each, _ in page.values()]
                    for _, writes in page.values():
                        rows += (write for write in writes if write.channel in reading)
                    self._assembler.fetch_ahead(self._fetch, rows)
                length = min(4 * length, _LONGEST_PAGE)
            if parent not in page:
                if row.parent_writes is None:
                    return
                raise damaged(key_of(row), "its parent is missing")
            parent_row, writes = page[parent]
            if len(writes) < (row.parent_writes or 0):
                raise damaged(key_of(row), "some of its parent's writes are missing")
            seen.add(parent)
            yield parent_row, writes
            row = parent_row

    def _page(
        self, newest: CheckpointKey, length: int
    ) -> dict[str, tuple[CheckpointRow, list[WriteRow]]]:
        """Up to `length` checkpoints from `newest` back, with their writes, by id."""
        where = f"{_IN_NAMESPACE} AND checkpoint_id <= ? {_NEWEST_FIRST} {length}"
        rows = select(self._sql, CheckpointRow, where, *newest)
        writes = defaultdict(list)
        if ids := [row.checkpoint_id for row in rows]:
            where = f"{_IN_NAMESPACE} AND checkpoint_id IN ?"
            thread_id, namespace, _ = newest
            for write in select(self._sql, WriteRow, where, thread_id, namespace, ids):
                writes[write.checkpoint_id].append(write)
        return {row.checkpoint_id: (row, writes[row.checkpoint_id]) for row in rows}


def checkpoint_from(assembler: Assembler, fetch: Fetch, row: CheckpointRow) -> SerialisedCheckpoint:
    """The checkpoint that a row stands for."""
    (value,) = _values(assembler, fetch, [row])
    return SerialisedCheckpoint(key_of(row), row.parent_checkpoint_id, row.metadata, value)


def writes_from(
    assembler: Assembler, fetch: Fetch, rows: Sequence[WriteRow]
) -> list[SerialisedWrite]:
    """The writes that these rows stand for, in the order in which LangGraph applies them."""
    return sorted(
        SerialisedWrite(row.task_path, row.task_id, row.idx, row.channel, value)
        for row, value in zip(rows, _values(assembler, fetch, rows), strict=True)
    )


def _values(
    assembler: Assembler, fetch: Fetch, rows: Sequence[CheckpointRow | WriteRow]
) -> list[SerialisedValue]:
    try:
        contents = assembler.assemble_from(fetch, rows)
    except DamageError as error:
        raise damaged(key_of(rows[0]), error) from None
    return [SerialisedValue(row.type, data) for row, data in zip(rows, contents, strict=True)]

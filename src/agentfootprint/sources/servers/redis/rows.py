"""Redis keys as rows: one for a string or a document, and one for each member of anything else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from agentfootprint.sources.records import Batch, Gap, Limits, Reason, batch_rows
from agentfootprint.sources.servers.outlines import RecordOutline
from agentfootprint.sources.servers.redis.connection import RedisConnection
from agentfootprint.sources.servers.redis.savers import NOT_AS_EXPECTED, Base64, SaverKeys
from agentfootprint.sources.servers.redis.tables import RedisTable
from agentfootprint.sources.servers.redis.values import (
    JSON_TYPE,
    READABLE_TYPES,
    Item,
    Key,
    UnreadableKeyError,
    read_values,
)
from agentfootprint.sources.servers.server import UnreadableTableError

_NEWEST_FIRST = b"message_store:"  # LangChain's chat history pushes onto the head of its list.


class RowReader:
    """One reading of some of a table's keys.

    Args:
        as_stored: Leave a saver's base64 as it is.
    """

    def __init__(self, db: RedisConnection, table: RedisTable, *, as_stored: bool) -> None:
        self._db, self._table, self._as_stored = db, table, as_stored
        self._problems: Counter[tuple[Reason, str]] = Counter()

    def read(self, keys: Sequence[Key], limits: Limits) -> Iterator[Batch | Gap]:
        table = self._table
        if table.gap:
            yield table.gap
            return
        if table.type not in READABLE_TYPES:
            size = sum(key.memory for key in keys)
            yield Gap("unreadable", f"values of a module's type, {table.type}", size, table.name)
            return
        if table.type in ("string", JSON_TYPE):  # These come whole, so they are refused unread.
            too_large = (key for key in keys if key.memory > limits.record_bytes)
            yield from (limits.oversized(key.memory, table.name) for key in too_large)
            keys = [key for key in keys if key.memory <= limits.record_bytes]
        yield from batch_rows(table.name, table.columns, self._rows(keys), limits)
        for (reason, detail), size in self._problems.items():
            yield Gap(reason, detail, size, table.name)

    def _rows(self, keys: Sequence[Key]) -> Iterator[Sequence[Any]]:
        table = self._table
        for key, items in read_values(self._db, table.type, keys):
            try:
                if table.saver:
                    yield from self._saver_rows(table.saver, key, items)
                else:
                    yield from self._plain_rows(key, items)
            except UnreadableKeyError as error:
                self._problems["unreadable", str(error)] += key.memory

    def _plain_rows(self, key: Key, items: Iterator[Item]) -> Iterator[Sequence[Any]]:
        if self._table.type == "list" and key.name.startswith(_NEWEST_FIRST):
            items = reversed(list(items))
        for field, value in items:
            yield (key.name, value) if field is None else (key.name, field, value)

    def _saver_rows(
        self, saver: SaverKeys, key: Key, items: Iterator[Item]
    ) -> Iterator[Sequence[Any]]:
        in_key = saver.cells_in(key.name)
        for item in items:
            try:
                rows = list(saver.rows(item))
            except NOT_AS_EXPECTED:
                # It is still measured and searched, but no conversation can come from it.
                self._problems["unknown", "a saver's key whose value has another form"] += 0
                rows = [{"channel": b"", "other": item[1]}]
            for row in rows:
                cells = in_key | row
                yield [self._cell(cells.get(column)) for column in saver.columns]

    def _cell(self, cell: object) -> object:
        if isinstance(cell, Base64):
            return cell.text if self._as_stored else cell.plain
        return cell


def outlines_of_keys(db: RedisConnection, table: RedisTable) -> Iterator[RecordOutline]:
    """Each key of a saver, with its memory. Only checkpoints are read, for their metadata."""
    if table.gap:
        raise UnreadableTableError(table.name, table.gap.detail)
    if (saver := table.saver) is None:
        return
    blank = dict.fromkeys(saver.columns)
    if "metadata" not in saver.columns:
        for key in table.keys:
            yield RecordOutline(blank | saver.cells_in(key.name), key.memory)
        return
    for key, items in read_values(db, table.type, table.keys):
        try:
            for item in items:
                fields = blank | saver.cells_in(key.name)
                with suppress(*NOT_AS_EXPECTED):  # The key is its thread's all the same.
                    fields |= next(saver.rows(item))
                yield RecordOutline(fields, key.memory)
        except UnreadableKeyError as error:
            raise UnreadableTableError(table.name, str(error)) from None

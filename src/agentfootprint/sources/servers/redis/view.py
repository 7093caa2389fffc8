"""A Redis database as a `ServerView`.

Redis has no snapshots. The keys are listed once, and each value is as it was when it was read.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import cast

import msgspec
from xxhash import xxh3_64_intdigest

from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.servers.outlines import RecordOutline
from agentfootprint.sources.servers.redis.connection import RedisConnection
from agentfootprint.sources.servers.redis.rows import RowReader, outlines_of_keys
from agentfootprint.sources.servers.redis.tables import RedisTable, in_order, list_tables
from agentfootprint.sources.servers.redis.values import (
    READABLE_TYPES,
    Key,
    UnreadableKeyError,
    read_values,
)
from agentfootprint.sources.servers.sampling import RowStub, Survey
from agentfootprint.sources.servers.server import TableState, UnreadableTableError
from agentfootprint.sources.sql import Sql


class RedisView:
    def __init__(self, db: RedisConnection) -> None:
        self._db = db
        self._stubs_by_session: dict[str, dict[Hashable, list[RowStub]]] = {}

    @cached_property
    def _tables(self) -> list[RedisTable]:
        return list_tables(self._db)

    def list_tables(self) -> list[RedisTable]:
        return self._tables

    def measure_tables(self) -> list[RedisTable]:
        return self._tables

    def state_of(self, table: RedisTable) -> TableState:
        """Redis keeps no version of a key, so the values are hashed, as a file's content is."""
        if table.gap or table.type not in READABLE_TYPES:
            cause = table.gap.detail if table.gap else "its values are of a module's type"
            raise UnreadableTableError(table.name, cause)
        version = 0
        try:
            for key, items in read_values(self._db, table.type, table.keys):
                for at, item in enumerate(items):
                    # Only a list has an order. The others' may change without any write.
                    place = at if table.type == "list" else None
                    version ^= xxh3_64_intdigest(msgspec.msgpack.encode((key.name, place, item)))
        except UnreadableKeyError as error:
            raise UnreadableTableError(table.name, str(error)) from None
        return TableState(table.on_disk, 0, len(table.keys), version)

    def read_rows(
        self, table: RedisTable, limits: Limits, time: BorrowedTime | None
    ) -> Iterator[Batch | Gap]:
        table.stored = table.on_disk
        return RowReader(self._db, table, as_stored=True).read(table.keys, limits)

    def read_in_order(self, limits: Limits, most_rows: int | None) -> Iterator[Batch | Gap]:
        for table in self._tables:
            reader = RowReader(self._db, table, as_stored=False)
            yield from reader.read(table.keys[:most_rows], limits)

    def each_schema(self) -> Iterator[tuple[str, AbstractContextManager[Sql]]]:
        return iter(())

    def read_outlines(self, table: RedisTable, fields: Collection[str]) -> Iterator[RecordOutline]:
        return outlines_of_keys(self._db, table)

    def survey(self, table: RedisTable, session_column: str | None, rows: int, seed: int) -> Survey:
        """Whole keys stand for rows, since only they can be sized without being read."""
        if len(table.keys) <= rows:
            return Survey([_stub(table, key, session_column) for key in table.keys], 1)
        # No more than `rows` keys can be so large, and a survey by chance could miss any of them.
        large = table.on_disk / rows
        largest = [_stub(table, key, session_column) for key in table.keys if key.memory > large]
        others = [key for key in table.keys if key.memory <= large]
        taken = sorted(random.Random(seed).sample(others, min(rows, len(others))), key=in_order)
        stubs = [_stub(table, key, session_column) for key in taken]
        return Survey(stubs, len(taken) / len(others), largest)

    def rows_of_session(
        self, table: RedisTable, session_column: str, session: Hashable, most: int
    ) -> list[RowStub]:
        if table.name not in self._stubs_by_session:
            by_session = self._stubs_by_session[table.name] = defaultdict(list)
            for key in table.keys:
                stub = _stub(table, key, session_column)
                by_session[stub.session].append(stub)
        return self._stubs_by_session[table.name][session][:most]

    def read_stubs(
        self, table: RedisTable, rows: Sequence[RowStub], limits: Limits
    ) -> Iterator[Batch | Gap]:
        keys = [cast(Key, row.key) for row in rows]
        return RowReader(self._db, table, as_stored=True).read(keys, limits)


def _stub(table: RedisTable, key: Key, session_column: str | None) -> RowStub:
    if session_column is None:
        return RowStub(key, key.memory)
    session = table.saver.cells_in(key.name)["thread_id"] if table.saver else key.name
    return RowStub(key, key.memory, session)

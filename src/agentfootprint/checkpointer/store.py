"""The compact store, opened for a saver."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from agentfootprint.checkpointer import writer
from agentfootprint.checkpointer.databases.database import Access, RetryableError
from agentfootprint.checkpointer.databases.opening import Connectable, open_given
from agentfootprint.checkpointer.databases.preparing import prepare
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.reader import CompactReader, StoredCheckpoint
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Sql

T = TypeVar("T")

_RETRIES = 5  # One for each stale connection, and one more.
_FEW_BYTES = 16384


class CompactStore:
    """A database with the compact tables, which it checks or creates on first use.

    LangGraph copies a saver to give it another serialiser. The copies share this object, and so
    share their connections.
    """

    def __init__(self, given: Connectable, codec: Codec = PLAIN, *, adopt: bool = False) -> None:
        self.codec = codec
        self._may_adopt = adopt
        self.database = open_given(given)
        self.is_postgres = self.database.is_postgres
        self._opening = threading.Lock()
        self._is_open = self._is_adopted = False

    def open(self) -> None:
        """Refuse a database that is not ours, create the tables in a new one, or adopt it."""
        with self._opening:
            if not self._is_open:
                self._is_adopted = prepare(self.database, self.codec, may_adopt=self._may_adopt)
                self._is_open = True

    def is_adopted(self) -> bool:
        """Whether some threads may live in the stock tables. Asking opens the database."""
        self.open()
        return self._is_adopted

    async def ais_adopted(self) -> bool:
        return self._is_adopted if self._is_open else await self.database.in_thread(self.is_adopted)

    def transaction(self, access: Access) -> AbstractContextManager[Sql]:
        self.open()
        return self.database.transaction(access)

    def transact(self, access: Access, work: Callable[[Sql], T]) -> T:
        """Do `work` in a transaction, and again from the start if the connection is lost."""
        self.open()
        return self.database.transact(access, work)

    def delete(self, work: Callable[[Sql], None]) -> None:
        """Do work that deletes. Once it is committed, what it deleted is erased too."""
        self.transact("remove", work)
        self.database.erase_deleted()

    def reader(self, sql: Sql) -> CompactReader:
        """A reader for one transaction."""
        return CompactReader(sql, Assembler(self.codec))

    def read(self, key: CheckpointKey) -> StoredCheckpoint | None:
        """A checkpoint with its writes, or the namespace's latest if the key has no id."""
        return self.read_with(Assembler(self.codec), key)

    async def aread(self, key: CheckpointKey) -> StoredCheckpoint | None:
        return await asyncio.to_thread(self.read, key)

    def read_with(self, assembler: Assembler, key: CheckpointKey) -> StoredCheckpoint | None:
        """As `read`, for a series of checkpoints whose pieces `assembler` keeps at hand."""
        with self.transaction("read") as sql:
            return CompactReader(sql, assembler).read(key)

    async def aadd(self, drafted: writer.DraftedRows, *, replace: bool = True) -> None:
        await asyncio.to_thread(self.add, drafted, replace=replace)

    def add(self, drafted: writer.DraftedRows, *, replace: bool = True) -> None:
        """Store rows in a transaction of their own.

        A failed attempt is repeated. It may have been committed before the connection was lost, but
        adding the same rows twice is harmless.
        """
        # A task's writes are mostly new, and a few bytes are cheaper to send than to ask about.
        written_bytes = sum(row.size for row in drafted.writes)
        is_small_write = not drafted.checkpoints and written_bytes <= _FEW_BYTES
        self.open()
        for retries in range(_RETRIES + 1):
            look_first = retries > 0 or not is_small_write
            try:
                with self.database.transaction("add") as sql:
                    writer.put(sql, drafted, replace=replace, look_first=look_first)
                return
            except RetryableError:
                if retries == _RETRIES:
                    raise

    def close(self) -> None:
        self.database.close()

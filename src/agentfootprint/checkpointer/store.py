"""The compact store, opened for a saver."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import TypeVar

from agentfootprint.checkpointer import writer
from agentfootprint.checkpointer.databases.database import Access, RetryableError
from agentfootprint.checkpointer.databases.opening import Connectable, open_given
from agentfootprint.checkpointer.databases.preparing import prepare
from agentfootprint.checkpointer.one_trip.memory import Memory
from agentfootprint.checkpointer.one_trip.reading import Read
from agentfootprint.checkpointer.one_trip.writing import Write
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.reader import CompactReader, StoredCheckpoint
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Sql

T = TypeVar("T")

_RETRIES = 5  # Each follows another writer that stored some of the same content first.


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
        self._memory = Memory()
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
        if self.is_postgres:
            return self._read_in_one_trip(self._memory, key)
        return self._read_by_levels(Assembler(self.codec), key)

    async def aread(self, key: CheckpointKey) -> StoredCheckpoint | None:
        if not (self.is_postgres and self._is_open):
            return await self.database.in_thread(self.read, key)
        read = Read(self._memory, self.codec, key)
        return read.finish(await self.database.arun("read", read.statements()))

    def series(self) -> Callable[[CheckpointKey], StoredCheckpoint | None]:
        """A `read` for a walk through checkpoints, which fetches little of what neighbours share.

        It leaves the store's own memory to the threads that are running.
        """
        if self.is_postgres:
            return partial(self._read_in_one_trip, Memory())
        return partial(self._read_by_levels, Assembler(self.codec))

    def _read_in_one_trip(self, memory: Memory, key: CheckpointKey) -> StoredCheckpoint | None:
        self.open()
        read = Read(memory, self.codec, key)
        return read.finish(self.database.run("read", read.statements()))

    def _read_by_levels(self, assembler: Assembler, key: CheckpointKey) -> StoredCheckpoint | None:
        with self.transaction("read") as sql:
            return CompactReader(sql, assembler).read(key)

    def add(self, drafted: writer.DraftedRows, *, replace: bool = True) -> None:
        """Store rows in a transaction of their own. Adding the same rows twice is harmless."""
        self.open()
        if not self.is_postgres:
            self._add_after_asking(drafted, replace)
            return
        write = Write(self._memory, drafted, replace=replace)
        if script := write.statements():
            with suppress(RetryableError):
                write.take_answers(self.database.run("add", script))
        if not write.is_stored:
            self._add_after_asking(drafted, replace)
        write.remember()

    async def aadd(self, drafted: writer.DraftedRows, *, replace: bool = True) -> None:
        if not (self.is_postgres and self._is_open):
            await self.database.in_thread(self.add, drafted, replace=replace)
            return
        write = Write(self._memory, drafted, replace=replace)
        if script := write.statements():
            with suppress(RetryableError):
                write.take_answers(await self.database.arun("add", script))
        if not write.is_stored:
            await self.database.in_thread(self._add_after_asking, drafted, replace)
        write.remember()

    def _add_after_asking(self, drafted: writer.DraftedRows, replace: bool) -> None:
        """Store rows with no assumption about what is stored, at a round trip for each level."""
        put = partial(writer.put, drafted=drafted, replace=replace)
        for _ in range(_RETRIES):
            with suppress(RetryableError):
                return self.database.transact("add", put)
        return self.database.transact("add", put)

    def forget(self, thread_id: str) -> None:
        """Drop what is remembered of a thread, so that a deleted one does not linger here."""
        self._memory.forget(thread_id)

    def close(self) -> None:
        self.database.close()
        self._memory.clear()

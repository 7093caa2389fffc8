"""What a migration needs of each way of laying checkpoints out in tables."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from agentfootprint.checkpointer import writer
from agentfootprint.checkpointer.databases import schema
from agentfootprint.checkpointer.migration.stock_cipher import NO_CIPHER, StockCipher
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.records import (
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedWrite,
)
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.sql import Sql


class RowCounts(NamedTuple):
    """How many rows of each kind a database has, or one key in it."""

    checkpoints: int
    writes: int


class TableLayout(ABC):
    """One saver's tables in an open database, read and written as checkpoints and writes.

    Values are decrypted as they are read and encrypted as they are written, so copying and
    comparing know nothing of keys.
    """

    checkpoints_table: ClassVar[str] = "checkpoints"
    writes_table: ClassVar[str]
    content_tables: ClassVar[frozenset[str]] = frozenset()
    fixed_tables: ClassVar[frozenset[str]] = frozenset()
    """Those that have rows even when nothing is stored."""

    def __init__(self, sql: Sql, cipher: StockCipher = NO_CIPHER) -> None:
        self.sql = sql
        self._cipher = cipher

    @classmethod
    def tables(cls) -> frozenset[str]:
        return cls.content_tables | cls.fixed_tables | {cls.checkpoints_table, cls.writes_table}

    def counts(self) -> RowCounts:
        tables = (self.checkpoints_table, self.writes_table)
        return RowCounts(*(self.sql.rows(f"SELECT count(*) FROM {name}")[0][0] for name in tables))

    def newest_id(self) -> str | None:
        """The id of the latest checkpoint, since ids sort by time."""
        ((newest,),) = self.sql.rows(f"SELECT max(checkpoint_id) FROM {self.checkpoints_table}")
        return None if newest is None else str(newest)

    def has_javascript_threads(self) -> bool:
        """Whether LangGraph.js's own saver wrote the latest checkpoint of any thread."""
        return False

    def has_outputs_in_metadata(self) -> bool:
        """Whether any checkpoint's metadata repeats what its step's nodes wrote."""
        is_bytea = self.sql.is_postgres and self.checkpoints_table == "compact_checkpoints"
        text = "encode(metadata, 'escape')" if is_bytea else "CAST(metadata AS TEXT)"
        query = f"SELECT 1 FROM {self.checkpoints_table} WHERE replace({text}, ' ', '') LIKE ?"
        return bool(self.sql.rows(f"{query} LIMIT 1", '%"writes":{"%'))

    def threads(self) -> Iterator[str]:
        """The id of every thread, in order.

        There may be millions, so each is found by one look into the indexes, after the one before.
        """
        comparison, thread = ">=", ""
        while True:
            firsts = (
                f"SELECT min(thread_id) AS id FROM {table} WHERE thread_id {comparison} ?"
                for table in (self.checkpoints_table, self.writes_table)
            )
            query = f"SELECT min(id) FROM ({' UNION ALL '.join(firsts)}) AS firsts"
            thread = self.sql.rows(query, thread, thread)[0][0]
            if thread is None:
                return
            comparison = ">"
            yield thread

    def keys(self, thread_id: str) -> dict[CheckpointKey, RowCounts]:
        """A thread's keys, each with its number of rows, oldest first within a namespace.

        A key may have writes and no checkpoint, if its run was killed.
        """
        query = f"""
            SELECT checkpoint_ns, checkpoint_id, sum(is_checkpoint), sum(1 - is_checkpoint) FROM (
                SELECT checkpoint_ns, checkpoint_id, 1 AS is_checkpoint
                FROM {self.checkpoints_table} WHERE thread_id = ?
                UNION ALL
                SELECT checkpoint_ns, checkpoint_id, 0 FROM {self.writes_table} WHERE thread_id = ?
            ) AS all_rows GROUP BY 1, 2"""
        rows = sorted(self.sql.rows(query, thread_id, thread_id))
        return {
            CheckpointKey(thread_id, namespace, checkpoint_id): RowCounts(checkpoints, writes)
            for namespace, checkpoint_id, checkpoints, writes in rows
        }

    def _decrypted(self, writes: Sequence[SerialisedWrite]) -> list[SerialisedWrite]:
        return [write._replace(value=self._cipher.decrypt(write.value)) for write in writes]

    @abstractmethod
    def create(self) -> None:
        """Create the tables."""

    @abstractmethod
    def checkpoint(self, key: CheckpointKey) -> SerialisedCheckpoint | None:
        """The checkpoint at a key, if there is one."""

    @abstractmethod
    def writes(self, key: CheckpointKey) -> list[SerialisedWrite]:
        """The writes at a key, in the order in which LangGraph applies them."""

    @abstractmethod
    def add_checkpoint(self, checkpoint: SerialisedCheckpoint) -> None:
        """Store a checkpoint. Raises ValueError if these tables cannot hold it."""

    @abstractmethod
    def add_writes(self, key: CheckpointKey, writes: Sequence[SerialisedWrite]) -> None:
        """Store writes, in place of any that have the same task and index."""


class CompactLayout(TableLayout):
    """The tables of `CompactSaver`."""

    checkpoints_table = "compact_checkpoints"
    writes_table = "compact_writes"
    fixed_tables = frozenset({"compact_format"})
    content_tables = TABLES - fixed_tables

    def __init__(self, sql: Sql, cipher: StockCipher = NO_CIPHER, codec: Codec = PLAIN) -> None:
        super().__init__(sql, cipher)
        self.codec = codec
        self._reader = CompactReader(sql, Assembler(codec))

    def create(self) -> None:
        schema.create_tables(self.sql, self.codec)

    def checkpoint(self, key: CheckpointKey) -> SerialisedCheckpoint | None:
        if (row := self._reader.find(key)) is None:
            return None
        checkpoint = self._reader.checkpoint(row)
        return checkpoint._replace(value=self._cipher.decrypt(checkpoint.value))

    def writes(self, key: CheckpointKey) -> list[SerialisedWrite]:
        return self._decrypted(self._reader.writes_of(key))

    def add_checkpoint(self, checkpoint: SerialisedCheckpoint) -> None:
        writer.put(self.sql, writer.draft_checkpoint(checkpoint, self.codec))

    def add_writes(self, key: CheckpointKey, writes: Sequence[SerialisedWrite]) -> None:
        writer.put(self.sql, writer.draft_writes(key, writes, self.codec))

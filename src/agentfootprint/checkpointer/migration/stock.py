"""What the tables of LangGraph's two savers have in common, and those of the SQLite one."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from agentfootprint.checkpointer.migration.layout import TableLayout
from agentfootprint.frameworks.langgraph.javascript import HEAD_BYTES, is_from_javascript
from agentfootprint.sources.compact.channels import BY_CHANNEL
from agentfootprint.sources.compact.records import (
    CHECKPOINT_KEY,
    KEY_IS,
    WRITE_KEY,
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedValue,
    SerialisedWrite,
)
from agentfootprint.sources.sql import insertion

KEY_COLUMNS = """thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '',
    checkpoint_id TEXT NOT NULL"""


class StockLayout(TableLayout):
    """What the tables of LangGraph's SQLite and PostgreSQL savers have in common."""

    value_column: ClassVar[str]
    """The column that holds a write's value."""
    value_as_bytes: ClassVar[str]
    """The SQL that reads that column as bytes."""
    checkpoint_as_bytes: ClassVar[str]
    """The SQL that reads a checkpoint as bytes."""

    def has_javascript_threads(self) -> bool:
        query = f"""SELECT substr({self.checkpoint_as_bytes}, 1, {HEAD_BYTES}) FROM checkpoints
                    WHERE thread_id = ? AND checkpoint_ns = ''
                    ORDER BY checkpoint_id DESC LIMIT 1"""
        heads = (head for thread in self.threads() for (head,) in self.sql.rows(query, thread))
        return any(is_from_javascript(head or b"") for head in heads)

    @cached_property
    def _task_path(self) -> str:
        """The SQL for a write's task path. Tables from older savers have no such column."""
        return "task_path" if "task_path" in self.sql.columns(self.writes_table) else "''"

    def writes(self, key: CheckpointKey) -> list[SerialisedWrite]:
        query = f"""SELECT {self._task_path}, task_id, idx, channel, type, {self.value_as_bytes}
                    FROM {self.writes_table} WHERE {KEY_IS}"""
        writes = sorted(
            SerialisedWrite(path, task, idx, channel, SerialisedValue(kind or "", data or b""))
            for path, task, idx, channel, kind, data in self.sql.rows(query, *key)
        )
        return self._decrypted(writes)

    def add_writes(self, key: CheckpointKey, writes: Sequence[SerialisedWrite]) -> None:
        columns = (*WRITE_KEY, "task_path", "channel", "type", self.value_column)
        stored = (write._replace(value=self._cipher.encrypt(write.value)) for write in writes)
        self.sql.run_many(
            insertion(self.writes_table, columns, WRITE_KEY, replace=True),
            [
                (*key, task, idx, path, channel, kind or None, data)
                for path, task, idx, channel, (kind, data) in stored
            ],
        )


class StockSqliteLayout(StockLayout):
    """The tables of LangGraph's `SqliteSaver`."""

    writes_table = "writes"
    value_column, value_as_bytes = "value", "CAST(value AS BLOB)"
    checkpoint_as_bytes = "CAST(checkpoint AS BLOB)"

    def create(self) -> None:
        self.sql.run(f"""CREATE TABLE checkpoints ({KEY_COLUMNS},
            parent_checkpoint_id TEXT, type TEXT, checkpoint BLOB, metadata BLOB,
            PRIMARY KEY ({", ".join(CHECKPOINT_KEY)}))""")
        self.sql.run(f"""CREATE TABLE writes ({KEY_COLUMNS},
            task_id TEXT NOT NULL, task_path TEXT NOT NULL DEFAULT '', idx INTEGER NOT NULL,
            channel TEXT NOT NULL, type TEXT, value BLOB, PRIMARY KEY ({", ".join(WRITE_KEY)}))""")

    def checkpoint(self, key: CheckpointKey) -> SerialisedCheckpoint | None:
        query = f"""SELECT parent_checkpoint_id, CAST(metadata AS BLOB), type,
                    CAST(checkpoint AS BLOB) FROM checkpoints WHERE {KEY_IS}"""
        for parent_id, metadata, kind, data in self.sql.rows(query, *key):
            value = self._cipher.decrypt(SerialisedValue(kind or "", data or b""))
            return SerialisedCheckpoint(key, parent_id, metadata, value)
        return None

    def add_checkpoint(self, checkpoint: SerialisedCheckpoint) -> None:
        key, parent_id, metadata, value = checkpoint
        if value.type == BY_CHANNEL:
            raise ValueError(
                "its channels were encrypted or pickled one by one, which of the stock savers "
                "only the PostgreSQL one can read. Give a PostgreSQL target"
            )
        kind, data = self._cipher.encrypt(value)
        columns = (*CHECKPOINT_KEY, "parent_checkpoint_id", "metadata", "type", "checkpoint")
        query = insertion("checkpoints", columns, CHECKPOINT_KEY, replace=True)
        self.sql.run(query, *key, parent_id, metadata, kind or None, data)

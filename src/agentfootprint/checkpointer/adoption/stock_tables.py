"""The stock tables, read and written as LangGraph's own saver does, and their form in SQLite."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.sources.compact.records import CHECKPOINT_KEY, WRITE_KEY, CheckpointKey
from agentfootprint.sources.sql import Row, Sql, in_batches, insertion

if TYPE_CHECKING:
    from langgraph.checkpoint.base import DeltaChannelHistory

IN_NAMESPACE = "thread_id = ? AND checkpoint_ns = ?"


class NewCheckpoint(NamedTuple):
    """A checkpoint that is to be stored."""

    key: CheckpointKey
    parent_id: str | None
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    new_versions: ChannelVersions


class NewWrites(NamedTuple):
    """What a task wrote after the checkpoint at `key`, to be stored."""

    key: CheckpointKey
    writes: Sequence[tuple[str, Any]]
    task_id: str
    task_path: str


class StockTables(ABC):
    """One stock saver's tables, with values that pass through `serde`.

    The calls of a running graph give their statements, so that each can go in one round trip.
    """

    writes_table: ClassVar[str]
    value_column: ClassVar[str]
    """The column that holds a write's value."""
    searchable: ClassVar[str]
    """The SQL for a table of checkpoint keys, with metadata that `json.loads` takes."""
    run_id: ClassVar[str]
    """The SQL for the run's id in a checkpoint's metadata, as text."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self.serde = serde

    @abstractmethod
    def reading(self, key: CheckpointKey) -> list[Statement]:
        """The queries for a checkpoint, or for the namespace's latest if the key has no id."""

    @abstractmethod
    def load(self, key: CheckpointKey, answers: Sequence[list[Row]]) -> CheckpointTuple | None:
        """The checkpoint in the answers to `reading`."""

    @abstractmethod
    def putting(self, new: NewCheckpoint) -> list[Statement]:
        """The statements that store a checkpoint."""

    def putting_writes(self, new: NewWrites) -> list[Statement]:
        """The statements that store writes. Only errors, interrupts and the like replace others."""
        columns = (*WRITE_KEY, "task_path", "channel", "type", self.value_column)
        replace = all(channel in WRITES_IDX_MAP for channel, _ in new.writes)
        query = insertion(self.writes_table, columns, WRITE_KEY, replace=replace)
        statements: list[Statement] = []
        for position, (channel, value) in enumerate(new.writes):
            place = (*new.key, new.task_id, WRITES_IDX_MAP.get(channel, position), new.task_path)
            statements.append((query, (*place, channel, *self.serde.dumps_typed(value))))
        return statements

    def read(self, sql: Sql, key: CheckpointKey) -> CheckpointTuple | None:
        answers = [sql.ask(query, *values) for query, values in self.reading(key)]
        return self.load(key, [answer() for answer in answers])

    def ancestors(self, sql: Sql, child: CheckpointTuple) -> Iterator[CheckpointTuple]:
        """Each ancestor that is stored, from the parent back."""
        seen = set()
        while child.parent_config:
            key = CheckpointKey(**child.parent_config["configurable"])
            if key in seen or (parent := self.read(sql, key)) is None:
                return
            seen.add(key)
            yield parent
            child = parent

    def delta_history(
        self, sql: Sql, key: CheckpointKey, channels: Collection[str]
    ) -> "dict[str, DeltaChannelHistory]":
        """For each channel, its seed and the writes between that and a checkpoint, oldest first."""
        histories: dict[str, DeltaChannelHistory] = {name: {"writes": []} for name in channels}
        replayed: dict[str, frozenset[str]] = {}  # For each ancestor, the channels read from it.
        unseeded = frozenset(channels)
        for ancestor_id, stored in self._stored_channels(sql, key, channels) if channels else ():
            replayed[ancestor_id] = unseeded
            if (seeded := unseeded & stored) and (seeds := self.read(sql, key.at(ancestor_id))):
                for channel in seeded:
                    histories[channel]["seed"] = seeds.checkpoint["channel_values"][channel]
            if not (unseeded := unseeded - stored):
                break
        rows = defaultdict(list)
        query = f"""SELECT checkpoint_id, {self._write_columns} FROM {self.writes_table}
                    WHERE {IN_NAMESPACE} AND channel IN ? AND checkpoint_id IN ?"""
        for ids in in_batches(list(replayed)):
            for ancestor_id, *row in sql.rows(query, *key[:2], list(channels), ids):
                if row[3] in replayed[ancestor_id]:
                    rows[ancestor_id].append(tuple(row))
        for ancestor_id in reversed(replayed):
            for write in self._load_writes(rows[ancestor_id]):
                histories[write[1]]["writes"].append(write)
        return histories

    @abstractmethod
    def _stored_channels(
        self, sql: Sql, key: CheckpointKey, channels: Collection[str]
    ) -> Iterator[tuple[str, set[str]]]:
        """Each ancestor's id, from the parent back, with those channels that have a value in it."""

    @abstractmethod
    def delete_values(self, sql: Sql, namespace: CheckpointKey, doomed_ids: list[str]) -> None:
        """Delete what only these checkpoints need, outside their rows. Call it before they go."""

    @property
    def _write_columns(self) -> str:
        return f"task_path, task_id, idx, channel, type, {self.value_column}"

    def _reading_writes(self, key: CheckpointKey) -> Statement:
        wanted, values = wanted_row(key, "checkpoint_id")
        query = f"""SELECT {self._write_columns} FROM {self.writes_table}
                    WHERE {IN_NAMESPACE} AND checkpoint_id = ({wanted})"""
        return query, (*key[:2], *values)

    def _load_writes(self, rows: Iterable[Row]) -> list[tuple[str, str, Any]]:
        """Rows of `_write_columns` as pending writes, in the order in which they are applied."""
        return [
            (task_id, channel, self.serde.loads_typed((kind, data)))
            for _, task_id, _, channel, kind, data in sorted(rows)
        ]

    def _tuple(
        self,
        key: CheckpointKey,
        parent_id: str | None,
        checkpoint: Any,
        metadata: str | bytes | None,
        writes: Iterable[Row],
    ) -> CheckpointTuple:
        return CheckpointTuple(
            config={"configurable": key._asdict()},
            checkpoint=checkpoint,
            metadata=json.loads(metadata or "{}"),
            parent_config={"configurable": key.at(parent_id)._asdict()} if parent_id else None,
            pending_writes=self._load_writes(writes),
        )


def wanted_row(key: CheckpointKey, columns: str, table: str = "checkpoints") -> Statement:
    """A query for a checkpoint's row, or for the namespace's latest if the key has no id."""
    query = f"SELECT {columns} FROM {table} WHERE {IN_NAMESPACE}"
    if key.checkpoint_id:
        return f"{query} AND checkpoint_id = ?", key
    return f"{query} ORDER BY checkpoint_id DESC LIMIT 1", key[:2]


class SqliteTables(StockTables):
    """The tables of `SqliteSaver`, in which a checkpoint is one serialised value."""

    writes_table = "writes"
    value_column = "value"
    searchable = "checkpoints"
    run_id = "CAST(json_extract(CAST(metadata AS TEXT), '$.run_id') AS TEXT)"

    def reading(self, key: CheckpointKey) -> list[Statement]:
        columns = "checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
        return [wanted_row(key, columns), self._reading_writes(key)]

    def load(self, key: CheckpointKey, answers: Sequence[list[Row]]) -> CheckpointTuple | None:
        rows, writes = answers
        if not rows:
            return None
        ((checkpoint_id, parent_id, kind, data, metadata),) = rows
        checkpoint = self.serde.loads_typed((kind, data))
        return self._tuple(key.at(checkpoint_id), parent_id, checkpoint, metadata, writes)

    def putting(self, new: NewCheckpoint) -> list[Statement]:
        columns = (*CHECKPOINT_KEY, "parent_checkpoint_id", "type", "checkpoint", "metadata")
        row = (
            *new.key,
            new.parent_id,
            *self.serde.dumps_typed(new.checkpoint),
            json.dumps(new.metadata, ensure_ascii=False).encode("utf-8", "ignore"),
        )
        return [(insertion("checkpoints", columns, CHECKPOINT_KEY, replace=True), row)]

    def _stored_channels(
        self, sql: Sql, key: CheckpointKey, channels: Collection[str]
    ) -> Iterator[tuple[str, set[str]]]:
        if child := self.read(sql, key):
            for ancestor in self.ancestors(sql, child):
                stored = ancestor.checkpoint["channel_values"].keys() & channels
                yield ancestor.config["configurable"]["checkpoint_id"], stored

    def delete_values(self, sql: Sql, namespace: CheckpointKey, doomed_ids: list[str]) -> None:
        """A checkpoint's values are all in its row."""

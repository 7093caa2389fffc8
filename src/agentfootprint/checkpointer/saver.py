"""LangGraph's checkpointer interface, over the compact store."""

import asyncio
import builtins
import json
import secrets
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Generator,
    Iterator,
    Mapping,
    Sequence,
)
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentfootprint.checkpointer import threads, writer
from agentfootprint.checkpointer.adoption import stock_threads
from agentfootprint.checkpointer.adoption.routing import Router
from agentfootprint.checkpointer.adoption.stock_postgres import PostgresTables
from agentfootprint.checkpointer.adoption.stock_tables import (
    NewCheckpoint,
    NewWrites,
    SqliteTables,
    StockTables,
)
from agentfootprint.checkpointer.databases.adopting import delete_stock_thread
from agentfootprint.checkpointer.databases.opening import Connectable
from agentfootprint.checkpointer.deltas import delta_history, needed_ancestors
from agentfootprint.checkpointer.encryption import serde_for_writing
from agentfootprint.checkpointer.search import find_keys, newest
from agentfootprint.checkpointer.serialising import dump, dump_checkpoint, load_checkpoint
from agentfootprint.checkpointer.store import CompactStore
from agentfootprint.sources.compact.keys import codec_for
from agentfootprint.sources.compact.reader import StoredCheckpoint
from agentfootprint.sources.compact.records import (
    CheckpointKey,
    SerialisedCheckpoint,
    SerialisedWrite,
)
from agentfootprint.sources.sql import Sql

if TYPE_CHECKING:
    from langgraph.checkpoint.base import DeltaChannelHistory


class CompactSaver(BaseCheckpointSaver[str]):
    """A checkpointer on SQLite or PostgreSQL that stores each piece of content once.

    One instance serves sync and async graphs, from any thread.

    Args:
        conn_string: A SQLite file, ":memory:", a PostgreSQL URL, or a psycopg pool or connection,
            sync or async, which stays the caller's to close.
        serde: LangGraph's serialiser, if not its default.
        adopt: Whether to open a database of LangGraph's own saver, and serve its threads.
        key: 32 bytes, with which channel values and writes are encrypted.
    """

    def __init__(
        self,
        conn_string: Connectable,
        *,
        serde: SerializerProtocol | None = None,
        adopt: bool = False,
        key: bytes | None = None,
    ) -> None:
        super().__init__(serde=serde)
        codec = codec_for(key)
        self._store = CompactStore(conn_string, codec, adopt=adopt)
        self._router = Router(self._store.database)

    @classmethod
    def from_conn_string(
        cls,
        conn_string: Connectable,
        *,
        serde: SerializerProtocol | None = None,
        adopt: bool = False,
        key: bytes | None = None,
    ) -> Self:
        """A saver to use in `with` or `async with`, as LangGraph's own savers are made."""
        return cls(conn_string, serde=serde, adopt=adopt, key=key)

    def setup(self) -> Awaitable[None]:
        """Connect, and create the tables. It is never needed, and may be awaited or not."""
        database = self._store.database
        if database.would_block_its_loop():
            return _WhenAwaited(partial(database.in_thread, self._store.open))
        self._store.open()
        return _WhenAwaited(partial(asyncio.sleep, 0))

    def close(self) -> None:
        """Close the connections, once the transactions that have begun are over."""
        self._store.close()

    def __enter__(self) -> Self:
        try:
            self._store.open()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """The checkpoint that `config` names, or its thread's latest if it names none."""
        key = _key_of(config)
        return _as_asked(self._from_its_home(key, partial(self._get, key)), config)

    @property
    def _stock(self) -> StockTables:
        """The stock tables of an adopted database, with this copy of the saver's serialiser."""
        return (PostgresTables if self._store.is_postgres else SqliteTables)(self.serde)

    def _from_its_home(
        self, key: CheckpointKey, from_compact: Callable[[], CheckpointTuple | None]
    ) -> CheckpointTuple | None:
        if self._store.is_adopted():
            return self._router.read(self._stock, key, from_compact)
        return from_compact()

    def _get(self, key: CheckpointKey) -> CheckpointTuple | None:
        return self._load(self._store.read(key))

    async def _aget(self, key: CheckpointKey) -> CheckpointTuple | None:
        return self._load(await self._store.aread(key))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """The checkpoints that match, newest first. `filter` applies to their metadata."""
        given = config["configurable"] if config else {}
        columns = {
            name: str(given[name]) for name in CheckpointKey._fields if given.get(name) is not None
        }
        if not columns.get("checkpoint_id"):
            columns.pop("checkpoint_id", None)
        search = (columns, filter, get_checkpoint_id(before) if before else None, limit)
        read = self._store.series()

        def find(sql: Sql) -> builtins.list[CheckpointKey]:
            keys = find_keys(sql, *search)
            if self._store.is_adopted():
                return newest(keys + find_keys(sql, *search, self._stock.searchable), limit)
            return keys

        def from_compact(key: CheckpointKey) -> CheckpointTuple | None:
            return self._load(read(key))

        # No transaction stays open, so the caller may write as it goes, or stop early.
        # A checkpoint that has been deleted since the keys were found is passed over.
        for key in self._store.transact("read", find):
            if found := self._from_its_home(key, partial(from_compact, key)):
                yield found

    def _load(self, stored: StoredCheckpoint | None) -> CheckpointTuple | None:
        if stored is None:
            return None
        (key, parent_id, metadata, value), writes = stored
        return CheckpointTuple(
            config=_config_of(key),
            checkpoint=load_checkpoint(self.serde, value),
            metadata=json.loads(metadata or b"{}"),
            parent_config=_config_of(key.at(parent_id)) if parent_id else None,
            pending_writes=[
                (write.task_id, write.channel, self.serde.loads_typed(write.value))
                for write in writes
            ],
        )

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Store a checkpoint. Only a stock thread needs `new_versions` to tell what has changed."""

        def to_compact() -> RunnableConfig:
            return self._put(self._serialise(config, checkpoint, metadata))

        if not self._store.is_adopted():
            return to_compact()
        new = _new_checkpoint(config, checkpoint, metadata, new_versions)
        self._router.write(new.key.thread_id, partial(self._stock.putting, new), to_compact)
        return _config_of(new.key)

    def _serialise(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
    ) -> SerialisedCheckpoint:
        parent = _key_of(config)
        text = json.dumps(get_checkpoint_metadata(config, metadata), ensure_ascii=False)
        serde = serde_for_writing(self.serde, self._store.codec)
        return SerialisedCheckpoint(
            parent.at(checkpoint["id"]),
            parent.checkpoint_id or None,
            text.encode("utf-8", "backslashreplace"),  # A lone surrogate becomes JSON's escape.
            dump_checkpoint(serde, checkpoint, postgres=self._store.is_postgres),
        )

    def _put(self, checkpoint: SerialisedCheckpoint) -> RunnableConfig:
        self._store.add(writer.draft_checkpoint(checkpoint, self._store.codec))
        return _config_of(checkpoint.key)

    async def _aput(self, checkpoint: SerialisedCheckpoint) -> RunnableConfig:
        await self._store.aadd(writer.draft_checkpoint(checkpoint, self._store.codec))
        return _config_of(checkpoint.key)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Store what a task wrote after the checkpoint that `config` names."""
        key = _key_of(config)

        def to_compact() -> None:
            self._put_writes(key, self._serialise_writes(writes, task_id, task_path))

        if self._store.is_adopted():
            to_stock = partial(
                self._stock.putting_writes, NewWrites(key, writes, task_id, task_path)
            )
            self._router.write(key.thread_id, to_stock, to_compact)
        else:
            to_compact()

    def _serialise_writes(
        self, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
    ) -> builtins.list[SerialisedWrite]:
        serde = serde_for_writing(self.serde, self._store.codec)
        serialised = []
        for position, (channel, value) in enumerate(writes):
            index = WRITES_IDX_MAP.get(channel, position)  # Errors and the like have fixed ones.
            serialised.append(
                SerialisedWrite(task_path, task_id, index, channel, dump(serde, value))
            )
        return serialised

    def _put_writes(self, key: CheckpointKey, writes: Sequence[SerialisedWrite]) -> None:
        drafted = writer.draft_writes(key, writes, self._store.codec)
        self._store.add(drafted, replace=_may_replace(writes))

    async def _aput_writes(self, key: CheckpointKey, writes: Sequence[SerialisedWrite]) -> None:
        drafted = writer.draft_writes(key, writes, self._store.codec)
        await self._store.aadd(drafted, replace=_may_replace(writes))

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> "Mapping[str, DeltaChannelHistory]":
        """For each DeltaChannel, its last snapshot before a checkpoint and the writes since."""
        key = _key_of(config)

        def read(sql: Sql) -> "Mapping[str, DeltaChannelHistory]":
            reader = self._store.reader(sql)
            if row := reader.find(key):
                return delta_history(reader, self.serde, row, channels)
            if self._store.is_adopted():
                return self._stock.delta_history(sql, key, channels)
            return {channel: {"writes": []} for channel in channels}

        return self._store.transact("read", read)

    def get_next_version(self, current: str | int | None, channel: None = None) -> str:
        """A channel's next version, as stock savers spell it: a count, then digits for forks."""
        count = int(str(current or 0).partition(".")[0]) + 1
        return f"{count:032}.0.{secrets.randbelow(10**16):016}"

    def delete_thread(self, thread_id: str) -> None:
        """Delete a thread, and the content that no other thread shares."""

        def delete(sql: Sql) -> None:
            threads.delete_thread(sql, str(thread_id))
            if self._store.is_adopted():
                delete_stock_thread(sql, str(thread_id))

        self._store.delete(delete)
        self._store.forget(str(thread_id))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy a thread. The copy shares the source's content."""
        source, target = str(source_thread_id), str(target_thread_id)

        def copy(sql: Sql) -> None:
            if self._store.is_adopted():
                stock_threads.copy_thread(sql, self._store.codec, source, target)
            else:
                threads.copy_thread(sql, source, target)

        # Copying takes several statements, and no writer may change the source between them.
        self._store.transact("remove", copy)

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Delete the checkpoints and writes of some runs.

        It refuses, and deletes nothing, if a remaining DeltaChannel is rebuilt from them.
        """

        def delete(sql: Sql) -> None:
            threads.delete_runs(sql, _id_list(run_ids), self._ancestor_finder(sql))
            if self._store.is_adopted():
                stock_threads.delete_runs(sql, self._stock, _id_list(run_ids))

        self._store.delete(delete)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keep only each thread's latest checkpoints or, with `strategy="delete"`, nothing.

        A thread with a DeltaChannel also keeps the checkpoints back to its last snapshot.
        """
        if strategy not in ("keep_latest", "delete"):
            raise ValueError(f"The strategy is 'keep_latest' or 'delete', not {strategy!r}.")
        for thread_id in _id_list(thread_ids):
            if strategy == "delete":
                self.delete_thread(thread_id)
            else:
                self._store.delete(partial(self._keep_latest, thread_id))

    def _keep_latest(self, thread_id: str, sql: Sql) -> None:
        threads.keep_latest(sql, thread_id, self._ancestor_finder(sql))
        if self._store.is_adopted():
            stock_threads.keep_latest(sql, self._stock, thread_id)

    def _ancestor_finder(self, sql: Sql) -> threads.FindAncestors:
        return partial(needed_ancestors, self._store.reader(sql), self.serde)

    async def __aenter__(self) -> Self:
        return await self._store.database.in_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await self._store.database.in_thread(self.close)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        key = _key_of(config)
        if await self._store.ais_adopted():
            found = await self._router.aread(self._stock, key, partial(self._aget, key))
        else:
            found = await self._aget(key)
        return _as_asked(found, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        tuples = self.list(config, filter=filter, before=before, limit=limit)
        while found := await self._store.database.in_thread(lambda: next(tuples, None)):
            yield found

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        def to_compact() -> Awaitable[RunnableConfig]:
            # Serialised here, since the loop's other tasks may change the state once we yield.
            return self._aput(self._serialise(config, checkpoint, metadata))

        if not await self._store.ais_adopted():
            return await to_compact()
        new = _new_checkpoint(config, checkpoint, metadata, new_versions)
        await self._router.awrite(new.key.thread_id, partial(self._stock.putting, new), to_compact)
        return _config_of(new.key)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        key = _key_of(config)

        def to_compact() -> Awaitable[None]:
            return self._aput_writes(key, self._serialise_writes(writes, task_id, task_path))

        if await self._store.ais_adopted():
            to_stock = partial(
                self._stock.putting_writes, NewWrites(key, writes, task_id, task_path)
            )
            await self._router.awrite(key.thread_id, to_stock, to_compact)
        else:
            await to_compact()

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> "Mapping[str, DeltaChannelHistory]":
        history = self.get_delta_channel_history
        return await self._store.database.in_thread(history, config=config, channels=channels)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._store.database.in_thread(self.delete_thread, thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._store.database.in_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._store.database.in_thread(self.delete_for_runs, run_ids)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._store.database.in_thread(self.prune, thread_ids, strategy=strategy)


class _WhenAwaited:
    """Work that is done only if it is awaited, so that `setup` suits sync and async callers."""

    def __init__(self, start: Callable[[], Awaitable[None]]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, None]:
        return self._start().__await__()


def _key_of(config: RunnableConfig) -> CheckpointKey:
    """The key that a config names. Its checkpoint id is empty if the config has none."""
    given = config["configurable"]
    namespace = given.get("checkpoint_ns") or ""
    checkpoint_id = get_checkpoint_id(config) or ""
    return CheckpointKey(str(given["thread_id"]), namespace, str(checkpoint_id))


def _config_of(key: CheckpointKey) -> RunnableConfig:
    return {"configurable": key._asdict()}


def _new_checkpoint(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    new_versions: ChannelVersions,
) -> NewCheckpoint:
    parent = _key_of(config)
    return NewCheckpoint(
        parent.at(checkpoint["id"]),
        parent.checkpoint_id or None,
        checkpoint,
        get_checkpoint_metadata(config, metadata),
        new_versions,
    )


def _as_asked(found: CheckpointTuple | None, config: RunnableConfig) -> CheckpointTuple | None:
    """A checkpoint that was asked for by id carries the caller's config, which may hold more."""
    return found._replace(config=config) if found and get_checkpoint_id(config) else found


def _may_replace(writes: Sequence[SerialisedWrite]) -> bool:
    """Whether writes replace earlier ones, as errors, interrupts and resume values do.

    A task's ordinary results are never overwritten.
    """
    return all(write.channel in WRITES_IDX_MAP for write in writes)


def _id_list(given: Sequence[str]) -> builtins.list[str]:
    if isinstance(given, str):
        raise TypeError("Give a list of ids, not one string.")
    return [str(each) for each in given]

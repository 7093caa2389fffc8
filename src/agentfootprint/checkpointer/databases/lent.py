"""The caller's own psycopg pool or connection, sync or async. It is never closed or changed."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent import futures
from contextlib import (
    contextmanager,
    suppress,
)
from typing import Any, TypeVar

import psycopg
from psycopg import conninfo, pq
from psycopg_pool import (
    AsyncConnectionPool,
    ConnectionPool,
    PoolClosed,
    PoolTimeout,
    TooManyRequests,
)

from agentfootprint.checkpointer.databases.connections import (
    Connections,
    Link,
    has_lost_primary,
    link_to,
    running_loop,
)
from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.checkpointer.databases.scripts import AnyConnection, Result, exchange
from agentfootprint.core.errors import UsageError
from agentfootprint.core.waiting import POLL_SECONDS
from agentfootprint.sources.servers.postgres.address import parse_address, parse_settings

T = TypeVar("T")

AsyncConnection = psycopg.AsyncConnection[Any]
AnyPool = ConnectionPool[Any] | AsyncConnectionPool[Any]

BUSY_WAIT_SECONDS = 5
"""How long a lone connection may stay in a transaction of the application's."""
_BUSY_PAUSE_SECONDS = 0.005
_WHERE = ("host", "port", "dbname", "user", "options")


def connections_of(given: object) -> Connections | None:
    """The caller's pool or connection as a supply of connections, or None if it is neither."""
    match given:
        case ConnectionPool():
            return _LentPool(given)
        case AsyncConnectionPool():
            return _LentAsyncPool(given)
        case psycopg.Connection():
            return _LentConnection(given)
        case psycopg.AsyncConnection():
            return _LentAsyncConnection(given)
    return None


class _Pooled(Connections):
    """What sync and async pools have in common."""

    def __init__(self, pool: AnyPool) -> None:
        self.name = _name_of_pool(pool)
        self.stale_at_most = pool.max_size

    def may_recover_from(self, error: psycopg.Error) -> bool:
        # A pool that is closed, or has waited as long as its owner allows, has the last word.
        return not isinstance(error, PoolClosed | PoolTimeout | TooManyRequests)


class _Lone(Connections):
    """What sync and async connections have in common. Only their owner can make them again."""

    def __init__(self, connection: AnyConnection) -> None:
        if connection.closed:
            raise UsageError("The psycopg connection that the checkpointer was given is closed.")
        info = connection.info
        where = {key: getattr(info, key) or None for key in _WHERE}
        self.name = parse_settings(conninfo.make_conninfo("", **where)).name

    def may_recover_from(self, error: psycopg.Error) -> bool:
        return False

    def _check_patience(self, since: float) -> None:
        if time.monotonic() - since > BUSY_WAIT_SECONDS:
            raise UsageError(
                f"The connection to {self.name} is in a transaction that the checkpointer did not "
                "begin. Commit it first, or give the checkpointer a pool."
            )


class _OnLoop(Connections):
    """Async connections. Another thread uses them by handing each step to their event loop."""

    _loop: asyncio.AbstractEventLoop | None = None

    @abstractmethod
    async def _take(self) -> AsyncConnection:
        """An idle connection, for the caller alone until it is given back."""

    @abstractmethod
    async def _give_back(self, connection: AsyncConnection) -> None: ...

    async def asend(self, script: Sequence[Statement]) -> list[Result]:
        self._note_loop()
        connection = await self._take()
        try:
            return await self._exchange(connection, script)
        finally:
            await self._give_back(connection)

    def send(self, script: Sequence[Statement]) -> list[Result]:
        return self._on_loop(self.asend(script))

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        connection = self._on_loop(self._take())
        try:
            yield Link(connection, lambda script: self._on_loop(self._exchange(connection, script)))
        finally:
            self._on_loop(self._give_back(connection))

    async def in_thread(self, function: Callable[[], T]) -> T:
        self._note_loop()
        return await super().in_thread(function)

    def would_block_its_loop(self) -> bool:
        if self._loop is None or not self._loop.is_running():
            self._note_loop()
        return self._loop is not None and self._loop is running_loop()

    async def _exchange(
        self, connection: AsyncConnection, script: Sequence[Statement]
    ) -> list[Result]:
        return await connection.wait(exchange(connection, script))

    def _note_loop(self) -> None:
        self._loop = running_loop() or self._loop

    def _on_loop(self, step: Coroutine[Any, Any, T]) -> T:
        if not self.would_block_its_loop() and (loop := self._loop) and loop.is_running():
            future = asyncio.run_coroutine_threadsafe(step, loop)
            while not loop.is_closed() and not future.done():
                futures.wait([future], POLL_SECONDS)
            if future.done():
                return future.result()
        else:
            step.close()
        raise UsageError(
            "This checkpointer has an async pool or connection, so its sync methods work only in "
            "another thread, while the event loop runs. Use the async ones, as in "
            "`await graph.ainvoke(...)` and `await graph.aget_state(...)`."
        )


class _LentPool(_Pooled):
    def __init__(self, pool: ConnectionPool[Any]) -> None:
        super().__init__(pool)
        self._pool = pool

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        connection = self._pool.getconn()
        try:
            with _dropping_if_lost(connection):
                yield link_to(connection)
        finally:
            self._pool.putconn(connection)


class _LentAsyncPool(_Pooled, _OnLoop):
    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        super().__init__(pool)
        self._pool = pool
        self._note_loop()

    async def _take(self) -> AsyncConnection:
        connection: AsyncConnection = await self._pool.getconn()
        return connection

    async def _give_back(self, connection: AsyncConnection) -> None:
        await self._pool.putconn(connection)

    async def _exchange(
        self, connection: AsyncConnection, script: Sequence[Statement]
    ) -> list[Result]:
        with _dropping_if_lost(connection):
            return await super()._exchange(connection, script)


class _LentConnection(_Lone):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__(connection)
        self._connection = connection

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        since = time.monotonic()
        while True:
            # Its cursors take this lock too, so the application's queries wait for their turn.
            with self._connection.lock:
                if _is_free(self._connection):
                    yield link_to(self._connection)
                    return
            self._check_patience(since)
            time.sleep(_BUSY_PAUSE_SECONDS)


class _LentAsyncConnection(_Lone, _OnLoop):
    def __init__(self, connection: AsyncConnection) -> None:
        super().__init__(connection)
        self._connection = connection
        self._note_loop()

    async def _take(self) -> AsyncConnection:
        connection, since = self._connection, time.monotonic()
        while True:
            await connection.lock.acquire()
            if _is_free(connection):
                return connection
            connection.lock.release()
            self._check_patience(since)
            await asyncio.sleep(_BUSY_PAUSE_SECONDS)

    async def _give_back(self, connection: AsyncConnection) -> None:
        connection.lock.release()


@contextmanager
def _dropping_if_lost(pooled: AnyConnection) -> Iterator[None]:
    """Close a pool's connection that has lost the primary, so that the pool replaces it."""
    try:
        yield
    except psycopg.Error as error:
        if has_lost_primary(error):
            pooled.pgconn.finish()
        raise


def _is_free(connection: AnyConnection) -> bool:
    """Whether the application has no transaction open on it.

    A checkpoint that joined that transaction would be reported as saved before it was, and would
    keep the store's lock for as long as the application liked.
    """
    if connection.closed:
        return True  # Using it says so.
    link = connection.pgconn
    return link.transaction_status == pq.TransactionStatus.IDLE and not link.pipeline_status


def _name_of_pool(pool: AnyPool) -> str:
    """The URL of the pool's database, or the pool's own name if a function gives its settings."""
    keywords = pool.kwargs or {}
    if isinstance(pool.conninfo, str) and isinstance(keywords, dict):
        where = {key: keywords[key] for key in _WHERE if key in keywords}
        if pool.conninfo or where:
            with suppress(UsageError, psycopg.Error):  # The pool reports it, when it connects.
                given = parse_address(pool.conninfo).name if pool.conninfo else ""
                return parse_address(conninfo.make_conninfo(given, **where)).name
    return f"the database of the pool {pool.name!r}"

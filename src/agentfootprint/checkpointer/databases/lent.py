"""The caller's own psycopg pool or connection, sync or async. It is never closed or changed."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from typing import Any, TypeVar

import psycopg
from psycopg import conninfo, pq
from psycopg_pool import AsyncConnectionPool, ConnectionPool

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
        return not type(error).__module__.startswith("psycopg_pool")


class _Lone(Connections):
    """What sync and async connections have in common. Only their owner can make them again."""

    def __init__(self, connection: AnyConnection) -> None:
        if connection.closed:
            raise UsageError("The psycopg connection that the checkpointer was given is closed.")
        info = connection.info
        where = {key: getattr(info, key) or None for key in _WHERE}
        self.name = parse_settings(conninfo.make_conninfo(**where)).name

    def may_recover_from(self, error: psycopg.Error) -> bool:
        return False

    def _is_free(self, connection: AnyConnection, since: float) -> bool:
        """Whether the application has no transaction open on it. Raises once it has had its time.

        A checkpoint that joined that transaction would be reported as saved before it was, and
        would keep the store's lock for as long as the application liked.
        """
        link = connection.pgconn
        is_idle = link.transaction_status == pq.TransactionStatus.IDLE and not link.pipeline_status
        if is_idle or connection.closed:
            return True
        if time.monotonic() - since > BUSY_WAIT_SECONDS:
            raise UsageError(
                f"The connection to {self.name} is in a transaction that the checkpointer did not "
                "begin. Commit it first, or give the checkpointer a pool."
            )
        return False


class _OnLoop(Connections):
    """Async connections. Another thread uses them by handing each step to their event loop."""

    _loop: asyncio.AbstractEventLoop | None = None

    @abstractmethod
    def _aborrow(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """An idle connection, for this task alone."""

    async def asend(self, script: Sequence[Statement]) -> list[Result]:
        self.note_loop()
        async with self._aborrow() as connection:
            return await connection.wait(exchange(connection, script))

    def send(self, script: Sequence[Statement]) -> list[Result]:
        return self._on_loop(self.asend(script))

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        stack = AsyncExitStack()
        connection = self._on_loop(stack.enter_async_context(self._aborrow()))

        def send(script: Sequence[Statement]) -> list[Result]:
            return self._on_loop(connection.wait(exchange(connection, script)))

        try:
            yield Link(connection, send)
        except BaseException as error:
            self._on_loop(stack.__aexit__(type(error), error, error.__traceback__))
            raise
        self._on_loop(stack.aclose())

    def note_loop(self) -> None:
        self._loop = running_loop() or self._loop

    def would_block_its_loop(self) -> bool:
        if self._loop is None or not self._loop.is_running():
            self.note_loop()
        return self._loop is not None and self._loop is running_loop()

    def _on_loop(self, step: Coroutine[Any, Any, T]) -> T:
        if self.would_block_its_loop() or self._loop is None or not self._loop.is_running():
            step.close()
            raise UsageError(
                "This checkpointer has an async pool or connection, so its sync methods work only "
                "in another thread, while the event loop runs. Use the async ones, as in "
                "`await graph.ainvoke(...)` and `await graph.aget_state(...)`."
            )
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()


class _LentPool(_Pooled):
    def __init__(self, pool: ConnectionPool[Any]) -> None:
        super().__init__(pool)
        self._pool = pool

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        connection = self._pool.getconn()
        try:
            yield link_to(connection)
        except psycopg.Error as error:
            if has_lost_primary(error):
                connection.pgconn.finish()  # So that the pool replaces it.
            raise
        finally:
            self._pool.putconn(connection)


class _LentAsyncPool(_Pooled, _OnLoop):
    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        super().__init__(pool)
        self._pool = pool
        self.note_loop()

    @asynccontextmanager
    async def _aborrow(self) -> AsyncIterator[AsyncConnection]:
        connection = await self._pool.getconn()
        try:
            yield connection
        except psycopg.Error as error:
            if has_lost_primary(error):
                connection.pgconn.finish()  # So that the pool replaces it.
            raise
        finally:
            await self._pool.putconn(connection)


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
                if self._is_free(self._connection, since):
                    yield link_to(self._connection)
                    return
            time.sleep(_BUSY_PAUSE_SECONDS)


class _LentAsyncConnection(_Lone, _OnLoop):
    def __init__(self, connection: AsyncConnection) -> None:
        super().__init__(connection)
        self._connection = connection
        self.note_loop()

    @asynccontextmanager
    async def _aborrow(self) -> AsyncIterator[AsyncConnection]:
        since = time.monotonic()
        while True:
            async with self._connection.lock:
                if self._is_free(self._connection, since):
                    yield self._connection
                    return
            await asyncio.sleep(_BUSY_PAUSE_SECONDS)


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

"""The connections that the saver makes for itself, from a connection string."""

import asyncio
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import psycopg
from psycopg import waiting
from psycopg_pool import ConnectionPool, PoolTimeout

from agentfootprint.checkpointer.databases.connections import (
    Connections,
    Link,
    has_lost_primary,
    link_to,
    running_loop,
)
from agentfootprint.checkpointer.databases.connector import Connector
from agentfootprint.checkpointer.databases.database import Statement, closed_error, wait_for_turn
from agentfootprint.checkpointer.databases.scripts import Result, exchange
from agentfootprint.sources.servers.postgres.address import PostgresAddress

Connection = psycopg.Connection[Any]
Pool = ConnectionPool[Connection]

MOST_CONNECTIONS = 16
# One is kept back, or a sync call on a loop's own thread could wait for that loop's tasks for ever.
_MOST_FOR_A_LOOP = MOST_CONNECTIONS - 1
_QUEUE_SECONDS = 2
_NO_WAIT = 0.001  # A pool takes a timeout of 0 to mean that time is already up.


class _Generation:
    """A pool, from its first connection until one of its connections loses the primary."""

    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self.process = os.getpid()
        self.in_use: set[Connection] = set()
        self.pool: Pool = ConnectionPool(
            connection_class=cast(type[Connection], connector),
            min_size=1,
            max_size=MOST_CONNECTIONS,
            name="agentfootprint",
            open=True,
        )
        self.pool.wait()  # It would otherwise grow, on finding its first connection not yet filed.
        self.close = weakref.finalize(self, _close_pool, self.pool, self.process)
        self._is_retired = False

    def retire(self) -> None:
        """Close the pool in the background, since its workers may be waiting for a dead server."""
        if not self._is_retired:
            self._is_retired = True
            threading.Thread(target=self.close, name="agentfootprint-close", daemon=True).start()

    @property
    def is_usable(self) -> bool:
        """False once closed, and after a fork, where the connections are still the parent's."""
        return not self._is_retired and not self.pool.closed and self.process == os.getpid()


def _close_pool(pool: Pool, process: int) -> None:
    if process == os.getpid():
        pool.close()


class OwnPool(Connections):
    """One psycopg pool that serves threads and event loops alike.

    A connection belongs to no loop, so an application may start and end as many as it likes. When
    one connection loses the primary the others have too, so the whole pool is replaced.
    """

    def __init__(self, address: PostgresAddress) -> None:
        self.name = address.name
        self._address = address
        self._generation: _Generation | None = None
        self._replacing = threading.Lock()
        self._last_failure: psycopg.Error | None = None
        self._is_closed = False
        self._this_thread = threading.local()

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        generation, connection = self._take()
        with self._giving_back(generation, connection):
            yield link_to(connection)

    async def asend(self, script: Sequence[Statement]) -> list[Result]:
        if sys.platform == "win32":  # Its default event loop cannot watch libpq's socket.
            return await super().asend(script)
        # A connection that was left in the middle of a script could not be used again.
        return await asyncio.shield(self._send_on_loop(script))

    async def _send_on_loop(self, script: Sequence[Statement]) -> list[Result]:
        async with self._places_of_this_loop():
            taken = self._take_if_idle()
            if taken is None:  # A connection must first be made, or come free.
                return await super().asend(script)
            generation, connection = taken
            with self._giving_back(generation, connection):
                socket = connection.pgconn.socket
                return await waiting.wait_async(exchange(connection, script), socket, interval=1)

    def may_recover_from(self, error: psycopg.Error) -> bool:
        # An address that has never worked is more likely wrong than down.
        return self._generation is not None

    def close(self) -> None:
        self._is_closed = True
        wait = wait_for_turn(self.name)
        with self._replacing:
            generation = self._generation
        if generation is None or generation.process != os.getpid():
            return
        generation.close()  # The pool closes each connection that is in use when it comes back.
        # An event loop's tasks could not finish while its own thread waited for them.
        while generation.in_use and running_loop() is None:
            wait.pause(0.005)

    def _places_of_this_loop(self) -> asyncio.Semaphore:
        """Where a loop's tasks queue, since the pool's own queue would block the loop."""
        loop, local = asyncio.get_running_loop(), self._this_thread
        if getattr(local, "loop", None) is not loop:
            local.loop, local.places = loop, asyncio.Semaphore(_MOST_FOR_A_LOOP)
        return cast(asyncio.Semaphore, local.places)

    def _current(self) -> _Generation:
        """The pool, after replacing it if need be. One thread connects, on behalf of all."""
        failure_before = self._last_failure
        with self._replacing:
            if self._is_closed:
                raise closed_error(self.name)
            last = self._generation
            if last and last.is_usable:
                return last
            if self._last_failure and self._last_failure is not failure_before:
                raise self._last_failure  # Each waiting thread would add a timeout of its own.
            try:
                needs_primary = last is not None and last.connector.needs_primary
                connector = Connector(self._address, needs_primary=needs_primary)
            except psycopg.Error as error:
                self._last_failure = error
                raise
            self._generation = _Generation(connector)
            return self._generation

    def _take(self) -> tuple[_Generation, Connection]:
        generation, wait = self._current(), wait_for_turn(self.name)
        while True:
            with suppress(PoolTimeout):
                return generation, generation.pool.getconn(_QUEUE_SECONDS)
            if generation.connector.failure and not generation.in_use:
                generation.retire()
                raise generation.connector.failure
            wait.check()

    def _take_if_idle(self) -> tuple[_Generation, Connection] | None:
        generation = self._generation
        if generation and generation.is_usable and generation.pool.get_stats()["pool_available"]:
            with suppress(PoolTimeout):
                return generation, generation.pool.getconn(_NO_WAIT)
        return None

    @contextmanager
    def _giving_back(self, generation: _Generation, connection: Connection) -> Iterator[None]:
        generation.in_use.add(connection)
        try:
            yield
        except psycopg.Error as error:
            if has_lost_primary(error):
                generation.retire()
            raise
        finally:
            generation.pool.putconn(connection)
            generation.in_use.discard(connection)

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
from psycopg import conninfo, waiting
from psycopg_pool import ConnectionPool, PoolTimeout

from agentfootprint.checkpointer.databases.connections import (
    Connections,
    Link,
    has_lost_primary,
    link_to,
    running_loop,
)
from agentfootprint.checkpointer.databases.database import Statement, closed_error, wait_for_turn
from agentfootprint.checkpointer.databases.scripts import Result, exchange
from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.servers.postgres.snapshot import open_connection

Connection = psycopg.Connection[Any]
Pool = ConnectionPool[Connection]

MOST_CONNECTIONS = 16
# One is kept back, or a sync call on a loop's own thread could wait for that loop's tasks for ever.
_MOST_FOR_A_LOOP = MOST_CONNECTIONS - 1
_QUEUE_SECONDS = 2
_NO_WAIT = 0.001  # A pool takes a timeout of 0 to mean that time is already up.


class _Connector:
    """Makes a pool's connections, in the place of its `connection_class`.

    A pool connects in the background, and only logs why it cannot. So the first connection is made
    at once, where a wrong password raises, and a later failure is kept for those who wait.
    """

    def __init__(self, address: PostgresAddress, *, must_be_writable: bool) -> None:
        self._address = address
        self._wanted: dict[str, str] = {}
        self.failure: psycopg.Error | None = None
        self.found_primary = False
        self._ready = [self._connect_first(must_be_writable)]

    def _connect_first(self, must_be_writable: bool) -> Connection:
        """Connect. Among several hosts choose the primary, unless the user says how to choose."""
        settings = conninfo.conninfo_to_dict(self._address.url)
        hosts = settings.get("hostaddr") or settings.get("host") or os.environ.get("PGHOST", "")
        if "," in str(hosts) and "PGTARGETSESSIONATTRS" not in os.environ:
            self._wanted = {"target_session_attrs": "read-write"}
            try:
                connection = self._open()
            except psycopg.OperationalError:
                if must_be_writable:
                    raise
                self._wanted = {}  # They may all be replicas, for a saver that only reads.
            else:
                self.found_primary = True
                return connection
        return self._open()

    def _open(self) -> Connection:
        return open_connection(psycopg.Connection, self._address, **self._wanted)

    def connect(self, *_: object, **__: object) -> Connection:
        with suppress(IndexError):
            return self._ready.pop()
        try:
            connection = self._open()
        except psycopg.Error as error:
            self.failure = error
            raise
        self.failure = None
        return connection


class _Generation:
    """A pool, from its first connection until one of its connections loses the primary."""

    def __init__(self, connector: _Connector) -> None:
        self.connector = connector
        self.process = os.getpid()
        self.pool: Pool = ConnectionPool(
            connection_class=cast(type[Connection], connector),
            min_size=1,
            max_size=MOST_CONNECTIONS,
            name="agentfootprint",
            open=True,
        )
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
        self._lent: set[Connection] = set()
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
        while self._lent and running_loop() is None:  # A loop's tasks cannot finish while it waits.
            wait.pause(0.005)

    def _places_of_this_loop(self) -> asyncio.Semaphore:
        """Where a loop's tasks queue, since the pool's own queue would block the loop."""
        loop, local = asyncio.get_running_loop(), self._this_thread
        if getattr(local, "loop", None) is not loop:
            local.loop, local.places = loop, asyncio.Semaphore(_MOST_FOR_A_LOOP)
        return cast(asyncio.Semaphore, local.places)

    def _current(self) -> _Generation:
        with self._replacing:
            if self._is_closed:
                raise closed_error(self.name)
            last = self._generation
            if last and last.is_usable:
                return last
            had_primary = last is not None and last.connector.found_primary
            self._generation = _Generation(_Connector(self._address, must_be_writable=had_primary))
            return self._generation

    def _take(self) -> tuple[_Generation, Connection]:
        generation, wait = self._current(), wait_for_turn(self.name)
        while True:
            with suppress(PoolTimeout):
                return generation, generation.pool.getconn(_QUEUE_SECONDS)
            if generation.connector.failure and not self._lent:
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
        self._lent.add(connection)
        try:
            yield
        except psycopg.Error as error:
            if has_lost_primary(error):
                generation.retire()
            raise
        finally:
            generation.pool.putconn(connection)
            self._lent.discard(connection)

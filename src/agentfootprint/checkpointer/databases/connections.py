"""Where PostgreSQL connections come from: our own pool, or what the caller lends."""

import asyncio
import contextvars
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, TypeVar

import psycopg
from psycopg import errors

from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.checkpointer.databases.scripts import AnyConnection, Result, exchange

T = TypeVar("T")

_MOST_THREADS = 32


class Link(NamedTuple):
    """A connection that one thread has to itself, and how that thread sends it a script."""

    connection: AnyConnection
    send: Callable[[Sequence[Statement]], list[Result]]


class Connections(ABC):
    """A supply of connections to one database. It drops those that have lost the primary."""

    name: str
    """How messages name the database. It never shows a password."""

    stale_at_most = 1
    """How many attempts may fail on old connections before one gets a new connection."""

    _threads: ThreadPoolExecutor | None = None
    _process = 0

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Link]:
        """An idle connection, which must be idle again when the block ends."""

    def send(self, script: Sequence[Statement]) -> list[Result]:
        with self.borrow() as link:
            return link.send(script)

    async def asend(self, script: Sequence[Statement]) -> list[Result]:
        return await self.in_thread(partial(self.send, script))

    @abstractmethod
    def may_recover_from(self, error: psycopg.Error) -> bool:
        """Whether another connection might succeed, where `has_lost_primary(error)`."""

    async def in_thread(self, function: Callable[[], T]) -> T:
        """Call a function that borrows connections, without blocking the event loop.

        The threads are our own. During an outage they all wait, and the loop's threads must stay
        free: for the application, and for an async pool to look up its server's name.
        """
        if self._threads is None or self._process != os.getpid():  # A fork inherits no threads.
            self._process = os.getpid()
            self._threads = ThreadPoolExecutor(_MOST_THREADS, "agentfootprint")
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        return await loop.run_in_executor(self._threads, context.run, function)

    def would_block_its_loop(self) -> bool:
        return False

    def close(self) -> None:  # noqa: B027
        """Close the connections, if they are ours."""


def link_to(connection: psycopg.Connection[object]) -> Link:
    return Link(connection, lambda script: connection.wait(exchange(connection, script)))


def has_lost_primary(error: BaseException) -> bool:
    """Whether the connection is gone, or leads to a server that has stopped taking writes."""
    if not isinstance(error, psycopg.Error):
        return False
    if not error.sqlstate:
        return isinstance(error, psycopg.OperationalError)
    # Class 08 is for connections, and poolers use it too. 57P is for a server that shuts down.
    is_gone = error.sqlstate.startswith(("08", "57P"))
    return is_gone or isinstance(error, errors.ReadOnlySqlTransaction)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None

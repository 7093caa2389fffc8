"""Where PostgreSQL connections come from: our own pool, or what the caller lends."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeVar

import psycopg
from psycopg import errors

from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.checkpointer.databases.scripts import AnyConnection, Result, exchange

T = TypeVar("T")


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

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Link]:
        """An idle connection, which must be idle again when the block ends."""

    def send(self, script: Sequence[Statement]) -> list[Result]:
        with self.borrow() as link:
            return link.send(script)

    async def asend(self, script: Sequence[Statement]) -> list[Result]:
        return await asyncio.to_thread(self.send, script)

    @abstractmethod
    def may_recover_from(self, error: psycopg.Error) -> bool:
        """Whether another connection might succeed, where `has_lost_primary(error)`."""

    async def in_thread(self, function: Callable[[], T]) -> T:
        """Call a function that borrows connections, without blocking the event loop."""
        return await asyncio.to_thread(function)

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

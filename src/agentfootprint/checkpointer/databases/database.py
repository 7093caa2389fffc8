"""A checkpoint database, as the saver uses it from any thread or event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, ParamSpec, TypeVar

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.waiting import Wait
from agentfootprint.sources.sql import Row, Sql

P = ParamSpec("P")
T = TypeVar("T")

Access = Literal["read", "add", "remove"]
"""What a transaction may do.

Transactions that "add" may run side by side. One that may "remove" keeps all other writers out.
"""

Statement = tuple[str, Sequence[object]]
"""A query, marked as `Sql` describes, and its values."""


class Frequent(str):
    """A query that every turn sends, so it pays to prepare. Its only lists are lists of bytes."""

    __slots__ = ()


LOCK_WAIT_SECONDS = 60
_TURN_WAIT_SECONDS = 600  # Longer, since each thread that is ahead may wait for a lock.


class RetryableError(FootprintError):
    """A transaction broke a constraint because of what another writer did, and was rolled back.

    For example, that writer stored the same content in other pieces. Look again, and try again.
    """


class CheckpointDatabase(ABC):
    """Transactions on one database. Subclasses say how to connect, lock and explain errors."""

    is_postgres = False

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def transaction(self, access: Access) -> AbstractContextManager[Sql]:
        """A transaction that commits when the block ends, and rolls back if it raises.

        A thread gets the same `Sql` each time, so what it has built on one serves in the next.
        """

    def transact(self, access: Access, work: Callable[[Sql], T]) -> T:
        """Do `work` in a transaction, and again from the start if the connection is lost.

        The lost attempt may have been committed, so doing the work twice must be harmless.
        """
        with self.transaction(access) as sql:
            return work(sql)

    def run(self, access: Access, script: Sequence[Statement]) -> list[list[Row]]:
        """Run statements as one transaction, in one round trip, and give the rows of each.

        It is repeated as `transact` is.
        """
        return self.transact(access, lambda sql: [sql.rows(q, *values) for q, values in script])

    async def arun(self, access: Access, script: Sequence[Statement]) -> list[list[Row]]:
        """`run`, without blocking the event loop."""
        return await self.in_thread(self.run, access, script)

    async def in_thread(self, function: Callable[P, T], /, *args: P.args, **named: P.kwargs) -> T:
        """Call a function that uses this database, without blocking the event loop."""
        return await asyncio.to_thread(function, *args, **named)

    def would_block_its_loop(self) -> bool:
        """Whether this thread runs the event loop that the connections need, and so cannot wait."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Close our own connections, once the transactions that have begun are over."""

    @abstractmethod
    def is_stock(self) -> bool:
        """Whether it has LangGraph's own tables and none of ours. Asking changes nothing."""

    @abstractmethod
    def settle(self) -> None:
        """Make the settings that last. Call it only once the database is known to be ours."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """Remove the database's own copies of deleted rows. Call it after the commit."""


def wait_for_lock(name: str) -> Wait:
    return Wait(f"another connection's lock on {name}", LOCK_WAIT_SECONDS)


def wait_for_turn(name: str) -> Wait:
    return Wait(f"this process's other threads to finish with {name}", _TURN_WAIT_SECONDS)


def closed_error(name: str) -> FootprintError:
    return FootprintError(f"The checkpointer on {name} is closed.")

"""Sending each read and write to the home of its thread.

A process guesses the home from what it saw last. The database checks the guess in the same round
trip, so a wrong one costs another trip and never gives a stale state.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import cycle, islice

from langgraph.checkpoint.base import CheckpointTuple

from agentfootprint.checkpointer.adoption.stock_tables import StockTables, wanted_row
from agentfootprint.checkpointer.databases.adopting import is_wrong_home
from agentfootprint.checkpointer.databases.database import (
    CheckpointDatabase,
    RetryableError,
    Statement,
)
from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.compact.homes import NEW_THREADS_HOME, Home, has_rows, in_both_homes
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Row

_MOST_ATTEMPTS = 8  # Each after the second means that the thread has moved again.
_MOST_GUESSES = 100_000


class Router:
    """Reads and writes the threads of an adopted database.

    Each method takes the work for the compact tables as a function, and calls it if it is needed.
    """

    def __init__(self, database: CheckpointDatabase) -> None:
        self._database = database
        self._in_stock = has_rows("stock", "?", is_postgres=database.is_postgres)
        self._in_compact = has_rows("compact", "?", is_postgres=database.is_postgres)
        self._usual_home: Home = "stock"
        """Where new threads went, when a read last saw the setting."""
        self._other_homes: dict[str, Home] = {}
        """The threads that were last seen elsewhere."""

    def read(
        self, stock: StockTables, key: CheckpointKey, compact: Callable[[], CheckpointTuple | None]
    ) -> CheckpointTuple | None:
        """The checkpoint at a key.

        That the compact tables lack it proves nothing, since the thread may move at any moment.
        So only a read of the stock tables, whose snapshot covers both homes, may answer None.
        """
        for home in self._homes_to_try(key.thread_id):
            if home == "stock":
                whereabouts, *answers = self._database.run("read", self._reading(stock, key))
                if not self._is_elsewhere(key, whereabouts):
                    return stock.load(key, answers)
            elif found := compact():
                return found
        raise _keeps_moving(key.thread_id)

    async def aread(
        self,
        stock: StockTables,
        key: CheckpointKey,
        compact: Callable[[], Awaitable[CheckpointTuple | None]],
    ) -> CheckpointTuple | None:
        for home in self._homes_to_try(key.thread_id):
            if home == "stock":
                whereabouts, *answers = await self._database.arun("read", self._reading(stock, key))
                if not self._is_elsewhere(key, whereabouts):
                    return stock.load(key, answers)
            elif found := await compact():
                return found
        raise _keeps_moving(key.thread_id)

    def write(
        self, thread_id: str, stock: Callable[[], list[Statement]], compact: Callable[[], object]
    ) -> None:
        """Write to a thread, with the statements that `stock` gives or by calling `compact`."""
        for home in self._homes_to_try(thread_id):
            try:
                if home == "stock":
                    self._database.run("add", [self._guard(thread_id), *stock()])
                else:
                    compact()
                return
            except FootprintError as error:
                if not _was_refused(error, home):
                    raise
        raise _keeps_moving(thread_id)

    async def awrite(
        self,
        thread_id: str,
        stock: Callable[[], list[Statement]],
        compact: Callable[[], Awaitable[object]],
    ) -> None:
        for home in self._homes_to_try(thread_id):
            try:
                if home == "stock":
                    await self._database.arun("add", [self._guard(thread_id), *stock()])
                else:
                    await compact()
                return
            except FootprintError as error:
                if not _was_refused(error, home):
                    raise
        raise _keeps_moving(thread_id)

    def _homes_to_try(self, thread_id: str) -> Iterator[Home]:
        """The two homes by turns, the likelier first. The last one that is taken is remembered."""
        first = self._other_homes.get(thread_id, self._usual_home)
        homes: list[Home] = [first, "compact" if first == "stock" else "stock"]
        for home in islice(cycle(homes), _MOST_ATTEMPTS):
            self._remember(thread_id, home)
            yield home

    def _remember(self, thread_id: str, home: Home) -> None:
        if home == self._usual_home:
            self._other_homes.pop(thread_id, None)
            return
        if len(self._other_homes) >= _MOST_GUESSES:
            self._other_homes.clear()
        self._other_homes[thread_id] = home

    def _reading(self, stock: StockTables, key: CheckpointKey) -> Sequence[Statement]:
        """A query for the thread's whereabouts, and then those for the stock checkpoint."""
        compact_row, values = wanted_row(key, "1", "compact_checkpoints")
        query = f"""SELECT EXISTS ({compact_row}), {self._in_compact}, {self._in_stock},
                           {NEW_THREADS_HOME}"""
        return [(query, (*values, *[key.thread_id] * 4)), *stock.reading(key)]

    def _is_elsewhere(self, key: CheckpointKey, whereabouts: list[Row]) -> bool:
        """Note the thread's whereabouts, and say if the compact tables have the checkpoint."""
        ((has_checkpoint, in_compact, in_stock, self._usual_home),) = whereabouts
        if in_compact and in_stock:
            raise in_both_homes(key.thread_id)
        home: Home = "compact" if in_compact else "stock" if in_stock else self._usual_home
        self._remember(key.thread_id, home)
        return bool(has_checkpoint)

    def _guard(self, thread_id: str) -> Statement:
        """A statement that fails if the thread is new, and new threads go to the compact tables.

        The triggers would let it into the stock tables, for the sake of the stock saver.
        """
        query = f"""INSERT INTO compact_content (digest) SELECT NULL
                    WHERE {NEW_THREADS_HOME} = 'compact' AND NOT {self._in_stock}"""
        return query, (thread_id, thread_id)


def _was_refused(error: FootprintError, home: Home) -> bool:
    """Whether a write was turned away by a trigger, or by the guard, which breaks a constraint."""
    return is_wrong_home(error) or (home == "stock" and isinstance(error, RetryableError))


def _keeps_moving(thread_id: str) -> FootprintError:
    return FootprintError(
        f"Thread {thread_id!r} keeps moving between the stock and the compact tables. "
        "Are two migrations running, in opposite directions?"
    )

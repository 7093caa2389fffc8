"""The store in PostgreSQL.

No lock or setting outlasts a transaction, and statements are prepared only on a direct connection.
So it works behind a pooler in transaction mode.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import ParamSpec, TypeVar

import psycopg
from psycopg import pq

from agentfootprint.checkpointer.databases.batching import BatchingSql
from agentfootprint.checkpointer.databases.connections import Connections, Link
from agentfootprint.checkpointer.databases.database import (
    LOCK_WAIT_SECONDS,
    Access,
    CheckpointDatabase,
    Frequent,
    Statement,
    closed_error,
)
from agentfootprint.checkpointer.databases.retrying import Attempts, explain
from agentfootprint.checkpointer.databases.schema import LOCK_CLASS, is_only_stock
from agentfootprint.checkpointer.databases.scripts import Result
from agentfootprint.core.waiting import POLL_SECONDS
from agentfootprint.sources.servers.postgres.snapshot import lock_timeout
from agentfootprint.sources.sql import Row, Sql

P = ParamSpec("P")
T = TypeVar("T")

_LOCK = f"{LOCK_CLASS}, coalesce(hashtext(current_schema()), 0)"
_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# Writers must see what the lock's last holder did, whatever the server's default isolation.
_WRITE = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
# The store's own lock is asked for in short attempts, so that the wait can be announced.
_SHORT_TIMEOUT, _LONG_TIMEOUT = lock_timeout(POLL_SECONDS), lock_timeout(LOCK_WAIT_SECONDS)
# Every write takes this one, so the lock and both timeouts are one statement, which gives no row.
# CASE is what fixes their order.
_SHARE_LOCK = Frequent(f"""SELECT 1 WHERE CASE
    WHEN set_config('lock_timeout', '{POLL_SECONDS}s', true) IS NULL THEN true
    WHEN pg_advisory_xact_lock_shared({_LOCK}) IS NULL THEN true
    ELSE set_config('lock_timeout', '{LOCK_WAIT_SECONDS}s', true) IS NULL END""")
_FIRST_QUERIES: dict[Access, list[str]] = {
    "read": [_READ, _LONG_TIMEOUT],
    "add": [_WRITE, _SHARE_LOCK],
    "remove": [_WRITE, _SHORT_TIMEOUT, f"SELECT pg_advisory_xact_lock({_LOCK})", _LONG_TIMEOUT],
}
_OPENING: dict[Access, list[Statement]] = {
    access: [(query, ()) for query in queries] for access, queries in _FIRST_QUERIES.items()
}
_BEGIN: Statement = ("BEGIN", ())
_OPEN_STATES = (pq.TransactionStatus.INTRANS, pq.TransactionStatus.INERROR)


class _Spare(threading.local):
    """Each thread's `Sql` between its transactions. There are several if it has nested them."""

    def __init__(self) -> None:
        self.sqls: list[BatchingSql] = []


class PostgresDatabase(CheckpointDatabase):
    """One schema of a PostgreSQL database.

    An advisory lock orders its writers. Those who add share the lock, and one who removes takes it
    alone, so that no piece is deleted while another writer counts on it.
    """

    is_postgres = True

    def __init__(self, connections: Connections) -> None:
        super().__init__(connections.name)
        self._connections = connections
        self._spare = _Spare()
        self._is_closed = False

    @contextmanager
    def transaction(self, access: Access) -> Iterator[Sql]:
        """A transaction whose beginning alone is repeated, since the block cannot be."""

        def begin() -> Sql:
            return stack.enter_context(self._one_attempt(access, begin_at_once=True))

        try:
            with ExitStack() as stack:
                yield self._repeating(begin)
        except psycopg.Error as error:
            raise explain(error, self.name) from error

    def transact(self, access: Access, work: Callable[[Sql], T]) -> T:
        def attempt() -> T:
            with self._one_attempt(access, begin_at_once=False) as sql:
                return work(sql)

        return self._repeating(attempt)

    def run(self, access: Access, script: Sequence[Statement]) -> list[list[Row]]:
        opening = _OPENING[access]
        results = self._repeating(lambda: self._connections.send([*opening, *script]))
        return [result.rows for result in results[len(opening) :]]

    async def arun(self, access: Access, script: Sequence[Statement]) -> list[list[Row]]:
        opening, attempts = _OPENING[access], Attempts(self._connections)
        while not self._is_closed:
            try:
                results = await self._connections.asend([*opening, *script])
            except psycopg.Error as error:
                await asyncio.sleep(attempts.pause_after(error))
            else:
                return [result.rows for result in results[len(opening) :]]
        raise closed_error(self.name)

    async def in_thread(self, function: Callable[P, T], /, *args: P.args, **named: P.kwargs) -> T:
        return await self._connections.in_thread(partial(function, *args, **named))

    def would_block_its_loop(self) -> bool:
        return self._connections.would_block_its_loop()

    def close(self) -> None:
        self._is_closed = True
        self._connections.close()

    def is_stock(self) -> bool:
        return self.transact("read", is_only_stock)

    def settle(self) -> None:
        """The server needs no settings."""

    def erase_deleted(self) -> None:
        """The server's vacuum erases deleted rows, in its own time."""

    def _repeating(self, attempt: Callable[[], T]) -> T:
        attempts = Attempts(self._connections)
        while not self._is_closed:
            try:
                return attempt()
            except psycopg.Error as error:
                time.sleep(attempts.pause_after(error))
        raise closed_error(self.name)

    @contextmanager
    def _one_attempt(self, access: Access, *, begin_at_once: bool) -> Iterator[Sql]:
        """A transaction on one connection. Its opening may wait to go with its first statements."""
        with self._connections.borrow() as link:
            sql = self._spare.sqls.pop() if self._spare.sqls else BatchingSql()
            unsent = [_BEGIN, *_OPENING[access]]

            def send(script: Sequence[Statement]) -> list[Result]:
                opening = unsent.copy()
                unsent.clear()
                return link.send([*opening, *script])[len(opening) :]

            try:
                if begin_at_once:
                    send([])
                with sql.sending_by(send):
                    yield sql
                    sql.commit()
            except BaseException:
                _roll_back(link)
                raise
            finally:
                self._spare.sqls.append(sql)


def _roll_back(link: Link) -> None:
    if link.connection.pgconn.transaction_status in _OPEN_STATES:
        with suppress(psycopg.Error):  # A lost connection must not hide why it was lost.
            link.send([("ROLLBACK", ())])

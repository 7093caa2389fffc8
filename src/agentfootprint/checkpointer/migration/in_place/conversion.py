"""The two sets of tables in a database that is converted in place."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from agentfootprint.checkpointer.content import release
from agentfootprint.checkpointer.databases.adopting import moving
from agentfootprint.checkpointer.databases.database import CheckpointDatabase
from agentfootprint.checkpointer.migration.inspection import (
    compact_layout,
    stock_layout,
    target_layout,
)
from agentfootprint.checkpointer.migration.keys import Keys
from agentfootprint.checkpointer.migration.layout import RowCounts, TableLayout
from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.compact.homes import Home, has_rows, home_of, new_threads_home
from agentfootprint.sources.sql import Sql

OTHER: dict[Home, Home] = {"stock": "compact", "compact": "stock"}


class UnconvertibleError(Exception):
    """One thread must stay where it is. The message says why."""


@dataclass(frozen=True)
class Conversion:
    """An open database, its keys, and the home that its threads are to have."""

    database: CheckpointDatabase
    keys: Keys
    to: Home

    def source(self, sql: Sql) -> TableLayout:
        if self.to == "compact":
            return stock_layout(sql, self.keys)
        return compact_layout(sql, self.keys, self.database.name)

    def target(self, sql: Sql) -> TableLayout:
        return target_layout(sql, self.database.name, self.to, self.keys)

    def move(self, thread_id: str, switch: Callable[[Sql], RowCounts]) -> RowCounts | None:
        """Call `switch` under a thread's lock, and commit. Gives None if the thread has gone."""
        counts: RowCounts | None = None

        def attempt(sql: Sql) -> None:
            # If a commit's reply is lost, the next attempt finds the thread gone. Its counts stay.
            nonlocal counts
            with moving(sql, thread_id):
                if self._may_move(sql, thread_id):
                    counts = switch(sql)

        self.database.transact("add", attempt)
        return counts

    def _may_move(self, sql: Sql, thread_id: str) -> bool:
        if new_threads_home(sql) != self.to:
            raise FootprintError(
                f"Another migrate has begun to convert {self.database.name} to the "
                f"{OTHER[self.to]} form, so this one has stopped."
            )
        return home_of(sql, thread_id) == OTHER[self.to]

    def discard_unused_pieces(self, thread_id: str) -> None:
        """Release a thread's pieces if it has no compact rows: it has left, or never arrived."""

        def discard(sql: Sql) -> None:
            has_arrived = has_rows("compact", "?", is_postgres=sql.is_postgres)
            if not sql.rows(f"SELECT {has_arrived}", thread_id, thread_id)[0][0]:
                release(sql, thread_id)

        self.database.transact("remove", discard)


def total(counts: Collection[RowCounts]) -> RowCounts:
    return RowCounts(sum(each.checkpoints for each in counts), sum(each.writes for each in counts))

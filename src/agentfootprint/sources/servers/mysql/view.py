"""A MySQL snapshot as a `ServerView`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime, LentTimes
from agentfootprint.sources.servers.mysql import rows, tables
from agentfootprint.sources.servers.mysql.queries import MySqlQueries
from agentfootprint.sources.servers.mysql.sampling import Sampler
from agentfootprint.sources.servers.mysql.snapshot import MySqlSnapshot
from agentfootprint.sources.servers.mysql.tables import MySqlTable
from agentfootprint.sources.servers.server import TableState, UnreadableTableError
from agentfootprint.sources.sql import Sql


class MySqlView(Sampler):
    def __init__(self, db: MySqlSnapshot) -> None:
        super().__init__(db)
        self._tables = tables.catalogue(db)
        self._is_measured = False

    def list_tables(self) -> list[MySqlTable]:
        return self._tables

    def measure_tables(self) -> list[MySqlTable]:
        if not self._is_measured:
            tables.measure(self._db, self._tables)
            self._is_measured = True
        return self._tables

    def state_of(self, table: MySqlTable) -> TableState:
        self.measure_tables()
        return tables.state_of(self._db, table)

    def read_rows(
        self, table: MySqlTable, limits: Limits, time: BorrowedTime | None
    ) -> Iterator[Batch | Gap]:
        lent = self._lent_times(time) if time else None
        for batch in rows.read_rows(self._db, table, limits):
            if lent and isinstance(batch, Batch):
                lent.add_to(batch.values)
            yield batch

    def _lent_times(self, rule: BorrowedTime) -> LentTimes | None:
        """None if the lender is absent or cannot be read. Reading that lender reports why."""
        lender = next((table for table in self._tables if (table.name,) == rule.lenders), None)
        if lender is None or rule.lend is None:
            return None
        found = rows.stream_rows(self._db, lender, rows.WHOLE_TABLE)
        records = (dict(zip(lender.columns, row, strict=True)) for row in found)
        try:
            return LentTimes(rule.key, map(rule.lend, records))
        except UnreadableTableError:
            return None

    def read_in_order(self, limits: Limits, most_rows: int | None) -> Iterator[Batch | Gap]:
        clauses = f"{rows.WHOLE_TABLE} LIMIT {most_rows}" if most_rows else rows.WHOLE_TABLE
        for table in self._tables:
            yield from rows.read_rows(self._db, table, limits, clauses)

    def each_schema(self) -> Iterator[tuple[str, AbstractContextManager[Sql]]]:
        yield self._db.database, nullcontext(MySqlQueries(self._db, self._tables))

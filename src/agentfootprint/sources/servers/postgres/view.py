"""A PostgreSQL snapshot as a `ServerView`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from agentfootprint.sources.compact.contents import as_stock_rows
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.servers.postgres import rows, tables
from agentfootprint.sources.servers.postgres.snapshot import PostgresSnapshot
from agentfootprint.sources.servers.postgres.tables import PostgresTable
from agentfootprint.sources.servers.server import TableState, UnreadableTableError
from agentfootprint.sources.sql import PostgresSql, Sql


class PostgresView:
    def __init__(self, db: PostgresSnapshot) -> None:
        self._db = db
        self._tables = tables.catalogue(db)

    def list_tables(self) -> list[PostgresTable]:
        return self._tables

    def measure_tables(self) -> list[PostgresTable]:
        for table in self._tables:
            tables.measure(self._db, table)
        return self._tables

    def state_of(self, table: PostgresTable) -> TableState:
        return tables.state_of(self._db, table)

    def read_rows(
        self, table: PostgresTable, limits: Limits, time: BorrowedTime | None
    ) -> Iterator[Batch | Gap]:
        times: Sequence[float] = ()
        if time is not None:
            try:
                times = rows.borrow_times(self._db, table, time, self._tables)
            except UnreadableTableError as error:
                yield table.unreadable(error.cause)
        yield from rows.read_rows(self._db, table, limits, times=times)

    def read_in_order(self, limits: Limits, most_rows: int | None) -> Iterator[Batch | Gap]:
        """A compact checkpoint store is given as the rows that LangGraph's own saver would have."""
        found = self.measure_tables()
        counts = Counter(table.schema for table in found if table.relation in TABLES)
        compact_schemas = [schema for schema, count in counts.items() if count == len(TABLES)]
        for table in found:
            if table.schema not in compact_schemas or table.relation not in TABLES:
                yield from rows.read_rows(self._db, table, limits, most_rows)
        for schema in compact_schemas:
            with self._sql_in(schema) as sql:
                yield from as_stock_rows(sql, limits, most_rows)

    def each_schema(self) -> Iterator[tuple[str, AbstractContextManager[Sql]]]:
        for schema in sorted({table.schema for table in self._tables}):
            yield schema, self._sql_in(schema)

    @contextmanager
    def _sql_in(self, schema: str) -> Iterator[Sql]:
        with self._db.within_schema(schema):
            yield PostgresSql(self._db)

"""A PostgreSQL snapshot as a `ServerView`."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from agentfootprint.sources.compact.contents import as_stock_rows
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.servers.postgres import rows, tables
from agentfootprint.sources.servers.postgres.snapshot import PostgresSnapshot
from agentfootprint.sources.servers.postgres.surveying import Surveyor
from agentfootprint.sources.servers.postgres.tables import PostgresTable
from agentfootprint.sources.servers.sampling import RowStub, Survey
from agentfootprint.sources.servers.server import TableState, UnreadableTableError
from agentfootprint.sources.sql import PostgresSql, Sql


class PostgresView:
    def __init__(self, db: PostgresSnapshot) -> None:
        self._db = db
        self._tables = tables.catalogue(db)
        self._surveyors: dict[tuple[str, str | None], Surveyor] = {}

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

    def survey(
        self, table: PostgresTable, session_column: str | None, rows: int, seed: int
    ) -> Survey:
        return self._surveyor(table, session_column).survey(rows, seed)

    def rows_of_session(
        self, table: PostgresTable, session_column: str, session: Hashable, most: int
    ) -> list[RowStub] | None:
        return self._surveyor(table, session_column).rows_of_session(session, most)

    def read_stubs(
        self, table: PostgresTable, stubs: Sequence[RowStub], limits: Limits, /
    ) -> Iterator[Batch | Gap]:
        return rows.read_rows(self._db, table, limits, places=[str(stub.key) for stub in stubs])

    def _surveyor(self, table: PostgresTable, column: str | None) -> Surveyor:
        if not self._surveyors:
            self._db.prepare_to_sample()
            self._db.keep_locks()
        return self._surveyors.setdefault((table.name, column), Surveyor(self._db, table, column))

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

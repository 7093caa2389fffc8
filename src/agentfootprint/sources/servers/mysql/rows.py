"""A MySQL table's rows, streamed from a snapshot."""

from collections.abc import Generator, Iterator
from contextlib import closing

from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows
from agentfootprint.sources.servers.mysql.snapshot import MySqlSnapshot
from agentfootprint.sources.servers.mysql.tables import MySqlTable
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.sql import Row, quoted

WHOLE_TABLE = "USE INDEX ()"
"""Rows then come in the order of the primary key, in which they lie, and nothing is sorted."""


def read_rows(
    db: MySqlSnapshot, table: MySqlTable, limits: Limits, clauses: str = WHOLE_TABLE
) -> Iterator[Batch | Gap]:
    """The rows that `clauses`, which follow the table's name in the query, select."""
    try:
        with closing(stream_rows(db, table, clauses)) as rows:
            for batch in batch_rows(table.name, table.columns, rows, limits):
                if isinstance(batch, Batch):
                    table.stored += sum(batch.sizes)  # InnoDB compresses pages, never values.
                yield batch
    except UnreadableTableError as error:
        yield table.unreadable(error.cause)


def stream_rows(db: MySqlSnapshot, table: MySqlTable, clauses: str) -> Generator[Row, None, None]:
    """Rows with their text as UTF-8. It may raise `UnreadableTableError`."""
    table.check_is_readable()
    query = f"SELECT {', '.join(map(quoted, table.columns))} FROM {table.source} {clauses}"
    with db.reading(table.name):
        yield from db.stream(query, text_as_bytes=True)

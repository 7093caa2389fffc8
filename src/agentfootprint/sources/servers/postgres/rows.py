"""A PostgreSQL table's rows, streamed from a snapshot."""

from array import array
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import psycopg
from psycopg import sql

from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows
from agentfootprint.sources.row_times import BORROWED_TIME, BorrowedTime
from agentfootprint.sources.servers.postgres.snapshot import PostgresSnapshot, first_line
from agentfootprint.sources.servers.postgres.tables import PostgresTable
from agentfootprint.sources.servers.server import UnreadableTableError

# Columns of any other type are read as their text.
_TAKEN_AS_IS = ("bytea", "smallint", "integer", "bigint", "real", "double precision", "boolean")


def read_rows(
    db: PostgresSnapshot,
    table: PostgresTable,
    limits: Limits,
    most: int | None = None,
    times: Sequence[float] = (),
    places: Sequence[str] | None = None,
) -> Iterator[Batch | Gap]:
    """The table's rows, or `most` of them, or those whose `ctid`s are `places`.

    `times`, from `borrow_times`, are added to them.
    """
    if table.gap:
        yield table.gap
        return
    try:
        if places is None:  # Otherwise the survey that found them has taken the lock.
            db.hold(table.schema, table.relation)
        guard = db.savepoint() if places is None else db.under_kept_locks()
        # A stream that is left open keeps the connection to itself.
        with guard, closing(_stream(db, table, most, places)) as rows:
            if times:
                yield from _dated_batches(table, rows, times, limits)
            else:
                yield from batch_rows(table.name, table.columns, rows, limits)
            if not table.stored and _has_another_file(db, table):
                # To an older snapshot, such a table looks as if it had always been empty.
                yield table.unreadable("it was emptied, rewritten or replaced meanwhile")
    except UnreadableTableError as error:
        yield table.unreadable(error.cause)
    except psycopg.Error as error:
        if db.broken:
            raise
        yield table.unreadable(first_line(error))


def _stream(
    db: PostgresSnapshot, table: PostgresTable, most: int | None, places: Sequence[str] | None
) -> Generator[list[Any], None, None]:
    names = [sql.Identifier(column) for column in table.columns]
    cells = [
        sql.SQL("{}" if kind in _TAKEN_AS_IS else "convert_to({}::text, 'UTF8')").format(name)
        for name, kind in zip(names, table.types, strict=True)
    ]
    choice = sql.Composed([])
    if places is not None:
        choice += sql.SQL("WHERE ctid = ANY ({}::tid[])").format(list(places))
    query = sql.SQL("SELECT {}, {} FROM ONLY {} {} LIMIT {}").format(
        table.row_size, sql.SQL(", ").join(cells), table.identifier, choice, sql.Literal(most)
    )
    for stored, *row in db.cursor().stream(query, binary=True):
        table.stored += stored
        yield row


def _has_another_file(db: PostgresSnapshot, table: PostgresTable) -> bool:
    query = "SELECT pg_relation_filenode(to_regclass(%s))"
    ((file_node,),) = db.execute(query, [table.identifier.as_string(db)])
    return bool(file_node != table.file_node)


def borrow_times(
    db: PostgresSnapshot, table: PostgresTable, rule: BorrowedTime, tables: Sequence[PostgresTable]
) -> Sequence[float]:
    """A time for each row, in the order of `read_rows`: 0 for a row that the rule cannot date.

    It gives none if a lender is absent or cannot be read. Reading that lender reports why.
    The times are not joined to the rows themselves, since the server would then have to sort the
    table's whole content to keep its order.
    """
    beside = {other.relation: other for other in tables if other.schema == table.schema}
    lenders = {name: beside[name] for name in rule.lenders if name in beside}
    if len(lenders) < len(rule.lenders) or any(each.gap for each in (table, *lenders.values())):
        return ()
    query = sql.SQL(
        """SELECT coalesce(lent.seconds, 0)::float8 FROM ONLY {} own
           LEFT JOIN ({}) lent USING ({}) ORDER BY own.ctid"""
    ).format(
        table.identifier,
        sql.SQL(rule.query).format(**{name: each.identifier for name, each in lenders.items()}),
        sql.SQL(", ").join(map(sql.Identifier, rule.key)),
    )
    try:
        for each in (table, *lenders.values()):
            db.hold(each.schema, each.relation)
    except UnreadableTableError:
        return ()
    try:
        with db.savepoint():
            return array("d", (seconds for (seconds,) in db.cursor().stream(query, binary=True)))
    except psycopg.Error as error:
        if db.broken:
            raise
        raise UnreadableTableError(table.name, f"it cannot be dated: {first_line(error)}") from None


def _dated_batches(
    table: PostgresTable, rows: Iterator[list[Any]], times: Sequence[float], limits: Limits
) -> Iterator[Batch | Gap]:
    """Rows in batches, each with its time. The time is added last, so it counts for no bytes."""
    unbatched: deque[float] = deque()

    def noting_times() -> Iterator[list[Any]]:
        for row, seconds in zip(rows, times, strict=True):
            unbatched.append(seconds)
            yield row

    for batch in batch_rows(table.name, table.columns, noting_times(), limits):
        if isinstance(batch, Gap):  # It stands for the row that was read last.
            unbatched.pop()
        else:
            for row in batch.values:
                row[BORROWED_TIME] = unbatched.popleft()
        yield batch

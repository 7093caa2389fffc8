"""Sending PostgreSQL several statements in one message, and reading all their results.

A script goes below psycopg's cursors, to libpq. So it neither depends on a connection's
`autocommit` and `row_factory` nor has to change them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import generators, pq
from psycopg.abc import PQGen
from psycopg.adapt import Transformer

from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.checkpointer.databases.prepared import PreparedScript
from agentfootprint.sources.sql import Row

AnyConnection = psycopg.Connection[Any] | psycopg.AsyncConnection[Any]

# Text that is spelled alike in every encoding, and that no setting gives an escape.
_is_plain = re.compile(r"[\w .:|~/+,-]*", re.ASCII).fullmatch


@dataclass(slots=True)
class Result:
    """What one statement gave, under the names that a cursor has for it."""

    rows: list[Row]
    rowcount: int

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def fetchone(self) -> Row | None:
        return self.rows[0] if self.rows else None

    def fetchall(self) -> list[Row]:
        return self.rows


def exchange(connection: AnyConnection, script: Sequence[Statement]) -> PQGen[list[Result]]:
    """One round trip, as a generator for a sync or an async connection to `wait` for.

    Without a BEGIN, the server runs the script as one transaction, and rolls it back on an error.
    """
    prepared = PreparedScript(connection, script)
    try:
        results = yield from _exchange(connection, prepared.statements)
    except psycopg.Error as error:
        prepared.note_failure(error)
        raise
    prepared.note_success(results[-1].rows)
    return [results[position] for position in prepared.positions]


def _exchange(connection: AnyConnection, script: Sequence[Statement]) -> PQGen[list[Result]]:
    adapter, encoding = Transformer(connection), connection.info.encoding
    text: list[bytes] = []
    for query, values in script:
        # A query without values is sent as it is, and is too likely to be unique for the cache.
        start, *rest = _between_marks(query, encoding) if values else [query.encode(encoding)]
        text.append(start)
        for value, after in zip(values, rest, strict=True):
            text += (_literal(value, adapter), after)
        text.append(b"\n;")
    message = b"".join(text)
    if b"\0" in message:  # libpq would send what comes before it, and the server would commit that.
        raise psycopg.DataError("PostgreSQL text fields cannot contain NUL (0x00) bytes")
    connection.pgconn.send_query(message)
    replies = yield from generators.execute(connection.pgconn)

    results = []
    for reply in replies:
        rows: list[Row] = []
        if reply.status == pq.ExecStatus.FATAL_ERROR:
            error = psycopg.errors.error_from_result(reply, encoding)
            if not error.sqlstate:  # It is libpq's own, and not the server's.
                raise psycopg.OperationalError(str(error))
            raise error
        if reply.ntuples:
            adapter.set_pgresult(reply)
            rows = adapter.load_rows(0, reply.ntuples, tuple)
        results.append(Result(rows, reply.command_tuples or 0))
    return results


@lru_cache(maxsize=512)
def _between_marks(query: str, encoding: str) -> list[bytes]:
    return [part.encode(encoding) for part in query.replace("IN ?", "= ANY(?)").split("?")]


def _literal(value: object, adapter: psycopg.abc.Transformer) -> bytes:
    """A value as SQL. A write has many ids, numbers and digests, which psycopg spells slowly."""
    if type(value) is str and _is_plain(value):
        return b"'%b'" % value.encode()
    if type(value) is int:
        return b" %d" % value  # After a minus, a second one would begin a comment.
    if value is None:
        return b"NULL"
    if isinstance(value, bytes):
        return b"E'\\\\x%b'::bytea" % value.hex().encode()
    if isinstance(value, list) and value and all(type(each) is bytes for each in value):
        items = ",\\\\\\\\x".join(map(bytes.hex, value))
        return b"E'{\\\\\\\\x%b}'::bytea[]" % items.encode()
    return adapter.as_literal(value)

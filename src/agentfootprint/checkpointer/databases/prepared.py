"""Preparing the statements that every turn sends, on connections where that is safe.

Parsing and planning them takes the server longer than running them. But behind a pooler the next
transaction may reach another backend, so a statement is prepared only once the connection has
proved to be direct: a pooler announces a process id of its own, which is not the backend's.
"""

import itertools
import secrets
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import psycopg

from agentfootprint.checkpointer.databases.database import Frequent, Statement
from agentfootprint.sources.sql import Row

_ASK_BACKEND: Statement = ("SELECT pg_backend_pid()", ())
# Their best plans do not depend on their values. Left alone, the server would plan five times more.
_PLAN_ONCE: Statement = ("SET LOCAL plan_cache_mode = force_generic_plan", ())
_TYPE_NAMES: dict[type, str] = {bytes: "bytea", list: "bytea[]"}  # The server infers the others.
_NAME_PREFIX = f"agentfootprint_{secrets.token_hex(4)}_"
_numbers = itertools.count()


class _Session:
    """What is known of the backend at the other end of one connection."""

    def __init__(self) -> None:
        self.keeps_statements: bool | None = None
        """None until the connection has been asked."""
        self.calls: dict[str, str] = {}
        """For each prepared query, the query that executes it."""


_sessions: WeakKeyDictionary[psycopg.BaseConnection[object], _Session] = WeakKeyDictionary()


class PreparedScript:
    """A script as it is sent on one connection, where its `Frequent` queries may be prepared."""

    def __init__(
        self, connection: psycopg.BaseConnection[object], script: Sequence[Statement]
    ) -> None:
        self._connection = connection
        self._session = _sessions.get(connection) or _sessions.setdefault(connection, _Session())
        self._new_calls: dict[str, str] = {}
        self._is_asking = False
        self.statements: list[Statement] = []
        self.positions: list[int] = []
        """Where each statement of the original script stands among `statements`."""
        may_prepare = connection.prepare_threshold is not None
        has_frequent = False
        for query, values in script:
            if may_prepare and type(query) is Frequent:
                if self._session.keeps_statements:
                    if not has_frequent:
                        self.statements.append(_PLAN_ONCE)
                    query = self._call_of(query, values)
                has_frequent = True
            self.positions.append(len(self.statements))
            self.statements.append((query, values))
        if has_frequent and self._session.keeps_statements is None:
            self._is_asking = True
            self.statements.append(_ASK_BACKEND)

    def _call_of(self, query: str, values: Sequence[object]) -> str:
        if call := self._session.calls.get(query) or self._new_calls.get(query):
            return call
        # A script that fails may have prepared its statement or not, so no name is used twice.
        name = f"{_NAME_PREFIX}{next(_numbers)}"
        start, *rest = query.split("?")
        numbered = start + "".join(f"${number}{after}" for number, after in enumerate(rest, 1))
        types = ", ".join(_TYPE_NAMES.get(type(value), "unknown") for value in values)
        marks = ", ".join("?" * len(values))
        self.statements.append(
            (f"PREPARE {name}{f'({types})' if values else ''} AS {numbered}", ())
        )
        self._new_calls[query] = f"EXECUTE {name}({marks})" if values else f"EXECUTE {name}"
        return self._new_calls[query]

    def note_success(self, last_rows: list[Row]) -> None:
        """Remember what was prepared, and what the last statement said of the backend."""
        self._session.calls |= self._new_calls
        if self._is_asking:
            self._session.keeps_statements = last_rows[0][0] == self._connection.info.backend_pid

    def note_failure(self, error: psycopg.Error) -> None:
        """Stop preparing on a connection that drops statements, as a pool's reset may."""
        if isinstance(error, psycopg.errors.InvalidSqlStatementName):
            self._session.keeps_statements = False

"""Sending a PostgreSQL transaction in as few round trips as its questions allow.

LangGraph saves from background threads. After each round trip such a thread must win Python's lock
back from the running graph, which takes far longer than the server did.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.checkpointer.databases.scripts import Result
from agentfootprint.sources.sql import PostgresSql, Row, quoted

Send = Callable[[Sequence[Statement]], list[Result]]

_MOST_BYTES = 1 << 20  # Held back at a time.
_ROWS_AT_ONCE = 2000


class BatchingSql(PostgresSql):
    """A transaction that holds statements back until an answer is needed, then sends them all."""

    def __init__(self) -> None:
        super().__init__(connection=None)  # It may be an async one, or the caller's.
        self._send_script: Send | None = None
        self._script: list[Statement] = []
        self._script_bytes = 0
        self._results: list[Result] = []
        """The list that will receive the results of `_script`."""
        self._cursor_numbers = count()

    @contextmanager
    def sending_by(self, send: Send) -> Iterator[None]:
        """Serve one transaction. Whatever is still unsent when it ends is dropped."""
        self._send_script = send
        try:
            yield
        finally:
            self._send_script = None
            self._script, self._script_bytes, self._results = [], 0, []

    def run(self, query: str, *values: object) -> Result:
        self._queue(query, values)
        return self._send()[-1]

    def ask(self, query: str, *values: object) -> Callable[[], list[Row]]:
        """Queue a query. The function that is returned gives its rows, and sends it if need be."""
        position, results = len(self._script), self._results
        self._queue(query, values)

        def answer() -> list[Row]:
            if results is self._results:  # Sending starts a new list, so this one is still unsent.
                self._send()
            return results[position].rows

        return answer

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        for row in rows:
            self._queue(query, row)
            self._script_bytes += len(query)
            self._script_bytes += sum(len(cell) for cell in row if isinstance(cell, bytes | str))
            if self._script_bytes > _MOST_BYTES:
                self._send()

    def stream(self, query: str) -> Iterator[Row]:
        cursor = f"streamed_{next(self._cursor_numbers)}"
        self.ask(f"DECLARE {cursor} NO SCROLL CURSOR FOR {query}")
        while rows := self.rows(f"FETCH {_ROWS_AT_ONCE} FROM {cursor}"):
            yield from rows
        self.ask(f"CLOSE {cursor}")

    def hold(self, tables: Iterable[str]) -> None:
        for table in sorted(tables):
            self.ask(f"SELECT FROM ONLY {quoted(table)} LIMIT 0")

    def commit(self) -> None:
        self.run("COMMIT")

    def _queue(self, query: str, values: Sequence[object]) -> None:
        if self._send_script is None:
            raise RuntimeError("A query was made outside a transaction.")
        self._script.append((query, values))

    def _send(self) -> list[Result]:
        assert self._send_script is not None
        script, results = self._script, self._results
        self._script, self._script_bytes, self._results = [], 0, []
        results += self._send_script(script)
        return results

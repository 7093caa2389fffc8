"""Reading the rows that were drawn from a server, with the times that a full scan gives them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime, LentTimes
from agentfootprint.sources.servers.sampling import RowStub, SamplingView
from agentfootprint.sources.servers.server import ServerTable, UnreadableTableError

_MOST_LENDING_ROWS = 5000
_MOST_LENDING_BYTES = 4 << 20


class DrawReader:
    """A row that borrows its time gets it from its own session, unless that is too long to read.

    Args:
        session_columns: By table, the column that names a row's session, or None.
    """

    def __init__(
        self,
        view: SamplingView[Any],
        tables: Mapping[str, ServerTable],
        session_columns: Mapping[str, str | None],
        limits: Limits,
    ) -> None:
        self._view, self._tables, self._limits = view, tables, limits
        self._columns = session_columns
        self._lent: dict[tuple[str, Hashable], LentTimes] = {}

    def read(
        self, table: str, rows: Sequence[RowStub], time: BorrowedTime | None
    ) -> list[Batch | Gap]:
        """All at once, since a draw is small, and its reader may have more to ask the server."""
        limits = self._limits
        # The server would send such a row whole before the limit could refuse it.
        found: list[Batch | Gap] = [
            limits.oversized(row.size, table) for row in rows if row.size > limits.record_bytes
        ]
        if wanted := [row for row in rows if row.size <= limits.record_bytes]:
            found += self._view.read_stubs(self._tables[table], wanted, limits)
        sessions = {row.session for row in rows}
        if time and time.lend and len(sessions) == 1 and None not in sessions:
            schema, dot, _ = table.rpartition(".")
            key = (schema + dot + time.lenders[0], sessions.pop())
            if key not in self._lent:
                self._lent[key] = LentTimes(time.key, map(time.lend, self._lending_rows(*key)))
            self._lent[key].add_to(_rows_in(found))
        return found

    def _lending_rows(self, lender: str, session: Hashable) -> Iterator[dict[str, Any]]:
        column = self._columns.get(lender)
        if column is None:
            return
        table = self._tables[lender]
        try:
            rows = self._view.rows_of_session(table, column, session, _MOST_LENDING_ROWS)
        except UnreadableTableError:
            return  # Its own draws report why.
        if rows and sum(row.size for row in rows) <= _MOST_LENDING_BYTES:
            yield from _rows_in(list(self._view.read_stubs(table, rows, self._limits)))


def _rows_in(records: Sequence[Batch | Gap]) -> Iterator[dict[str, Any]]:
    return (row for batch in records if isinstance(batch, Batch) for row in batch.values)

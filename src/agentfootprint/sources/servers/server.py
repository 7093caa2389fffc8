"""What the product needs of a database server. `kinds` lists the servers that it knows."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar, runtime_checkable

from msgspec import Struct

from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.sql import Sql


class ServerTable(Struct):
    """A table, or whatever else the server groups records in."""

    name: str
    columns: list[str]
    on_disk: int
    """The bytes that it takes, with its indexes."""
    indexes: int
    stored: int = 0
    """What the rows read so far take after the server's own compression."""
    gap: Gap | None = None
    """Why it could not be measured, if it could not."""
    without_expiry: int | None = None
    """The bytes of its keys that have no time to live, on a server where keys can have one."""


class TableState(Struct, frozen=True):
    """Enough of a table to tell later whether it has changed."""

    on_disk: int
    data_bytes: int
    """Its size without the bookkeeping that the server adds whenever it chooses."""
    rows: int
    version: int
    """Any number that changes when a row is written."""

    def is_unchanged_since(self, earlier: "TableState") -> bool:
        has_same_rows = (self.rows, self.version) == (earlier.rows, earlier.version)
        # Rows that were written and deleted again leave pages. Vacuuming only takes pages away.
        return has_same_rows and self.data_bytes <= earlier.data_bytes


class UnreadableTableError(FootprintError):
    """A table is locked, gone or forbidden. The other tables can still be read."""

    def __init__(self, table: str, cause: str) -> None:
        super().__init__(f"Cannot read table {table}: {cause}.")
        self.cause = cause


T = TypeVar("T", bound=ServerTable)


class ServerView(Protocol[T]):
    """A database as it is at one moment. Nothing here changes it.

    A view is only ever handed tables that it gave out, so they may be of a subclass of its own.
    """

    def list_tables(self) -> Sequence[T]:
        """The tables with estimated sizes, at once and without waiting for any lock."""

    def measure_tables(self) -> Sequence[T]:
        """The tables with their present sizes. One that cannot be measured has a `gap`."""

    def read_rows(
        self, table: T, limits: Limits, time: BorrowedTime | None
    ) -> Iterator[Batch | Gap]:
        """A table's rows. `time` says how to date them, where they have no time of their own."""

    def read_in_order(self, limits: Limits, most_rows: int | None) -> Iterator[Batch | Gap]:
        """Every table's rows as history readers expect them, or the first `most_rows` of each."""

    def each_schema(self) -> Iterator[tuple[str, AbstractContextManager[Sql]]]:
        """Each schema's name, with a way to query its tables. A server without SQL has none."""

    def state_of(self, table: T) -> TableState:
        """A table's state, for a baseline. It may raise `UnreadableTableError`."""


@runtime_checkable
class Server(Protocol):
    """One database on a server. It is pickled for workers, so it holds no connection."""

    @property
    def name(self) -> str:
        """Its URL without any secret, for messages and results."""

    def connect(self) -> AbstractContextManager[ServerView[Any]]:
        """Raises a `FootprintError` that names the cause if the server cannot be read."""

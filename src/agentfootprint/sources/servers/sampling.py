"""What a server adds to its view so that `scan --sample` can read a small part of it.

A server only finds rows, tells their sizes and reads those that it is asked for. Which to read, and
what they stand for, is worked out once for all servers.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Protocol, TypeVar, runtime_checkable

from msgspec import Struct

from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.servers.server import ServerTable

T_contra = TypeVar("T_contra", bound=ServerTable, contravariant=True)


class RowStub(Struct, frozen=True):
    """Where a row is and how big, without its content."""

    key: Hashable
    """Whatever the view needs to find the row again. It is equal for the same row."""
    size: int
    """The bytes that the row takes as it is stored, with what is kept out of line."""
    session: Hashable = None
    """What its session column holds, if one was named."""


class Survey(Struct, frozen=True):
    """Rows taken at random from all over a table."""

    rows: list[RowStub]
    share: float
    """The chance that each of the table's rows had of being taken. 1 if they are all here."""
    largest: list[RowStub] = []
    """Every row above some size, where the server can find them cheaply. None is in `rows`."""


@runtime_checkable
class SamplingView(Protocol[T_contra]):
    """A `ServerView` that can be sampled. A view without these methods is refused, by name.

    `survey` and `rows_of_session` may raise `UnreadableTableError`.
    """

    def survey(self, table: T_contra, session_column: str | None, rows: int, seed: int) -> Survey:
        """About `rows` rows, or all if there are no more. It sends no content over the network."""

    def rows_of_session(
        self, table: T_contra, session_column: str, session: Hashable, most: int
    ) -> list[RowStub] | None:
        """A session's first `most` rows, in the order of `read_rows` as far as that is cheap.

        None if finding them would take a pass over the table, as where no index leads to them.
        """

    def read_stubs(
        self, table: T_contra, rows: Sequence[RowStub], limits: Limits, /
    ) -> Iterator[Batch | Gap]:
        """These rows, as `read_rows` gives them. One that has gone meanwhile is left out."""

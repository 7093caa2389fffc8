"""What the mechanism asks of a place that holds sessions' parts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from agentfootprint.frameworks.session_rules import RecordReader
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.removal import Estimate, KeptShare, Piece, Reasons, Share, State
from agentfootprint.sources.sql import Sql


class Holder(Protocol):
    """The file system, an index file or a database. It is made from a `Store` and a `Place`.

    Up to `remove`, nothing is changed or created. No method makes a scratch copy of what goes. A
    failure, such as a full disk, raises FootprintError or OSError and leaves the holder sound.
    """

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        """Set each share's `stamp`, and name those that are in use or no longer as listed.

        The stamp of a share that has not changed compares equal to its earlier one.
        """

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        """What removing all of these, and then reclaiming, would free and need."""

    def read(self, share: Share) -> Iterator[Piece]:
        """The share as pieces. Each one's content is read to its end before the next is asked for.

        A change since the stamp need not be noticed here, since `remove` then leaves the share.
        """

    def remove(self, shares: Sequence[Share]) -> Reasons:
        """Remove the shares whose stamps still hold, in short steps, and name the others."""

    def reclaim(self) -> list[str]:
        """Give free space back, also what a killed run left. Gives sentences for the user."""

    def state(self, kept: KeptShare) -> State:
        """Compare what is here now with what was archived."""

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        """Add what is missing of these shares. It overwrites nothing, and can be repeated."""

    def close(self) -> None:
        """Let go of connections. A later call of another method opens them again."""


@runtime_checkable
class DatabaseHolder(Holder, Protocol):
    """A holder of rows, to which a profile's hooks can put queries."""

    def reading(self) -> AbstractContextManager[Sql]:
        """A short transaction that only reads, and sees one state of the database."""

    def size(self) -> int:
        """The bytes that the database or schema takes now, with its log and indexes."""


@runtime_checkable
class RecordHolder(Holder, Protocol):
    """A database without SQL or transactions. It removes a session one piece after another."""

    def reader(self, sessions: Iterable[Session]) -> RecordReader:
        """How a profile's hooks read these sessions' records."""

    def is_remainder(self, kept: KeptShare) -> bool:
        """Whether what is here of a session is exactly the later pieces of its archived copy."""

    def size(self) -> int:
        """The bytes that the database takes now, with its indexes."""

"""What goes of a session, and the forms that it takes on its way to an archive and back."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.sessions.parts import Part, Session

T = TypeVar("T")

IN_OTHER_TABLES = (
    "it has moved to other tables since it was archived. Convert the database back with "
    "agentfootprint migrate --in-place, restore it, and convert again"
)
"""The reason for not restoring rows beside which the rest of their session no longer lies."""

CHANGED = "it changed after it was listed"
"""The reason for leaving a session whose stamp does not hold."""

CHANGED_AS_IT_WENT = "it changed while it was being removed"
"""The reason that a holder without transactions gives when a part of the session has gone."""


class SessionKey(NamedTuple):
    """What tells a session from all others in a store."""

    tool: str
    home: str
    id: str


def key_of(session: Session) -> SessionKey:
    return SessionKey(session.tool, session.home, session.id)


Reasons = dict[SessionKey, str]
"""Sessions that are left, each with why: a clause in lower case, such as "it is open"."""


class Place(Struct, frozen=True, order=True):
    """Which holder of a store is meant. It names no password, and nothing outside the store."""

    kind: str
    """A key of `holders.kinds.HOLDERS`."""
    name: str
    """A schema, or a path as `Store.name_of` gives it. It is empty for the file system."""


class Share(Struct):
    """What goes of one session from one holder."""

    session: Session
    place: Place
    parts: list[Part]
    """In the session's order, which for rows is one in which they can be deleted."""
    whole: bool = True
    """False for a trim, which takes some of the session's rows and leaves it usable."""
    stamp: object = None
    """The holder's own proof that nothing has changed. `Holder.stamp` sets it."""

    @property
    def key(self) -> SessionKey:
        return key_of(self.session)


class Removal(Struct):
    """What goes of one session: all of its parts or, in a trim, some of its rows."""

    session: Session
    shares: list[Share]
    whole: bool = True

    @property
    def key(self) -> SessionKey:
        return key_of(self.session)

    @property
    def bytes(self) -> int:
        return sum(part.bytes for share in self.shares for part in share.parts)


class Piece(Struct):
    """A stream of bytes that, with its description, is enough to put some parts back exactly.

    Reading the same parts twice gives the same name and bytes. A piece is no larger than what its
    holder removes in one step, so that after a kill each is either all there or all gone.
    """

    place: Place
    name: str
    """A file's path in the store, or a table. No two pieces of a share have the same."""
    description: dict[str, Any]
    """JSON values. Whoever gets them from an archive must not trust them."""
    content: Callable[[], Iterable[bytes]]
    """Gives the bytes, in blocks of any size. That of an archived piece can be called again."""


def described(piece: Piece, shape: type[T]) -> T:
    """A piece's description, checked against the shape that its holder gave it."""
    try:
        return msgspec.convert(piece.description, shape)
    except msgspec.ValidationError as error:
        raise DamageError(f"The description of {piece.name!r} is damaged: {error}.") from None


class KeptShare(Struct):
    """What an archive has of one session from one holder."""

    session: Session
    """As it was archived, but its `parts` are those that this holder has of it now."""
    pieces: list[Piece]
    """In the order in which the holder gave them."""
    whole: bool = True


class State(Enum):
    """How a holder's content compares with what was archived from it."""

    ABSENT = "absent"
    """Some or all of what was archived is missing, and nothing is in its way."""
    PRESENT = "present"
    MOVED_ON = "moved on"
    """Something differs from its archived copy, or a whole session has gained something."""


class Estimate(Struct, frozen=True):
    """What removing some shares would do to a holder's size, in bytes."""

    frees: int = 0
    """What goes back to the system, once the space is reclaimed."""
    room: int = 0
    """The free space that removing and reclaiming need for a while."""
    reusable: int = 0
    """What a server keeps, and can fill again."""
    notes: tuple[str, ...] = ()
    """Sentences on the space that will not come back, and why."""

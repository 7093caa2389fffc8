"""What `erase` asks of each store or archive that it is given."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.erasing.receipt import Erased
from agentfootprint.shrink.results import Left
from agentfootprint.shrink.selection import Selection


@dataclass(frozen=True)
class Chosen:
    """The sessions to erase, as an archive or an older copy of a store is asked for them."""

    selection: Selection
    ids: frozenset[str] = frozenset()
    """Those that the selection picked in a live store, or in an earlier run that was killed."""
    spared: frozenset[str] = frozenset()
    """Those that a live store has and the selection passed over. An old copy of one may look
    idle, and stays all the same."""
    namespaces: frozenset[str] = frozenset()
    """A namespace of LangGraph's `store` table goes if it has one of these as whole components."""
    stores: frozenset[str] = frozenset()
    """The paths and servers of the live stores. Another store's session "1" is not theirs."""

    def among(self, sessions: Iterable[Session]) -> list[Session]:
        """Those of a copy's sessions that go. It reads only their ids, times and metadata."""
        listed = [session for session in sessions if session.id not in self.spared]
        # A limit on size is about the live store, and says nothing of what only an archive has.
        applies = self.selection.max_size is None and not self.selection.is_empty
        picked = {session.id for session in self.selection.split(listed)[0]} if applies else set()
        return [session for session in listed if session.id in self.ids or session.id in picked]


@dataclass
class Effect:
    """What an erasure would do to one target, or what it did."""

    before: int = 0
    after: int = 0
    """The target's size in bytes."""
    room: int = 0
    """The free bytes that the work needs for a while."""
    sessions: list[str] = field(default_factory=list)
    """The ids of those that go from this target."""
    namespaces: list[str] = field(default_factory=list)
    erased: list[Erased] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    """Each place or session of which a copy remains. Any makes the command exit with 3."""
    out_of_reach: list[str] = field(default_factory=list)
    """Sentences that are true of this kind of target, such as one on a bucket's versions."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Erasure(Protocol):
    """The planned erasure of one target. Planning changes nothing.

    After a kill at any point, planning and applying again finishes the job.
    """

    def preview(self) -> Effect:
        """What `apply` would do."""

    def samples(self) -> Iterable[str]:
        """Texts that only what goes has, for the search afterwards. It is asked before `apply`.

        They are held in memory, and never shown or written.
        """

    def apply(self, progress: Progress) -> Effect:
        """Erase. What goes wrong with a part is reported in the effect, and the rest goes on."""

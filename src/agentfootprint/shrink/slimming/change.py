"""What each kind of rule must be able to do: plan its changes, keep, apply and undo them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.sessions.parts import Catalog
from agentfootprint.frameworks.slim_rules import Rule
from agentfootprint.shrink.store import Store

T = TypeVar("T")


@dataclass
class Survey:
    """What a kind plans from, and where it says what it leaves."""

    store: Store
    files: list[Path]
    """The regular files that the user named, less any archive's. A server has none."""
    catalog: Catalog
    rules: dict[Rule, str]
    """All that are not skipped, in their profiles' order, each with its tool's name."""
    quiet_for: timedelta
    skipped: frozenset[str] = frozenset()
    """The names of the rules that the user does not want."""
    is_kept: bool = True
    """Whether there is an archive."""
    left: list[tuple[str, str]] = field(default_factory=list)
    """The name of each file or database that a rule leaves, and a clause that says why."""
    recognised: bool = False
    """Whether any rule knew something here, even if it found nothing to remove."""
    changes: list["Change"] = field(default_factory=list)
    """Those that have been planned so far."""

    def freed_before(self, room: int) -> int:
        """The bytes that will be free before a change that needs this much room has its turn."""
        return sum(change.frees for change in self.changes if change.room <= room)


class Saving(NamedTuple):
    """What one rule takes out of one file or database."""

    rule: Rule
    items: int
    """Files, lines, rows or cells."""
    bytes: int


class Original(NamedTuple):
    """One stream that an undo needs. A user can get it as a file with `archive restore`."""

    name: str
    """Its path in the snapshot: for a file, as `Store.name_of` gives it. Unique in the store."""
    description: dict[str, Any]
    """As JSON. It is stored once all content has been read, so `content` may add to it."""
    content: Callable[[], Iterable[bytes]]

    def described_as(self, shape: type[T]) -> T:
        """The description, checked, since it may come from an archive."""
        try:
            return msgspec.convert(self.description, shape)
        except msgspec.ValidationError as error:
            raise DamageError(f"The archive describes {self.name} wrongly: {error}.") from None


class Change(Protocol):
    """All that a slim does to one file, folder or database. It holds nothing open between calls."""

    kind: str
    """A key of `kinds.KINDS`."""
    name: str
    """A schema, or a path as `Store.name_of` gives it."""
    sessions: list[str]
    """The ids of the sessions that lose something, as far as they are known."""
    savings: list[Saving]
    frees: int
    """By how many bytes the store's files will shrink."""
    reusable: int
    """The bytes that a database will keep, and can fill again."""
    room: int
    """The free bytes that `apply` needs for a while."""
    kept_bytes: int
    """About how large its originals are."""

    def originals(self) -> Iterator[Original]:
        """What to archive. It, or a `content`, raises CannotSlimError to be left."""

    def apply(self) -> list[str]:
        """Make the change, so that a kill at any point harms nothing, and give notes for the user.

        Raises:
            CannotSlimError: It is in use or has changed since the plan, and is left as it is.
            FootprintError, OSError: It failed, and the tool can still open its store.
        """


class Found(Enum):
    """What an undo finds in the place of a change."""

    ORIGINAL = "original"
    """The change was never made, or has been undone."""
    SLIMMED = "slimmed"
    """It is as the slim left it, or as a killed slim or undo did."""
    MOVED_ON = "moved on"
    """The tool has written since."""


class Kind(Protocol):
    """One way of changing a store. `name` and `originals` are those of one of its changes."""

    rules: tuple[Rule, ...]
    """Those of its own, which need no profile."""

    def plan(self, survey: Survey) -> Iterable[Change]:
        """The changes that the survey's rules of this kind call for. It only reads."""

    def compare(self, store: Store, name: str, originals: Sequence[Original]) -> Found:
        """What is there now. It only reads."""

    def undo(self, store: Store, name: str, originals: Sequence[Original]) -> None:
        """Put back what was found SLIMMED. It raises as `Change.apply` does."""

"""What `erase` reports, which is also its receipt. No field holds any of the erased content."""

from msgspec import Struct, field

from agentfootprint.shrink.results import Outcome


class Erased(Struct, frozen=True, kw_only=True):
    """Things of one kind that were removed from one place."""

    place: str
    """A file, a table or a snapshot, in full. An address has no password."""
    what: str
    """A noun in the singular that takes an `s`, such as "row", "file" or "OpenAI key"."""
    count: int


class Checked(Struct, frozen=True, kw_only=True):
    """The search of one store or archive after the erasure."""

    place: str
    how: str
    """What was looked for, such as "2 ids and 48 samples of their content"."""
    matches: int
    """How often it was found outside the sessions that stay. Each such place is in `left`."""


class Receipt(Outcome, kw_only=True):
    """The result of `erase`. In a dry run, it is what would happen.

    `left` names each session or place of which a copy remains, and `snapshot` is always null.
    """

    version: str = ""
    """That of AgentFootprint."""
    started: str = ""
    finished: str | None = None
    """In ISO 8601 and UTC. It is null in a dry run, and in the receipt of a run that was killed."""
    stores: list[str] = field(default_factory=list)
    selection: str = ""
    """The rule by which things were chosen, in words."""
    namespaces: list[str] = field(default_factory=list)
    """Those that were removed from LangGraph's `store` table."""
    erased: list[Erased] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)
    out_of_reach: list[str] = field(default_factory=list)
    """Sentences on where copies may be that no program on this side can remove or see."""
    complete: bool = False
    """Whether all that was chosen is gone, and the search afterwards saw everything and none."""

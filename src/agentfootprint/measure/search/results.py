"""What a search found. These fields are the JSON contract: add, but never rename or remove."""

from typing import Literal

from msgspec import Struct

from agentfootprint.sources.records import Reason

Area = Literal["content", "name", "remnant", "index", "set_aside"]
"""Live content; a file's name; bytes that belong to no row or snapshot; a word in a full-text
index; or a pack that `archive repair` set aside."""


class Match(Struct, kw_only=True):
    """The occurrences in one place that belong to one session."""

    place: str
    """Where they are, in words."""
    session: str | None
    """None where nothing tells whose they are."""
    count: int
    store: str
    """The store as it was named, without any password."""
    file: str
    """Within the store or the snapshot. Empty for a database server."""
    table: str = ""
    snapshot: str | None = None
    area: Area = "content"
    texts: list[int] = []
    """Which of the texts occur here, by their positions in the list that was given."""
    credentials: list[str] = []
    """The kinds of key, in a search for credentials."""
    excerpts: list[str] = []
    """The text around the first few, if it was asked for. Credentials are masked."""


class Unsearched(Struct, kw_only=True):
    """Something that could not be searched, and so may hold more."""

    place: str
    reason: Reason
    why: str
    store: str


class Found(Struct, kw_only=True):
    """The result of `find`."""

    schema_version: int = 1
    matches: list[Match] = []
    unsearched: list[Unsearched] = []
    complete: bool = True
    """Whether everything was searched."""

    @property
    def count(self) -> int:
        """The occurrences in all places."""
        return sum(match.count for match in self.matches)

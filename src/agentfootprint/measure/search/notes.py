"""What one task of a search has found, and what it could not search."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import apsw

from agentfootprint.measure.search.hits import NO_HITS, Hits, together
from agentfootprint.measure.search.results import Area
from agentfootprint.sources.records import Reason


class Spot(NamedTuple):
    """A place within one store or snapshot."""

    file: str
    table: str = ""
    area: Area = "content"
    part: str = ""
    """In words, such as `a free page`."""


class Notes:
    def __init__(self) -> None:
        self.hits: dict[tuple[Spot, str | None], Hits] = {}
        """By spot and session."""
        self.gaps: dict[tuple[Spot, Reason, str], None] = {}
        """Each once, in the order in which they were met."""
        self.stale = False
        """Whether a database changed while it was read without a lock."""

    def add(self, spot: Spot, session: str | None, hits: Hits) -> None:
        if hits.total:
            self.hits[spot, session] = together([self.hits.get((spot, session), NO_HITS), hits])

    def add_gap(self, spot: Spot, reason: Reason, why: str) -> None:
        self.gaps[spot, reason, why] = None

    def merge(self, later: "Notes") -> None:
        for (spot, session), hits in later.hits.items():
            self.add(spot, session, hits)
        self.gaps |= later.gaps
        self.stale |= later.stale

    @contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Note a failure to read as a gap: it must not end the search, nor go unmentioned."""
        try:
            yield
        except (OSError, apsw.Error, UnicodeDecodeError) as error:
            self.add_gap(Spot(file), "unreadable", getattr(error, "strerror", None) or str(error))

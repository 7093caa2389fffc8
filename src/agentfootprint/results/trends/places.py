"""The places of one scan, under names that hold from one scan to the next."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agentfootprint.measure.counters.keys import OTHERS
from agentfootprint.measure.footprint import Footprint, Share

Place = tuple[str, ...]
"""The names on the way down a breakdown, such as a file and a table."""

WHOLE: Place = ()
FREE_PAGES = "(free pages)"

# Sessions come and go, and bytes move between ages without being written. Neither is a place.
_PASSING = ("session", "age", "idle")
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# A date, a counter or a generated id. The digit of "sqlite3" or "v2" is part of a word.
_SERIAL = (
    rf"{_UUID}|(?<![0-9A-Za-z])(?:[0-9]+|(?=[A-Za-z]{{0,64}}[0-9])[0-9A-Za-z]{{8,}})|[0-9]{{3,}}"
)
_SERIALS = re.compile(rf"(?:{_SERIAL})(?:[-_:T](?:{_SERIAL}|[0-9]+))*")


class Size(NamedTuple):
    """A place's bytes in one scan, and the least and the most that they can be."""

    bytes: int
    low: int
    high: int


class Places:
    """The size of each place in one scan. Files whose names differ by a date or an id are one."""

    def __init__(self, footprint: Footprint) -> None:
        total = footprint.bytes.total
        self.bytes: Counter[Place] = Counter({WHOLE: total})
        self._below: Counter[Place] = Counter()
        self._above: Counter[Place] = Counter()
        self._unnamed: Counter[Place] = Counter()
        """What "(others)" holds, by the place that it is in."""
        self._named_beside: Counter[Place] = Counter()
        """The part of that which cannot be this place's, since its own row stands beside it."""
        self._add(footprint.breakdown, WHOLE)

    @property
    def unnamed_bytes(self) -> int:
        return self._unnamed.total()

    def most_hidden(self, place: Place) -> int:
        """The most of a place's bytes that can lie in "(others)"."""
        return sum(
            self._unnamed[place[:depth]] - self._named_beside[place[: depth + 1]]
            for depth in range(len(place))
        )

    def size(self, place: Place) -> Size:
        known, hidden = self.bytes[place], self.most_hidden(place)
        return Size(known, known - self._below[place], known + self._above[place] + hidden)

    def _add(self, shares: Sequence[Share], parent: Place) -> None:
        unnamed = sum(share.bytes for share in shares if share.name == OTHERS)
        self._unnamed[parent] += unnamed
        for share in shares:
            if share.name == OTHERS:
                continue
            if share.by in _PASSING:
                self._add(share.children, parent)
                continue
            name = _SERIALS.sub("*", share.name) if share.by == "file" else share.name
            place = (*parent, name)
            self.bytes[place] += share.bytes
            if share.interval:
                self._below[place] += share.bytes - share.interval.low
                self._above[place] += share.interval.high - share.bytes
            if name == share.name:
                self._named_beside[place] += unnamed
            self._add(share.children, place)


def place_name(place: Place) -> str:
    return " › ".join(place) or "the whole store"

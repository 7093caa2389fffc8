"""A breakdown as a bounded number of labelled series, which sum to the total."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agentfootprint.measure.counters.keys import OTHERS
from agentfootprint.measure.footprint import Footprint, Share
from agentfootprint.measure.metrics.ledger import NO_TABLE

DEFAULT_MOST_SERIES = 100

_LONGEST_LABEL = 200

_Names = tuple[str, ...]


def breakdown_series(footprint: Footprint, most: int) -> Iterator[tuple[dict[str, str], int]]:
    """At most `most` sizes, each with a label for every dimension. The smallest are "(others)"."""
    by = footprint.parameters.get("by")
    if not (isinstance(by, list) and footprint.breakdown):
        return
    sizes: Counter[_Names] = Counter()
    for names, size in _rows(footprint.breakdown, by, ()):
        sizes[names] += size
    # Naming a row adds one series at most. No row is larger than the one that it is in, so that
    # one is named first.
    named = sorted(sizes, key=lambda names: (-sizes[names], len(names), names))[: most - 1]
    own: Counter[_Names] = Counter({(): footprint.bytes.total})
    for names in named:
        own[names] += sizes[names]
        own[names[:-1]] -= sizes[names]
    for names, size in sorted((+own).items()):
        yield dict(zip(by, (*names, *[OTHERS] * len(by)), strict=False)), size


def _rows(shares: Sequence[Share], by: list[str], above: _Names) -> Iterator[tuple[_Names, int]]:
    """Every named row on every level, with the names on the way down to it."""
    for share in shares:
        if share.name == OTHERS:
            continue
        names = (*above, share.name[-_LONGEST_LABEL:])
        yield names, share.bytes
        has_tables = bool(share.children) and share.children[0].by == "table"
        if by[len(names) : len(names) + 1] == ["table"] and not has_tables:
            names = (*names, NO_TABLE)  # Plain files skip that level.
            yield names, share.bytes
        yield from _rows(share.children, by, names)

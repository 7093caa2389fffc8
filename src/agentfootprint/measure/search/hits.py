"""Hits: the occurrences in some part of a store, and the text around the first few."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentfootprint.measure.credentials.patterns import find_bare_credentials, find_prefixes
from agentfootprint.measure.search.patterns import Occurrence

_EXCERPTS = 3
_CONTEXT_BYTES, _LONGEST_SHOWN = 40, 200
_LONGEST_KEY = 16 << 10
_REST_OF_A_KEY = re.compile(rb"[\w-]*")


class Hits(NamedTuple):
    total: int = 0
    labels: frozenset[str] = frozenset()
    """The kinds of credential, or the texts, that were found."""
    excerpts: tuple[str, ...] = ()


NO_HITS = Hits()


def hits_of(data: bytes, occurrences: Sequence[Occurrence], *, with_excerpts: bool) -> Hits:
    shown = occurrences[:_EXCERPTS] if with_excerpts else ()
    return Hits(
        len(occurrences),
        frozenset(label for label, _, _ in occurrences),
        tuple(dict.fromkeys(_excerpt(data, start, end) for _, start, end in shown)),
    )


def together(parts: Iterable[Hits]) -> Hits:
    """The hits of parts that do not overlap."""
    found = [hits for hits in parts if hits.total]
    if len(found) <= 1:
        return found[0] if found else NO_HITS
    totals, labels, excerpts = zip(*found, strict=True)
    distinct = dict.fromkeys(excerpt for some in excerpts for excerpt in some)
    return Hits(sum(totals), frozenset().union(*labels), tuple(distinct)[:_EXCERPTS])


def either(decoded: Hits, stored: Hits) -> Hits:
    """The hits of one value, which was searched both before and after a layer was undone.

    Most occurrences show in both, so they are not added. Only the stored form shows those that
    decoding takes apart, such as `"role": "user"` or a token that happens to be base64.
    """
    if not stored.total:
        return decoded
    fuller = stored if stored.total > decoded.total else decoded
    return fuller._replace(labels=decoded.labels | stored.labels)


def _excerpt(data: bytes, start: int, end: int) -> str:
    """Keys are masked before the text is cut, since a part of one could not be recognised."""
    low = max(start - _CONTEXT_BYTES, 0)
    high = min(end, start + _LONGEST_SHOWN) + _CONTEXT_BYTES
    first = max(low - _LONGEST_KEY, 0)
    around = data[first : high + _LONGEST_KEY]
    keys = [(begins, ends) for _, begins, ends in find_bare_credentials(around)]
    # What is left of a key that was cut short, as at the end of a page.
    keys += [
        rest.span() for at in find_prefixes(around) if (rest := _REST_OF_A_KEY.match(around, at))
    ]
    masked = bytearray(around)
    for begins, ends in keys:
        masked[begins:ends] = b"*" * (ends - begins)
    return masked[low - first : high - first].decode(errors="replace").strip("\0\ufffd")

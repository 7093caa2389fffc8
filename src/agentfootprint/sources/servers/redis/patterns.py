"""Collapsing keys into a bounded number of patterns, such as `user:*:cart`."""

import re
from collections import defaultdict
from collections.abc import Iterable

Outline = tuple[str, ...]
"""A key's segments, with `*` for each that names one thing among many."""

_ANY = "*"
_MOST_SEGMENTS = 6
_MOST_SIBLINGS = 24
_MOST_PATTERNS = 200
_LONGEST_START = 1024
# Words, or a version such as `v2`. Ids, addresses and tokens are not, and so are never shown.
_WORDS = re.compile(rb"(?=.{0,40}\Z)(?:v\d|[_.-]|[A-Z]?[a-z]{1,20}+(?![a-z])|[A-Z]{1,12}+\b)*+")


def outline_of(key: bytes) -> Outline:
    """What can be told of a key's pattern from the key alone."""
    segments = key[:_LONGEST_START].split(b":", _MOST_SEGMENTS)
    outline = [each.decode() if _WORDS.fullmatch(each) else _ANY for each in segments]
    if len(outline) > _MOST_SEGMENTS:
        outline[-1] = _ANY
    return tuple(outline)


def patterns_of(outlines: Iterable[Outline]) -> dict[Outline, str]:
    """Each outline's pattern. A word that has many others in its place is a name, like an id."""
    collapsed = {outline: outline for outline in outlines}
    for depth in range(_MOST_SEGMENTS):
        words: dict[Outline, set[str]] = defaultdict(set)
        for now in collapsed.values():
            words[now[:depth]].update(now[depth : depth + 1])
        for outline, now in collapsed.items():
            is_prefix = depth == 0 and len(now) > 1  # An application has many, and chose them all.
            most = _MOST_PATTERNS // 2 if is_prefix else _MOST_SIBLINGS
            if len(now) > depth and len(words[now[:depth]]) > most:
                collapsed[outline] = (*now[:depth], _ANY, *now[depth + 1 :])
    for kept in range(_MOST_SEGMENTS, -1, -1):
        patterns = {outline: _pattern(now, kept) for outline, now in collapsed.items()}
        if len(set(patterns.values())) <= _MOST_PATTERNS:
            break
    return patterns


def _pattern(outline: Outline, kept: int) -> str:
    """The first `kept` segments, and one `*` for any run of others."""
    segments = outline[:kept] + (_ANY,) * (len(outline) > kept)
    return re.sub(r"\*(:\*)+", _ANY, ":".join(segments)) or '""'

"""Seeing keys as a scan does, and the text that takes a key's place."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentfootprint.measure.credentials.masked_names import tag_of
from agentfootprint.measure.credentials.patterns import find_bare_credentials, find_credentials
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.decode.extent import Extent
from agentfootprint.sources.decode.peel import LeafKind
from agentfootprint.sources.decode.walk import Walker
from agentfootprint.sources.records import Gap, Limits

_PEM_LABEL = b"PRIVATE KEY-----"
# What is not a line end, which in text that could not be decoded may still be JSON's escape.
_SECRET_RUN = re.compile(rb"\\+[rn]|([\w+/=-]+)")


def stand_in(key: bytes) -> bytes:
    """Text of the key's length, as in `REDACTED_3fa2c1_xxxx`. A private key keeps its lines.

    It needs no escape in any syntax. Equal keys get equal ones and others do not, so a key that
    serves as a member's name or a row's id goes on doing so.
    """
    label = _PEM_LABEL if key.startswith(_PEM_LABEL) else b""
    opening = f"REDACTED_{tag_of(key)}_".encode()

    def fill(run: re.Match[bytes]) -> bytes:
        nonlocal opening
        if not run[1]:
            return run[0]
        start, opening = opening, b""
        return start.ljust(len(run[1]), b"x")[: len(run[1])]

    return label + _SECRET_RUN.sub(fill, key[len(label) :])


def keys_in_text(text: bytes) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each key in plain text. Those that overlap count as one."""
    kind, start, end = "", 0, 0
    for next_kind, next_start, next_end in find_credentials(text):
        if next_start >= end:
            if kind:
                yield kind, start, end
            kind, start = next_kind, next_start
        end = max(end, next_end)
    if kind:
        yield kind, start, end


def holds_key(*values: object) -> bool:
    """Whether a scan would see a key in these strings and blobs, under any of their layers."""
    sink = _KeySink()
    walker = Walker(sink, allowance_for(values))
    walker.add(values)
    walker.flush()
    return sink.has_key


def allowance_for(values: Sequence[object]) -> Allowance:
    """What decoding these stored values may cost."""
    allowance = Allowance(Limits())
    allowance.add_stored(sum(len(value) for value in values if isinstance(value, str | bytes)))
    return allowance


class _KeySink:
    """Notes whether a walk passes a key. What cannot be decoded is for the search to report."""

    def __init__(self) -> None:
        self.has_key = False
        self._extent = Extent()

    def leaves(self, path: str, values: list[bytes], copies: int, kind: LeafKind) -> None:
        find = find_credentials if kind == "text" else find_bare_credentials
        self.has_key = self.has_key or any(find(b"\0".join(values)))

    def member_name(self, path: str, name: bytes, copies: int) -> None:
        self.leaves(path, [name], copies, "text")

    def collections(self, path: str, members: list[list[Any]], copies: int) -> None:
        pass

    def gap(self, path: str, gap: Gap, copies: int) -> None:
        pass

    def extent(self, path: str) -> Extent:
        return self._extent

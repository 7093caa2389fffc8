"""A snapshot as it is stored."""

import sys
from typing import Literal

from msgspec import Struct

from agentfootprint.core.text import valid_text

SEGMENT_BYTES = 1 << 24

Run = tuple[str, int, int]
"""A pack's origin, a first ordinal and a count."""


def as_text(name: bytes) -> str:
    """As `os.fsdecode`, which on Windows would raise for a name from another system."""
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


class Segment(Struct, array_like=True, frozen=True, gc=False):
    hash: bytes
    recipe: tuple[Run, ...]


class Entry(Struct, omit_defaults=True, gc=False):
    path: bytes
    kind: Literal["file", "folder", "symlink", "hardlink"]
    mode: int
    mtime_ns: int
    size: int = 0
    segments: tuple[Segment, ...] = ()
    target: bytes = b""
    capture: Literal["exact", "logical", "changing"] = "exact"
    sparse: bool = False

    @property
    def name(self) -> str:
        return valid_text(self.path)

    @property
    def relative(self) -> str:
        return as_text(self.path)


class Snapshot(Struct):
    time_ns: int
    host: str
    sources: list[bytes]
    sources_removed: bool
    entries: list[Entry]

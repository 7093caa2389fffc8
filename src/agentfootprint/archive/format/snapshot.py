"""A snapshot as it is stored. The structs' field names and their order are part of the format."""

import sys
from typing import Annotated, Literal

from msgspec import Meta, Struct

from agentfootprint.core.text import valid_text

SEGMENT_BYTES = 1 << 24

_Ordinal = Annotated[int, Meta(ge=0, le=1 << 24)]

Run = tuple[str, _Ordinal, _Ordinal]
"""Consecutive chunks of one pack: its origin, the first chunk's ordinal, and their count."""


def segment_count(size: int) -> int:
    """How many segments a file of this size has."""
    return (size + SEGMENT_BYTES - 1) // SEGMENT_BYTES


def as_text(name: bytes) -> str:
    """A stored path as this system's text. `os.fsdecode` may raise for one on Windows."""
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


class Segment(Struct, array_like=True, frozen=True, gc=False):
    """Up to `SEGMENT_BYTES` of a file: their hash, and the runs that hold their recipe."""

    hash: bytes
    recipe: tuple[Run, ...]


class SnapshotEntry(Struct, omit_defaults=True, gc=False):
    """One file, folder or link in a snapshot."""

    path: bytes
    kind: Literal["file", "folder", "symlink", "hardlink"]
    mode: int
    mtime_ns: int
    size: int = 0
    segments: tuple[Segment, ...] = ()
    target: bytes = b""
    """A symbolic link's text, or the path of the file that a hard link shares."""
    capture: Literal["exact", "logical", "changing"] = "exact"
    """Whether it is the file's bytes, a logical copy, or bytes that changed as they were read."""
    sparse: bool = False

    @property
    def name(self) -> str:
        """The path as valid text, for showing."""
        return valid_text(self.path)

    @property
    def relative(self) -> str:
        """The path in the form that this system's file functions take."""
        return as_text(self.path)


class SnapshotHead(Struct):
    """What tells one snapshot from another. Decoding it passes over the entries."""

    time_ns: int
    sources: list[bytes]
    made_by: str = ""
    replaces: list[str] = []


class Snapshot(Struct, omit_defaults=True):
    """The listing of one `add`. Each folder comes before its contents."""

    time_ns: int
    host: str
    sources: list[bytes]
    sources_removed: bool
    """Whether `add` set out to remove sources, which makes this their only copy."""
    entries: list[SnapshotEntry]
    files_omitted: bool = False
    """Whether files under the sources were unreadable, or were passed over for their age."""
    made_by: str = ""
    """The command that made it from streams, such as `prune`. Empty for `add`."""
    replaces: list[str] = []
    """The ids that it had before `erase` rewrote it, oldest first."""

    @property
    def is_partial(self) -> bool:
        """Whether restoring it would give less than its sources held."""
        return self.files_omitted or any(entry.capture == "changing" for entry in self.entries)

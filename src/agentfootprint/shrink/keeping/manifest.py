"""The manifest: which sessions a snapshot holds. The fields' names are part of the stored format.

It is written with the standard library's JSON, which can spell a name that is not valid Unicode.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.frameworks.sessions.parts import Session

VERSION = 1
ROOT = "sessions"
MANIFEST_PATH = f"{ROOT}/manifest.jsonl"
PLACE = "place"
"""The member of a piece's description that names the database or index that it came from."""
_FORMAT = "agentfootprint-sessions"

_Count = Annotated[int, Meta(ge=0)]


class Piece(Struct, frozen=True):
    """One stream of a session's bytes, such as a file, or its rows of one table."""

    holder: str
    """The kind of holder that can read it and put it back."""
    name: str
    description: dict[str, Any]
    """What else that holder needs to know, as JSON."""
    entry: str
    """Its path in the snapshot."""
    bytes: _Count
    digest: str
    """Its BLAKE3 hash, in hex."""


class KeptSession(Struct, kw_only=True):
    """What was taken of one session, and what was known of the session then."""

    id: str
    tool: str
    home: str = ""
    bytes: _Count = 0
    """What it took in the store."""
    last: float | None = None
    metadata: dict[str, str] = {}
    needs: list[str] = []
    includes: list[str] = []
    trim: bool = False
    """Whether only its older part was taken, and the session stayed."""
    pieces: list[Piece] = []

    @classmethod
    def of(
        cls, session: Session, pieces: list[Piece], *, trim: bool = False, size: int | None = None
    ) -> "KeptSession":
        """The record of a session. `size` is what goes of it, if that is not all."""
        return cls(
            id=session.id,
            tool=session.tool,
            home=session.home,
            bytes=session.bytes if size is None else size,
            last=session.last,
            metadata=session.metadata,
            needs=sorted(session.needs),
            includes=sorted(session.includes),
            trim=trim,
            pieces=pieces,
        )

    def is_remainder_of(self, older: "KeptSession") -> bool:
        """Whether this is only what a killed prune had left of the older copy."""
        return not self.trim and not older.trim and self.contents() <= older.contents()

    def contents(self) -> set[tuple[str, str, str]]:
        """What tells its pieces from others, in whichever snapshot."""
        return {(piece.holder, piece.name, piece.digest) for piece in self.pieces}


class Manifest(Struct):
    """The sessions that one command took from one store."""

    command: str
    store: str
    """An absolute path, or a server's name. It never holds a password."""
    sessions: list[KeptSession]


class _Versioned(Struct):
    """What the first line of every version has, so that a newer one can be refused clearly."""

    format: str
    version: int


class _Heading(_Versioned):
    command: str
    store: str
    sessions: _Count


def encode_manifest(manifest: Manifest) -> Iterator[bytes]:
    """Its lines: a heading, and then one for each session."""
    heading = _Heading(_FORMAT, VERSION, manifest.command, manifest.store, len(manifest.sessions))
    for record in (heading, *manifest.sessions):
        yield json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode() + b"\n"


def decode_manifest(lines: Iterable[bytes], snapshot_id: str) -> Manifest:
    """Read the lines of a manifest. The snapshot's id is for errors to name."""
    records = map(json.loads, lines)
    try:
        first = next(records, None)
        _check_version(msgspec.convert(first, _Versioned), snapshot_id)
        heading = msgspec.convert(first, _Heading)
        sessions = [msgspec.convert(record, KeptSession) for record in records]
        if len(sessions) != heading.sessions:
            raise ValueError(f"it lists {len(sessions):,} of {heading.sessions:,} sessions")
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise DamageError(f"The manifest of snapshot {snapshot_id} is damaged: {error}.") from None
    return Manifest(heading.command, heading.store, sessions)


def _check_version(found: _Versioned, snapshot_id: str) -> None:
    if found.format != _FORMAT:
        raise ValueError("it is of another format")
    if found.version != VERSION:
        raise FootprintError(
            f"The manifest of snapshot {snapshot_id} has version {found.version}, and this release "
            f"reads only version {VERSION}. Upgrade AgentFootprint."
        )

"""An archive as a store: the sessions that prunes have put there."""

from msgspec import Struct

from agentfootprint.archive.api import Archive, repository_of
from agentfootprint.archive.storage.repository import is_archive as is_archive
from agentfootprint.shrink.keeping.kept import Kept, find_kept
from agentfootprint.shrink.keeping.manifest import KeptSession
from agentfootprint.shrink.results import shown


class ArchivedSession(Struct, kw_only=True):
    """A session in an archive, or all that trims have taken from one."""

    id: str
    tool: str
    bytes: int
    """What it took in its store."""
    last: float | None
    needs: list[str]
    home: str
    metadata: dict[str, str]
    includes: list[str]
    store: str
    snapshot: str
    """The newest snapshot that holds it."""
    removed: float
    """When that snapshot was made, in seconds since 1970."""
    trim: bool
    earlier: list[str] = []
    """The snapshots with other content of it, newest first. Its id may have been used again."""


def archived_sessions(archive: Archive, warnings: list[str] | None = None) -> list[ArchivedSession]:
    """Each session once, largest first. What trims took from one is listed apart from it.

    Args:
        warnings: If given, a damaged snapshot is noted here and passed over. If not, it raises.
    """
    repository_of(archive)  # It refuses a place that has no archive.
    listed: dict[tuple[object, ...], ArchivedSession] = {}
    last_met: dict[tuple[object, ...], KeptSession] = {}
    for kept in find_kept(archive, warnings=warnings, made_by="prune"):
        for record in kept.sessions:
            key = (kept.store, record.tool, record.home, record.id, record.trim)
            if key in listed:
                _add_older(listed[key], last_met[key], record, kept.id)
            else:
                listed[key] = _describe(record, kept)
            last_met[key] = record
    return sorted(listed.values(), key=lambda each: (-each.bytes, each.tool, each.id, each.trim))


def _add_older(
    listed: ArchivedSession, newer: KeptSession, older: KeptSession, snapshot: str
) -> None:
    """A prune that was killed and run again has archived the same thing twice, or a part of it."""
    if newer.is_remainder_of(older):
        listed.bytes = listed.bytes if listed.earlier else older.bytes
    elif not older.trim or newer.contents() != older.contents():
        listed.earlier.append(snapshot)
        listed.bytes += older.bytes if older.trim else 0


def _describe(session: KeptSession, kept: Kept) -> ArchivedSession:
    return ArchivedSession(
        id=shown(session.id),
        tool=session.tool,
        bytes=session.bytes,
        last=session.last,
        needs=list(map(shown, session.needs)),
        home=shown(session.home),
        metadata=session.metadata,
        includes=list(map(shown, session.includes)),
        store=shown(kept.store),
        snapshot=kept.id,
        removed=kept.time,
        trim=session.trim,
    )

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


def archived_sessions(archive: Archive, warnings: list[str] | None = None) -> list[ArchivedSession]:
    """Each session once, largest first. What trims took from one is listed apart from it.

    Args:
        warnings: If given, a damaged snapshot is noted here and passed over. If not, it raises.
    """
    repository_of(archive)  # It refuses a place that has no archive.
    listed: dict[tuple[object, ...], ArchivedSession] = {}
    seen_trims: set[tuple[object, ...]] = set()
    for kept in find_kept(archive, warnings=warnings):
        for session in kept.sessions:
            key = (kept.store, session.tool, session.home, session.id, session.trim)
            if session.trim:
                # A prune that was killed and run again has archived the same rows twice.
                content = (key, *(piece.digest for piece in session.pieces))
                if content in seen_trims:
                    continue
                seen_trims.add(content)
            if (newer := listed.get(key)) is None:
                listed[key] = _describe(session, kept)
            elif session.trim:
                newer.bytes += session.bytes
            else:  # The newer copy may be only what a killed prune had left.
                newer.bytes = max(newer.bytes, session.bytes)
    return sorted(listed.values(), key=lambda each: (-each.bytes, each.tool, each.id, each.trim))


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

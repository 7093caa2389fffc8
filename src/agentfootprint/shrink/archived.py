"""Which of an archive's copies a restore means, when it has several of one session."""

from collections.abc import Collection
from itertools import takewhile

from agentfootprint.archive.api import Archive, repository_of
from agentfootprint.core.errors import UsageError
from agentfootprint.shrink.copies import Copy, copies_in
from agentfootprint.shrink.keeping.kept import find_kept, open_kept
from agentfootprint.shrink.removal import SessionKey
from agentfootprint.shrink.store import Store


class Archived:
    """All of an archive's copies that could go into one store."""

    def __init__(self, archive: Archive, store: Store) -> None:
        repository_of(archive)  # It refuses a place that has no archive.
        self._archive, self._store = archive, store
        self.warnings: list[str] = []
        self._histories: dict[tuple[str, SessionKey], list[Copy]] = {}
        """Each session's copies, newest first, by their origin and key."""
        self._newest_by_id: dict[str, list[Copy]] = {}
        for snapshot in find_kept(archive, warnings=self.warnings, made_by="prune"):
            for copy in copies_in(snapshot, store):
                history = self._histories.setdefault((copy.origin, copy.key), [])
                if not history:
                    self._newest_by_id.setdefault(copy.record.id, []).append(copy)
                history.append(copy)

    def newest(self, session_id: str) -> Copy:
        """A copy from this very store is preferred to one from any other."""
        found = self._newest_by_id.get(session_id, [])
        found = [copy for copy in found if copy.origin == str(self._store)] or found
        if not found:
            damage = "".join(f" {warning}" for warning in self.warnings)
            raise UsageError(
                f"The archive has no session {session_id} for {self._store}. "
                f"`agentfootprint sessions` on the archive lists the ids.{damage}"
            )
        if len(found) > 1:
            origins = (f"{each.record.home or each.origin} ({each.snapshot.id})" for each in found)
            raise UsageError(
                f"The archive has a session {session_id} from each of {' and '.join(origins)}. "
                "Name one of those as the store, or add --snapshot."
            )
        return found[0]

    def in_snapshot(self, snapshot: str, ids: Collection[str]) -> list[Copy]:
        """A snapshot's copies: those with these ids, or else all. `latest` prefers this store's."""
        own = find_kept(self._archive, str(self._store), [], made_by="prune")
        newest = next(own, None) if snapshot == "latest" else None
        kept, wanted = newest or open_kept(self._archive, snapshot), set(ids)
        if kept.command == "slim":
            raise UsageError(f"Snapshot {kept.id} is a slim's, which is undone without --session.")
        copies = [c for c in copies_in(kept, self._store) if not wanted or c.record.id in wanted]
        if unknown := wanted - {copy.record.id for copy in copies}:
            raise UsageError(f"Snapshot {kept.id} has no session {', '.join(sorted(unknown))}.")
        if not copies:
            raise UsageError(f"Snapshot {kept.id} has nothing that was taken from {self._store}.")
        return copies

    def newest_whole(self, origin: str, key: SessionKey) -> Copy | None:
        return next((copy for copy in self._histories.get((origin, key), []) if copy.whole), None)

    def undoing(self, asked: Copy, *, with_older_trims: bool) -> list[Copy]:
        """The copies that give a session back all that it had before `asked` was made."""
        history = self._histories.get((asked.origin, asked.key), [asked])
        at = next((n for n, each in enumerate(history) if each.snapshot.id == asked.snapshot.id), 0)
        if asked.whole:
            for older in history[at + 1 :]:
                if not asked.is_remainder_of(older):
                    break
                asked = older
            return [asked]
        # An older checkpoint may be read from rows that a later trim took.
        trims = [copy for copy in history[: at + 1] if not copy.whole]
        if with_older_trims:
            trims += takewhile(lambda copy: not copy.whole, history[at + 1 :])
        return trims

"""Putting archived sessions back into a store, beside what it has gained since."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from agentfootprint.archive.api import Archive, folder_of
from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.frameworks.sessions.expiry import expiry_warning
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink import looking_again
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.archived import Archived
from agentfootprint.shrink.copies import Copy, put_back
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.holders.rows.holder import rows_parts
from agentfootprint.shrink.order import in_waves
from agentfootprint.shrink.removal import IN_OTHER_TABLES, Reasons, SessionKey, State, key_of
from agentfootprint.shrink.results import Left, Outcome, cause_of, shown
from agentfootprint.shrink.sparing import doubts, needs_of
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import sessions_in, size_of

_BATCH = 1000
_MOVED_ON = "it has moved on since it was archived, and is not overwritten"


@dataclass
class Comparison:
    """How the copies that were asked for, and those that they need, compare with the store."""

    before: int
    missing: dict[SessionKey, list[Copy]] = field(default_factory=dict)
    """The sessions to be restored, each with its copies, newest first."""
    left: Reasons = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def bytes(self) -> int:
        return sum(copy.record.bytes for copies in self.missing.values() for copy in copies)

    def refuse(self, key: SessionKey, why: str) -> None:
        self.missing.pop(key, None)
        self.left[key] = why
        self.failures.append(f"Session {key.id} was not restored: {why}.")

    def outcome(self) -> Outcome:
        newest = (copies[0].snapshot for copies in self.missing.values())
        snapshot = max(newest, key=lambda each: each.time, default=None)
        return Outcome(
            before=self.before,
            after=self.before + self.bytes,
            sessions=[shown(key.id) for key in self.missing],
            left=[Left(shown(key.id), shown(why)) for key, why in sorted(self.left.items())],
            snapshot=snapshot.id if snapshot else None,
            room=self.bytes,
            warnings=list(map(shown, self.warnings)),
            failures=list(map(shown, self.failures)),
        )


class Restoring:
    """A request to restore, resolved against the archive."""

    def __init__(
        self, store: Store, archive: Archive, ids: Collection[str], snapshot: str | None
    ) -> None:
        if not ids and snapshot is None:
            raise UsageError("Say what to restore, with --session or --snapshot.")
        self._store, self._holders, self._archive = store, Holders(store), archive
        self._archived, self._by_id = Archived(archive, store), snapshot is None
        self._failed: set[SessionKey] = set()
        if snapshot is None:
            self._asked = list(map(self._archived.newest, dict.fromkeys(ids)))
        else:
            self._asked = self._archived.in_snapshot(snapshot, ids)
        is_elsewhere = any(copy.origin != str(store) for copy in self._asked)
        if is_elsewhere and not store.root.exists():
            raise UsageError(f"{store} does not exist. To restore into a new folder, make it.")

    def compare(self) -> Comparison:
        try:
            return self._compare()
        finally:
            self._holders.close()

    def _compare(self) -> Comparison:
        catalog = sessions_in(self._store)
        now, doubted = {key_of(session): session for session in catalog.sessions}, doubts(catalog)
        before = size_of(self._holders, catalog, folder_of(self._archive))
        result = Comparison(before, warnings=[*self._archived.warnings, *catalog.warnings])
        asked, queue = {copy.key for copy in self._asked}, list(self._asked)
        seen = set(asked)
        for first in queue:  # It grows by the sessions that these need.
            key, copies = first.key, self._archived.undoing(first, with_older_trims=self._by_id)
            states = {self._state(copy, now.get(key)) for copy in copies}
            if not first.whole and key not in now:
                result.refuse(key, "these are only its older checkpoints, and the rest is gone")
            elif State.ABSENT in states and self._is_in_other_tables(copies, now.get(key)):
                result.refuse(key, IN_OTHER_TABLES)
            elif key in doubted and key in asked:
                result.refuse(key, doubted[key])
            elif State.MOVED_ON in states:
                if key in asked:  # One that is only needed has merely been continued.
                    result.refuse(key, _MOVED_ON)
                continue
            elif State.ABSENT in states:
                result.missing[key] = copies
            elif key in asked:
                result.left[key] = "it is in the store already"
            for needed in needs_of(first.session()):
                if whole := self._archived.newest_whole(first.origin, needed):
                    queue += [] if needed in seen else [whole]
                    seen.add(needed)
                elif needed not in now:
                    result.warnings.append(
                        f"Session {key.id} needs {needed.id}, which neither the store nor the "
                        "archive has."
                    )
        return result

    def _is_in_other_tables(self, copies: list[Copy], current: Session | None) -> bool:
        """Whether the session's rows now lie in other tables of its database than a copy's did."""
        parts = rows_parts(current.parts) if current else []
        now = {place_of(part, self._store) for part in parts}
        names = {place.name for place in now}
        archived = (copy.shares().keys() for copy in copies)
        return any(now.isdisjoint(each) and names & {at.name for at in each} for each in archived)

    def _state(self, copy: Copy, current: Session | None) -> State:
        parts = current.parts if current else []
        shares = copy.shares(parts)
        states = {self._holders[place].state(share) for place, share in shares.items()}
        if copy.whole and any(place_of(part, self._store) not in shares for part in parts):
            states.add(State.MOVED_ON)
        if current and State.MOVED_ON in states:
            # One that went on without its beginning needs this copy beside its newer rows.
            is_cut_off = looking_again.among_listed(self._holders, [current], {copy.key: copy})
            return State.ABSENT if is_cut_off else State.MOVED_ON
        return next(
            (each for each in (State.MOVED_ON, State.ABSENT) if each in states), State.PRESENT
        )

    def run(self, progress: Progress | None) -> Outcome:
        """Compare once more, since the store may have changed, and put back what is missing."""
        result = self.compare()
        waves = in_waves([copies[0].session() for copies in result.missing.values()])
        keys = [key for wave in reversed(list(waves)) for key in wave]
        try:
            for done in range(0, len(keys), _BATCH):
                if progress:
                    progress("Restoring", done, len(keys))
                self._restore(keys[done : done + _BATCH], result)
            result.warnings += dict.fromkeys(self._expiry_warnings(result))
            outcome = result.outcome()
            self._holders.close()
            outcome.after = size_of(
                self._holders, sessions_in(self._store), folder_of(self._archive)
            )
        finally:
            self._holders.close()
        return outcome

    def _restore(self, keys: list[SessionKey], result: Comparison) -> None:
        """Put back some sessions, each after those that it needs."""
        if not self._failed:
            with suppress(OSError, FootprintError):
                put_back(self._holders, [copy for key in keys for copy in result.missing[key]])
                return
        # One bad session must not hold up the rest, and putting back can be repeated.
        for key in keys:
            try:
                for needed in self._failed.intersection(needs_of(result.missing[key][0].session())):
                    raise FootprintError(f"it needs {needed.id}, which was not restored")
                put_back(self._holders, result.missing[key])
            except (OSError, FootprintError) as error:
                self._failed.add(key)
                result.refuse(key, cause_of(error))

    def _expiry_warnings(self, result: Comparison) -> Iterator[str]:
        for key, copies in result.missing.items():
            shares = (share for place, share in copies[0].shares().items() if place.kind == "files")
            paths = [self._store.path(piece.name) for share in shares for piece in share.pieces]
            if warning := expiry_warning(key.tool, paths):
                yield warning

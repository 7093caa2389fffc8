"""Carrying out a prune: keep, remove, give the space back, check, and look again.

There is no journal. A kill is survived by the order of the steps: nothing goes before its copy has
been read back, a session goes before those it needs, and the parts that selected it go last.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.units import plural
from agentfootprint.frameworks.sessions.in_use import InUse
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink import check, looking_again
from agentfootprint.shrink.copies import Copy, UnreadableError, copies_in, put_back, write_copy
from agentfootprint.shrink.keeping.keeper import Keeper, archiving
from agentfootprint.shrink.keeping.kept import Kept
from agentfootprint.shrink.order import in_waves, places_in_order
from agentfootprint.shrink.plan import Plan, by_place
from agentfootprint.shrink.removal import (
    CHANGED,
    CHANGED_AS_IT_WENT,
    Place,
    Reasons,
    Removal,
    SessionKey,
    State,
    key_of,
)
from agentfootprint.shrink.results import Left, Outcome, cause_of, shown
from agentfootprint.shrink.sparing import doubts, needed_by_the_rest, rules_of
from agentfootprint.shrink.survey import free_space, sessions_in, size_of

Progress = Callable[[str, int, int], None]
"""It is called with the name of a step, how many sessions that has done, and how many it has."""

_BATCH = 1000
_SPARE_ROOM = 1 << 20


def outcome_of(plan: Plan, removals: Iterable[Removal], left: Reasons) -> Outcome:
    """What the plan foresees for these removals."""
    estimates = plan.estimates.values()
    return Outcome(
        before=plan.before,
        after=plan.before - sum(estimate.frees for estimate in estimates),
        sessions=[shown(removal.session.id) for removal in removals],
        left=[Left(shown(key.id), shown(why)) for key, why in sorted(left.items())],
        trimmed=plan.request.keep_checkpoints is not None,
        put_back=[shown(copy.record.id) for copy in plan.reappeared],
        reusable=sum(estimate.reusable for estimate in estimates),
        room=plan.room,
        notes=list(map(shown, plan.notes)),
        warnings=list(map(shown, plan.warnings)),
    )


class Pruning:
    """One run of a plan."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._plan, self._request, self._holders = plan, plan.request, plan.holders
        self._progress = progress or (lambda *_: None)
        self._sessions: Sequence[Session] = plan.catalog.sessions
        self._pending = {removal.key: removal for removal in plan.removals}
        self._gone: dict[SessionKey, Removal] = {}
        self._is_short_of_room = False
        self._left = dict(plan.left)
        self._snapshot: Kept | None = None
        self._copies: dict[SessionKey, Copy] = {}
        self._put_back: list[SessionKey] = []
        self._notes: list[str] = []
        self._warnings: list[str] = []
        self._failures: list[str] = []

    def run(self) -> Outcome:
        with ExitStack() as cleanup:
            cleanup.callback(self._holders.close)
            self._bring_back(self._plan.reappeared)
            if (archive := self._request.archive) and self._pending:
                with archiving(sum(removal.bytes for removal in self._plan.removals)):
                    keeper = Keeper(archive, "prune", str(self._request.store))
                    self._keep(cleanup.enter_context(keeper))
            self._list_again()
            self._remove_all()
            removed_at = time.monotonic()
            self._reclaim()
            with self._attempting("check the sessions that stay"):
                self._check()
            with self._attempting("look again for sessions that were in use"):
                self._look_again(removed_at)
            after = size_of(self._holders, self._plan.catalog, self._request.archive_folder)
        outcome = outcome_of(self._plan, self._gone.values(), self._left)
        outcome.after, outcome.snapshot = after, self._snapshot.id if self._snapshot else None
        outcome.put_back = [shown(key.id) for key in self._put_back]
        outcome.notes += map(shown, self._notes)
        outcome.warnings += map(shown, self._warnings)
        outcome.failures += map(shown, self._failures)
        return outcome

    @contextmanager
    def _attempting(self, what: str) -> Iterator[None]:
        """A step whose failure is reported, and does not stop the later ones."""
        try:
            yield
        except (OSError, FootprintError) as error:
            self._failures.append(f"Could not {what}: {cause_of(error)}.")

    def _keep(self, keeper: Keeper) -> None:
        removals = list(self._pending.values())
        for done, removal in enumerate(removals):
            self._progress("Archiving", done, len(removals))
            try:
                write_copy(keeper, self._holders, removal)
            except UnreadableError as error:
                self._failures.append(f"Could not read session {removal.session.id}: {error}.")
                self._leave({removal.key: "it could not be archived"})
        self._progress("Reading back", 0, len(removals))
        self._snapshot = keeper.commit()
        self._warnings += keeper.warnings

    def _leave(self, reasons: Reasons) -> None:
        """Leave some sessions, and with them all that they need."""
        self._drop(reasons)
        going = {key for key, each in (self._pending | self._gone).items() if each.whole}
        self._drop(needed_by_the_rest(self._sessions, going))

    def _drop(self, reasons: Reasons) -> None:
        for key, why in reasons.items():
            if self._pending.pop(key, None):
                self._left[key] = why

    def _list_again(self) -> None:
        """A session may have been forked since the plan, or have gained a file or a database."""
        if not any(check.is_spread(key.tool) for key in self._pending):
            return
        self._holders.close()
        catalog = sessions_in(self._request.store)
        self._sessions, reasons = catalog.sessions, doubts(catalog)
        now = {key_of(session): session for session in catalog.sessions}
        for key, removal in self._pending.items():
            if key not in now or check.outline(now[key]) != check.outline(removal.session):
                reasons[key] = CHANGED
            elif why := now[key].kept_because:
                reasons[key] = why
        self._leave(reasons)

    def _remove_all(self) -> None:
        total, free = len(self._pending), free_space(self._request.store)
        self._is_short_of_room = free is not None and free < self._plan.room + _SPARE_ROOM
        for wave in in_waves([removal.session for removal in self._pending.values()]):
            for start in range(0, len(wave), _BATCH):
                self._progress("Removing", len(self._gone), total)
                self._remove(wave[start : start + _BATCH])
                if self._is_short_of_room:
                    self._holders.close()  # That gives back the room which their logs have taken.

    def _still_pending(self, keys: Iterable[SessionKey]) -> list[Removal]:
        return [self._pending[key] for key in keys if key in self._pending]

    def _remove(self, keys: Sequence[SessionKey]) -> None:
        self._look_once_more(self._still_pending(keys))
        begun: set[SessionKey] = set()
        failed: set[SessionKey] = set()
        for place in self._places(self._still_pending(keys)):
            if not (shares := by_place(self._still_pending(keys)).get(place)):
                continue
            try:
                reasons = self._holders[place].remove(shares)
            except (OSError, FootprintError) as error:
                self._failures.append(
                    f"Could not remove {plural(len(shares), 'session')}: {cause_of(error)}. "
                    "The same command will finish the job."
                )
                reasons = {share.key: "its removal failed part of the way" for share in shares}
                failed.update(reasons)
            begun.update(share.key for share in shares if share.key not in reasons)
            begun.update(key for key, why in reasons.items() if why == CHANGED_AS_IT_WENT)
            if reasons:
                self._leave(reasons)
        self._undo(begun - failed - self._pending.keys(), "had to stay after a part of it had gone")
        self._gone |= {key: self._pending.pop(key) for key in keys if key in self._pending}

    def _look_once_more(self, removals: Sequence[Removal]) -> None:
        """No transaction spans two holders, so all are asked before any removes its share."""
        in_use = InUse()
        reasons = {each.key: why for each in removals if (why := in_use.reason(each.session))}
        for place, shares in by_place(each for each in removals if len(each.shares) > 1).items():
            fresh = [replace(share, stamp=None) for share in shares]
            refused = self._holders[place].stamp(fresh)
            changed = (
                old for old, new in zip(shares, fresh, strict=True) if old.stamp != new.stamp
            )
            reasons = {share.key: CHANGED for share in changed} | refused | reasons
        if reasons:
            self._leave(reasons)

    def _places(self, removals: Iterable[Removal]) -> list[Place]:
        where, is_short = self._request.selection.where, self._is_short_of_room
        return places_in_order(by_place(removals), where, is_short_of_room=is_short)

    def _reclaim(self) -> None:
        """Those that need the least room come first, and so make room for the others."""
        estimates = self._plan.estimates
        for done, place in enumerate(sorted(estimates, key=lambda place: estimates[place].room)):
            self._progress("Giving the space back", done, len(estimates))
            with self._attempting("give the space back"):
                self._notes += self._holders[place].reclaim()

    def _check(self) -> None:
        self._progress("Checking", 0, len(self._gone))
        flaws = check.flaws_of_trims(self._holders, self._gone.values())
        for key, flaw in flaws.items():
            self._undo([key], f"did not read as before after its trim: {flaw}")
        if any(check.is_spread(key.tool) for key in self._gone):
            self._holders.close()
            after = sessions_in(self._request.store).sessions
            for key, why in check.still_wanted(after, self._gone.values()).items():
                self._undo([key], f"was removed, but {why}")
            touched = {removal.key for removal in self._plan.removals}
            self._warnings += check.losses(self._sessions, after, touched)

    def _look_again(self, removed_at: float) -> None:
        exposed = [each for each in self._gone.values() if rules_of(each.session.tool).reappeared]
        if not exposed:
            return
        if self._snapshot:  # With nothing to put back, waiting would mend nothing.
            self._progress("Looking again", 0, len(exposed))
            time.sleep(max(removed_at + self._request.grace.total_seconds() - time.monotonic(), 0))
        reappeared = looking_again.among_removed(self._holders, exposed)
        self._undo(reappeared, "was in use by a run that had read it and not yet written")

    def _undo(self, keys: Iterable[SessionKey], what_happened: str) -> None:
        """Put back what went of some sessions or, with no archive, say what is lost."""
        if not (undone := set(keys)):
            return
        for key in undone:
            self._gone.pop(key, None)
            self._left.setdefault(key, f"it {what_happened}")
        if self._snapshot:
            if not self._copies:
                copies = copies_in(self._snapshot, self._request.store)
                self._copies = {copy.key: copy for copy in copies}
            self._bring_back([self._copies[key] for key in sorted(undone)])
        else:
            self._failures += (
                f"Session {key.id} {what_happened}. With no archive, what went cannot be put back."
                for key in sorted(undone)
            )

    def _bring_back(self, copies: Iterable[Copy]) -> None:
        for copy in copies:
            with self._attempting(f"put back session {copy.record.id} from {copy.snapshot.id}"):
                put_back(self._holders, [copy])
                for place, share in copy.shares().items():
                    # Rows and lines go beside newer ones, but two files cannot have one name.
                    holder = self._holders[place]
                    if place.kind == "files" and holder.state(share) is State.MOVED_ON:
                        raise FootprintError("a newer file has the name of one of its own")
                self._put_back.append(copy.key)

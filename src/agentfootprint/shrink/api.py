"""Listing, pruning and restoring sessions. Each change is planned first, and then applied.

Closing a file drops a process's SQLite locks on it. So call none of these in a process that has
one of the store's SQLite databases open.
"""

from collections.abc import Collection, Iterable
from datetime import timedelta

from agentfootprint.archive.api import Archive
from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import StrPath
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.apply import Progress, Pruning, outcome_of
from agentfootprint.shrink.plan import QUIET_FOR, Plan, Request, make_plan
from agentfootprint.shrink.recovery import open_store, recover_databases
from agentfootprint.shrink.restore import Restoring
from agentfootprint.shrink.results import ListedSession, Outcome, SessionList, shown
from agentfootprint.shrink.selection import Selection, beyond_size
from agentfootprint.shrink.slimming.undo import Undoing, slim_meant_by
from agentfootprint.shrink.sparing import add_needs_of_links, rules_of
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import free_space, refuse_unknown_store

GRACE = timedelta(seconds=5)
_ALL = Selection()


def list_sessions(*stores: StrPath, selection: Selection = _ALL) -> SessionList:
    """The sessions of some files, folders and servers' databases, largest first."""
    catalog = find_sessions(*stores)
    if not catalog.sessions and len(stores) == 1:
        refuse_unknown_store(Store(*stores), catalog)
    add_needs_of_links(catalog.sessions)
    if missing := selection.missing_ids(catalog.sessions):
        raise UsageError(f"There is no session {', '.join(missing)}.")
    chosen, _ = selection.split(catalog.sessions)
    if selection.max_size is not None:
        total = sum(session.bytes for session in catalog.sessions)
        chosen = beyond_size(chosen, total, selection.max_size)
        chosen.sort(key=lambda session: -session.bytes)
    warnings = catalog.warnings + selection.unknown_keys(catalog.sessions)
    return SessionList(sessions=list(map(_listed, chosen)), warnings=warnings)


def _listed(session: Session) -> ListedSession:
    return ListedSession(
        id=shown(session.id),
        tool=session.tool,
        bytes=session.bytes,
        last=session.last,
        needs=sorted(map(shown, session.needs)),
        home=shown(session.home),
        metadata=session.metadata,
    )


class PrunePlan:
    """What a prune would do. Sizes are in bytes."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        foreseen = self.preview()
        self.removals = plan.removals
        self.total = len(plan.catalog.sessions)
        """How many sessions the store has."""
        self.left, self.warnings = foreseen.left, foreseen.warnings
        self.before, self.frees = foreseen.before, foreseen.before - foreseen.after
        self.reusable, self.room = foreseen.reusable, foreseen.room
        self.free_space = free_space(plan.request.store)
        """On the store's disk. None for a server."""
        self.may_race = any(rules_of(each.session.tool).reappeared for each in plan.removals)
        """Whether a run could be using one of the sessions unseen, which only an archive mends."""

    def preview(self) -> Outcome:
        """The result of a dry run."""
        outcome = outcome_of(self._plan, self._plan.removals, self._plan.left)
        outcome.notes += (shown(n) for each in self._plan.estimates.values() for n in each.notes)
        outcome.dry_run = True
        return outcome

    def apply(self, progress: Progress | None = None) -> Outcome:
        """Do it. Whatever has changed since the plan is left. Check `failures` in the result."""
        return Pruning(self._plan, progress).run()


def plan_prune(
    store: StrPath | Iterable[StrPath],
    selection: Selection = _ALL,
    *,
    archive: Archive | None,
    keep_checkpoints: int | None = None,
    quiet_for: timedelta = QUIET_FOR,
    grace: timedelta = GRACE,
    recover: bool = False,
) -> PrunePlan:
    """Plan to remove the selected sessions. Nothing is changed or created yet.

    Args:
        archive: Where what goes is kept. With None, it is gone for good.
        keep_checkpoints: Keep the selected sessions, and only trim each to this many checkpoints.
        quiet_for: A session that was written more recently is not removed.
        grace: How long to wait before looking for a run that had read a session that went.
        recover: First let SQLite roll back a transaction whose process was killed. That does
            change files, but until then such a database cannot be read.
    """
    if selection.is_empty and keep_checkpoints is None:
        raise UsageError(
            "Say what goes, with --session, --idle, --where, --max-size or --keep-checkpoints."
        )
    if keep_checkpoints is not None and keep_checkpoints < 1:
        raise UsageError(f"A thread must keep at least 1 checkpoint, not {keep_checkpoints}.")
    found = open_store(store, recover)
    found.refuse_unless_changed_by("prune")
    request = Request(found, selection, keep_checkpoints, archive, quiet_for, grace)
    return PrunePlan(make_plan(request))


class RestorePlan:
    """What a restore would do."""

    def __init__(self, restoring: Restoring | Undoing) -> None:
        self._restoring, self._comparison = restoring, restoring.compare()
        foreseen = self.preview()
        self.sessions, self.left, self.warnings = (
            foreseen.sessions,
            foreseen.left,
            foreseen.warnings,
        )
        self.bytes = self._comparison.bytes
        """What the sessions took in the store that they came from."""

    def preview(self) -> Outcome:
        """The result of a dry run."""
        outcome = self._comparison.outcome()
        outcome.dry_run = True
        return outcome

    def apply(self, progress: Progress | None = None) -> Outcome:
        """Do it. Nothing newer is overwritten. Check `failures` in the result."""
        return self._restoring.run(progress)


def plan_restore(
    store: StrPath | Iterable[StrPath],
    archive: Archive,
    sessions: Collection[str] = (),
    snapshot: str | None = None,
    *,
    recover: bool = False,
) -> RestorePlan:
    """Plan to put back some sessions, or those of one snapshot, with the sessions that they need.

    A slim's snapshot is undone instead, wherever the tool has not written since.
    The store may lie at another path than the one that was pruned. `recover` is `plan_prune`'s.
    """
    ids = [sessions] if isinstance(sessions, str) else sessions
    found = open_store(store, recover)
    found.refuse_unless_changed_by("restore")
    if snapshot and not ids and (slim := slim_meant_by(archive, found, snapshot)):
        if recover:
            recover_databases(found, of_any_tool=True)
        return RestorePlan(Undoing(found, archive, slim))
    return RestorePlan(Restoring(found, archive, ids, snapshot))

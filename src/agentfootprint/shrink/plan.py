"""Deciding what a prune takes. Nothing is changed or created."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from agentfootprint.archive.api import Archive, folder_of
from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.session_rules import CannotTrimError
from agentfootprint.frameworks.sessions.in_use import InUse
from agentfootprint.frameworks.sessions.parts import Catalog, Part, RowsPart, Session
from agentfootprint.shrink import looking_again
from agentfootprint.shrink.asking import parts_to_trim
from agentfootprint.shrink.copies import Copy, recent_copies
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.keeping.kept import find_kept
from agentfootprint.shrink.removal import (
    Estimate,
    Place,
    Reasons,
    Removal,
    SessionKey,
    Share,
    key_of,
)
from agentfootprint.shrink.selection import Selection, oldest_first
from agentfootprint.shrink.sparing import doubts, files_of, needed_by_the_rest, rules_of
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import (
    database_places,
    has_free_pages,
    refuse_unknown_store,
    refuse_unproved_tools,
    sessions_in,
    size_of,
)

QUIET_FOR = timedelta(minutes=5)
"""How long what was written is left alone, unless the user says otherwise."""

_LARGEST_LOG = 32 << 20
"""Rows go in short transactions, between which a log is used again from its start."""


@dataclass(frozen=True)
class Request:
    """What a prune was asked to do."""

    store: Store
    selection: Selection
    keep_checkpoints: int | None
    archive: Archive | None
    quiet_for: timedelta
    grace: timedelta

    @property
    def archive_folder(self) -> Path | None:
        return folder_of(self.archive) if self.archive else None


@dataclass
class Plan:
    """What a prune will take, and what it leaves of the sessions that were selected."""

    request: Request
    holders: Holders
    catalog: Catalog
    before: int = 0
    removals: list[Removal] = field(default_factory=list)
    left: Reasons = field(default_factory=dict)
    reappeared: list[Copy] = field(default_factory=list)
    """What an earlier prune took, and a run has since turned out to need."""
    estimates: dict[Place, Estimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def room(self) -> int:
        """The free bytes that the work needs. Deleting rows writes their pages to a log first."""
        shares = {} if self.request.store.address else by_place(self.removals)

        def log(place: Place) -> int:
            parts = (part for share in shares.get(place, []) for part in share.parts)
            return min(
                sum(part.bytes for part in parts if isinstance(part, RowsPart)), _LARGEST_LOG
            )

        return sum(max(estimate.room, log(place)) for place, estimate in self.estimates.items())


def make_plan(request: Request, catalog: Catalog | None = None) -> Plan:
    """`catalog` is for a caller that has just listed the store's sessions."""
    store, selection = request.store, request.selection
    catalog = catalog or sessions_in(store, only_named=True)
    plan = Plan(request, Holders(store), catalog, warnings=list(catalog.warnings))
    try:
        recent = recent_copies(request.archive, store, plan.warnings) if request.archive else {}
        if not recent:
            refuse_unknown_store(store, catalog)
        refuse_unproved_tools(store, catalog)
        plan.before = size_of(plan.holders, catalog, request.archive_folder)
        _recall_remainders(catalog.sessions, recent)
        plan.reappeared = looking_again.among_listed(plan.holders, catalog.sessions, recent)
        removals = _stamped(plan, _removals(plan, _selected(plan)))
        if selection.max_size is not None:
            removals = _down_to_size(plan, removals, selection.max_size)
        plan.left |= _needed(plan, removals)
        plan.removals = [removal for removal in removals if removal.key not in plan.left]
        plan.estimates = _estimates(plan, plan.removals)
    finally:
        plan.holders.close()
    return plan


def by_place(removals: Iterable[Removal]) -> dict[Place, list[Share]]:
    shares: dict[Place, list[Share]] = {}
    for removal in removals:
        for share in removal.shares:
            shares.setdefault(share.place, []).append(share)
    return shares


def _recall_remainders(sessions: Sequence[Session], recent: dict[SessionKey, Copy]) -> None:
    """What a killed prune left of a session may lack the time and metadata that selected it."""
    for session in sessions:
        copy = recent.get(key_of(session))
        if copy and copy.whole and (session.last or 0) <= (copy.record.last or 0):
            session.metadata = copy.record.metadata | session.metadata
            session.last = session.last or copy.record.last


def _selected(plan: Plan) -> list[Session]:
    """The sessions that the selection names, less those that must stay for their own sake."""
    selection, sessions = plan.request.selection, plan.catalog.sessions
    if missing := selection.missing_ids(sessions):
        _explain_missing(plan, missing)
    plan.warnings += selection.unknown_keys(sessions)
    chosen, undated = selection.split(sessions)
    selection.refuse_ambiguous(chosen)
    plan.left |= dict.fromkeys(map(key_of, undated), "the time of its last activity is unknown")
    reasons, in_use = doubts(plan.catalog), InUse()
    reasons |= {copy.key: "it was in use when an earlier prune took it" for copy in plan.reappeared}
    for session in chosen:
        key = key_of(session)
        if why := reasons.get(key) or in_use.reason(session) or _own_reason(plan.request, session):
            plan.left[key] = why
    return [session for session in chosen if key_of(session) not in plan.left]


def _explain_missing(plan: Plan, missing: list[str]) -> None:
    """Refuse unknown ids, unless this looks like a command that is being run again."""
    archive, store = plan.request.archive, plan.request.store
    if archive:
        snapshots = find_kept(archive, str(store), plan.warnings, made_by="prune")
        taken = {each.id for kept in snapshots for each in kept.sessions if not each.trim}
        plan.notes += [
            f"Session {each} is in the archive already." for each in missing if each in taken
        ]
        if not (missing := [each for each in missing if each not in taken]):
            return
    message = f"{store} has no session {', '.join(missing)}."
    # Without an archive, nothing tells a mistyped id from one that a killed prune has removed.
    is_unfinished = not archive and (
        len(missing) < len(set(plan.request.selection.sessions))
        or has_free_pages(plan.holders, plan.catalog)
    )
    if not is_unfinished:
        again = "" if archive else " An earlier prune may have removed it."
        raise UsageError(f"{message}{again} `agentfootprint sessions` lists the ids.")
    plan.warnings.append(message)


def _own_reason(request: Request, session: Session) -> str | None:
    if rules_of(session.tool).listed_only:
        return f"`prune` is not proved on {session.tool}; `archive add` can remove its files"
    if session.kept_because:
        return session.kept_because
    is_recent = session.last and time.time() - session.last < request.quiet_for.total_seconds()
    # A trim leaves a session usable, so it need not wait for a quiet one.
    if request.quiet_for and is_recent and request.keep_checkpoints is None:
        return "it was written recently (see --quiet-for)"
    for path in files_of(session):
        if not request.store.holds(path):
            return f"{path} lies outside the store"
        if (folder := request.archive_folder) and path.resolve().is_relative_to(folder.resolve()):
            return "the archive lies among its files"
    return None


def _removals(plan: Plan, sessions: Sequence[Session]) -> list[Removal]:
    store, keep = plan.request.store, plan.request.keep_checkpoints
    if keep is not None:
        tools = sorted({session.tool for session in plan.catalog.sessions})
        if tools and not any(rules_of(tool).trim for tool in tools):
            raise UsageError(
                f"The sessions of {' and '.join(tools)} have no checkpoints to trim. Leave out "
                "--keep-checkpoints, and choose whole ones with --idle, --session or --where."
            )
    removals = []
    for session in sessions:
        try:
            parts = session.parts if keep is None else parts_to_trim(plan.holders, session, keep)
            if parts:
                removals.append(_removal(store, session, parts, whole=keep is None))
        except (CannotTrimError, DamageError) as error:
            plan.left[key_of(session)] = str(error).rstrip(".")
    return removals


def _removal(store: Store, session: Session, parts: Sequence[Part], *, whole: bool) -> Removal:
    shares: dict[Place, Share] = {}
    for part in parts:
        place = place_of(part, store)
        shares.setdefault(place, Share(session, place, [], whole)).parts.append(part)
    return Removal(session, list(shares.values()), whole)


def _stamped(plan: Plan, removals: list[Removal]) -> list[Removal]:
    for place, shares in by_place(removals).items():
        plan.left |= plan.holders[place].stamp(shares)
    return [removal for removal in removals if removal.key not in plan.left]


def _needed(plan: Plan, removals: Sequence[Removal]) -> Reasons:
    going = {removal.key for removal in removals if removal.whole}
    return needed_by_the_rest(plan.catalog.sessions, going)


def _estimates(plan: Plan, removals: Sequence[Removal]) -> dict[Place, Estimate]:
    """A database from which nothing goes counts too: a killed prune may have left it free space."""
    shares = by_place(removals)
    places = [*shares, *database_places(plan.request.store, plan.catalog, besides=shares)]
    return {place: plan.holders[place].estimate(shares.get(place, [])) for place in places}


def _down_to_size(plan: Plan, removals: list[Removal], limit: int) -> list[Removal]:
    """The fewest of the oldest that bring the store within the limit, or else all of them."""
    removals.sort(key=lambda removal: oldest_first(removal.session))

    def size_without(count: int) -> int:
        spared = _needed(plan, removals[:count])
        going = [removal for removal in removals[:count] if removal.key not in spared]
        if plan.request.store.address:
            # A server's files do not shrink. Going by them, every run would take more sessions.
            held = sum(session.bytes for session in plan.catalog.sessions)
            return held - sum(removal.bytes for removal in going)
        estimates = _estimates(plan, going).values()
        return plan.before - sum(estimate.frees + estimate.reusable for estimate in estimates)

    count = bisect_left(range(len(removals) + 1), True, key=lambda n: size_without(n) <= limit)
    if count > len(removals):
        size = format_bytes(size_without(len(removals)))
        plan.warnings.append(
            f"The store stays over {format_bytes(limit)}: {size} is left after all that may go."
        )
    else:
        # What had to stay is worth naming only if its turn had come.
        newest = (removals[count - 1].session.last or 0) if count else float("-inf")
        for session in plan.catalog.sessions:
            if not count or (session.last or 0) > newest:
                plan.left.pop(key_of(session), None)
    return removals[:count]

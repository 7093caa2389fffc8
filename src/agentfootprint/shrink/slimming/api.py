"""Slimming a store: it is planned first, and then applied.

Closing a file drops a process's SQLite locks on it. So call none of this in a process that has one
of the store's SQLite databases open.
"""

from collections.abc import Collection, Iterable
from datetime import timedelta
from pathlib import Path

from agentfootprint.archive.api import Archive
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.operands import StrPath
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.plan import QUIET_FOR
from agentfootprint.shrink.recovery import open_store
from agentfootprint.shrink.results import Left, cause_of, shown
from agentfootprint.shrink.slimming.apply import Slimming
from agentfootprint.shrink.slimming.plan import Plan, make_plan, rules_without
from agentfootprint.shrink.slimming.results import MachineOutcome, SlimOutcome, summed
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import free_space


class SlimPlan:
    """What a slim would do. Sizes are in bytes."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        foreseen = self.preview()
        self.rules, self.changed = foreseen.rules, foreseen.changed
        self.left, self.warnings = foreseen.left, foreseen.warnings
        self.before, self.frees = foreseen.before, foreseen.before - foreseen.after
        self.reusable, self.room = foreseen.reusable, foreseen.room
        self.free_space = free_space(plan.survey.store)
        """On the store's disk. None for a server."""
        self.kept_bytes = plan.kept_bytes
        """What an archive would be given, before compression."""

    def preview(self) -> SlimOutcome:
        """The result of a dry run."""
        outcome = self._plan.outcome(self._plan.changes, self._plan.survey.left)
        outcome.dry_run = True
        return outcome

    def apply(self, progress: Progress | None = None) -> SlimOutcome:
        """Do it. Whatever has changed since the plan is left. Check `failures` in the result."""
        return Slimming(self._plan, progress).run()


def plan_slim(
    store: StrPath | Iterable[StrPath],
    *,
    archive: Archive | None,
    skip: Collection[str] = (),
    quiet_for: timedelta = QUIET_FOR,
    recover: bool = False,
) -> SlimPlan:
    """Plan to remove what a store's tool never reads back. Nothing is changed or created yet.

    Args:
        archive: Where the originals are kept. With None, the slim cannot be undone.
        skip: The names of rules that are not to be used.
        quiet_for: What was written more recently is left.
        recover: As for `plan_prune`.
    """
    names = [skip] if isinstance(skip, str) else skip
    found = open_store(store, recover, of_any_tool=True)
    found.refuse_unless_changed_by("slim")
    return SlimPlan(make_plan(found, archive, quiet_for, names))


def preview_all(
    places: Iterable[Path], skip: Collection[str], quiet_for: timedelta
) -> tuple[MachineOutcome, dict[str, list[Path]]]:
    """A dry run on each store of which these are parts. Also gives the parts, by store."""
    rules_without(skip)  # A mistyped name is the user's mistake, not a store's.
    total, parts = MachineOutcome(dry_run=True), dict[str, list[Path]]()
    for place in places:
        try:
            store = Store(place)
            parts[shown(str(store))] = store.paths
        except FootprintError as error:
            total.failures.append(f"Could not plan for {shown(str(place))}: {cause_of(error)}.")
    for name, own in parts.items():
        try:
            one = plan_slim(own, archive=None, skip=skip, quiet_for=quiet_for).preview()
        except (OSError, FootprintError) as error:
            total.failures.append(f"Could not plan for {name}: {cause_of(error)}.")
            continue
        one.store = name
        total.stores.append(one)
        total.before, total.after = total.before + one.before, total.after + one.after
        total.reusable, total.room = total.reusable + one.reusable, max(total.room, one.room)
        total.sessions += one.sessions
        total.left += (Left(f"{name}: {each.name}", each.why) for each in one.left)
        total.warnings += one.warnings
    total.rules = summed(use for one in total.stores for use in one.rules)
    total.stores.sort(key=lambda one: one.after - one.before)
    return total, parts

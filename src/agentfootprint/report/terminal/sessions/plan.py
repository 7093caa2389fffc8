"""A prune's plan: what would go, what that frees and needs, and what stays."""

from collections.abc import Iterator, Sequence

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.terminal.sessions.table import Row, left_lines, some_of, table_lines
from agentfootprint.shrink.api import PrunePlan
from agentfootprint.shrink.results import shown
from agentfootprint.shrink.slimming.api import SlimPlan

_LISTED = 5
_FOR_GOOD = "Nothing is kept: what goes cannot be restored."
_RACE = (
    "A run that has read a thread, and not yet written, would go on",
    "without its earlier messages. Only an archive can mend that.",
)


def describe_plan(
    plan: PrunePlan, store: str, archive: str | None, facts: Sequence[tuple[str, str]]
) -> Iterator[str]:
    """The plan on one screen.

    Args:
        archive: Its name. Empty if nothing is kept, and None if that is not decided yet.
        facts: Labelled lines on how the sessions were chosen.
    """
    foreseen = plan.preview()
    share = f"{len(plan.removals):,} of {plural(plan.total, 'session')} in {store}"
    if not plan.removals:
        verb = "trim" if foreseen.trimmed else "remove"
        yield f"Nothing to {verb} among {plural(plan.total, 'session')} in {store}"
    else:
        yield f"Plan: remove {'the older checkpoints of ' if foreseen.trimmed else ''}{share}"
    lines = [
        *facts,
        *space_lines(plan, has_work=bool(plan.removals)),
        *(_keeping(plan, archive) if plan.removals else ()),
    ]
    if foreseen.put_back:
        lines.append(("Mends", f"{some_of(foreseen.put_back)}, in use when it was last pruned."))
    lines += (("Note", note) for note in foreseen.notes[:_LISTED])
    yield from (f"  {label:<7}  {text}" for label, text in lines)
    if plan.removals:
        yield ""
        yield from table_lines(list(_rows(plan)), _LISTED, "--dry-run --json lists them.")
    if plan.left:
        yield ""
        yield from left_lines("It leaves", plan.left)


def _rows(plan: PrunePlan) -> Iterator[Row]:
    has_several_homes = len({removal.session.home for removal in plan.removals}) > 1
    for removal in plan.removals:
        session = removal.session
        note = f"(in {shown(session.home)})" if has_several_homes and session.home else ""
        yield Row(shown(session.id), session.tool, removal.bytes, session.last, note)


def space_lines(plan: PrunePlan | SlimPlan, *, has_work: bool) -> Iterator[tuple[str, str]]:
    """Labelled lines on what a plan frees, and what it needs meanwhile."""
    before, after = format_bytes(plan.before), format_bytes(plan.before - plan.frees)
    if plan.frees > 0:
        yield "Frees", f"About {format_bytes(plan.frees)}: the store goes from {before} to {after}."
    if plan.reusable:
        reusable = format_bytes(plan.reusable)
        yield "Reuses", f"About {reusable} of {before}, which the database keeps for new rows."
    if not (has_work or plan.frees > 0):
        return
    if not plan.room:
        yield "Needs", "No free space beside the store."
    else:
        free = "" if plan.free_space is None else f" The disk has {format_bytes(plan.free_space)}"
        is_short = plan.free_space is not None and plan.free_space < plan.room
        ending = ", so some space may not come back yet." if is_short else "." * bool(free)
        yield "Needs", f"{format_bytes(plan.room)} of free space for a while.{free}{ending}"


def _keeping(plan: PrunePlan, archive: str | None) -> Iterator[tuple[str, str]]:
    if archive is None:
        yield "Archive", "Not chosen yet. The real run needs --archive REPO or --no-archive."
    elif archive:
        size = format_bytes(sum(removal.bytes for removal in plan.removals))
        yield "Archive", f"{archive} gets a copy first: {size}, before compression."
    else:
        yield "Risk", _FOR_GOOD
        yield from (("", line) for line in _RACE if plan.may_race)

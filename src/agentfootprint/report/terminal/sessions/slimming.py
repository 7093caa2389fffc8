"""A slim's plan, what it did, and what its undo did."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.terminal.sessions.outcome import size_change
from agentfootprint.report.terminal.sessions.plan import space_lines
from agentfootprint.report.terminal.sessions.table import left_lines, some_of
from agentfootprint.shrink.slimming.api import SlimPlan
from agentfootprint.shrink.slimming.results import MachineOutcome, RuleUse, SlimOutcome

_TEXT_WIDTH = 68
_PLACE = "place"
"""What a file, a folder or a database is called where any of them may be meant."""


def describe_plan(plan: SlimPlan, store: str, archive: str | None) -> Iterator[str]:
    """`archive` is its name: empty if nothing is kept, and None if that is not decided yet."""
    if plan.changed:
        yield f"Plan: slim {plural(len(plan.changed), _PLACE)} in {store}. Every session stays."
    else:
        yield f"Nothing to slim in {store}"
    lines = list(space_lines(plan, has_work=bool(plan.changed)))
    lines += [_keeping(plan, archive)] if plan.changed else []
    lines += (("Note", note) for note in plan.preview().notes)
    yield from (f"  {label:<7}  {text}" for label, text in lines)
    yield from _rule_lines(plan.rules)
    if plan.left:
        yield ""
        yield from left_lines("It leaves", plan.left, _PLACE)


def _keeping(plan: SlimPlan, archive: str | None) -> tuple[str, str]:
    if archive is None:
        return "Archive", "Not chosen yet. The real run needs --archive REPO or --no-archive."
    if archive:
        size = format_bytes(plan.kept_bytes)
        return "Archive", f"{archive} gets the originals first: {size}, before compression."
    return "Risk", "Nothing is kept: this cannot be undone."


def _rule_lines(rules: Sequence[RuleUse]) -> Iterator[str]:
    for rule in rules:
        yield ""
        yield f"  {format_bytes(rule.bytes):>7}  {rule.name}"
        texts = [f"Removes {rule.removes}.", f"Price: {rule.price}"]
        texts += [f"Proved on {', '.join(rule.proved_on)}."] if rule.proved_on else []
        for text in texts:
            lines = wrap(text, _TEXT_WIDTH, break_on_hyphens=False, break_long_words=False)
            yield from (f"{'':11}{line}" for line in lines)
    if rules:
        yield ""
        yield "  To go without a rule, add --skip and its name."


def describe_machine(outcome: MachineOutcome, commands: Mapping[str, str]) -> Iterator[str]:
    """`commands` gives, by store, the command that would slim it."""
    gain = format_bytes(max(outcome.before - outcome.after, 0))
    yield f"This machine's known stores would give back {gain} of {format_bytes(outcome.before)}."
    yield ""
    yield f"  {'Frees':>7}  {'Of':>7}  Store"
    for each in outcome.stores:
        frees = format_bytes(max(each.before - each.after, 0))
        yield f"  {frees:>7}  {format_bytes(each.before):>7}  {each.store}"
    yield from _rule_lines(outcome.rules)
    if outcome.left:
        yield ""
        yield from left_lines("It leaves", outcome.left, _PLACE)
    if worth_it := [each.store for each in outcome.stores if each.after < each.before]:
        yield ""
        yield "Each of these shows its plan, and asks:"
        yield from (f"  {commands[store]}" for store in worth_it)


def describe_slimmed(outcome: SlimOutcome, undo: str) -> Iterator[str]:
    """`undo` is the command that restores, less its snapshot."""
    count = plural(len(outcome.changed), _PLACE)
    yield f"Slimmed {count}." if outcome.changed else "Nothing was slimmed."
    if (freed := outcome.before - outcome.after) > 0:
        yield f"{format_bytes(freed)} came back: the store {size_change(outcome)}."
    elif outcome.changed:
        yield f"No space came back to the disk: the store takes {format_bytes(outcome.after)}."
    yield from outcome.notes
    yield from left_lines("Left", outcome.left, _PLACE)
    if outcome.snapshot and (outcome.changed or outcome.failures):
        yield "To undo it:"
        yield f"  {undo} --snapshot {outcome.snapshot}"


def describe_undone(outcome: SlimOutcome) -> Iterator[str]:
    places = f"{plural(len(outcome.changed), _PLACE)}: {some_of(outcome.changed)}."
    if not outcome.changed:
        yield "Nothing would be restored." if outcome.dry_run else "Nothing was restored."
    elif outcome.dry_run:
        yield f"Would undo the slim of {places}"
        yield f"That needs up to {format_bytes(outcome.room)}."
    else:
        yield f"Undid the slim of {places}"
        yield f"The store {size_change(outcome)}."
    yield from left_lines("Would leave" if outcome.dry_run else "Left", outcome.left, _PLACE)
    yield from outcome.notes

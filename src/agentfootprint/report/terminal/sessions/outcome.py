"""What a prune or a restore did."""

from collections.abc import Iterator

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.terminal.sessions.table import left_lines, some_of
from agentfootprint.shrink.results import Outcome


def describe_pruned(outcome: Outcome, undo: str) -> Iterator[str]:
    """`undo` is the command that restores, less its snapshot."""
    count = plural(len(outcome.sessions), "session")
    if outcome.sessions:
        yield f"Removed {'the older checkpoints of ' if outcome.trimmed else ''}{count}."
    else:
        yield "Nothing was removed."
    if (freed := outcome.before - outcome.after) > 0:
        yield f"{format_bytes(freed)} came back: the store {size_change(outcome)}."
    elif outcome.sessions:
        yield f"No space came back to the disk: the store takes {format_bytes(outcome.after)}."
    yield from outcome.notes
    if outcome.put_back:
        yield f"Put back from the archive, as still needed: {some_of(outcome.put_back)}."
    yield from left_lines("Left", outcome.left)
    if outcome.snapshot and outcome.sessions:
        yield "To undo it:"
        yield f"  {undo} --snapshot {outcome.snapshot}"


def describe_restored(outcome: Outcome) -> Iterator[str]:
    sessions = f"{plural(len(outcome.sessions), 'session')}: {some_of(outcome.sessions)}."
    if not outcome.sessions:
        yield "Nothing would be restored." if outcome.dry_run else "Nothing was restored."
    elif outcome.dry_run:
        yield f"Would restore {sessions}"
        yield f"That needs about {format_bytes(outcome.room)}."
    else:
        yield f"Restored {sessions}"
        yield f"The store {size_change(outcome)}."
    yield from outcome.notes
    yield from left_lines("Would leave" if outcome.dry_run else "Left", outcome.left)


def size_change(outcome: Outcome) -> str:
    return f"went from {format_bytes(outcome.before)} to {format_bytes(outcome.after)}"

"""An erasure's plan, and its receipt."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.report.terminal.sessions.table import some_of
from agentfootprint.shrink.erasing.receipt import Receipt

_LISTED = 8


def describe_erase_plan(plan: Receipt) -> Iterator[str]:
    yield f"Plan: erase {plan.selection}" if plan.erased else f"Found no {plan.selection}"
    facts = [("From", name) for name in plan.stores]
    if plan.sessions:
        facts.append(("Sessions", f"{len(plan.sessions):,}: {some_of(plan.sessions)}"))
    facts += _labelled("Namespaces", plan.namespaces)
    facts += _labelled("Goes", _by_place(plan))
    facts.append(("Scrubs", "The free pages, logs and indexes of these stores' SQLite databases."))
    if plan.room:
        facts.append(("Needs", f"{format_bytes(plan.room)} of free space for a while."))
    facts += _labelled("Note", plan.notes)
    facts.append(("Risk", "Nothing is kept: what goes cannot be restored."))
    yield from (f"  {label:<10}  {text}" for label, text in facts)
    yield from _remaining("These would remain:", plan)


def describe_erased(receipt: Receipt) -> Iterator[str]:
    totals: Counter[str] = Counter()
    for each in receipt.erased:
        totals[each.what] += each.count
    amounts = ", ".join(plural(count, what) for what, count in totals.items())
    sessions = f"{plural(len(receipt.sessions), 'session')}: " if receipt.sessions else ""
    yield f"Erased {sessions}{amounts}." if totals else "Nothing was found to erase."
    for search in receipt.checked:
        result = f"{search.matches:,} found" if search.matches else "none found"
        yield f"Searched {search.place} for {search.how}: {result}."
    yield from _first_few(receipt.notes)
    yield "Out of reach:"
    yield from (f"  {sentence}" for sentence in _first_few(receipt.out_of_reach))
    yield from _remaining("The erasure is not complete. These remain:", receipt)


def _by_place(receipt: Receipt) -> list[str]:
    largest = sorted(receipt.erased, key=lambda each: -each.count)
    return [f"{plural(each.count, each.what)} in {each.place}" for each in largest]


def _labelled(label: str, lines: list[str]) -> Iterator[tuple[str, str]]:
    return (("" if at else label, line) for at, line in enumerate(_first_few(lines)))


def _first_few(lines: list[str]) -> Iterable[str]:
    more = len(lines) - _LISTED
    return [*lines[:_LISTED], f"{more:,} more, which --json lists."] if more > 1 else lines


def _remaining(heading: str, receipt: Receipt) -> Iterator[str]:
    by_reason = defaultdict(list)
    for each in receipt.left:
        by_reason[each.why.rstrip(".")].append(each.name)
    if by_reason:
        yield from ("", heading)
        lines = [f"{some_of(names)}: {why}." for why, names in by_reason.items()]
        yield from (f"  {line}" for line in _first_few(lines))

"""What `slim` and its undo report. These fields are the JSON contract."""

from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from agentfootprint.shrink.results import Outcome


class RuleUse(Struct, frozen=True, kw_only=True):
    """What one rule removes from a store, and what that costs."""

    name: str
    removes: str
    price: str
    proved_on: list[str]
    items: int
    """Files, lines, rows or cells."""
    bytes: int


class SlimOutcome(Outcome, kw_only=True):
    """The result of `slim` or its undo. Every session stays: `sessions` are those it touched."""

    store: str = ""
    changed: list[str] = field(default_factory=list)
    """The files, folders and databases, by their paths in the store."""
    rules: list[RuleUse] = field(default_factory=list)


class MachineOutcome(SlimOutcome, kw_only=True):
    """A dry run on each of the machine's known stores, and their sums."""

    stores: list[SlimOutcome] = field(default_factory=list)


def summed(uses: Iterable[RuleUse]) -> list[RuleUse]:
    """Each rule once, largest first."""
    sums: dict[str, RuleUse] = {}
    for use in uses:
        if earlier := sums.get(use.name):
            use = replace(use, items=use.items + earlier.items, bytes=use.bytes + earlier.bytes)
        sums[use.name] = use
    return sorted(sums.values(), key=lambda use: (-use.bytes, use.name))

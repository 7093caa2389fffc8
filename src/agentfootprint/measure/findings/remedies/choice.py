"""Choosing the remedy for each file of a cause, and dividing a cause whose files need several."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from agentfootprint.core.server_products import POSTGRES, PRODUCT_OF_SCHEME
from agentfootprint.core.units import plural
from agentfootprint.frameworks.commands import MIGRATE, SLIM
from agentfootprint.frameworks.profile import Remedy
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.measure.counters.apportion import apportion
from agentfootprint.measure.findings.evidence import Cause
from agentfootprint.measure.findings.remedies.commands import COMMANDS, Command
from agentfootprint.measure.findings.remedies.compact_size import tables_left_behind
from agentfootprint.measure.findings.remedies.general import (
    ARCHIVING,
    GENERAL,
    NOT_HELPED_BY_ARCHIVING,
    PRUNING,
)
from agentfootprint.measure.findings.remedies.slimming import rules_for_finding, with_slim_first
from agentfootprint.measure.findings.remedies.stores import Stores

_RECLAIM = {
    "file": "",
    "sqlite": "Space returns only after VACUUM.",
    **{product.key: product.reclaim for product in PRODUCT_OF_SCHEME.values()},
    "implicit-rowids": "The space is reused; do not VACUUM, which may corrupt a full-text index.",
}
_DELETE_OLD_FILE = "The space comes back when you delete the old file."
_TABLES_NAMED = 3


class Case(NamedTuple):
    """A cause, or a part of one, whose files all take the same remedy."""

    kind: str
    cause: Cause
    remedy: Remedy


def cases_of(kind: str, cause: Cause, stores: Stores) -> Iterator[Case]:
    """The cause with its remedy or, where its files need different ones, a part for each."""
    parts: dict[Remedy, Counter[str]] = defaultdict(Counter)
    has_bytes, tool_of = any(cause.files.values()), stores.evidence.tool_of_file
    # Logs and snapshots name no tool, so their detectors take it from the files around them.
    from_neighbours = "" if cause.tool in map(tool_of, cause.files) else cause.tool
    for name, size in cause.files.items():
        if size or not has_bytes:
            owner = stores.owner(name)
            tool = cause.tool if stores.marks(owner, cause.tool) else tool_of(owner)
            in_file = cause._replace(tool=tool or from_neighbours)
            parts[_remedy_for(kind, in_file, owner, stores)][owner] += size
    if not parts:
        parts[_remedy_for(kind, cause, "", stores)] = Counter()
    for remedy, part in zip(parts, divide(cause, list(parts.values())), strict=True):
        yield Case(kind, part, remedy)


def divide(cause: Cause, groups: list[Counter[str]]) -> Iterator[Cause]:
    """A cause for each group of its files, with that group's share of the bytes."""
    if len(groups) == 1:
        yield cause._replace(files=groups[0])
        return
    weights = {at: max(files.total(), 1) for at, files in enumerate(groups)}
    sizes, recoverable = apportion(cause.bytes, weights), apportion(cause.recoverable or 0, weights)
    for at, files in enumerate(groups):
        where = files.most_common(1)[0][0]
        if len(files) > 1:
            where += f" and {plural(len(files) - 1, 'other file')}"
        yield cause._replace(
            bytes=sizes[at],
            recoverable=None if cause.recoverable is None else min(recoverable[at], sizes[at]),
            evidence=f"{cause.evidence} This is the part in {where}.",
            files=files,
        )


def _remedy_for(kind: str, cause: Cause, name: str, stores: Stores) -> Remedy:
    """The most particular remedy for one file. Only its operands and sizes are left to fill in."""
    holder = stores.holder(name)
    variety = "implicit-rowids" if stores.depends_on_implicit_rowids(name) else holder
    remedy = next(
        r for r in _candidates(kind, cause, name, stores) if _helps(r, cause, name, stores)
    )
    if remedy.alternative and not _can_run(remedy.alternative, cause, name, stores):
        remedy = replace(remedy, alternative=None)
    rules = [] if remedy.command else rules_for_finding(kind, cause, name, stores)
    if not remedy.action and kind not in NOT_HELPED_BY_ARCHIVING:
        by_hand = None if rules else ARCHIVING.get(holder)
        if moving := PRUNING if _can_run(PRUNING, cause, name, stores) else by_hand:
            cost = f"{remedy.cost} {moving.cost}".strip()
            remedy = replace(remedy, action=moving.action, cost=cost, command=moving.command)
    if rules:
        remedy = with_slim_first(remedy, rules)
    action, cost = (
        text.replace("{reclaim}", _RECLAIM[variety]).strip()
        for text in (remedy.action, remedy.cost)
    )
    return _runnable(replace(remedy, action=action, cost=cost), name, stores)


def _candidates(kind: str, cause: Cause, name: str, stores: Stores) -> Iterator[Remedy]:
    """The remedies for a kind of finding in one file, the most particular first."""
    own = profiles()[cause.tool].remedies if cause.tool else {}
    holder, marked = stores.holder(name), stores.marks(name, cause.tool)
    if (product := stores.product(name)) not in (None, POSTGRES):
        kinds = ["server", "prunable-server"] if product and product.can_be_pruned else ["server"]
        marked = {*marked, *kinds, *(f"{each}-{mark}" for each in kinds for mark in marked)}
    marks = ["implicit-rowids"] if stores.depends_on_implicit_rowids(name) else []
    marks += [cause.mark, "file" if holder == "file" else "database"]
    # Where a file bears several marks, the remedy that its profile lists first wins.
    listed = (key.partition(":") for key in own)
    marks += [mark for of_kind, _, mark in listed if of_kind == kind and mark in marked]
    keys = [f"{kind}:{mark}" for mark in (*marks, holder) if mark]
    yield from (table[key] for key in keys for table in (own, GENERAL) if key in table)
    yield from (table[kind] for table in (own, GENERAL) if kind in table)


def _helps(remedy: Remedy, cause: Cause, name: str, stores: Stores) -> bool:
    """False where the remedy's command leaves alone the file or the table with the cause."""
    if remedy.command == SLIM:  # Without a rule, it still packs any SQLite database.
        return stores.holder(name) == "sqlite"
    if remedy.command == MIGRATE and stores.product(name) not in (None, POSTGRES):
        return False
    pages, table = stores.evidence.tally.pages.get(name), cause.place.partition(" › ")[0]
    if "{sessions}" in (remedy.command or ""):
        return stores.holds_sessions(name, cause.tool, table)
    tables = COMMANDS.get(remedy.command or "", Command()).tables
    if tables is None:
        return True
    return pages is not None and (table not in pages.tables or table.rpartition(".")[2] in tables)


def _can_run(remedy: Remedy, cause: Cause, name: str, stores: Stores) -> bool:
    return stores.operand(name) is not None and _helps(remedy, cause, name, stores)


def _runnable(remedy: Remedy, name: str, stores: Stores) -> Remedy:
    """The remedy with its command in its words, if that command could not run as printed."""
    command = remedy.command or ""
    is_server = stores.product(name) is not None
    if "{new_store}" in command and is_server:
        steps = f"Create an empty database, and run: {command}"
        steps = steps.replace("{new_store}", "NEW_DATABASE_URL")
        if other := remedy.alternative:
            second = Remedy(f"{remedy.action} {steps}", remedy.cost)
            cost = f"{other.cost} {remedy.cost}"
            return replace(other, cost=cost, prevention=remedy.prevention, alternative=second)
    elif "store}" in command and not is_server and not stores.has_path(name):
        steps = f"On a local copy, run: {command}".replace("{new_store}", "NEW_FILE")
    elif "{sessions}" in command and stores.operand(name) is None:
        steps = f"Where the application keeps it, run: {command}"
        steps = steps.replace("{sessions}", "STORE").replace("{archive}", "REPO")
    elif command == MIGRATE:
        return replace(remedy, action=f"{remedy.action} {_fate_of_old_file(name, stores)}")
    else:
        return remedy
    return replace(remedy, action=f"{remedy.action} {steps}", command=None)


def _fate_of_old_file(name: str, stores: Stores) -> str:
    if tables := tables_left_behind(stores.evidence, name):
        listed = ", ".join(tables[:_TABLES_NAMED]) + " and others" * (len(tables) > _TABLES_NAMED)
        return f"Keep the old file: its other tables ({listed}) are not copied."
    return _DELETE_OLD_FILE

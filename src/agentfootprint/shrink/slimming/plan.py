"""Deciding what a slim takes. Nothing is changed or created."""

import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from pathlib import Path

from agentfootprint.archive.api import Archive, folder_of
from agentfootprint.archive.storage.paths import status_of
from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.files import walk
from agentfootprint.frameworks.slim_rules import Rule
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.keeping.catalog import is_archive
from agentfootprint.shrink.results import Left, cause_of, shown
from agentfootprint.shrink.slimming.change import Change, Survey
from agentfootprint.shrink.slimming.files.swapping import is_debris
from agentfootprint.shrink.slimming.kinds import KINDS, kind_named
from agentfootprint.shrink.slimming.results import RuleUse, SlimOutcome, summed
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import sessions_in, size_of
from agentfootprint.sources.files.special_names import is_credential_file

_UNKNOWN = "No rule recognises anything in it, so nothing is done."


@dataclass
class Plan:
    """What a slim will change, in order, and what it leaves."""

    survey: Survey
    archive: Archive | None
    changes: list[Change]
    debris: dict[Path, int]
    """The files that a killed run has left, with the bytes that each takes."""
    warnings: list[str]
    before: int = 0

    @property
    def kept_bytes(self) -> int:
        return sum(change.kept_bytes for change in self.changes)

    def size_now(self) -> int:
        with closing(Holders(self.survey.store)) as holders:
            archive_folder = folder_of(self.archive) if self.archive else None
            return size_of(holders, self.survey.catalog, archive_folder)

    def outcome(self, changes: Sequence[Change], left: Iterable[tuple[str, str]]) -> SlimOutcome:
        """What the plan foresees for these of its changes."""
        room, freed = 0, sum(self.debris.values())
        for change in changes:
            room, freed = max(room, change.room - freed), freed + change.frees
        return SlimOutcome(
            store=shown(str(self.survey.store)),
            before=self.before,
            after=self.before - freed,
            sessions=sorted({shown(each) for change in changes for each in change.sessions}),
            changed=sorted({self.label(change.name) for change in changes}),
            left=[Left(self.label(name), shown(why)) for name, why in sorted({*left})],
            rules=summed(_use(*saving) for change in changes for saving in change.savings),
            reusable=sum(change.reusable for change in changes),
            room=room,
            notes=[] if self.survey.recognised or self.changes else [_UNKNOWN],
            warnings=list(map(shown, self.warnings)),
        )

    def label(self, name: str) -> str:
        return shown(self.survey.store.root.name if name == "." else name)


def _use(rule: Rule, items: int, size: int) -> RuleUse:
    return RuleUse(
        name=rule.name,
        removes=rule.removes,
        price=rule.price,
        proved_on=list(rule.proved_on),
        items=items,
        bytes=size,
    )


def make_plan(
    store: Store, archive: Archive | None, quiet_for: timedelta, skip: Collection[str]
) -> Plan:
    rules = rules_without(skip)
    if any(map(is_archive, store.named)):
        raise UsageError(f"{store} is an archive. `agentfootprint archive forget` shrinks those.")
    catalog = sessions_in(store, only_named=True)
    if store.named != store.paths:  # A fork may lie outside the part that was named.
        catalog = sessions_in(store)
    survey = Survey(store, [], catalog, rules, quiet_for, frozenset(skip), archive is not None)
    plan = Plan(survey, archive, [], {}, list(catalog.warnings))
    _list_files(plan)
    plan.before = plan.size_now()
    for kind in KINDS:
        for change in kind_named(kind).plan(survey):
            survey.changes.append(change)
    # Those that need the least room come first, and so make room for the others.
    plan.changes = sorted(survey.changes, key=lambda change: change.room)
    return plan


def rules_without(skip: Collection[str]) -> dict[Rule, str]:
    rules = {rule: tool for tool, profile in profiles().items() for rule in profile.slim}
    names = {rule.name for rule in chain(rules, *(kind_named(kind).rules for kind in KINDS))}
    if unknown := sorted(set(skip) - names):
        raise UsageError(
            f"There is no rule {', '.join(unknown)}. The rules are: {', '.join(sorted(names))}."
        )
    return {rule: tool for rule, tool in rules.items() if rule.name not in skip}


def _list_files(plan: Plan) -> None:
    def warn(error: OSError) -> None:
        plan.warnings.append(f"Could not list a folder: {cause_of(error)}.")

    survey, archive = plan.survey, plan.archive and folder_of(plan.archive)
    archived = set(walk([archive.absolute()], warn)) if archive else set()
    for path in walk(survey.store.named, warn):
        if (status := status_of(path)) is None or path in archived:
            continue
        if not stat.S_ISREG(status.st_mode):
            if path in survey.store.named:
                survey.left.append((survey.store.name_of(path), "it is a link; name its target"))
        elif is_debris(path):
            plan.debris[path] = status.st_size if status.st_nlink == 1 else 0
        elif not is_credential_file(path.name):
            survey.files.append(path)

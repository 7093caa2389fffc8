"""The files that a store's present state does not need, as a profile's `Leftovers` finds them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import apsw

from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.leftovers import StoreFiles
from agentfootprint.frameworks.slim_rules import (
    CannotSlimError,
    DeleteLeftovers,
    UnknownFormatError,
)
from agentfootprint.measure.engine.leftover_task import marked_stores
from agentfootprint.shrink.holders.one_file import Stamp
from agentfootprint.shrink.removal import CHANGED
from agentfootprint.shrink.slimming.change import Survey
from agentfootprint.shrink.slimming.files.deleting import Deleting, Deletion, delete
from agentfootprint.shrink.slimming.files.guard import Guard, leaving_on_doubt
from agentfootprint.shrink.slimming.files.swapping import delete_folder
from agentfootprint.sources.files.tree import Folder
from agentfootprint.sources.inventory import take_inventory


@dataclass(kw_only=True)
class _Clearing(Deletion):
    """The leftovers of one store."""

    rule: DeleteLeftovers
    folder: Path
    kind: str = "leftovers"

    def apply(self) -> list[str]:
        stores = dict(marked_stores(take_inventory([Folder(self.folder)]), self.rule.leftovers))
        if not (files := stores.get("")):
            raise CannotSlimError(CHANGED)
        groups, planned = _leftovers(self.rule, self.folder, files), self.stamps.keys()
        now = {path for paths in groups.values() for path in paths}
        if not planned <= now:
            raise CannotSlimError(CHANGED)
        self.guard.admit_all(self.stamps.items())
        if self.rule.operation:
            staying = {self.folder / name for name in files} - planned
            self.guard.admit_all((path, Stamp(path.lstat())) for path in staying)
            self.rule.operation(
                self.folder, {p.relative_to(self.folder).as_posix() for p in planned}
            )
            if lost := sorted(path for path in staying if not path.exists()):
                raise FootprintError(f"its tool also removed {lost[0]}, which was not planned")
            return []
        for name, paths in groups.items():
            if planned >= set(paths):
                _delete_group(self.folder / name, paths)
        return []


def _delete_group(folder: Path, paths: list[Path]) -> None:
    """A folder goes in one step, since no rule would know what a kill had left of it."""
    if folder.is_dir() and set(folder.iterdir()) == set(paths):
        delete_folder(folder)
    else:
        for path in paths:
            delete(path)


def _leftovers(rule: DeleteLeftovers, folder: Path, files: StoreFiles) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    try:
        for leftover in rule.leftovers.find(files):
            groups.setdefault(leftover.name, []).extend(folder / path for path in leftover.paths)
    except (ValueError, apsw.Error) as error:
        raise UnknownFormatError(str(error)) from error
    return groups


class DeletingLeftovers(Deleting):
    """The kind of `DeleteLeftovers`."""

    def plan(self, survey: Survey) -> Iterator[Deletion]:
        rules = [rule for rule in survey.rules if isinstance(rule, DeleteLeftovers)]
        guard, seen = Guard(survey), set()
        for top in filter(Path.is_dir, survey.store.named if rules else []):
            inventory = take_inventory([Folder(top)])
            for rule in rules:
                for prefix, files in marked_stores(inventory, rule.leftovers):
                    if (rule, folder := top / prefix) not in seen:
                        seen.add((rule, folder))
                        survey.recognised = True
                        with leaving_on_doubt(survey, folder):
                            yield from _planned(survey, guard, rule, folder, files)


def _planned(
    survey: Survey, guard: Guard, rule: DeleteLeftovers, folder: Path, files: StoreFiles
) -> Iterator[Deletion]:
    if not (groups := _leftovers(rule, folder, files)):
        return
    rule.require(folder)
    if rule.operation:  # It takes all or nothing, and works on the whole store.
        guard.admit_all((folder / name, Stamp((folder / name).lstat())) for name in files)
    stamps: dict[Path, Stamp] = {}
    for name, paths in groups.items():
        with leaving_on_doubt(survey, folder / name):
            own = {path: Stamp(path.lstat()) for path in paths}
            guard.admit_all(own.items())
            stamps |= own
    if stamps:
        name = survey.store.name_of(folder)
        yield _Clearing(survey.store, guard, name, stamps, rule=rule, folder=folder)

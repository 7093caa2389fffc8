"""Files that go whole."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path

from agentfootprint.frameworks.slim_rules import CannotSlimError, DeleteFiles, Rule
from agentfootprint.shrink.holders.one_file import (
    Description,
    Stamp,
    content_of,
    create,
    describe,
    digest_of,
)
from agentfootprint.shrink.slimming.change import Found, Original, Saving, Survey
from agentfootprint.shrink.slimming.files.guard import Guard, Roots, leaving_on_doubt
from agentfootprint.shrink.store import Store
from agentfootprint.sources.files import windows


@dataclass
class Deletion:
    """Some files that one rule deletes together."""

    store: Store
    guard: Guard
    name: str
    stamps: dict[Path, Stamp]
    _: KW_ONLY
    rule: Rule
    kind: str = "deleted"
    reusable: int = 0
    room: int = 0
    sessions: list[str] = field(init=False)
    savings: list[Saving] = field(init=False)
    frees: int = field(init=False)
    kept_bytes: int = field(init=False)

    def __post_init__(self) -> None:
        statuses = [stamp.status for stamp in self.stamps.values()]
        self.frees = sum(status.st_size for status in statuses if status.st_nlink == 1)
        self.kept_bytes = sum(status.st_size for status in statuses)
        self.savings = [Saving(self.rule, len(statuses), self.frees)]
        self.sessions = [each for path in self.stamps for each in self.guard.sessions_of(path)]

    def originals(self) -> Iterator[Original]:
        self.guard.admit_all(self.stamps.items())
        for path, stamp in self.stamps.items():
            description = describe(self.store, path, stamp.status)
            yield Original(self.store.name_of(path), description, partial(content_of, path))

    def apply(self) -> list[str]:
        self.guard.admit_all(self.stamps.items())
        for path in self.stamps:
            delete(path)
        return []


def delete(path: Path) -> None:
    windows.make_removable(path)
    path.unlink(missing_ok=True)


class Deleting:
    """The kind of `DeleteFiles`."""

    rules: tuple[Rule, ...] = ()

    def plan(self, survey: Survey) -> Iterator[Deletion]:
        rules = {rule: tool for rule, tool in survey.rules.items() if isinstance(rule, DeleteFiles)}
        guard, roots, going = Guard(survey), Roots(), set()
        for path in survey.files:
            for rule in (rule for rule, tool in rules.items() if roots.of(path, rule, tool)):
                survey.recognised = True
                with leaving_on_doubt(survey, path):
                    stamp = Stamp(path.lstat())
                    if path not in going and rule.goes(path):
                        guard.admit(path, stamp)
                        going.add(path)
                        name = survey.store.name_of(path)
                        yield Deletion(survey.store, guard, name, {path: stamp}, rule=rule)
        survey.files = [path for path in survey.files if path not in going]  # For later kinds.

    def compare(self, store: Store, name: str, originals: Sequence[Original]) -> Found:
        found = Found.ORIGINAL
        for original in originals:
            path = store.path(original.name)
            if not os.path.lexists(path):
                found = Found.SLIMMED
            elif not path.is_file() or digest_of(content_of(path)) != digest_of(original.content()):
                return Found.MOVED_ON
        return found

    def undo(self, store: Store, name: str, originals: Sequence[Original]) -> None:
        for original in originals:
            path = store.path(original.name)
            if os.path.lexists(path):
                continue
            try:
                create(path, original.described_as(Description), original.content())
            except FileExistsError:
                raise CannotSlimError("a newer file has its name") from None

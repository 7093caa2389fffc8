"""Carrying out a slim: keep the originals, and then make each change.

There is no journal. Nothing changes before its copy has been read back, each change is checked
before it takes effect, and a rule finds nothing to do where it has been. So the same command
finishes what a kill has cut short.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.slim_rules import CannotSlimError
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.copies import UnreadableError, from_store
from agentfootprint.shrink.keeping.keeper import Keeper, archiving
from agentfootprint.shrink.keeping.manifest import KeptSession
from agentfootprint.shrink.results import cause_of, shown
from agentfootprint.shrink.slimming.change import Change, Original
from agentfootprint.shrink.slimming.files.swapping import clear_debris
from agentfootprint.shrink.slimming.plan import Plan
from agentfootprint.shrink.slimming.results import SlimOutcome
from agentfootprint.shrink.slimming.undo import COMMAND, FOLDER


class Slimming:
    """One run of a plan."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._plan, self._progress = plan, progress or (lambda *_: None)
        self._left = list(plan.survey.left)
        self._snapshot: str | None = None
        self._notes: list[str] = []
        self._warnings: list[str] = []
        self._failures: list[str] = []

    def run(self) -> SlimOutcome:
        plan, pending, done = self._plan, self._plan.changes, []
        for path in plan.debris:
            with self._leaving_on_error(plan.survey.store.name_of(path)):
                clear_debris(path)
        with ExitStack() as cleanup:
            if plan.archive and pending:
                with archiving(plan.kept_bytes):
                    keeper = Keeper(plan.archive, COMMAND, str(plan.survey.store))
                    pending = self._keep(cleanup.enter_context(keeper))
            for number, change in enumerate(pending):
                self._progress("Slimming", number, len(pending))
                with self._leaving_on_error(change.name):
                    self._notes += change.apply()
                    done.append(change)
        outcome = plan.outcome(done, self._left)
        outcome.after, outcome.snapshot = plan.size_now(), self._snapshot
        outcome.notes += map(shown, self._notes)
        outcome.warnings += map(shown, self._warnings)
        outcome.failures += map(shown, self._failures)
        return outcome

    @contextmanager
    def _leaving_on_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except CannotSlimError as error:
            self._left.append((name, cause_of(error)))
        except (OSError, FootprintError) as error:
            self._fail(name, error, "The same command will finish the job.")

    def _fail(self, name: str, error: Exception, ending: str) -> None:
        self._left.append((name, cause_of(error)))
        label = self._plan.label(name)
        self._failures.append(f"Could not slim {label}: {cause_of(error)}. {ending}")

    def _keep(self, keeper: Keeper) -> list[Change]:
        """Gives the changes whose originals are safe."""
        changes, kept, is_empty = self._plan.changes, [], True
        for number, change in enumerate(changes):
            self._progress("Archiving", number, len(changes))
            try:
                record = self._write(keeper, change)
            except CannotSlimError as error:
                self._left.append((change.name, cause_of(error)))
            except UnreadableError as error:
                self._fail(change.name, error, "It could not be archived.")
            else:
                kept.append(change)
                if record.pieces:
                    keeper.add(record)
                    is_empty = False
        if not is_empty:
            self._progress("Reading back", 0, len(kept))
            self._snapshot = keeper.commit().id
            self._warnings += keeper.warnings
        return kept

    def _write(self, keeper: Keeper, change: Change) -> KeptSession:
        pieces = [
            keeper.write_at(
                f"{FOLDER}/{self._plan.label(original.name)}",
                change.kind,
                original.name,
                original.description,
                from_store(_content(original)),
            )
            for original in from_store(change.originals())
        ]
        tools = (self._plan.survey.rules.get(saving.rule) for saving in change.savings)
        return KeptSession(
            id=change.name,
            tool=next(filter(None, tools), ""),
            bytes=max(change.frees, 0),
            includes=sorted(change.sessions),
            trim=True,
            pieces=pieces,
        )


def _content(original: Original) -> Iterator[bytes]:
    yield from original.content()

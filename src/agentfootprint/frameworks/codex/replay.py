"""What Codex sends its model, found by replaying a rollout's changes after those it inherits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from agentfootprint.frameworks.history.messages import Message
from agentfootprint.frameworks.history.shapes import extend


@dataclass(frozen=True, slots=True)
class Addition:
    """An item joins the history."""

    messages: list[Message]


@dataclass(frozen=True, slots=True)
class UserTurn:
    """The message just added is the user's own. Codex sends its context in that role too."""


@dataclass(frozen=True, slots=True)
class Compaction:
    """The history is replaced."""

    messages: list[Message]
    whole: bool


@dataclass(frozen=True, slots=True)
class Rollback:
    """The user's last turns are undone. Releases that revert into a new rollout still read it."""

    turns: int


Change = Addition | UserTurn | Compaction | Rollback


@dataclass(frozen=True)
class Base:
    """Where a fork or a revert goes on from: another rollout's lines before an ordinal.

    Codex notes the same place as a byte offset too, which a copy in another encoding would lose.
    """

    rollout: str
    end_ordinal: int


@dataclass
class Rollout:
    """One file of a session."""

    session: str
    source: str
    instructions: list[Message] = field(default_factory=list)
    base: Base | None = None
    changes: list[tuple[int, Change]] = field(default_factory=list)
    """Each with the ordinal of its line."""
    last_ordinal: int = -1


class Replay:
    """The history of one rollout, as its changes are applied."""

    def __init__(self, rollout: Rollout, by_id: Mapping[str, Rollout]) -> None:
        self.problems: list[str] = []
        """Sentences on what the history lacks."""
        self._rollout, self._by_id = rollout, by_id
        self._messages: list[Message] = []
        self._turn_starts: list[int] = []
        self._is_compacted = False
        self._whole = True

    def stretches(self) -> Iterator[tuple[list[Message], bool]]:
        """The history before each compaction or rollback and at the end, and whether it is whole.

        A stretch that only leads from one rollback to the next was never sent, and is left out.
        """
        for change in reversed(list(self._inherited_backwards())):
            self._apply(change)
        has_grown = False
        for _, change in self._rollout.changes:
            if has_grown and isinstance(change, Compaction | Rollback):
                yield list(self._messages), self._whole
                has_grown = False
            has_grown |= isinstance(change, Addition)
            self._apply(change)
        yield self._messages, self._whole

    def _inherited_backwards(self) -> Iterator[Change]:
        """The ancestors' changes, back to the last compaction, before which nothing matters."""
        base, seen = self._rollout.base, set()
        while base:
            parent = self._by_id.get(base.rollout)
            if parent is None or parent is self._rollout or base.rollout in seen:
                self._note(f"Its beginning is in rollout {base.rollout}, which was not found.")
                return
            seen.add(base.rollout)
            if parent.last_ordinal + 1 < base.end_ordinal:
                self._note(f"Its beginning is in rollout {base.rollout}, which ends too soon.")
            for change in reversed(_changes_before(parent, base.end_ordinal)):
                yield change
                if isinstance(change, Compaction):
                    return
            base = parent.base

    def _apply(self, change: Change) -> None:
        match change:
            case Addition(messages):
                extend(self._messages, messages)
            case UserTurn() if self._messages and self._messages[-1].role == "user":
                self._turn_starts.append(len(self._messages) - 1)
            case Compaction(messages, whole):
                self._messages, self._turn_starts = list(messages), []
                self._is_compacted, self._whole = True, whole
            case Rollback(turns) if turns > 0:
                self._roll_back(turns)

    def _roll_back(self, turns: int) -> None:
        if self._is_compacted and turns > len(self._turn_starts):
            self._note("A rollback reaches into a compaction, so what it undid there is unknown.")
        if not self._turn_starts:
            return
        first_turn, end = self._turn_starts[0], self._turn_starts[-turns:][0]
        del self._turn_starts[-turns:]
        # The context that Codex sent ahead of a turn goes with it, but not the opening context.
        floor = self._turn_starts[-1] + 1 if self._turn_starts else first_turn
        while end > floor and self._messages[end - 1].role in ("user", "system"):
            end -= 1
        del self._messages[end:]

    def _note(self, problem: str) -> None:
        self.problems.append(problem)
        self._whole = False


def _changes_before(rollout: Rollout, ordinal: int) -> list[Change]:
    return [change for own_ordinal, change in rollout.changes if own_ordinal < ordinal]

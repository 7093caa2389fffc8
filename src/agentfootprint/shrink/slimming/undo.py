"""Undoing a slim, wherever the tool has not written since."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial

from agentfootprint.archive.api import Archive, folder_of, repository_of
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.frameworks.sessions.files import walk
from agentfootprint.frameworks.slim_rules import CannotSlimError
from agentfootprint.shrink.apply import Progress
from agentfootprint.shrink.copies import Copy, copies_in
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.keeping.kept import Kept, find_kept, open_kept
from agentfootprint.shrink.results import Left, cause_of, shown
from agentfootprint.shrink.slimming.change import Found, Original
from agentfootprint.shrink.slimming.files.swapping import clear_debris, is_debris
from agentfootprint.shrink.slimming.kinds import kind_named
from agentfootprint.shrink.slimming.results import SlimOutcome
from agentfootprint.shrink.store import Store
from agentfootprint.shrink.survey import sessions_in, size_of

COMMAND = "slim"
FOLDER = "files"
"""Where a snapshot has the originals, each under its path in the store."""
MOVED_ON = "it has changed or gone since the slim, and nothing newer is overwritten"


def slim_meant_by(archive: Archive, store: Store, snapshot: str) -> Kept | None:
    """The snapshot that a user means, if a slim made it. `latest` prefers this store's."""
    repository_of(archive)  # It refuses a place that has no archive.
    if snapshot == "latest":
        own, others = find_kept(archive, str(store), []), find_kept(archive, None, [])
        kept = next(own, None) or next(others, None)
    else:
        kept = open_kept(archive, snapshot)
    return kept if kept and kept.command == COMMAND else None


class _Kept:
    """One change, as a snapshot has it, in the terms of the store that it may go back to."""

    def __init__(self, copy: Copy) -> None:
        self.record, snapshot = copy.record, copy.snapshot
        if not self.record.pieces:
            raise DamageError(f"Snapshot {snapshot.id} has nothing of {self.record.id!r}.")
        renamed = str if copy.store.address else copy.renamed
        self.kind, self.name = self.record.pieces[0].holder, renamed(self.record.id)
        self.label = shown(copy.store.root.name if self.name == "." else self.name)
        self.originals = [
            Original(renamed(piece.name), piece.description, partial(snapshot.read, piece))
            for piece in self.record.pieces
        ]


@dataclass
class Comparison:
    """How a snapshot's changes compare with the store."""

    snapshot: str
    store: str
    before: int
    slimmed: list[_Kept] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def bytes(self) -> int:
        return sum(each.record.bytes for each in self.slimmed)

    @contextmanager
    def refusing_on_error(self, change: _Kept) -> Iterator[None]:
        try:
            yield
        except (CannotSlimError, OSError, FootprintError) as error:
            self.left.append(Left(change.label, cause_of(error)))
            self.failures.append(f"{change.label} was not restored: {cause_of(error)}.")

    def outcome(self) -> SlimOutcome:
        sizes = (
            # A database lies beside itself, and passes through its own log or journal.
            piece.bytes * (2 if each.kind == "sqlite" else 1)
            for each in self.slimmed
            for piece in each.record.pieces
        )
        return SlimOutcome(
            store=self.store,
            before=self.before,
            after=self.before + self.bytes,
            sessions=sorted({shown(n) for each in self.slimmed for n in each.record.includes}),
            changed=sorted({each.label for each in self.slimmed}),
            left=list(self.left),
            snapshot=self.snapshot,
            room=self.bytes + max(sizes, default=0),
            failures=list(self.failures),
        )


class Undoing:
    """A request to undo one slim."""

    def __init__(self, store: Store, archive: Archive, snapshot: Kept) -> None:
        self._store, self._archive, self._snapshot = store, archive, snapshot
        if not store.is_same_kind_as(snapshot.store):
            raise UsageError(
                f"Snapshot {snapshot.id} came from {snapshot.store}, and {store} is another kind "
                "of store."
            )
        copies = list(copies_in(snapshot, store))
        if not copies:
            raise UsageError(f"Snapshot {snapshot.id} has nothing that was taken from {store}.")
        if copies[0].origin != str(store) and not store.root.exists():
            raise UsageError(f"{store} does not exist.")
        self._changes = [_Kept(copy) for copy in reversed(copies)]

    def _size(self) -> int:
        catalog = sessions_in(self._store)
        with closing(Holders(self._store)) as holders:
            return size_of(holders, catalog, folder_of(self._archive))

    def compare(self) -> Comparison:
        result = Comparison(self._snapshot.id, shown(str(self._store)), self._size())
        kind = cache(kind_named)
        for change in self._changes:
            with result.refusing_on_error(change):
                found = kind(change.kind).compare(self._store, change.name, change.originals)
                if found is Found.MOVED_ON:
                    raise CannotSlimError(MOVED_ON)
                if found is Found.SLIMMED:
                    result.slimmed.append(change)
                else:
                    result.left.append(Left(change.label, "it is as it was before the slim"))
        return result

    def run(self, progress: Progress | None) -> SlimOutcome:
        """Compare once more, since the store may have changed, and put back what can be."""
        for path in filter(is_debris, walk(self._store.paths, lambda _: None)):
            with suppress(OSError):  # It only takes room.
                clear_debris(path)
        result, kind = self.compare(), cache(kind_named)
        pending, result.slimmed = result.slimmed, []
        for number, change in enumerate(pending):
            if progress:
                progress("Restoring", number, len(pending))
            with result.refusing_on_error(change):
                kind(change.kind).undo(self._store, change.name, change.originals)
                result.slimmed.append(change)
        outcome = result.outcome()
        outcome.after = self._size()
        return outcome

"""Planning the search of an archive: its snapshots, and what its packs hold besides."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from agentfootprint.archive.storage.repository import Repository
from agentfootprint.archive.tree import SnapshotTree
from agentfootprint.core.errors import DamageError
from agentfootprint.core.text import valid_text
from agentfootprint.measure.search.notes import Spot
from agentfootprint.measure.search.plan import StorePlan
from agentfootprint.measure.search.records import Search
from agentfootprint.measure.search.tasks import NameSearch, file_tasks
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.shrink.finding.packs import plan_packs
from agentfootprint.shrink.history.files import name_in
from agentfootprint.shrink.history.rows import loose_rows
from agentfootprint.shrink.holders.documents.encoding import holds_documents
from agentfootprint.shrink.keeping.kept import Kept, packs_of
from agentfootprint.shrink.keeping.manifest import KeptSession, Piece
from agentfootprint.shrink.results import shown
from agentfootprint.sources.files.sidecars import with_sidecars
from agentfootprint.sources.files.tree import File


class ArchivePlanner:
    """Adds to `plans`. A file that is the same in several snapshots is searched only once."""

    def __init__(
        self, repository: Repository, plans: list[StorePlan], settings: ScanSettings
    ) -> None:
        self._repository, self._plans, self._settings = repository, plans, settings
        self._name = valid_text(repository.backend.location)
        self._packs = packs_of(repository)
        self._first_plan_with: dict[object, int] = {}

    def add_everything(self) -> None:
        for snapshot_id in self._repository.snapshot_ids():
            self.add_snapshot(snapshot_id)
        self._plans.append(plan_packs(self._repository, self._name))

    def add_snapshot(self, snapshot_id: str) -> None:
        prefix = f"{self._name}, snapshot {snapshot_id}, "
        plan = StorePlan(store=self._name, snapshot=snapshot_id, prefix=prefix)
        self._plans.append(plan)
        try:
            snapshot = self._repository.load(snapshot_id)
        except DamageError as error:
            plan.notes.add_gap(Spot(""), "damaged", str(error))
            return
        files = list(SnapshotTree(self._repository, snapshot_id).files())
        if snapshot.made_by:
            self._add_kept(plan, snapshot_id, files)
            return
        names = [entry.name for entry in snapshot.entries if entry.kind != "folder"]
        content = {entry.relative: entry.segments for entry in snapshot.entries}
        new: list[File] = []
        for whole in with_sidecars(files):
            own = [whole.file, *whole.sidecars]
            key = tuple((file.address, content[file.address]) for file in own)
            first = self._first_plan_with.setdefault(key, len(self._plans) - 1)
            if self._plans[first] is plan:
                new += own
            else:
                plan.same_as += [(file.name, first) for file in own]
        plan.tasks += [NameSearch([(name, None) for name in names])]
        plan.tasks += file_tasks(new, {}, self._settings)

    def _add_kept(self, plan: StorePlan, snapshot_id: str, files: list[File]) -> None:
        """What a prune or a slim kept. Each file is searched under the name that it had."""
        by_entry = {file.name: file for file in files}
        sessions: dict[str, str] = {}
        try:
            kept = Kept(self._repository, snapshot_id, self._packs)
        except DamageError as error:
            plan.notes.add_gap(Spot(""), "damaged", str(error).rstrip("."))
        else:
            for record in kept.sessions:
                for piece in record.pieces:
                    if piece.entry not in by_entry:
                        plan.notes.add_gap(Spot(shown(piece.name)), "damaged", "it is not listed")
                    elif _holds_rows(piece):
                        del by_entry[piece.entry]
                    else:
                        file = replace(by_entry[piece.entry], name=name_in(kept, piece.name))
                        by_entry[piece.entry] = file
                        if session := _session_of(kept, record):
                            sessions[file.address] = session
            plan.tasks += self._row_tasks(kept)
        files = list(by_entry.values())
        plan.tasks += [NameSearch([(file.name, sessions.get(file.address)) for file in files])]
        plan.tasks += file_tasks(files, sessions, self._settings)

    def _row_tasks(self, kept: Kept) -> Iterator["KeptRows"]:
        task = KeptRows(self._repository, kept.id, [], 0)
        for number, record in enumerate(kept.sessions):
            if pieces := list(filter(_holds_rows, record.pieces)):
                task.records.append(number)
                task.size += sum(piece.bytes for piece in pieces)
            if task.size >= self._settings.part_bytes:
                yield task
                task = KeptRows(self._repository, kept.id, [], 0)
        if task.records:
            yield task


class KeptRows(Struct):
    """The task that searches the archived rows of some of a manifest's records."""

    repository: Repository
    snapshot_id: str
    records: list[int]
    size: int

    def run(self, search: Search) -> None:
        kept = Kept(self.repository, self.snapshot_id, packs_of(self.repository))
        for record in map(kept.sessions.__getitem__, self.records):
            for rows in loose_rows((kept, piece) for piece in record.pieces if _holds_rows(piece)):
                database = search.of(rows.name, session=_session_of(kept, record))
                database.search_rows(rows.read(search.limits))


def _holds_rows(piece: Piece) -> bool:
    return "rows" in piece.description or holds_documents(piece.description)


def _session_of(kept: Kept, record: KeptSession) -> str | None:
    """A slim keeps whole files, whose own records tell their sessions."""
    return shown(record.id) if kept.command == "prune" else None

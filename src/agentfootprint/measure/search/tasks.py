"""The pieces of work that a search hands to workers. Files are divided as for a scan."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from msgspec import Struct

from agentfootprint.measure.engine.plan import record_tasks
from agentfootprint.measure.engine.tasks import DatabaseSlice, LineSpan, WholeFiles
from agentfootprint.measure.search.databases import SqliteSearch, search_server
from agentfootprint.measure.search.notes import Spot
from agentfootprint.measure.search.records import Search
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.decode.streams import HEAD
from agentfootprint.sources.file_records import file_kind, holds_packed_numbers, read_file
from agentfootprint.sources.files.blocks import line_start
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.records import Batch
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.sqlite.in_tree import signature_of

SETTINGS = ScanSettings(now=0, by=(), top=1, level=1)
"""Of these, only the limits and the size of a task bear on a search."""


class SearchTask(Protocol):
    """A piece of a search that one worker can do alone."""

    @property
    def size(self) -> int:
        """The bytes that it reads, for showing progress."""

    def run(self, search: Search) -> None: ...


class ServerSearch(Struct):
    """One whole database, read from one view of it."""

    server: Server
    size: int

    def run(self, search: Search) -> None:
        search_server(search, self.server)


class NameSearch(Struct):
    """The paths of some files, each with its session if that is known."""

    names: list[tuple[str, str | None]]
    size: int = 0

    def run(self, search: Search) -> None:
        names = search.of("")
        for name, session in self.names:
            hits = names.values.in_bytes(name.encode())
            names.add(Spot(name, "", "name", "its name"), hits, session or "")


class FileSearch(Struct):
    """What one task of a scan would read."""

    part: WholeFiles | LineSpan | DatabaseSlice
    sessions: dict[str, str] = {}
    """By address, for the files that are known to be one session's."""

    @property
    def size(self) -> int:
        return self.part.size

    def run(self, search: Search) -> None:
        match self.part:
            case WholeFiles(files):
                for whole in files:
                    if not self._whole_file(search, whole):
                        for sidecar in whole.sidecars:
                            self._whole_file(search, FileWithSidecars(sidecar))
            case LineSpan() as lines:
                with search.notes.reading(lines.file.name):
                    self._lines(search, lines)
            case DatabaseSlice() as piece:
                self._slice(search, piece)

    def _whole_file(self, search: Search, whole: FileWithSidecars) -> bool:
        """Returns whether it was a database, whose sidecars have then been searched."""
        file, kind = whole.file, ""
        if is_credential_file(file.name):
            search.notes.add_gap(Spot(file.name), "credential", "a credential file, never read")
            return False
        session = self.sessions.get(file.address)
        with search.notes.reading(file.name):
            kind = file_kind(file, search.limits)
            if kind == "sqlite":
                SqliteSearch(search, whole, session).whole()
            else:
                records = search.of(file.name, file.address, session)
                records.values.is_index = holds_packed_numbers(file, kind)
                records.search(read_file(file, kind, records.allowance))
        return kind == "sqlite"

    def _lines(self, search: Search, lines: LineSpan) -> None:
        file, kind = lines.file, lines.kind
        records = search.of(file.name, file.address, self.sessions.get(file.address))
        for record in read_file(file, kind, records.allowance, (0, HEAD)):
            if isinstance(record, Batch) and record.values:
                records.introduce(record)
                break
        records.search(read_file(file, kind, records.allowance, lines.span))
        with file.tree.open(file) as stream:
            stream.seek(line_start(stream, lines.span[1], file.size))
            records.look_ahead(stream.read(search.pattern.reach))

    def _slice(self, search: Search, piece: DatabaseSlice) -> None:
        unit = piece.database
        if signature_of(unit) == piece.signature:
            database = SqliteSearch(search, unit, self.sessions.get(unit.file.address))
            with search.notes.reading(unit.name):
                if piece.part == piece.parts:
                    database.outside_rows()
                else:
                    database.slice(piece.part, piece.parts)
        search.notes.stale = signature_of(unit) != piece.signature


def file_tasks(
    files: list[File], sessions: Mapping[str, str], settings: ScanSettings
) -> Iterator[FileSearch]:
    """The tasks that search these files' content. `sessions` is by address."""
    for part in record_tasks(files, settings):
        assert isinstance(part, WholeFiles | LineSpan | DatabaseSlice)
        addresses = (file.address for file in _files_of(part))
        yield FileSearch(part, {each: sessions[each] for each in addresses if each in sessions})


def _files_of(part: WholeFiles | LineSpan | DatabaseSlice) -> Iterable[File]:
    if isinstance(part, WholeFiles):
        return (whole.file for whole in part.files)
    return [part.file if isinstance(part, LineSpan) else part.database.file]

"""The pieces of a sample that are handed to workers. Each gives a tally for every run."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import count
from typing import BinaryIO

from msgspec import Struct

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.engine import owners
from agentfootprint.measure.engine.record_meter import RecordMeter
from agentfootprint.measure.engine.server_task import ServerTask
from agentfootprint.measure.engine.tasks import ScanTask, WholeFiles, reading
from agentfootprint.measure.sampling.lines import LineFinder, Stretch
from agentfootprint.measure.sampling.rows import RowFinder, RowRun
from agentfootprint.measure.sampling.runs import LARGEST_RECORD, Draw, Reading, Run
from agentfootprint.measure.sampling.sightings import thin_out
from agentfootprint.measure.sampling.survey import Survey, opened
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.decode.streams import HEAD, StreamReader
from agentfootprint.sources.file_records import file_kind, holds_packed_numbers, read_file
from agentfootprint.sources.files.blocks import Span, data_spans, read_spans
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.records import Batch, Gap
from agentfootprint.sources.sql import Sql

LINE_KINDS = ("jsonl", "text")
_PAGES_SURVEYED = 4000
_PAGES_FETCHED = 500  # Off local disk, each page costs a request or a decompression.
_FEWEST_PAGES_SURVEYED = 64


class SmallFiles(Struct):
    """Neighbouring files that are read whole, as one run."""

    files: list[FileWithSidecars]
    draws: list[int]

    @property
    def size(self) -> int:
        return sum(whole.size for whole in self.files)

    def read(self, settings: ScanSettings) -> Reading:
        tally = Tally(settings.fingerprints)
        WholeFiles(self.files).run(tally, settings)
        stored = {whole.name: float(whole.size) for whole in self.files}
        return Reading([Run(thin_out(tally), stored, self.draws)], Tally(settings.fingerprints))


class Unweighted(Struct):
    """A task of the full scan that reads no records, and so is done as it is."""

    task: ScanTask

    @property
    def size(self) -> int:
        return 0

    def read(self, settings: ScanSettings) -> Reading:
        known = Tally(settings.fingerprints)
        self.task.run(known, settings)
        return Reading([], known)


class ServerRuns(Struct):
    """The runs of a database on a server, which come with their weights."""

    task: ServerTask
    size: int
    seed: int

    def read(self, settings: ScanSettings) -> Reading:
        known, drawn = self.task.sampled(settings, self.size, self.seed)
        numbers = count()
        runs = [
            Run(
                thin_out(tally),
                dict(draw.stored),
                draws=[next(numbers) for _ in range(draw.picks)],
                weight=draw.weight,
                server=self.task.server.name,
            )
            for draw, tally in drawn
        ]
        return Reading(runs, known)


class LargeFile(Struct):
    """The runs on which some draws fell, in a file that is longer than a run."""

    whole: FileWithSidecars
    draws: list[Draw]
    run_bytes: int
    share: float
    """Its share of all the draws."""
    seed: int

    @property
    def size(self) -> int:
        return min(len(self.draws) * self.run_bytes, self.whole.size)

    def read(self, settings: ScanSettings) -> Reading:
        file, found = self.whole.file, Reading([], Tally(settings.fingerprints))
        if is_credential_file(file.name):
            return SmallFiles([self.whole], self._numbers()).read(settings)
        with reading(file, found.known):
            kind = file_kind(file, settings.limits)
            if kind == "sqlite":
                self._read_database(found, settings)
            elif kind in (*LINE_KINDS, "binary") and data_spans(file):
                self._read_stretches(kind, found, settings)
            else:
                self._read_beginning(kind, found, settings)
        # A draw that found nothing to read still stands for its share of the file.
        if unread := sorted({*self._numbers()} - {n for run in found.runs for n in run.draws}):
            size = self.whole.size * len(unread) / len(self.draws)
            found.runs.append(Run(Tally(settings.fingerprints), {file.name: size}, unread))
        return found

    def _numbers(self) -> list[int]:
        return [draw.number for draw in self.draws]

    def _meter(self, tally: Tally, settings: ScanSettings) -> RecordMeter:
        file = self.whole.file
        return RecordMeter(tally, settings, file.name, file.modified, file.address)

    def _read_stretches(self, kind: str, found: Reading, settings: ScanSettings) -> None:
        file = self.whole.file
        spans = data_spans(file)
        written = sum(end - start for start, end in spans)
        found.known.holes[file.name] = file.size - written
        is_index = holds_packed_numbers(file, kind)
        with file.tree.open(file) as stream:
            first = _first_records(stream, kind, spans[0], settings)
            for stretch, numbers in self._stretches(stream, kind, spans).items():
                tally, (start, end) = Tally(settings.fingerprints), stretch.span
                meter = self._meter(tally, settings)
                meter.is_index = is_index
                meter.allowance.add_stored(end - start)
                if first:
                    meter.introduce(first)
                if stretch.is_oversized:
                    meter.measure([settings.limits.oversized(end - start)])
                else:
                    blocks = read_spans(stream, [stretch.span])
                    records = StreamReader(meter.allowance).read_as(kind, blocks, end - start)
                    meter.measure(records, as_stored=False)
                stored = {file.name: (end - start) * self.whole.size / written}
                found.runs.append(Run(thin_out(tally), stored, numbers))

    def _stretches(
        self, stream: BinaryIO, kind: str, spans: list[Span]
    ) -> dict[Stretch, list[int]]:
        """Each stretch to read, with the numbers of the draws that fell on it."""
        finders: dict[Span, LineFinder] = {}
        stretches = defaultdict(list)
        for draw in self.draws:
            span, offset = offset_at(spans, draw.position)
            if kind in LINE_KINDS:
                finders[span] = finders.get(span) or LineFinder(stream, span)
                stretch = finders[span].run_at(offset, self.run_bytes)
            else:
                start = offset - (offset - span[0]) % self.run_bytes
                stretch = Stretch((start, min(start + self.run_bytes, span[1])))
            stretches[stretch].append(draw.number)
        return stretches

    def _read_beginning(self, kind: str, found: Reading, settings: ScanSettings) -> None:
        """For a format that cannot be entered in the middle. One document is read whole."""
        file, tally = self.whole.file, Tally(settings.fingerprints)
        meter, stored = self._meter(tally, settings), float(self.whole.size)
        meter.is_index = holds_packed_numbers(file, kind)

        def beginning() -> Iterator[Batch | Gap]:
            nonlocal stored
            decoded = 0
            for record in read_file(file, kind, meter.allowance):
                if isinstance(record, Batch) and decoded >= (len(self.draws) + 1) * self.run_bytes:
                    stored, found.is_countable = min(stored, decoded), False
                    found.notes.append(
                        "Large compressed files and archives were read only from their "
                        "beginning. The intervals hold only if the rest is alike."
                    )
                    return
                decoded += sum(record.sizes) if isinstance(record, Batch) else 0
                yield record

        meter.measure(beginning(), as_stored=False)
        found.runs.append(Run(thin_out(tally), {file.name: stored}, self._numbers()))

    def _read_database(self, found: Reading, settings: ScanSettings) -> None:
        name = self.whole.name
        is_local = self.whole.file.tree.local_path(self.whole.file) is not None
        most = _PAGES_SURVEYED if is_local else _PAGES_FETCHED
        pages = max(round(most * self.share), _FEWEST_PAGES_SURVEYED)
        with opened(self.whole) as (db, reader):
            survey = Survey(db, reader, pages, random.Random(self.seed))
            survey.find_large_rows()
            found.databases[name] = survey.sizes()
            if unexplained := survey.unexplained_bytes:
                found.notes.append(
                    f"{format_bytes(unexplained)} of {name} is in no row that the sample came "
                    "upon, and is shown as overhead. It may be a few very large rows."
                )
            for table in survey.tables.values():
                self._meter(found.known, settings).note_table(table.name, table.columns)
            shared = {}
            if "session" in settings.dimensions:
                sql = Sql(db)
                shared = {r.table: owners.asking(sql, r) for r in owners.claimed_tables(sql)}
            finder = RowFinder(db, survey, self.run_bytes)
            runs: dict[Hashable, tuple[RowRun, list[int]]] = {}
            rows = survey.rows_at([draw.position for draw in self.draws])
            for draw, row in zip(self.draws, rows, strict=False):
                run = finder.run_of(row)
                runs.setdefault(run.key, (run, []))[1].append(draw.number)
            on_disk_per_byte = self.whole.size / max(sum(survey.row_bytes().values()), 1)
            for run, numbers in runs.values():
                tally = Tally(settings.fingerprints)
                meter = self._meter(tally, settings)
                meter.owners = shared
                records = meter.allowance.counting_stored(finder.read(run, settings.limits))
                meter.measure(records, as_stored=False)
                size = tally.record_bytes.total() or run.drawn.size
                found.runs.append(Run(thin_out(tally), {name: size * on_disk_per_byte}, numbers))


def offset_at(spans: list[Span], position: float) -> tuple[Span, int]:
    """The byte at a position from 0 to 1 in a file's data, and the span that holds it."""
    offset = int(position * sum(end - start for start, end in spans))
    for start, end in spans:
        if offset < end - start:
            return (start, end), start + offset
        offset -= end - start
    return spans[-1], spans[-1][1] - 1


def typical_record(whole: FileWithSidecars, position: float, settings: ScanSettings) -> int:
    """The size of the record at a position in a file. It is 0 where that cannot be told cheaply."""
    file = whole.file
    with reading(file, Tally(settings.fingerprints)):  # Reading its runs will report a failure.
        kind = "" if is_credential_file(file.name) else file_kind(file, settings.limits)
        if kind in ("document", "record"):
            return file.size
        if kind == "jsonl":
            return _line_length(file, position)
        if kind == "sqlite":
            with opened(whole) as (db, reader):
                survey = Survey(db, reader, _FEWEST_PAGES_SURVEYED, random.Random(position))
                return sum(row.size for row in survey.rows_at([position]))
    return 0


def _line_length(file: File, position: float) -> int:
    (start, end), offset = offset_at(data_spans(file), position)
    # A line that runs on further is too large to decode, and that is all there is to know.
    near = (max(offset - LARGEST_RECORD, start), min(offset + LARGEST_RECORD + 1, end))
    with file.tree.open(file) as stream:
        start, end = LineFinder(stream, near).line_at(offset)
    return end - start


def _first_records(stream: BinaryIO, kind: str, span: Span, settings: ScanSettings) -> Batch | None:
    """The records by which a file is recognised, wherever a run begins."""
    start, end = span[0], min(span[0] + HEAD, span[1])
    if kind in LINE_KINDS:
        last = LineFinder(stream, span).run_at(start, HEAD)
        end = end if last.is_oversized else last.span[1]
    reader = StreamReader(Allowance(settings.limits))
    records = reader.read_as(kind, read_spans(stream, [(start, end)]), end - start)
    return next((each for each in records if isinstance(each, Batch) and each.values), None)

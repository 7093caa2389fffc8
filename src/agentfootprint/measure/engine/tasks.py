"""The pieces of work that a scan hands to workers. Each fills a tally of its own."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import apsw
from msgspec import Struct

from agentfootprint.core.chunking import raw_chunker
from agentfootprint.core.zstd import zstd
from agentfootprint.measure.counters.gaps import GapKey
from agentfootprint.measure.counters.paper_cuts import PaperChunker
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.credentials.remnant_keys import KeysOutsideRows
from agentfootprint.measure.engine import owners
from agentfootprint.measure.engine.record_meter import RecordMeter
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.decode.streams import HEAD, UNPACKED_KINDS
from agentfootprint.sources.file_records import file_kind, holds_packed_numbers, read_file
from agentfootprint.sources.files.blocks import Span, data_spans, read_spans
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES, File
from agentfootprint.sources.records import Batch
from agentfootprint.sources.sql import Sql
from agentfootprint.sources.sqlite import connect, rows
from agentfootprint.sources.sqlite.in_tree import open_database, signature_of

WINDOW_LOG = 27
_FIRST_THOROUGH_LEVEL = 3


class ScanTask(Protocol):
    """A piece of a scan that one worker can do alone."""

    @property
    def size(self) -> int:
        """The bytes that it reads, for showing progress."""

    def run(self, tally: Tally, settings: ScanSettings) -> None: ...


def run_task(settings: ScanSettings, task: ScanTask) -> Tally:
    tally = Tally(settings.fingerprints)
    task.run(tally, settings)
    return tally.compact()


@contextmanager
def reading(file: File, tally: Tally) -> Iterator[None]:
    """Book a failure to read as a gap: it must not end the scan, nor go unmentioned."""
    try:
        yield
    except (OSError, apsw.Error, UnicodeDecodeError) as error:
        if not (isinstance(error, FileNotFoundError) and file.name.endswith(SIDECAR_SUFFIXES)):
            cause = error.strerror if isinstance(error, OSError) else None
            tally.gaps.add(GapKey("unreadable", cause or str(error), file.name), 0)


def _meter(file: File, tally: Tally, settings: ScanSettings) -> RecordMeter:
    return RecordMeter(tally, settings, file.name, file.modified, file.address)


class RawBytes(Struct):
    """A stretch of the store's bytes in order, for raw duplication and compressibility."""

    pieces: list[tuple[File, Span]]

    @property
    def size(self) -> int:
        return sum(end - start for _, (start, end) in self.pieces)

    def run(self, tally: Tally, settings: ScanSettings) -> None:
        option = zstd.CompressionParameter
        options: dict[int, int] = {
            option.compression_level: settings.level,
            # A window larger than the input gains nothing and costs memory.
            option.window_log: min(max(self.size.bit_length(), 10), WINDOW_LOG),
            option.enable_long_distance_matching: True,
        }
        if settings.level < _FIRST_THOROUGH_LEVEL:
            # In a repetitive store, searching zstd's usual 16 candidates takes most of the time.
            options[option.ldm_bucket_size_log] = 2
        compressor, chunker = zstd.ZstdCompressor(options=options), raw_chunker()

        def compressed(blocks: Iterator[bytes]) -> Iterator[bytes]:
            for block in blocks:
                tally.compressed_bytes += len(compressor.compress(block))
                yield block

        for file, (low, high) in self.pieces:
            with reading(file, tally), file.tree.open(file) as stream:
                spans = [(max(start, low), min(end, high)) for start, end in data_spans(file)]
                tally.raw.add_blocks(compressed(read_spans(stream, spans)), chunker)
                # A database's sidecars are emptied in the normal course of things.
                if stream.seek(0, io.SEEK_END) < high and not file.name.endswith(SIDECAR_SUFFIXES):
                    tally.gaps.add(GapKey("unreadable", "it shrank during the scan", file.name), 0)
        tally.compressed_bytes += len(compressor.flush())


class WholeFiles(Struct):
    """Files that are each read from start to end."""

    files: list[FileWithSidecars]

    @property
    def size(self) -> int:
        return sum(whole.size for whole in self.files)

    def run(self, tally: Tally, settings: ScanSettings) -> None:
        for whole in self.files:
            if not self._read(whole, tally, settings):
                for sidecar in whole.sidecars:
                    self._read(FileWithSidecars(sidecar), tally, settings)

    def _read(self, whole: FileWithSidecars, tally: Tally, settings: ScanSettings) -> bool:
        """Count one file. Returns whether it was a database, whose sidecars are then counted."""
        file = whole.file
        if is_credential_file(file.name):
            tally.gaps.add(GapKey("credential", "never read", file.name), file.size)
            return False
        kind = ""
        with reading(file, tally):
            _note_holes(file, tally)
            kind = file_kind(file, settings.limits)
            meter = _meter(file, tally, settings)
            if kind == "sqlite":
                keys = None if settings.quick else KeysOutsideRows(whole)
                with open_database(whole) as db:
                    if keys:
                        _measure_rows(db, meter, settings)
                        keys.note(db, tally)
                    _note_tables(db, file, tally, settings)
            elif not settings.quick:
                meter.is_index = holds_packed_numbers(file, kind)
                as_stored = kind in UNPACKED_KINDS
                meter.measure(read_file(file, kind, meter.allowance), as_stored=as_stored)
                if not as_stored:
                    with file.tree.open(file) as stream:
                        tally.stream.add_blocks(
                            read_spans(stream, data_spans(file)), PaperChunker()
                        )
        return kind == "sqlite"


class LineSpan(Struct):
    """The lines that start within one span of a large file."""

    file: File
    kind: str
    span: Span

    @property
    def size(self) -> int:
        return self.span[1] - self.span[0]

    def run(self, tally: Tally, settings: ScanSettings) -> None:
        meter = _meter(self.file, tally, settings)
        with reading(self.file, tally):
            _note_holes(self.file, tally)
            for record in read_file(self.file, self.kind, meter.allowance, (0, HEAD)):
                if isinstance(record, Batch) and record.values:
                    meter.introduce(record)
                    break
            meter.measure(read_file(self.file, self.kind, meter.allowance, self.span))


class DatabaseSlice(Struct):
    """One slice of a large database, read without a lock in the hope that it is quiet."""

    database: FileWithSidecars
    signature: connect.Signature
    part: int
    """Equal to `parts` for the task that counts pages."""
    parts: int

    @property
    def size(self) -> int:
        return self.database.size // (self.parts + 1)

    def run(self, tally: Tally, settings: ScanSettings) -> None:
        file = self.database.file
        if signature_of(self.database) == self.signature:
            with reading(file, tally):
                if self.part == self.parts:
                    self._read_pages(tally, settings)
                else:
                    self._read_slice(tally, settings)
            if signature_of(self.database) == self.signature:
                return
        tally.stale = True

    def _read_pages(self, tally: Tally, settings: ScanSettings) -> None:
        _note_holes(self.database.file, tally)
        keys = KeysOutsideRows(self.database)
        with open_database(self.database, locked=False) as db:
            keys.note(db, tally)
            _note_tables(db, self.database.file, tally, settings)

    def _read_slice(self, tally: Tally, settings: ScanSettings) -> None:
        with open_database(self.database, locked=False) as db:
            meter = _meter(self.database.file, tally, settings)
            _measure_rows(db, meter, settings, self.part, self.parts)


def _measure_rows(
    db: apsw.Connection, meter: RecordMeter, settings: ScanSettings, part: int = 0, parts: int = 1
) -> None:
    if "session" in settings.dimensions:
        sql = Sql(db)
        meter.owners = {rule.table: owners.asking(sql, rule) for rule in owners.claimed_tables(sql)}
    meter.measure_rows(rows.read_rows(db, settings.limits, part, parts))


def _note_tables(db: apsw.Connection, file: File, tally: Tally, settings: ScanSettings) -> None:
    meter = _meter(file, tally, settings)
    for table in rows.list_tables(db):
        meter.note_table(table.name, table.columns)
    tally.pages[file.name] = rows.count_pages(db)


def _note_holes(file: File, tally: Tally) -> None:
    if holes := file.size - sum(end - start for start, end in data_spans(file)):
        tally.holes[file.name] = holes

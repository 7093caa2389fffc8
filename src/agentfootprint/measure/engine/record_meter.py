"""Counting records into a tally: what they are, whose they are, and what they hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, TypeVar

from agentfootprint.frameworks.recognise import profiles, recognise
from agentfootprint.measure.counters.apportion import fit_to_total
from agentfootprint.measure.counters.cell_counts import Count
from agentfootprint.measure.counters.gaps import GapKey
from agentfootprint.measure.counters.keys import Cell, RecordGroup, Session
from agentfootprint.measure.counters.paper_cuts import IGNORED_CELL_BYTES, PaperChunker
from agentfootprint.measure.counters.series import SizeSeries
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.engine import labels
from agentfootprint.measure.engine.owners import Owners
from agentfootprint.measure.engine.value_meter import ValueMeter
from agentfootprint.measure.footprint import NO_LABEL
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.decode.walk import Walker
from agentfootprint.sources.records import Batch, Gap
from agentfootprint.sources.sqlite.full_text import holds_index_terms

STRUCTURE = "(structure)"
WHOLE_RECORD = "(whole record)"

K = TypeVar("K")
V = TypeVar("V")


class RecordMeter:
    """Counts the records of one file or database into a tally."""

    def __init__(
        self, tally: Tally, settings: ScanSettings, name: str, modified: float, address: str = ""
    ) -> None:
        self._tally, self._settings = tally, settings
        self._name, self._modified, self._address = name, modified, address
        self.allowance = Allowance(settings.limits)
        self.is_index = False
        """Whether the whole file is known to hold numbers, however random they look."""
        self.owners: dict[str, Owners] = {}
        """By table, for the rows that name no session because several may use them."""
        self._chunker = PaperChunker()
        self._origin: tuple[str, str] | None = None
        self._walker: Walker | None = None

    def introduce(self, first: Batch) -> None:
        """Recognise a file, member or table by its first records, wherever the reading starts."""
        self._flush()
        self._origin = (first.member, first.table)
        tool, self._layout = recognise(first, self._address)
        self._group = RecordGroup(tool, self._layout.channel, first.table)
        is_index = self.is_index or (first.form == "row" and holds_index_terms(first))
        self._values = ValueMeter(self._tally, self._settings, self._name, self._group, is_index)
        self._walker = Walker(self._values, self.allowance, reads_rows=first.form == "row")
        self._time = 0.0  # Until a record gives one.
        self._session = labels.default_session(self._name, first, self._layout)
        self._holder = "/".join(filter(None, (self._name, first.member)))
        self._is_lone_record = len(first.values) == 1

    def _home_of(self, session: str) -> str:
        tool, _, table = self._group
        if table:
            return self._holder
        return labels.session_home(session, self._holder, tool, is_lone_record=self._is_lone_record)

    def measure(self, records: Iterable[Batch | Gap], *, as_stored: bool = True) -> None:
        """Count records. `as_stored` is false for those that were decompressed."""
        try:
            for record in records:
                if isinstance(record, Gap):
                    key = GapKey(record.reason, record.detail, self._name, record.table)
                    self._tally.gaps.add(key, record.size)
                elif record.values:
                    if (record.member, record.table) != self._origin:
                        self.introduce(record)
                    if as_stored:
                        self._measure_stream(record.cells_or_lines)
                    self._measure_batch(record)
        finally:
            self._flush()

    def measure_rows(self, rows: Iterable[Batch | Gap]) -> None:
        """Count a database's own rows, which no file reader has added to the allowance."""
        self.measure(self.allowance.counting_stored(rows))

    def _flush(self) -> None:
        if self._walker:
            self._walker.flush()

    def _measure_stream(self, cells_or_lines: list[bytes]) -> None:
        long = [stored for stored in cells_or_lines if len(stored) > IGNORED_CELL_BYTES]
        self._tally.stream.add_values(long, self._chunker)

    def note_table(self, table: str, columns: Sequence[str]) -> None:
        """Label a table whose rows will not be read, or that has none."""
        tool, layout = recognise(
            Batch("row", [dict.fromkeys(columns)], [0], [], table), self._address
        )
        self._tally.cells[Cell(self._name, table, tool, layout.channel)] += 0

    def _measure_batch(self, batch: Batch) -> None:
        layout, records, sizes = self._layout, batch.values, batch.sizes
        sessions = labels.record_labels(layout.session, records, self._session)
        times = labels.record_times(layout.time, records, self._time)
        self._time = times[-1]
        is_dated = bool(self._time)
        if not is_dated:
            times = [self._modified] * len(records)
        self._note_history(batch, sessions)
        self._note_days(times, sizes, is_dated=is_dated)

        content = list(map(layout.content, records)) if layout.content else records
        by = self._settings.dimensions
        tool, channel, table = self._group
        base = Cell(self._name, table, tool, channel)
        walker = self._walker
        assert walker is not None
        if {"session", "type", "age", "path"}.isdisjoint(by):
            self._tally.cells[base] += sum(sizes)
            self._count_records(batch, base, sizes)
            walker.add(content)
            return
        if owners := self.owners.get(table):
            sessions = owners(records)
        now, blank = self._settings.now, repeat("")
        keys = zip(
            sessions if "session" in by else [""] * len(records),
            labels.record_labels(layout.type, records, NO_LABEL) if "type" in by else blank,
            (labels.age_label(now - time) for time in times) if "age" in by else blank,
            strict=False,
        )
        for (session, kind, age), indices in _grouped(keys, range(len(records))).items():
            cell = base._replace(session=session, type=kind, age=age, is_dated=is_dated or not age)
            if session:
                cell = cell._replace(session_home=self._home_of(session))
            own_sizes = [sizes[index] for index in indices]
            self._count_records(batch, cell, own_sizes)
            size = sum(own_sizes)
            if "path" in by:
                self._walk_by_path(walker, [content[index] for index in indices], cell, size)
            else:
                self._tally.cells[cell] += size
        if "path" not in by:
            walker.add(content)

    def _count_records(self, batch: Batch, cell: Cell, sizes: list[int]) -> None:
        if not batch.is_block:
            self._tally.cell_counts.add(cell, Count(len(sizes), max(sizes)))

    def _walk_by_path(self, walker: Walker, records: list[Any], cell: Cell, size: int) -> None:
        self._values.path_bytes.clear()
        self._values.path_counts.clear()
        walker.add(records)
        walker.flush()
        for path, share in fit_to_total(size, self._values.path_bytes, STRUCTURE).items():
            self._tally.cells[cell._replace(path=path or WHOLE_RECORD)] += share
        for path, count in self._values.path_counts.items():
            if path:
                self._tally.cell_counts.add(cell._replace(path=path), count)

    def _note_days(self, times: list[float], sizes: list[int], *, is_dated: bool) -> None:
        days = self._tally.record_days if is_dated else self._tally.file_days
        for day, of_day in _grouped([time // labels.DAY for time in times], sizes).items():
            days[self._group.tool, int(day)] += sum(of_day)

    def _note_history(self, batch: Batch, sessions: list[str]) -> None:
        tally, group, sizes = self._tally, self._group, batch.sizes
        tally.records[group] += len(sizes)
        tally.record_bytes[group] += sum(sizes)
        if group.table:
            tally.table_rows[self._name, group.table] += len(sizes)
        if not batch.is_block:
            for name, ordered in _grouped(sessions, sizes).items():
                tally.series.add(group, Session(name, self._home_of(name)), SizeSeries(ordered))
        if self._layout.replaces:
            ids = labels.record_labels(self._layout.replaces, batch.values, "")
            qualified = {name: f"{self._home_of(name)}/{name}" for name in set(sessions)}
            for session, entity, size in zip(sessions, ids, sizes, strict=True):
                if entity:
                    tally.versions.add(group, qualified[session], entity, size)
        if group.tool and (mark := profiles()[group.tool].mark):
            marks = filter(None, labels.record_labels(mark, batch.values, ""))
            tally.marks.update((self._name, group.tool, found) for found in marks)


def _grouped(keys: Iterable[K], values: Iterable[V]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups

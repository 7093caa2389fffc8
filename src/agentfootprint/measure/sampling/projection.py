"""Projecting the runs of a sample to the tally and the ledger that a full scan would have made."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import astuple, replace

from agentfootprint.measure.counters.apportion import apportion
from agentfootprint.measure.counters.growing_lists import Collections, GrowingLists
from agentfootprint.measure.counters.keys import OTHERS, Cell, Place, RecordGroup, stable_id
from agentfootprint.measure.counters.leaves import Leaves
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.footprint import Database
from agentfootprint.measure.metrics.ledger import Ledger, settle
from agentfootprint.measure.sampling.runs import (
    DatabaseSizes,
    Floats,
    Reading,
    Run,
    weights_without,
)
from agentfootprint.measure.sampling.sightings import ProjectedSightings
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.decode.extent import Extent
from agentfootprint.sources.files.sidecars import FileWithSidecars, with_sidecars
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.records import Pages

K = TypeVar("K", bound=Hashable)

TOO_LARGE = "(too large to sample)"
_COUNTS = ("cells", "records", "record_bytes", "record_days", "file_days", "marks", "table_rows")
_LABELS = ("session", "type", "age", "path")


class Projection(NamedTuple):
    """The whole store, as a sample shows it."""

    tally: Tally
    ledger: Ledger
    """A file that was drawn also has the bytes of those that it stands for."""
    files: list[File]
    """All the store's files. A database's are as large as they are in the ledger."""
    records: int


class _WeightedSums(Generic[K]):
    """Rows of numbers by key, one mapping for each run, which can be summed with any weights."""

    def __init__(self, by_run: Iterable[Mapping[K, Sequence[float] | float]]) -> None:
        index: dict[K, int] = {}
        runs: list[int] = []
        keys: list[int] = []
        blocks = []
        for run, rows in enumerate(by_run):
            if rows:
                runs += [run] * len(rows)
                keys += (index.setdefault(key, len(index)) for key in rows)
                blocks.append(np.array(list(rows.values()), np.float64).reshape(len(rows), -1))
        self._names = list(index)
        self._runs, self._keys = np.array(runs, np.intp), np.array(keys, np.intp)
        self._numbers = np.concatenate(blocks) if blocks else np.empty((0, 1))

    def at(self, weights: Floats) -> dict[K, list[int]]:
        """The sums. A key is left out if only runs of no weight have it."""
        weight, count = weights[self._runs], len(self._names)
        sums = [np.bincount(self._keys, weight * column, count) for column in self._numbers.T]
        rows = np.array(sums).T.round().astype(np.int64).tolist()
        present = np.flatnonzero(np.bincount(self._keys, weight, count)).tolist()
        return {self._names[at]: rows[at] for at in present}

    def counter(self, weights: Floats) -> Counter[K]:
        return Counter({key: row[0] for key, row in self.at(weights).items()})


class _CountedLists(GrowingLists):
    """Collections whose members have been compared already."""

    def __init__(self, by_place: dict[int, Collections]) -> None:
        super().__init__()
        self._by_place.update(by_place)


class Projector:
    """Projects one sample, with all of its draws or without one group of them."""

    def __init__(
        self,
        readings: Sequence[Reading],
        files: list[File],
        settings: ScanSettings,
        is_artifact: Callable[[File], bool],
    ) -> None:
        self.runs = [run for reading in readings for run in reading.runs]
        self._files, self._settings, self._is_artifact = files, settings, is_artifact
        self._wholes = {whole.name: whole for whole in with_sidecars(files)}
        self._artifact_bytes = sum(w.size for w in self._wholes.values() if is_artifact(w.file))
        self._known = Tally(settings.fingerprints)
        self._surveys: dict[str, list[DatabaseSizes]] = {}
        for reading in readings:
            self._known.merge(reading.known)
            self._surveys |= reading.databases
        tallies = [run.tally for run in self.runs]
        self._book_oversized(tallies)
        self._counts = {
            name: _WeightedSums(getattr(tally, name) for tally in tallies) for name in _COUNTS
        }
        self._superseded = _WeightedSums(+each.versions.superseded_bytes for each in tallies)
        self._gaps = _WeightedSums(
            {key: (gaps.bytes[key], count) for key, count in gaps.counts.items()}
            for gaps in (each.gaps for each in tallies)
        )
        self._extents = _WeightedSums(
            {place: astuple(each.extents[place]) for place in each.places} for each in tallies
        )
        self._leaves = _WeightedSums(
            {place: astuple(each.leaves[place]) for place in each.places} for each in tallies
        )
        lists = [each.growing_lists.by_place() for each in tallies]
        self._members = _WeightedSums(
            {place: (found.count, found.saved, found.resaved) for place, found in each.items()}
            for each in lists
        )
        self._sightings = [
            ProjectedSightings([getattr(each, name) for each in tallies])
            for name in ("chunks", "passages", "repeats")
        ]
        self._lists: dict[int, Collections] = defaultdict(Collections)
        self._largest: Counter[int] = Counter()
        for tally, by_place in zip(tallies, lists, strict=True):
            self._take_unweighted(tally, by_place)

    def _take_unweighted(self, tally: Tally, lists: dict[int, Collections]) -> None:
        """Note what is only ever reported as seen, such as keys and the largest values."""
        known = self._known
        known.places |= tally.places
        known.pages |= tally.pages
        known.holes |= tally.holes
        known.credentials.update(tally.credentials)
        known.series.merge(tally.series)
        for place, extent in tally.extents.items():
            self._largest[place] = max(self._largest[place], extent.largest)
        for place, found in lists.items():
            self._lists[place].merge(found)

    def _book_oversized(self, tallies: list[Tally]) -> None:
        """Count each record that was too large to decode as one value, so that it is not lost."""
        detail = self._settings.limits.oversized(0).detail
        labelled = {
            (cell.file, cell.table): RecordGroup(cell.tool, cell.channel, cell.table)
            for tally in (self._known, *tallies)
            for cell in tally.cells
        }
        for tally in tallies:
            for key, size in tally.gaps.bytes.items():
                if key.detail != detail or key.path or not size:
                    continue
                group = labelled.get((key.file, key.table), RecordGroup("", "other", key.table))
                count, place = tally.gaps.counts[key], Place(group, TOO_LARGE)
                tally.cells[self._unlabelled(key.file, group, TOO_LARGE)] += size
                tally.records[group] += count
                tally.record_bytes[group] += size
                tally.places[stable_id(place)] = place
                extent = Extent(strings=count, string_bytes=size, largest=size // count)
                tally.extents[stable_id(place)].merge(extent)

    def _unlabelled(self, file: str, group: RecordGroup, label: str) -> Cell:
        """The cell for records that were not decoded, and so have no session, type, age or path."""
        session, kind, age, path = (label * (name in self._settings.dimensions) for name in _LABELS)
        return Cell(file, group.table, group.tool, group.channel, session, kind, age, path)

    def project(self, without_group: int) -> Projection:
        weights = weights_without(self.runs, without_group)
        tally = self._tally(weights)
        scales = self._scales(weights)
        # Small files are seldom drawn, but their number is known, and each has a record.
        undrawn_files = sum(bool(w.size) for w in self._wholes.values()) - sum(scales.values())
        records = max(tally.records.total() + round(undrawn_files), 0)
        for name, scale in scales.items():
            if name in self._surveys:
                sizes = self._surveys[name][without_group]
                tally.pages[name] = _scaled(sizes.pages, scale)
            elif name in self._known.pages:
                tally.pages[name] = _scaled(self._known.pages[name], scale)
            if name in self._known.holes:
                tally.holes[name] = int(self._known.holes[name] * scale)
        records += self._fit_to_surveys(tally, scales, without_group)
        for database in self._known.databases:
            tally.pages[database.name] = self._known.pages[database.name]
            tally.databases.append(self._database(database, tally, weights))
        stand_ins = [_resized(self._wholes[name], scale) for name, scale in scales.items()]
        ledger, _ = settle(stand_ins, tally, self._is_artifact)
        self._undo_rounding(ledger, scales)
        of_databases = {
            file.name: file
            for whole in stand_ins
            if whole.name in tally.pages
            for file in (whole.file, *whole.sidecars)
        }
        return Projection(
            tally, ledger, [of_databases.get(f.name, f) for f in self._files], records
        )

    def _tally(self, weights: Floats) -> Tally:
        known, tally = self._known, Tally(self._settings.fingerprints)
        for name, sums in self._counts.items():
            setattr(tally, name, sums.counter(weights))
        tally.cells.update(known.cells)
        tally.versions.superseded_bytes = self._superseded.counter(weights)
        tally.gaps.merge(known.gaps)
        for key, (size, count) in self._gaps.at(weights).items():
            tally.gaps.add(key, size, count)
        for place, numbers in self._extents.at(weights).items():
            if known.places[place].group in tally.record_bytes:
                tally.places[place] = known.places[place]
                tally.extents[place] = replace(Extent(*numbers), largest=self._largest[place])
        for place, numbers in self._leaves.at(weights).items():
            tally.leaves[place] = Leaves(*numbers)
        tally.growing_lists = _CountedLists(
            {
                place: replace(self._lists[place], count=count, saved=saved, resaved=resaved)
                for place, (count, saved, resaved) in self._members.at(weights).items()
            }
        )
        tally.chunks, tally.passages, tally.repeats = (each.at(weights) for each in self._sightings)
        tally.credentials, tally.series = known.credentials, known.series
        tally.leftovers = known.leftovers
        return tally

    def _scales(self, weights: Floats) -> dict[str, float]:
        """For each file that was read, how many times its own size it stands for."""
        scales: dict[str, float] = defaultdict(float)
        for run, weight in zip(self.runs, weights.tolist(), strict=True):
            for name, size in run.stored.items() if weight and not run.server else ():
                scales[name] += weight * size / self._wholes[name].size
        return scales

    def _fit_to_surveys(self, tally: Tally, scales: dict[str, float], without_group: int) -> int:
        """Scale each table's cells to its size in the survey, which saw far more rows.

        Returns how many more records the surveys show than the runs do.
        """
        by_table: dict[tuple[str, str], dict[Cell, int]] = defaultdict(dict)
        for cell, size in tally.cells.items():
            if cell.file in self._surveys:
                by_table[cell.file, cell.table][cell] = size
        more = 0
        for (name, table), cells in by_table.items():
            surveyed = self._surveys[name][without_group].tables[table]
            rows, size = (round(figure * scales.get(name, 0)) for figure in surveyed)
            undecoded = sum(
                count
                for key, count in tally.gaps.counts.items()
                if (key.file, key.table, key.path, key.reason) == (name, table, "", "limit")
            )
            more += rows - tally.table_rows[name, table] - undecoded
            tally.table_rows[name, table] = rows
            if not any(cells.values()):
                _, _, tool, channel, *_ = next(iter(cells))
                tally.cells[self._unlabelled(name, RecordGroup(tool, channel, table), OTHERS)] = (
                    size
                )
                continue
            for cell, fitted in apportion(size, cells).items():
                group = RecordGroup(cell.tool, cell.channel, table)
                if group in tally.record_bytes:
                    grown = tally.record_bytes[group] + fitted - tally.cells[cell]
                    tally.record_bytes[group] = max(grown, 1)
                tally.cells[cell] = fitted
        return more

    def _database(self, database: Database, tally: Tally, weights: Floats) -> Database:
        """A server's sizes, with estimates for the tables of which rows were read."""
        stored: dict[str, float] = defaultdict(float)
        for run, weight in zip(self.runs, weights.tolist(), strict=True):
            for table, size in run.stored.items() if run.server == database.name else ():
                stored[table] += weight * size
        logical: Counter[str] = Counter()
        for cell, cell_bytes in tally.cells.items():
            logical[cell.table] += cell_bytes * (cell.file == database.name)
        tables = [
            replace(
                table,
                logical=logical[table.name],
                stored=round(stored[table.name]),
                rows=tally.table_rows[database.name, table.name],
            )
            if logical[table.name]
            else table
            for table in database.tables
        ]
        return replace(database, tables=tables)

    def _undo_rounding(self, ledger: Ledger, scales: dict[str, float]) -> None:
        """Make the totals exact, for the artifacts and for the residue."""
        total = sum(file.size for file in self._files)
        total += sum(database.on_disk for database in self._known.databases)
        for is_artifact, size in (
            (True, self._artifact_bytes),
            (False, total - self._artifact_bytes),
        ):
            cells = {c: n for c, n in ledger.items() if (c.channel == "artifacts") == is_artifact}
            if cells and (missing := size - sum(cells.values())):
                scaled = [c for c in cells if abs(scales.get(c.file, 1) - 1) > 1e-9] or list(cells)
                ledger[max(scaled, key=cells.__getitem__)] += missing


def drawn_sessions(runs: Sequence[Run]) -> Counter[tuple[str, str]]:
    """How many draws fell on a run with each session, by its name and home."""
    draws: Counter[tuple[str, str]] = Counter()
    for run in runs:
        for session in {(cell.session, cell.session_home) for cell in run.tally.cells}:
            draws[session] += len(run.draws)
    return draws


def _resized(whole: FileWithSidecars, scale: float) -> FileWithSidecars:
    file, *sidecars = (
        replace(each, size=round(each.size * scale), allocated=round(each.allocated * scale))
        for each in (whole.file, *whole.sidecars)
    )
    return FileWithSidecars(file, tuple(sidecars))


def _scaled(pages: Pages, scale: float) -> Pages:
    return replace(
        pages,
        tables={name: round(size * scale) for name, size in pages.tables.items()},
        indexes={name: round(size * scale) for name, size in pages.indexes.items()},
        free=round(pages.free * scale),
        total=round(pages.total * scale),
        slack=round(pages.slack * scale),
    )

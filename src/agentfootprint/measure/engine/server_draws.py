"""Choosing which rows of a server's database a sample reads, and what each choice stands for.

A survey gives rows from all over each table. Rows are then picked from it in proportion to their
bytes, so each pick stands for an equal part of the database. What is read for a pick is its *unit*:
the row's whole session if that is small enough, and otherwise a run of rows around it. Units do not
overlap, so a unit's weight is the bytes that its picks stand for, over its own bytes.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from random import Random
from statistics import fmean
from typing import Any

from msgspec import Struct

from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.servers.sampling import RowStub, SamplingView, Survey
from agentfootprint.sources.servers.server import ServerTable, UnreadableTableError

_SURVEYED_ROWS = 40_000
_FEWEST_SURVEYED_ROWS = 500
_TRIAL_ROWS, _LARGEST_TRIAL_ROW = 12, 500_000
_MOST_SESSION_ROWS = 20_000
_FEWEST_PICKS, _MOST_PICKS = 32, 128
_LARGEST_SESSION_SHARE = 1 / 16
"""Of the budget. A larger session is read in runs."""
_LOOSE_RUN_SHARE = 1 / 128
_LONGEST_RUN_SHARE = 1 / 6
_ROWS_IN_A_RUN, _FEWEST_ROWS_IN_A_RUN = 8, 3
_MOST_OVERSPENDING = 2
_GOLDEN_STEP = (5**0.5 - 1) / 2
"""Steps of this length round a circle lie evenly on it, however many are taken."""

Rows = dict[str, list[RowStub]]
"""By the name of their table."""


class ServerDraw(Struct, frozen=True):
    """Rows that are read together."""

    rows: Rows
    picks: int
    """How many picks fell on it. 0 if it is read for certain, and stands only for itself."""
    weight: float
    """How many times its counts go into an estimate of the whole database."""
    is_whole: bool
    """Whether it is all of a session, or all of a table."""

    @property
    def stored(self) -> dict[str, int]:
        """The bytes that its rows take on the server, by table."""
        return {table: sum(row.size for row in rows) for table, rows in self.rows.items()}


class ServerDrawer:
    """Draws rows that come to about `budget` bytes, once the server has decompressed them.

    Args:
        session_columns: By table, the column that names a row's session, or None.
    """

    def __init__(
        self,
        view: SamplingView[Any],
        tables: Sequence[ServerTable],
        session_columns: Mapping[str, str | None],
        budget: int,
        seed: int,
        limits: Limits,
    ) -> None:
        self._view, self._columns, self._limits = view, session_columns, limits
        self._budget: float = budget
        self._tables = {table.name: table for table in tables}
        self._random = Random(seed)
        self._surveys: dict[str, Survey] = {}
        """Of the rows that are left to chance."""
        self._certain: set[tuple[str, Hashable]] = set()
        self._unit_of: dict[tuple[str, Hashable], tuple[int, bool]] = {}
        self._units: list[Rows] = []
        self._listed_sessions: set[Hashable] = set()
        self.gaps: list[Gap] = []
        """The tables that could not be surveyed."""

    def draw(self) -> list[ServerDraw]:
        surveys = dict(self._surveyed())
        total = sum(map(_estimated_size, surveys.values()))
        self._budget /= self._expansion(surveys)  # From here on it is in stored bytes.
        is_complete = all(survey.share == 1 for survey in surveys.values())
        if is_complete and total <= self._budget:
            return [ServerDraw(_all_rows(surveys), 0, 1.0, is_whole=True)]
        return [*self._set_certain_apart(surveys, total), *self._draw_by_bytes()]

    def _surveyed(self) -> Iterator[tuple[str, Survey]]:
        on_disk = max(sum(table.on_disk for table in self._tables.values()), 1)
        for name, table in self._tables.items():
            rows = max(_SURVEYED_ROWS * table.on_disk // on_disk, _FEWEST_SURVEYED_ROWS)
            seed = self._random.getrandbits(31)
            try:
                yield name, self._view.survey(table, self._columns[name], rows, seed)
            except UnreadableTableError as error:
                self.gaps.append(Gap("unreadable", error.cause, 0, name))

    def _expansion(self, surveys: Mapping[str, Survey]) -> float:
        """How many times larger rows are when read than as stored, from a few picked by bytes."""
        candidates = [
            (name, row, _bytes_of(row) / survey.share)
            for name, survey in surveys.items()
            for row in survey.rows
            if row.size <= min(_LARGEST_TRIAL_ROW, self._limits.record_bytes)
        ]
        if not candidates:
            return 1.0
        weights = [stands_for for _, _, stands_for in candidates]
        ratios = []
        for name, row, _ in self._random.choices(candidates, weights, k=_TRIAL_ROWS):
            read = self._view.read_stubs(self._tables[name], [row], self._limits)
            size = sum(sum(batch.sizes) for batch in read if isinstance(batch, Batch))
            ratios.append(size / _bytes_of(row))
        return max(fmean(ratios), 1.0)

    def _set_certain_apart(self, surveys: dict[str, Survey], total: float) -> Iterator[ServerDraw]:
        """Tables so small that no pick might find them, and rows too large to leave to chance."""
        small = self._budget / (8 * len(surveys))
        huge = max(total / _FEWEST_PICKS, self._budget * _LARGEST_SESSION_SHARE)
        room = 2 * self._budget
        for name, survey in surveys.items():
            has_sessions = self._columns[name] is not None
            if survey.share == 1 and not has_sessions and _estimated_size(survey) <= small:
                yield ServerDraw(_all_rows({name: survey}), 0, 1.0, is_whole=True)
                continue
            self._surveys[name] = survey
            for row in survey.largest + (survey.rows if survey.share == 1 else []):
                if row.size >= huge and self._cost({name: [row]}) <= room:
                    room -= self._cost({name: [row]})
                    self._certain.add((name, row.key))
                    yield ServerDraw({name: [row]}, 0, 1.0, is_whole=False)

    def _draw_by_bytes(self) -> Iterator[ServerDraw]:
        candidates = [
            (name, row, _bytes_of(row) / share)
            for name, survey in self._surveys.items()
            for rows, share in ((survey.rows, survey.share), (survey.largest, 1.0))
            for row in rows
            if (name, row.key) not in self._certain
        ]
        if not candidates:
            return
        # Picks are spread evenly over tables and sizes, so small rows get their due in any sample.
        self._random.shuffle(candidates)  # Rows of one size must not keep the store's rhythm.
        candidates.sort(key=lambda candidate: (candidate[0], candidate[1].size))
        position = self._random.random()
        ends = list(accumulate(stands_for for _, _, stands_for in candidates))
        picks: Counter[tuple[int, bool]] = Counter()
        count = spent = 0
        while self._wants_another(count, spent):
            position = (position + _GOLDEN_STEP) % 1
            name, row, _ = candidates[bisect_right(ends, position * ends[-1], hi=len(ends) - 1)]
            unit = self._unit_for(name, row)
            spent += 0 if unit in picks else self._cost(self._units[unit[0]])
            picks[unit] += 1
            count += 1
        for (place, is_whole), times in picks.items():
            rows = self._units[place]
            yield ServerDraw(rows, times, times / count * ends[-1] / _size(rows), is_whole)

    def _cost(self, rows: Rows) -> int:
        """The stored bytes that reading them takes. A row that is past the limit is not read."""
        sizes = (_bytes_of(row) for of_table in rows.values() for row in of_table)
        return sum(size for size in sizes if size <= self._limits.record_bytes)

    def _wants_another(self, picks: int, spent: int) -> bool:
        if picks < _FEWEST_PICKS:
            return picks < 2 or spent < _MOST_OVERSPENDING * self._budget
        return picks < _MOST_PICKS and spent < self._budget

    def _unit_for(self, table: str, row: RowStub) -> tuple[int, bool]:
        """The place of the row's unit among the units, and whether that is a whole session."""
        key = (table, row.key)
        is_new_session = row.session is not None and row.session not in self._listed_sessions
        if key not in self._unit_of and is_new_session:
            self._listed_sessions.add(row.session)
            self._add_session(row.session)
        if key not in self._unit_of:
            self._add_surveyed_run(table, row)
        return self._unit_of[key]

    def _add_session(self, session: Hashable) -> None:
        listed = {
            name: self._rows_of(name, column, session)
            for name in self._surveys
            if (column := self._columns[name]) is not None
        }
        found = {
            name: kept
            for name, rows in listed.items()
            if (kept := [row for row in rows or () if (name, row.key) not in self._certain])
        }
        largest = self._budget * _LARGEST_SESSION_SHARE
        if _size(found) <= largest:
            is_whole = all(
                rows is not None and len(found.get(name, ())) == len(rows) < _MOST_SESSION_ROWS
                for name, rows in listed.items()
            )
            self._add_unit(found, is_whole=is_whole)
            return
        for name, rows in found.items():
            for run in _runs(rows, largest / 2, self._budget * _LONGEST_RUN_SHARE):
                self._add_unit({name: run}, is_whole=False)

    def _rows_of(self, table: str, column: str, session: Hashable) -> list[RowStub] | None:
        survey = self._surveys[table]
        if survey.share == 1 and not survey.largest:
            return [row for row in survey.rows if row.session == session]
        try:
            return self._view.rows_of_session(
                self._tables[table], column, session, _MOST_SESSION_ROWS
            )
        except UnreadableTableError as error:
            self.gaps.append(Gap("unreadable", error.cause, 0, table))
            return None

    def _add_surveyed_run(self, table: str, row: RowStub) -> None:
        """For a row whose session cannot be listed: a run of its neighbours in the survey."""
        survey = self._surveys[table]
        alike = (other for other in survey.rows + survey.largest if other.session == row.session)
        loose = [
            other
            for other in alike
            if (table, other.key) not in self._unit_of and (table, other.key) not in self._certain
        ]
        usual, longest = self._budget * _LOOSE_RUN_SHARE, self._budget * _LONGEST_RUN_SHARE
        for run in _runs(loose, usual, longest):
            self._add_unit({table: run}, is_whole=False)

    def _add_unit(self, rows: Rows, *, is_whole: bool) -> None:
        unit = (len(self._units), is_whole)
        self._units.append(rows)
        for table, of_table in rows.items():
            self._unit_of.update(((table, row.key), unit) for row in of_table)


def _runs(rows: Iterable[RowStub], usual: float, longest: float) -> Iterator[list[RowStub]]:
    """Consecutive rows, of about `usual` bytes together.

    A copy shows only beside its original, so a run of large rows goes on, up to `longest` bytes.
    It may be longer still to hold three rows, since it takes three to show that a list grows.
    """
    run: list[RowStub] = []
    size = largest = 0
    for row in rows:
        room = min(max(usual, _ROWS_IN_A_RUN * largest), longest)
        if len(run) < _FEWEST_ROWS_IN_A_RUN and largest > usual / _FEWEST_ROWS_IN_A_RUN:
            room = _FEWEST_ROWS_IN_A_RUN * longest
        if run and size + _bytes_of(row) > room:
            yield run
            run, size, largest = [], 0, 0
        run.append(row)
        size, largest = size + _bytes_of(row), max(largest, row.size)
    if run:
        yield run


def _all_rows(surveys: Mapping[str, Survey]) -> Rows:
    return {name: survey.rows + survey.largest for name, survey in surveys.items()}


def _bytes_of(row: RowStub) -> int:
    return max(row.size, 1)  # A row of nulls must have a chance too, or it would not be counted.


def _size(rows: Rows) -> int:
    return sum(_bytes_of(row) for of_table in rows.values() for row in of_table)


def _estimated_size(survey: Survey) -> float:
    return sum(map(_bytes_of, survey.rows)) / survey.share + sum(map(_bytes_of, survey.largest))

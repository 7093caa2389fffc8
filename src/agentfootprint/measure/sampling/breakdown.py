"""A breakdown with intervals, in which no row claims more than the sample can tell."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from agentfootprint.measure.counters.cell_counts import CellCounts
from agentfootprint.measure.counters.keys import OTHERS, Cell
from agentfootprint.measure.footprint import Dimension, Share
from agentfootprint.measure.metrics.breakdown import Breakdowns
from agentfootprint.measure.metrics.ledger import Ledger
from agentfootprint.measure.sampling.intervals import around, margin
from agentfootprint.sources.files.tree import File

_KNOWN_WITHOUT_RECORDS = ("file", "table")


class EstimatedBreakdowns:
    """Breaks a projected ledger down.

    Args:
        ledgers: Without each group of draws in turn, and lastly with all.
        stand_alone: The files and servers whose cells are their own, and stand for no others.
            Each has the bytes that a survey of its tables may have passed over.
        seldom_drawn: The sessions that too few draws fell on to tell their size.
        one_draw: The bytes that a draw stands for, and so what may hide between two.
    """

    def __init__(
        self,
        ledgers: Sequence[Ledger],
        files: list[File],
        stand_alone: Mapping[str, float],
        seldom_drawn: Collection[tuple[str, str]],
        one_draw: float,
    ) -> None:
        self._ledgers, self._stand_alone = ledgers, stand_alone
        self._other_files = [file for file in files if file.name not in stand_alone]
        self._seldom_drawn, self._one_draw = seldom_drawn, one_draw

    def by(self, dimensions: Sequence[Dimension], top: int) -> list[Share]:
        if not dimensions:
            return []
        is_by_file = dimensions[0] == "file"
        *partial, whole = (self._relabelled(each, is_by_file) for each in self._ledgers)
        if is_by_file:
            whole.update({Cell(file.name): file.size for file in self._other_files})
        rows = Breakdowns(whole, CellCounts()).by(dimensions, top)
        others = [Breakdowns(each, CellCounts()).by(dimensions, sys.maxsize) for each in partial]
        if not is_by_file:
            return self._with_intervals(rows, others, whole.total(), self._one_draw)
        return [
            replace(row, children=self._children(row, others, self._stand_alone[row.name]))
            if row.name in self._stand_alone
            else replace(row, children=[])
            for row in rows
        ]

    def _relabelled(self, ledger: Ledger, is_by_file: bool) -> Ledger:
        cells: Ledger = Counter()
        for cell, size in ledger.items():
            if cell.file not in self._stand_alone:
                if is_by_file:
                    continue
                cell = cell._replace(file=OTHERS)
            if (cell.session, cell.session_home) in self._seldom_drawn:
                cell = cell._replace(session=OTHERS, session_home="")
            cells[cell] += size
        return cells

    def _children(self, row: Share, others: list[list[Share]], unseen: float) -> list[Share]:
        inner = [next((o.children for o in rows if o.name == row.name), []) for rows in others]
        most = row.interval.high if row.interval else row.bytes
        return self._with_intervals(row.children, inner, most, unseen)

    def _with_intervals(
        self, rows: list[Share], others: list[list[Share]], most: int, unseen: float
    ) -> list[Share]:
        """`others` is the same level of the breakdown without each group, with every row named."""
        sizes = [Counter({row.name: row.bytes for row in each}) for each in others]
        named = [row.name for row in rows if row.name != OTHERS]
        found = []
        for row in rows:
            without_each = [each[row.name] for each in sizes]
            if row.name == OTHERS:
                without_each = [each.total() - sum(each[name] for name in named) for each in sizes]
            hidden = unseen if row.by in _KNOWN_WITHOUT_RECORDS else self._one_draw
            reach = margin(without_each) + hidden
            row = replace(row, interval=around(row.bytes, reach, reach, most))
            found.append(replace(row, children=self._children(row, others, hidden)))
        return found

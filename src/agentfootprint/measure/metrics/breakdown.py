"""The ledger as a tree of rows, with one dimension on each level."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from typing import NamedTuple, get_args

from agentfootprint.measure.counters.cell_counts import CellCounts, Count
from agentfootprint.measure.counters.keys import OTHERS, Cell, Session
from agentfootprint.measure.footprint import Dimension, Footprint, Share
from agentfootprint.measure.metrics.ledger import NO_TABLE, OVERHEAD, Ledger
from agentfootprint.measure.metrics.session_labels import SessionLabels
from agentfootprint.measure.metrics.session_names import session_names
from agentfootprint.measure.settings import DEFAULT_TENANT_KEY

_UNLABELLED = {"table": NO_TABLE, "tool": "(unrecognised)"}


class BreakdownChoice(NamedTuple):
    """What a scan was asked to break its total down by."""

    by: tuple[Dimension, ...]
    tenant_key: str = DEFAULT_TENANT_KEY

    @classmethod
    def of(cls, footprint: Footprint) -> "BreakdownChoice":
        saved = footprint.parameters.get("by")
        known = {name: name for name in get_args(Dimension)}
        by = [known[name] for name in saved if name in known] if isinstance(saved, list) else []
        return cls(tuple(by), str(footprint.parameters.get("tenant_key", DEFAULT_TENANT_KEY)))


class _Entry(NamedTuple):
    """A cell's bytes, or its count."""

    cell: Cell
    bytes: int = 0
    counted: Count | None = None


class Breakdowns:
    """Breaks one ledger down, by any of the dimensions that its scan told apart."""

    def __init__(
        self, ledger: Ledger, counts: CellCounts, labels: SessionLabels | None = None
    ) -> None:
        self._labels = labels or SessionLabels({})
        self._entries = [_Entry(cell, size) for cell, size in ledger.items()]
        self._entries += [_Entry(cell, counted=count) for cell, count in counts]
        self._session_names = session_names(_session(entry.cell) for entry in self._entries)

    def by(self, dimensions: Sequence[Dimension], top: int) -> list[Share]:
        """The `top` largest rows on each dimension in turn, and one for all the others."""
        return self._rows(self._entries, dimensions, top, in_path=False)

    def _rows(
        self, entries: list[_Entry], by: Sequence[Dimension], top: int, *, in_path: bool
    ) -> list[Share]:
        if not by:
            return []
        dimension, in_path = by[0], in_path or by[0] == "path"
        groups: dict[str, list[_Entry]] = defaultdict(list)
        for entry in entries:
            groups[self._label(entry.cell, dimension)].append(entry)
        sizes = {name: _bytes(group) for name, group in groups.items() if name != OTHERS}
        ranked = sorted(filter(sizes.get, sizes), key=lambda name: (-sizes[name], name))
        rows = []
        for name in ranked[:top]:
            group, inner = groups[name], by[1:]
            if inner and inner[0] == "table" and not any(entry.cell.table for entry in group):
                inner = inner[1:]  # Plain files have no tables to list.
            children = self._rows(group, inner, top, in_path=in_path)
            rows.append(Share(name, sizes[name], dimension, children, *_count(group, in_path)))
        rest = list(chain.from_iterable(groups[name] for name in (*ranked[top:], OTHERS)))
        if size := _bytes(rest):
            rows.append(Share(OTHERS, size, dimension, [], *_count(rest, in_path)))
        return rows

    def _label(self, cell: Cell, dimension: Dimension) -> str:
        if dimension == "session":
            return self._session_names[_session(cell)] or OVERHEAD
        if dimension == "tenant":
            return self._labels.of(cell).tenant
        if dimension == "idle":
            return self._labels.of(cell).idle
        return getattr(cell, dimension) or _UNLABELLED.get(dimension, OVERHEAD)


def _session(cell: Cell) -> Session:
    return Session(cell.session, cell.session_home)


def _bytes(entries: Iterable[_Entry]) -> int:
    return sum(entry.bytes for entry in entries)


def _count(entries: list[_Entry], in_path: bool) -> tuple[int | None, int | None]:
    """How many records the entries have, and the largest. Within a path, it is of values."""
    counts = [each.counted for each in entries if each.counted and bool(each.cell.path) == in_path]
    return reduce(Count.plus, counts) if counts else (None, None)

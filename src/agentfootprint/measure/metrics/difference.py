"""What changed between footprints. These fields are the JSON contract: add, but never rename."""

import sys
from collections import Counter
from collections.abc import Sequence
from statistics import mean

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict

from agentfootprint.measure.counters.keys import OTHERS
from agentfootprint.measure.footprint import SCHEMA_VERSION, Dimension, Footprint, Interval, Share
from agentfootprint.measure.metrics.breakdown import BreakdownChoice
from agentfootprint.measure.metrics.ledger import NO_TABLE
from agentfootprint.measure.metrics.table import Metric, Output, metrics_in

EVERY_ROW = sys.maxsize
"""The `top` of a scan that leaves nothing to "(others)"."""
DIMENSIONS: tuple[Dimension, ...] = ("channel", "table", "path", "file")


class Change(Struct, frozen=True):
    name: str
    before: int
    after: int
    change: int
    margin: int | UnsetType = UNSET
    """How far `change` may be out either way, where a side is a sample. Absent if it is exact."""


class MetricChange(Struct, frozen=True):
    """A metric on both sides: its mean over a side's footprints, or None if one lacks it."""

    before: int | float | None
    after: int | float | None


class Difference(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    complete: bool
    total: Change
    changes: dict[str, list[Change] | None]
    """By dimension. The rows of each sum to `total`."""
    unavailable: dict[str, str]
    """Why a dimension has no rows, or leaves some unnamed."""
    warnings: list[str]
    metrics: dict[str, MetricChange] | UnsetType = UNSET
    """By name, for the metrics that the table lists for `diff`. Absent if it lists none."""


class _Sizes:
    """Bytes by name on one dimension, and which of those figures are whole."""

    def __init__(self, footprints: Sequence[Footprint], dimension: Dimension) -> None:
        self.bytes: Counter[str] = Counter()
        self.margins: Counter[str] = Counter()
        self.missing = False
        self._dimension = dimension
        self._whole: set[str] | None = None
        self._is_sampled = any(footprint.sample for footprint in footprints)
        for footprint in footprints:
            by = footprint.parameters.get("by")
            if dimension == "channel":
                self.missing |= footprint.records is None  # A quick scan recognises no channel.
                self.bytes.update(asdict(footprint.channels))
                intervals = footprint.sample.intervals if footprint.sample else {}
                for name, size in asdict(footprint.channels).items():
                    self.margins[name] += _margin(size, intervals.get(f"channels.{name}"))
            elif isinstance(by, list) and dimension in by:
                self._add(footprint.breakdown, by, footprint.bytes.total)
            else:
                self.missing = True

    @property
    def cut(self) -> bool:
        return self._whole is not None

    def knows(self, name: str) -> bool:
        return self._whole is None or name in self._whole

    def may_have_missed(self, name: str) -> bool:
        """Whether a row's absence proves nothing, since a sample need not have met it."""
        is_listed_whole = self._dimension in ("file", "table", "channel")
        return self._is_sampled and not is_listed_whole and name not in self.bytes

    def _add(self, shares: list[Share], by: list[str], size: int) -> None:
        here = by[0] == self._dimension
        if by[0] == "table" and not (shares and shares[0].by == "table"):  # Plain files skip it.
            if here:
                self.bytes[NO_TABLE] += size
            else:
                self._add(shares, by[1:], size)
            return
        named = [share for share in shares if share.name != OTHERS]
        for share in named:
            if here:
                self.bytes[share.name] += share.bytes
                self.margins[share.name] += _margin(share.bytes, share.interval)
            else:
                self._add(share.children, by[1:], share.bytes)
        if sum(share.bytes for share in named) != size:
            # "(others)" may hold more of any name but those that stand beside it.
            self._whole = {share.name for share in named if here and self.knows(share.name)}


def _margin(size: int, interval: Interval | None) -> int:
    return max(size - interval.low, interval.high - size) if interval else 0


def usual_dimensions(footprints: Sequence[Footprint]) -> tuple[Dimension, ...]:
    """`DIMENSIONS`, and any other that all these footprints were broken down by."""
    chosen = [BreakdownChoice.of(footprint).by for footprint in footprints]
    shared = [name for by in chosen for name in by if all(name in other for other in chosen)]
    return tuple(dict.fromkeys([*DIMENSIONS, *shared]))


def compare(
    before: Sequence[Footprint], after: Sequence[Footprint], top: int, by: Sequence[Dimension] = ()
) -> Difference:
    """Each side is summed. A row is named only where both of its sizes are known.

    Args:
        by: The dimensions to compare on, if not the usual ones.
    """
    both = [*before, *after]
    tenant_keys = sorted({BreakdownChoice.of(footprint).tenant_key for footprint in both})
    difference = Difference(
        complete=all(footprint.complete for footprint in both),
        total=_change("total", *(sum(f.bytes.total for f in side) for side in (before, after))),
        changes={},
        unavailable={},
        warnings=[warning for footprint in both for warning in footprint.warnings],
    )
    for dimension in by or usual_dimensions(both):
        to_save = "file,table,path" if dimension in DIMENSIONS else dimension
        advice = (
            "Compare the stores themselves, or save both with: "
            f"agentfootprint scan PATH --by {to_save} --top 1000000 --json"
        )
        old, new = _Sizes(before, dimension), _Sizes(after, dimension)
        if old.missing or new.missing:
            difference.changes[dimension] = None
            difference.unavailable[dimension] = f"No sizes by {dimension} were saved. {advice}"
            continue
        if dimension == "tenant" and len(tenant_keys) > 1:
            difference.changes[dimension] = None
            difference.unavailable[dimension] = (
                f"The scans take the tenant from different keys: {' and '.join(tenant_keys)}."
            )
            continue
        rows = [
            _change(name, old.bytes[name], new.bytes[name], old.margins[name] + new.margins[name])
            for name in old.bytes | new.bytes
            if all(side.knows(name) and not side.may_have_missed(name) for side in (old, new))
        ]
        difference.changes[dimension] = _largest(rows, difference.total, top)
        if old.cut or new.cut:
            difference.unavailable[dimension] = (
                f"Only the largest rows were saved, so {OTHERS} may hide changes. {advice}"
            )
    if metrics := metrics_in(Output.DIFF):
        difference.metrics = {
            metric.name: MetricChange(_mean(metric, before), _mean(metric, after))
            for metric in metrics
        }
    return difference


def _mean(metric: Metric, footprints: Sequence[Footprint]) -> int | float | None:
    values = [metric.read(footprint) for footprint in footprints]
    known = [value for value in values if value is not None]
    return mean(known) if len(known) == len(values) else None


def _change(name: str, before: int, after: int, margin: int = 0) -> Change:
    return Change(name, before, after, after - before, margin or UNSET)


def _largest(rows: list[Change], total: Change, top: int) -> list[Change]:
    named = sorted((row for row in rows if row.change), key=lambda r: (-abs(r.change), r.name))
    del named[top:]
    before = total.before - sum(row.before for row in named)
    after = total.after - sum(row.after for row in named)
    margin = sum(row.margin for row in named if row.margin is not UNSET)  # It is what they leave.
    return [*named, _change(OTHERS, before, after, margin)] if before or after else named

"""Records to the strings and binary values in them, with every layer of encoding undone.

The walk goes a column at a time: all the values that a batch holds at one path are handled
together, so most of the per-value work happens in C. Values that repeat wait in a pool, where
they are only counted: a message saved in a thousand checkpoints is decoded a few times at most.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, Protocol

from agentfootprint.sources.decode.allowance import VALUE_WORK, Allowance, PastLimitError
from agentfootprint.sources.decode.extent import Extent
from agentfootprint.sources.decode.peel import LeafKind, Peeled
from agentfootprint.sources.decode.streams import StreamReader
from agentfootprint.sources.records import BATCH_BYTES, Gap

_FIELD_NAME = re.compile(r"[A-Za-z_$@][A-Za-z_$@ .:-]{0,39}(?:[0-9]{1,3}[A-Za-z_]{0,20})?")
_DIGITS = re.compile(r"[0-9]+")
_MOST_FIELDS = 256
_FEWEST_WORDS = 32
_MOST_PATHS = 10_000
_FEWEST_COUNTED_NAMES = 4
_FRAMING_OF_A_MEMBER = 4  # Two quotes, a colon and a comma.
_SHORTEST_REPORTED_NAME = 20  # No credential is shorter.
_POOL_BYTES, _POOL_ENTRY = 4 << 20, 64
_SHORTEST_GLANCED_AT, _GLANCE = 512, 48


class Sink(Protocol):
    """What a `Walker` tells of the values that it finds. Each stands for `copies` stored ones."""

    def leaves(self, path: str, values: list[bytes], copies: int, kind: LeafKind) -> None: ...
    def collections(self, path: str, members: list[list[Any]], copies: int) -> None: ...
    def member_name(self, path: str, name: bytes, copies: int) -> None: ...
    def gap(self, path: str, gap: Gap, copies: int) -> None: ...
    def extent(self, path: str) -> Extent:
        """Where the walker is to count the sizes of the values at a path."""


class Walker:
    """Walks batches of records, and tells its sink of every value. Call `flush` at the end."""

    def __init__(self, sink: Sink, allowance: Allowance, *, reads_rows: bool = False) -> None:
        self._sink = sink
        self._allowance = allowance
        self._limits = allowance.limits
        self._pools: dict[tuple[type, str, int], Counter[Any]] = defaultdict(Counter)
        self._pooling = True
        self._numbers_are_text = not reads_rows
        self._paths: set[str] = set()

    def add(self, records: Sequence[Any]) -> None:
        self._walk(records, "", 1, 0)
        held = sum(_POOL_ENTRY * len(pool) + sum(map(len, pool)) for pool in self._pools.values())
        if held > _POOL_BYTES:
            self.flush()

    def flush(self) -> None:
        """Decode the values that wait in the pools."""
        pools, self._pools = self._pools, defaultdict(Counter)
        was_pooling, self._pooling = self._pooling, False
        for (kind, path, depth), counts in pools.items():
            self._decode(kind, _by_count(counts), path, 1, depth)
        self._pooling = was_pooling

    def _walk(
        self, values: Sequence[Any], path: str, copies: int, depth: int, *, decoded: bool = False
    ) -> None:
        """Walk the values at one path. `decoded` ones came out of other values at that path."""
        if depth > self._limits.nesting:
            self._sink.gap("", self._limits.too_deep(0), copies)
            return
        self._allowance.spend(VALUE_WORK * len(values))
        kinds = set(map(type, values))
        if not decoded and (int in kinds or float in kinds):
            self._sink.extent(path).add_numbers(values, copies, are_text=self._numbers_are_text)
        for kind in kinds.intersection((dict, list, tuple, str, bytes)):
            column: Any = values if len(kinds) == 1 else [v for v in values if type(v) is kind]
            if kind is dict:
                self._objects(column, path, copies, depth, decoded)
            elif kind is list:
                self._lists(column, path, copies, depth, decoded)
            elif kind is tuple:  # Values that share a place but have no order.
                members = list(chain.from_iterable(column))
                self._walk(members, path, copies, depth + 1, decoded=decoded)
            else:
                if not decoded:
                    self._sink.extent(path).add_strings(column, copies)
                self._scalars(kind, column, path, copies, depth)

    def _lists(
        self, lists: list[list[Any]], path: str, copies: int, depth: int, decoded: bool
    ) -> None:
        members = list(chain.from_iterable(lists))
        framing = 2 * len(lists) + len(members)
        self._sink.extent(path).add_containers(len(lists), framing, copies, decoded=decoded)
        self._sink.collections(path, lists, copies)
        self._walk(members, f"{path}[]", copies, depth + 1)

    def _objects(
        self, objects: list[dict[Any, Any]], path: str, copies: int, depth: int, decoded: bool
    ) -> None:
        by_name: dict[Any, list[Any]] = defaultdict(list)
        for members in objects:
            for name, value in members.items():
                by_name[name].append(value)
        framing = 2 * len(objects)
        for name, values in by_name.items():
            length = len(name) if isinstance(name, str | bytes) else 0
            framing += (length + _FRAMING_OF_A_MEMBER) * len(values)
            if length >= _SHORTEST_REPORTED_NAME:
                spelled = name.encode("utf-8", "surrogatepass") if isinstance(name, str) else name
                self._sink.member_name(path, spelled, copies * len(values))
        self._sink.extent(path).add_containers(len(objects), framing, copies, decoded=decoded)
        prefix = f"{path}." if path else ""
        if path and _is_mapping_by_words(objects, by_name):
            columns = {f"{prefix}*": list(chain.from_iterable(by_name.values()))}
        else:
            columns = self._columns(by_name, prefix)
        if list(columns) == [f"{prefix}*"]:
            self._sink.collections(path, [list(each.items()) for each in objects], copies)
        for member_path, values in columns.items():
            self._walk(values, member_path, copies, depth + 1)

    def _columns(self, by_name: dict[Any, list[Any]], prefix: str) -> dict[str, list[Any]]:
        """Members by path. Names that are data, such as ids and file names, fold into `*`."""
        is_mapping = len(by_name) > _MOST_FIELDS
        counted = _counted_names(by_name)
        columns: dict[str, list[Any]] = {}
        for name, values in by_name.items():
            is_data = (is_mapping and len(values) < 8) or name in counted
            if not is_data and _is_field_name(name) and self._has_room_for(prefix + name):
                columns[prefix + name] = values
            else:
                columns.setdefault(f"{prefix}*", []).extend(values)
        return columns

    def _has_room_for(self, path: str) -> bool:
        if len(self._paths) < _MOST_PATHS:
            self._paths.add(path)
        return path in self._paths

    def _scalars(self, kind: type, values: list[Any], path: str, copies: int, depth: int) -> None:
        """Decode strings or blobs now or, if they repeat, count them in a pool for later."""
        poolable = self._pooling and copies == 1
        # A blob within a cell is most often one message of a list, to be met again next row.
        is_inner_blob = kind is bytes and depth > 2
        if poolable and (is_inner_blob or (kind, path, depth) in self._pools):
            self._pools[kind, path, depth].update(values)
        elif _are_plainly_distinct(values) or len(counts := Counter(values)) == len(values):
            self._decode(kind, {1: values}, path, copies, depth)
        elif poolable and 2 * len(counts) <= len(values):
            self._pools[kind, path, depth] = counts
        else:
            self._decode(kind, _by_count(counts), path, copies, depth)

    def _decode(
        self, kind: type, by_count: dict[int, list[Any]], path: str, copies: int, depth: int
    ) -> None:
        for count, values in by_count.items():
            # A batch's worth at a time, or one huge record would be copied several times over.
            total_bytes = sum(map(len, values))
            step = len(values) * BATCH_BYTES // (total_bytes + 1) + 1
            for start in range(0, len(values), step):
                some = values[start : start + step]
                size = sum(map(len, some))
                try:
                    with self._allowance.holding(size):
                        self._peel(kind, some, path, copies * count, depth)
                except PastLimitError as error:
                    self._sink.gap(path, error.gap(size), copies * count)

    def _peel(self, kind: type, values: list[Any], path: str, copies: int, depth: int) -> None:
        peeled = Peeled(self._allowance)
        if kind is str:
            peeled.add_strings(values)
        else:
            peeled.add_blobs(values)
        for gap in peeled.gaps:
            self._sink.gap(path, gap, copies)
        for leaf_kind, leaves in peeled.leaves.items():
            if leaves:
                self._sink.leaves(path, leaves, copies, leaf_kind)
        if not (peeled.inner or peeled.containers):
            return
        extent = self._sink.extent(path)
        extent.encoded += (len(peeled.inner) + len(peeled.containers)) * copies
        extent.spelled_bytes += peeled.spelled_bytes * copies
        extent.spelling_overhead += peeled.spelling_overhead * copies
        outer_numbers_are_text = self._numbers_are_text
        self._numbers_are_text = not peeled.was_binary
        try:
            if peeled.inner:
                self._walk(peeled.inner, path, copies, depth + 1, decoded=True)
            self._numbers_are_text = False  # Compressed digits take no more than binary numbers.
            self._unpack(peeled.containers, path, copies, depth)
        finally:
            self._numbers_are_text = outer_numbers_are_text

    def _unpack(self, blobs: list[bytes], path: str, copies: int, depth: int) -> None:
        """Walk the records inside containers, those of many small ones together."""
        inner: list[Any] = []
        held = 0
        for blob in blobs:
            for record in StreamReader(self._allowance).read([blob], len(blob)):
                if isinstance(record, Gap):
                    self._sink.gap(path, record, copies)
                    continue
                inner += record.values
                held += sum(record.sizes)
                if held >= BATCH_BYTES:
                    self._walk(inner, path, copies, depth + 1, decoded=True)
                    self.flush()
                    inner, held = [], 0
        if inner:
            self._walk(inner, path, copies, depth + 1, decoded=True)


def _is_mapping_by_words(objects: list[dict[Any, Any]], by_name: dict[Any, list[Any]]) -> bool:
    """Whether objects have many members of one type, and far more in some than in others."""
    if len(by_name) < _FEWEST_WORDS:
        return False
    sizes = list(map(len, objects))
    is_one_type = len({type(values[0]) for values in by_name.values()}) == 1
    return is_one_type and max(sizes) >= max(_FEWEST_WORDS, 2 * min(sizes))


def _counted_names(names: Collection[Any]) -> set[str]:
    """The names that differ from several others only in a number, as step_1 and step_2 do."""
    if len(names) < _FEWEST_COUNTED_NAMES:
        return set()
    by_stem = defaultdict(list)
    for name in names:
        if stem := _stem(name):
            by_stem[stem].append(name)
    return {n for alike in by_stem.values() if len(alike) >= _FEWEST_COUNTED_NAMES for n in alike}


@lru_cache(maxsize=4096)
def _stem(name: object) -> str | None:
    """A field's name without its number, or None if it has none."""
    if not (isinstance(name, str) and _is_field_name(name)):
        return None
    stem, numbers = _DIGITS.subn("#", name)
    return stem if numbers else None


@lru_cache(maxsize=4096)
def _is_field_name(key: object) -> bool:
    return isinstance(key, str) and bool(_FIELD_NAME.fullmatch(key))


def _are_plainly_distinct(values: list[Any]) -> bool:
    """Whether a glance shows that no two strings or blobs are equal. If not, they may still differ.

    Counting them reads every byte to hash it, and long values mostly differ in length or ending.
    """
    if len(values) == 1:
        return True
    if sum(map(len, values)) < _SHORTEST_GLANCED_AT * len(values):
        return False
    return len({(len(value), value[-_GLANCE:]) for value in values}) == len(values)


def _by_count(counts: Counter[Any]) -> dict[int, list[Any]]:
    """The values, grouped by how often each occurs."""
    groups = defaultdict(list)
    for value, count in counts.items():
        groups[count].append(value)
    return groups

"""Records to the strings and binary values in them, with every layer of encoding undone.

The walk goes a column at a time: all the values that a batch holds at one path are handled
together, so most of the per-value work happens in C. Values that repeat wait in a pool, where
they are only counted: a message saved in a thousand checkpoints is decoded a few times at most.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, Protocol

from agentfootprint.sources.decode import armour, binary
from agentfootprint.sources.decode.containers import container_kind
from agentfootprint.sources.decode.json_text import NOT_JSON, parse_json, split_embedded
from agentfootprint.sources.records import BATCH_BYTES, Gap, Limits
from agentfootprint.sources.streams import StreamReader

LeafKind = Literal["text", "media", "opaque"]

_FIELD_NAME = re.compile(r"[A-Za-z_$@][A-Za-z_$@ .:-]{0,39}(?:[0-9]{1,3}[A-Za-z_]{0,20})?")
_MOST_FIELDS = 256
_POOL_BYTES, _POOL_ENTRY = 4 << 20, 64
_LONGEST_DIGEST = 64
_SHORTEST_EMBEDDED = 256
_OPEN_BRACE, _OPEN_BRACKET, _QUOTE, _SPACE = b'{[" '


class Sink(Protocol):
    """Each of the values passed stands for `copies` stored ones."""

    def leaves(self, path: str, values: list[bytes], copies: int, kind: LeafKind) -> None: ...
    def lists(self, path: str, values: list[list[Any]], copies: int) -> None: ...
    def gap(self, path: str, gap: Gap, copies: int) -> None: ...


class Walker:
    """The sink has heard of every value only after `flush`."""

    def __init__(self, sink: Sink, limits: Limits) -> None:
        self._sink = sink
        self._limits = limits
        self._streams = StreamReader(limits, 0)
        self._pools: dict[tuple[type, str, int], Counter[Any]] = defaultdict(Counter)
        self._pooling = True

    def add(self, records: Sequence[Any], stored: int) -> None:
        self._streams = StreamReader(self._limits, stored)
        self._walk(records, "", 1, 0)
        held = sum(_POOL_ENTRY * len(pool) + sum(map(len, pool)) for pool in self._pools.values())
        if held > _POOL_BYTES:
            self.flush()

    def flush(self) -> None:
        pools, self._pools = self._pools, defaultdict(Counter)
        was_pooling, self._pooling = self._pooling, False
        for (kind, path, depth), counts in pools.items():
            self._decode(kind, _by_count(counts), path, 1, depth)
        self._pooling = was_pooling

    def _walk(self, values: Sequence[Any], path: str, copies: int, depth: int) -> None:
        if depth > self._limits.nesting:
            self._sink.gap("", self._limits.too_deep(0), copies)
            return
        kinds = set(map(type, values))
        for kind in kinds.intersection((dict, list, tuple, str, bytes)):
            column: Any = values if len(kinds) == 1 else [v for v in values if type(v) is kind]
            if kind is dict:
                for field, members in _columns(column).items():
                    self._walk(members, f"{path}.{field}" if path else field, copies, depth + 1)
            elif kind is list:
                self._sink.lists(path, column, copies)
                self._walk(list(chain.from_iterable(column)), f"{path}[]", copies, depth + 1)
            elif kind is tuple:  # Values that share a place but have no order.
                self._walk(list(chain.from_iterable(column)), path, copies, depth + 1)
            else:
                self._scalars(kind, column, path, copies, depth)

    def _scalars(self, kind: type, values: list[Any], path: str, copies: int, depth: int) -> None:
        poolable = self._pooling and copies == 1
        # A blob within a cell is most often one message of a list, to be met again next row.
        if poolable and ((kind, path, depth) in self._pools or (kind is bytes and depth > 2)):
            self._pools[kind, path, depth].update(values)
        elif len(values) == 1 or len(counts := Counter(values)) == len(values):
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
            step = len(values) * BATCH_BYTES // (sum(map(len, values)) + 1) + 1
            for start in range(0, len(values), step):
                some = values[start : start + step]
                if kind is str:
                    texts = [text.encode("utf-8", "surrogatepass") for text in some]
                    self._texts(texts, path, copies * count, depth)
                else:
                    self._blobs(some, path, copies * count, depth)

    def _texts(self, texts: list[bytes], path: str, copies: int, depth: int) -> None:
        plain: list[bytes] = []
        inner: list[Any] = []
        for text in texts:
            if (
                len(text) >= armour.SHORTEST
                or _OPEN_BRACE in text
                or _OPEN_BRACKET in text
                or _QUOTE in text
            ):
                try:
                    _peel_text(text, plain, inner)
                except RecursionError:
                    self._sink.gap(path, self._limits.too_deep(len(text)), copies)
            elif text:
                plain.append(text)
        if plain:
            self._sink.leaves(path, plain, copies, "text")
        if inner:
            self._walk(inner, path, copies, depth + 1)

    def _blobs(self, blobs: list[bytes], path: str, copies: int, depth: int) -> None:
        inner: list[Any] = []
        packed: list[bytes] = []
        leaves: dict[LeafKind, list[bytes]] = defaultdict(list)
        for blob in filter(None, blobs):
            try:
                value = binary.deserialise(blob)
            except RecursionError:
                self._sink.gap(path, self._limits.too_deep(len(blob)), copies)
                continue
            if value is not binary.UNDECODED:
                inner.append(value)
            elif container_kind(blob):
                packed.append(blob)
            elif binary.is_media(blob):
                leaves["media"].append(blob)
            elif binary.is_text(blob) or len(blob) <= _LONGEST_DIGEST:
                leaves["text"].append(blob)
            else:
                leaves["opaque"].append(blob)
        self._texts(leaves.pop("text", []), path, copies, depth)
        for kind, values in leaves.items():
            self._sink.leaves(path, values, copies, kind)
        if inner:
            self._walk(inner, path, copies, depth + 1)
        if packed:
            self._unpack(packed, path, copies, depth)

    def _unpack(self, blobs: list[bytes], path: str, copies: int, depth: int) -> None:
        """Pool what many small blobs hold, but never more than a batch of it."""
        inner: list[Any] = []
        held = 0
        for blob in blobs:
            for record in self._streams.read([blob], len(blob)):
                if isinstance(record, Gap):
                    self._sink.gap(path, record, copies)
                    continue
                inner += record.values
                held += sum(record.sizes)
                if held >= BATCH_BYTES:
                    self._walk(inner, path, copies, depth + 1)
                    self.flush()
                    inner, held = [], 0
        self._walk(inner, path, copies, depth + 1)


def _peel_text(text: bytes, plain: list[bytes], inner: list[Any]) -> None:
    """Add what `text` encodes to `inner`, and what it merely says to `plain`."""
    if text[0] in b'{["\xef' and (value := parse_json(text)) is not NOT_JSON:
        inner.append(value)
        return
    unspaced = len(text) >= armour.SHORTEST and _SPACE not in text
    if unspaced and (data := armour.unarmour(text)) is not None:
        inner.append(data)
        return
    pieces = [text]
    if _QUOTE in text and (_OPEN_BRACE in text or _OPEN_BRACKET in text):
        pieces, values = split_embedded(text)
        inner += values
    for piece in pieces:
        if len(piece) < _SHORTEST_EMBEDDED:
            plain.append(piece)
        else:
            stretches, blobs = armour.split_armoured(piece)
            plain += stretches
            inner += blobs


def _columns(objects: list[dict[Any, Any]]) -> dict[str, list[Any]]:
    """Members by field. Keys that are data, such as ids and file names, fold into `*`."""
    by_key: dict[Any, list[Any]] = defaultdict(list)
    for members in objects:
        for key, value in members.items():
            by_key[key].append(value)
    is_mapping = len(by_key) > _MOST_FIELDS
    columns: dict[str, list[Any]] = {}
    for key, values in by_key.items():
        if (is_mapping and len(values) < 8) or not _is_field_name(key):
            columns.setdefault("*", []).extend(values)
        else:
            columns[key] = values
    return columns


@lru_cache(maxsize=4096)
def _is_field_name(key: object) -> bool:
    return isinstance(key, str) and bool(_FIELD_NAME.fullmatch(key))


def _by_count(counts: Counter[Any]) -> dict[int, list[Any]]:
    groups = defaultdict(list)
    for value, count in counts.items():
        groups[count].append(value)
    return groups

"""Where to cut a serialised value, so that the next one shares all that did not change.

Cuts follow msgpack's structure, which makes a message the same piece in the write that adds it
and in every later checkpoint. Long strings and unknown bytes are cut by content. A list becomes a
tree of groups, so n members take O(log n) references and not n.

A piece is named by the hash of its bytes, and is cut further only if the store lacks it. Readers
know nothing of these rules, so they can change without a new format.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from agentfootprint.checkpointer.msgpack_structure import read_header, read_members
from agentfootprint.core.chunking import archive_chunker

_SMALLEST_PIECE = 128  # A piece costs about this much in references and rows.
_LARGEST_LEAF = 1024
_MOST_FIELDS = 32  # A map with more is a collection, and is grouped like a list.
_DEEPEST = 16
_GROUP_BITS = 3  # A group ends where this many bits of a hash are zero: at one member in eight.
_LARGEST_GROUP = 32
# Two keys of a checkpoint, in msgpack. Their values change at every step, so they are never shared.
_BOOKKEEPING_KEYS = (b"\xb0channel_versions", b"\xadversions_seen")
_MOST_BOOKKEEPING = 16384
_STATE_KEY = b"\xaechannel_values"
_OBJECT_MARKERS = (0x93, 0x94)  # An array of three members, or of four.

_chunker = archive_chunker()


class Piece(NamedTuple):
    """Content that is stored once, under its hash. `cut` divides it further, if it can be."""

    content: memoryview
    cut: "Callable[[], list[RecipePart]] | None" = None

    def parts(self) -> "list[RecipePart]":
        """The parts of this piece's own recipe."""
        return self.cut() if self.cut else [self.content]


RecipePart = memoryview | Piece
"""A literal, or content to be shared."""


def split(data: bytes, *, is_checkpoint: bool) -> list[RecipePart]:
    """Cut a value into literals and pieces. Whatever the bytes, the parts join to give them."""
    value = memoryview(data)
    if len(value) < _SMALLEST_PIECE:
        return [value]
    return _cut(value, 0) if is_checkpoint else _cut_in_place(value, 0)


def _cut_in_place(value: memoryview, depth: int) -> list[RecipePart]:
    """The parts of a value that makes up most of its container.

    As a single piece it would be new whenever anything in the container changed. So it is cut here,
    and its parts go straight into the container's recipe.
    """
    return _cut(value, depth) if _is_divisible(value) else [_as_piece(value, depth)]


def _as_piece(value: memoryview, depth: int) -> RecipePart:
    """The value as one piece, or as a literal if it is too small to be worth sharing."""
    if len(value) < _SMALLEST_PIECE:
        return value
    return Piece(value, partial(_cut, value, depth) if _is_divisible(value) else None)


def _is_divisible(value: memoryview) -> bool:
    """Whether to cut a value. A short message never changes, but even a short list may grow."""
    is_list = len(value) >= _SMALLEST_PIECE and read_header(value).kind == "array"
    return is_list or len(value) > _LARGEST_LEAF


def _cut(value: memoryview, depth: int) -> list[RecipePart]:
    """Cut one level of a value: by its structure where it has one, and otherwise by content.

    The first part is always the header, as a literal, so no piece is ever made of itself.
    """
    header = read_header(value)
    head, rest = value[: header.length], value[header.length :]
    if depth < _DEEPEST:
        if header.kind == "ext":
            return [head, *_cut_ext(rest, depth + 1)]
        is_record = header.kind == "map" and header.members <= 2 * _MOST_FIELDS
        per_entry = 2 if header.kind == "map" else 1
        # Tiny members, such as a list's numbers, are not worth finding one by one.
        has_large_members = len(rest) * per_entry >= header.members * _SMALLEST_PIECE // 2
        members = read_members(rest, header.members) if is_record or has_large_members else []
        if members and is_record:
            views = [memoryview(member) for member in members]
            return [head, *_cut_record(views, len(value), depth + 1)]
        if members:
            part_of = partial(_as_piece, depth=depth + 1)
            return [head, *_GroupTree(rest, members, part_of).top()]
    chunks = _chunker.pieces(rest)
    return [head, *_GroupTree(rest, chunks, _chunk_as_piece).top()]


def _cut_ext(value: memoryview, depth: int) -> list[RecipePart]:
    """Cut the content of an ext, in which LangGraph writes an object's module, class and fields."""
    if value[0] in _OBJECT_MARKERS:
        members = read_members(value[1:], read_header(value).members)
        if members:
            parts = (_cut_member(memoryview(each), len(value), depth) for each in members)
            return [value[:1], *chain.from_iterable(parts)]
    return _cut_in_place(value, depth)


def _cut_member(value: memoryview, total: int, depth: int) -> list[RecipePart]:
    """The parts for one member of a container that has `total` bytes."""
    is_most_of_it = 2 * len(value) > total
    return _cut_in_place(value, depth) if is_most_of_it else [_as_piece(value, depth)]


def _chunk_as_piece(chunk: memoryview) -> RecipePart:
    return Piece(chunk) if len(chunk) >= _SMALLEST_PIECE else chunk


def _cut_record(members: list[memoryview], total: int, depth: int) -> list[RecipePart]:
    """The parts for a record's keys and values, which alternate in `members`."""
    parts: list[RecipePart] = []
    for key, value in zip(members[::2], members[1::2], strict=True):
        parts.append(key if len(key) < _SMALLEST_PIECE else _as_piece(key, depth))
        size = len(value)
        if size < _SMALLEST_PIECE or (size <= _MOST_BOOKKEEPING and key in _BOOKKEEPING_KEYS):
            parts.append(value)
        elif key == _STATE_KEY:
            parts += _cut(value, depth)
        else:
            parts += _cut_member(value, total, depth)
    return parts


class _GroupTree:
    """A sequence's members in groups, and those in groups again.

    A member's hash decides whether a group ends with it, so an edit, an insertion or a deletion
    alters one group on each level. The last group of a level may still grow, and is left open:
    appending then never replaces a piece, and only adds some.
    """

    def __init__(
        self,
        data: memoryview,
        members: list[memoryview],
        part_of: Callable[[memoryview], RecipePart],
    ) -> None:
        self._data, self._part_of = data, part_of
        self._offsets = [list(accumulate(map(len, members), initial=0))]
        """For each level, the byte at which each member starts, and then where the last ends."""
        self._bounds: list[list[int]] = []
        """For each level, where its closed groups start and end."""
        hashes = list(map(xxh3_64_intdigest, members))
        while len(bounds := _group_bounds(hashes, self._offsets[-1])) > 1:
            self._bounds.append(bounds)
            self._offsets.append([self._offsets[-1][at] for at in bounds])
            # A group takes the hash of its last member, without the bits that ended the group.
            hashes = [hashes[at - 1] >> _GROUP_BITS for at in bounds[1:]]

    def top(self) -> list[RecipePart]:
        """The parts that cover the whole sequence: each level's open group, highest level first."""
        parts = []
        for level in reversed(range(len(self._offsets))):
            first = self._bounds[level][-1] if level < len(self._bounds) else 0
            parts += self._parts(level, first, len(self._offsets[level]) - 1)
        return parts

    def _parts(self, level: int, first: int, stop: int) -> list[RecipePart]:
        """The parts for a range of one level's members. Above level 0, each is a group."""
        offsets = self._offsets[level][first : stop + 1]
        contents = (self._data[start:end] for start, end in pairwise(offsets))
        if level == 0:
            return list(map(self._part_of, contents))
        spans = pairwise(self._bounds[level - 1][first : stop + 1])
        return [
            Piece(content, partial(self._parts, level - 1, *span))
            for content, span in zip(contents, spans, strict=True)
        ]


def _group_bounds(hashes: list[int], offsets: list[int]) -> list[int]:
    """Where one level's closed groups start and end, as positions among its members.

    The limits on a group's length keep a run of equal members from making one group, or none.
    """
    bounds, start = [0], 0
    mask = (1 << _GROUP_BITS) - 1
    for end, member_hash in enumerate(hashes, 1):
        count = end - start
        is_due = not member_hash & mask or count >= _LARGEST_GROUP
        if is_due and count > 1 and offsets[end] - offsets[start] >= _SMALLEST_PIECE:
            bounds.append(end)
            start = end
    return bounds

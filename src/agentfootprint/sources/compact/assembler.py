"""Rebuilding a stored value from its recipe and the shared pieces that it refers to.

Pieces refer to pieces, so a damaged store can hold a loop, or a few rows that stand for terabytes.
A value is therefore built only once its pieces are known to add up to the size that its row gives.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.recipes import digests_in
from agentfootprint.sources.sql import Row, Sql, in_batches

_CACHE_BYTES = 32 << 20
_BYTES_TO_CACHE_A_PIECE = 200
_LONGEST_HEADER = 5  # Of a msgpack array, or of a byte string in it.
_WRONG_LENGTH = "its content has the wrong length"

Fetch = Callable[[list[bytes]], Iterable[Row]]
"""Gives the digest, `refs` and `body` of those of some pieces that are stored."""


def fetch_pieces(sql: Sql, digests: list[bytes]) -> Iterator[Row]:
    """The `Fetch` that queries a database."""
    query = "SELECT digest, refs, body FROM compact_content WHERE digest IN ?"
    for batch in in_batches(digests):
        yield from sql.rows(query, batch)


class Recipe(Protocol):
    """The columns that describe a value, which checkpoints' and writes' rows both have."""

    @property
    def size(self) -> int: ...
    @property
    def refs(self) -> bytes: ...
    @property
    def body(self) -> bytes: ...


class _Node(NamedTuple):
    """A decoded recipe: literals, and the digests of the pieces that go between them."""

    literals: list[bytes]
    digests: list[bytes]
    literal_bytes: int


class Assembler:
    """Rebuilds values from their recipes, and checks them against their hashes.

    It caches the pieces that it has read, so that reading a checkpoint after its neighbour fetches
    only the pieces in which the two differ. `known` has pieces whose content need never be fetched.
    """

    def __init__(self, codec: Codec = PLAIN, known: Mapping[bytes, bytes] | None = None) -> None:
        self._codec, self._known = codec, known or {}
        self._clear_cache()

    def _clear_cache(self) -> None:
        self._nodes: dict[bytes, _Node] = {
            digest: _Node([content], [], len(content)) for digest, content in self._known.items()
        }
        self._lengths = {digest: len(content) for digest, content in self._known.items()}
        self._cached_bytes = 0

    def assemble(self, sql: Sql, recipes: Sequence[Recipe]) -> list[bytes]:
        """The bytes that each recipe stands for. Raises DamageError if any cannot be rebuilt."""
        return self.assemble_from(partial(fetch_pieces, sql), recipes)

    def assemble_from(self, fetch: Fetch, recipes: Sequence[Recipe]) -> list[bytes]:
        """As `assemble`, with the pieces from any source."""
        if self._cached_bytes > _CACHE_BYTES:
            self._clear_cache()
        roots = [_parse(self._codec, each.refs, each.body, each.size) for each in recipes]
        try:
            self._fetch(fetch, roots, sum(recipe.size for recipe in recipes))
            for root, recipe in zip(roots, recipes, strict=True):
                if self._length(root, recipe.size) != recipe.size:
                    raise DamageError(_WRONG_LENGTH)
            return list(map(self._join, roots))
        except BaseException:
            self._clear_cache()  # What is cached may lack its children.
            raise

    def fetch_ahead(self, fetch: Fetch, recipes: Sequence[Recipe]) -> None:
        """Cache the pieces of values that may be assembled next, if the cache can hold them."""
        size = sum(recipe.size for recipe in recipes)
        if size > _CACHE_BYTES:
            return
        if self._cached_bytes + size > _CACHE_BYTES:
            self._clear_cache()
        try:
            roots = [_parse(self._codec, each.refs, each.body, each.size) for each in recipes]
            self._fetch(fetch, roots, size)
        except DamageError:  # It shows again, with its checkpoint's name, if that value is needed.
            self._clear_cache()

    def outermost_pieces(self, recipe: Recipe, value: bytes) -> dict[bytes, bytes]:
        """The pieces that a recipe names itself, cut from the value that it has just given."""
        root = _parse(self._codec, recipe.refs, recipe.body, recipe.size)
        pieces, end = {}, 0
        for literal, digest in zip(root.literals, root.digests, strict=False):
            start = end + len(literal)
            end = start + self._lengths[digest]
            pieces[digest] = self._known.get(digest) or value[start:end]
        return pieces

    def _fetch(self, fetch: Fetch, level: list[_Node], room: int) -> None:
        """Load the pieces below `level`, a level at a time. Their literals must fit in `room`."""
        while wanted := self._uncached_children(level):
            for digest, refs, body in fetch(list(wanted)):
                node = self._nodes[digest] = _parse(self._codec, refs, body, room)
                if not refs:  # Most pieces are leaves, and `_length` then need not visit them.
                    self._lengths[digest] = node.literal_bytes
                room -= node.literal_bytes
                self._cached_bytes += node.literal_bytes + len(refs) + _BYTES_TO_CACHE_A_PIECE
            if not self._nodes.keys() >= wanted:
                raise DamageError("some of its content is missing")
            level = [self._nodes[digest] for digest in wanted]

    def _uncached_children(self, nodes: list[_Node]) -> set[bytes]:
        return {digest for node in nodes for digest in node.digests if digest not in self._nodes}

    def _length(self, root: _Node, most: int) -> int:
        """How many bytes `root` stands for. It visits each piece once, however often it is used."""
        lengths = self._lengths
        pending, entered = list(root.digests), set[bytes]()
        while pending:
            digest = pending[-1]
            if digest in lengths:
                pending.pop()
                continue
            node = self._nodes[digest]
            unmeasured = [child for child in node.digests if child not in lengths]
            if not unmeasured:
                length = node.literal_bytes + sum(lengths[child] for child in node.digests)
                if length > most:
                    raise DamageError(_WRONG_LENGTH)
                lengths[digest] = length
            elif digest in entered:  # We came back to it before its children were measured.
                raise DamageError("a piece of its content contains itself")
            else:
                entered.add(digest)
                pending += unmeasured
        return root.literal_bytes + sum(lengths[digest] for digest in root.digests)

    def _join(self, root: _Node) -> bytes:
        """The bytes that `root` stands for. Each outermost piece is checked against its digest."""
        value = bytearray(root.literals[0])
        starts: dict[bytes, int] = {}
        for digest, literal in zip(root.digests, root.literals[1:], strict=True):
            start = len(value)
            self._append(value, digest, starts)
            if self._codec.digest(memoryview(value)[start:]) != digest:
                raise DamageError("its content does not match its hash")
            value += literal
        return bytes(value)

    def _append(self, value: bytearray, piece: bytes, starts: dict[bytes, int]) -> None:
        """Add a piece's content. `starts` says where `value` has pieces already, to copy them."""
        # A stack stands in for recursion, since a damaged store may nest pieces to any depth.
        # For each piece that is begun, it holds the remaining children and the literal after it.
        begun: list[tuple[Iterator[tuple[bytes, bytes]], bytes]] = [(iter([(piece, b"")]), b"")]
        while begun:
            for digest, following in begun[-1][0]:
                literals, children, _ = self._nodes[digest]
                if not children:
                    value += literals[0]
                elif (start := starts.get(digest)) is not None:
                    value += value[start : start + self._lengths[digest]]
                else:
                    starts[digest] = len(value)
                    value += literals[0]
                    begun.append((zip(children, literals[1:], strict=True), following))
                    break  # Its children come first. This loop then resumes where it stopped.
                value += following
            else:
                _, following = begun.pop()
                value += following


def _parse(codec: Codec, refs: bytes, body: bytes, room: int) -> _Node:
    """Decode a recipe. `room` is the most bytes that its literals can rightly hold."""
    digests = [] if refs == b"" else digests_in(refs)
    headers = _LONGEST_HEADER * (len(digests) + 2)
    literals = codec.unpack(body, refs, max(room, 0) + headers)
    if len(digests) != len(literals) - 1:
        raise DamageError("its references do not fit its content")
    literal_bytes = sum(map(len, literals))
    if literal_bytes > room:
        raise DamageError(_WRONG_LENGTH)
    return _Node(literals, digests, literal_bytes)

"""Recipes back to the bytes that they stand for."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.recipes import (
    DIGEST_BYTES,
    digest_of,
    digests_in,
    unpack_literals,
)
from agentfootprint.sources.sql import Sql, in_batches

_CACHE_BYTES = 32 << 20
_BYTES_A_VISIT = 8  # No piece is under 64 bytes, so more visits than this mean a loop.

_Node = tuple[list[bytes], list[bytes]]
"""Literals, and the digests that go between them."""


class Recipe(Protocol):
    @property
    def size(self) -> int: ...
    @property
    def refs(self) -> bytes: ...
    @property
    def body(self) -> bytes: ...


class Assembler:
    """It remembers content, so that neighbouring checkpoints fetch only how they differ."""

    def __init__(self) -> None:
        self._nodes: dict[bytes, _Node] = {}
        self._cached = 0

    def assemble(self, sql: Sql, recipes: Sequence[Recipe]) -> list[bytes]:
        if self._cached > _CACHE_BYTES:
            self._nodes, self._cached = {}, 0
        roots = [_parse(recipe.refs, recipe.body) for recipe in recipes]
        try:
            self._fetch(sql, (digest for _, digests in roots for digest in digests))
            return [self._join(root, r.size) for root, r in zip(roots, recipes, strict=True)]
        except BaseException:
            self._cached = _CACHE_BYTES + 1  # What is cached may lack its children.
            raise

    def _fetch(self, sql: Sql, digests: Iterable[bytes]) -> None:
        """A level of the tree at a time."""
        while wanted := list({digest for digest in digests if digest not in self._nodes}):
            for some in in_batches(wanted):
                query = "SELECT digest, refs, body FROM compact_content WHERE digest IN ?"
                for digest, refs, body in sql.rows(query, some):
                    node = self._nodes[digest] = _parse(refs, body)
                    self._cached += sum(map(len, node[0])) + len(refs) + 200
            if not all(digest in self._nodes for digest in wanted):
                raise DamageError("some of its content is missing")
            digests = [child for digest in wanted for child in self._nodes[digest][1]]

    def _join(self, root: _Node, size: int) -> bytes:
        literals, digests = root
        parts, room = [literals[0]], size - sum(map(len, literals))
        for digest, literal in zip(digests, literals[1:], strict=True):
            content = self._expand(digest, room)
            if digest_of(content) != digest:
                raise DamageError("its content does not match its hash")
            parts += (content, literal)
            room -= len(content)
        if room:
            raise DamageError("its content has the wrong length")
        return b"".join(parts)

    def _expand(self, digest: bytes, room: int) -> bytes:
        parts, pending, visits = [], [(b"", digest)], room // _BYTES_A_VISIT + 1
        while pending:
            literal, child = pending.pop()
            if child:
                literals, children = self._nodes[child]
                if children:
                    pending += zip(literals[::-1], [b"", *children[::-1]], strict=True)
                else:
                    literal += literals[0]
                visits -= 1
            parts.append(literal)
            room -= len(literal)
            if room < 0 or visits < 0:
                raise DamageError("its content has the wrong length")
        return b"".join(parts)


def _parse(refs: bytes, body: bytes) -> _Node:
    literals = unpack_literals(body)
    if not isinstance(refs, bytes) or len(refs) != (len(literals) - 1) * DIGEST_BYTES:
        raise DamageError("its references do not fit its content")
    return literals, list(digests_in(refs)) if refs else []

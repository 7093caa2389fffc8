"""Shared content, and which threads hold it.

A thread that holds a piece holds every piece within it. So a write stops descending at the first
piece that its thread holds, and a piece can go as soon as no thread holds it. Holds are only ever
inserted or deleted, where a count would have to be updated by every writer.
"""

from collections.abc import Iterable
from typing import NamedTuple

from agentfootprint.checkpointer.splitter import Part, Piece, split
from agentfootprint.sources.compact.recipes import digest_of, digests_in, pack_literals
from agentfootprint.sources.compact.records import Value
from agentfootprint.sources.sql import Sql, in_batches

_LOOK_UP = """SELECT c.digest, c.refs,
                (SELECT 1 FROM compact_holds h WHERE h.digest = c.digest AND h.thread_id = ?)
              FROM compact_content c WHERE c.digest IN ?"""

Pieces = dict[bytes, Piece | None]
"""By digest. None stands for one that is only known to be stored."""


class Draft(NamedTuple):
    """A value's columns, and the pieces that must be stored with them."""

    type: str
    size: int
    refs: bytes
    body: bytes
    pieces: Pieces


def draft(value: Value, *, is_checkpoint: bool = False) -> Draft:
    pieces: Pieces = {}
    data = bytes(value.data)
    if "+" in value.type:  # Ciphertext neither repeats nor compresses.
        refs, body = b"", pack_literals([data], compress=False)
    else:
        refs, body = _recipe(split(data, is_checkpoint=is_checkpoint), pieces)
    return Draft(value.type, len(data), refs, body, pieces)


def _recipe(parts: list[Part], pieces: Pieces) -> tuple[bytes, bytes]:
    digests: list[bytes] = []
    literals: list[list[memoryview]] = [[]]
    for part in parts:
        if isinstance(part, Piece):
            digests.append(digest_of(part.content))
            pieces[digests[-1]] = part
            literals.append([])
        else:
            literals[-1].append(part)
    return b"".join(digests), pack_literals([b"".join(run) for run in literals])


def keep(sql: Sql, thread_id: str, pieces: Pieces) -> None:
    """Store the pieces that are new, and have the thread hold them all."""
    new, unheld = _survey(sql, thread_id, pieces)
    # In order of digest, so that two writers of the same content cannot deadlock.
    insert = "INSERT INTO compact_content (digest, refs, body) VALUES (?, ?, ?)"
    if sql.run_many(f"{insert} ON CONFLICT DO NOTHING", sorted(new)) < len(new):
        # Another writer stored some first, and may have cut them into other pieces.
        unheld |= _survey(sql, thread_id, pieces)[1]
    insert = "INSERT INTO compact_holds (digest, thread_id) VALUES (?, ?) ON CONFLICT DO NOTHING"
    sql.run_many(insert, [(digest, thread_id) for digest in sorted(unheld)])


def _survey(
    sql: Sql, thread_id: str, level: Pieces
) -> tuple[list[tuple[bytes, bytes, bytes]], set[bytes]]:
    """The rows of content that the store lacks, and the digests that the thread does not hold."""
    new: list[tuple[bytes, bytes, bytes]] = []
    unheld: set[bytes] = set()
    while level:
        stored = {
            digest: None if held else refs
            for some in in_batches(list(level))
            for digest, refs, held in sql.rows(_LOOK_UP, thread_id, some)
        }
        below: Pieces = {}
        for digest, piece in level.items():
            if digest not in stored and piece is not None:
                new.append((digest, *_recipe(piece.parts(), below)))
                unheld.add(digest)
            elif (refs := stored.get(digest)) is not None:
                below.update((child, below.get(child)) for child in digests_in(refs))
                unheld.add(digest)
        level = {digest: piece for digest, piece in below.items() if digest not in unheld}
    return new, unheld


def release(sql: Sql, thread_id: str, kept_refs: Iterable[bytes] = ()) -> None:
    """Drop the thread's holds on all but what `kept_refs` reach, and content that is left unheld.

    No writer may be at work: it could be about to hold one of these pieces.
    """
    query = "SELECT digest FROM compact_holds WHERE thread_id = ?"
    unneeded = {digest for (digest,) in sql.rows(query, thread_id)}
    while needed := unneeded.intersection(d for refs in kept_refs for d in digests_in(refs)):
        unneeded -= needed
        query = "SELECT refs FROM compact_content WHERE digest IN ?"
        kept_refs = [refs for some in in_batches([*needed]) for (refs,) in sql.rows(query, some)]
    for some in in_batches([*unneeded]):
        sql.run("DELETE FROM compact_holds WHERE thread_id = ? AND digest IN ?", thread_id, some)
        sql.run(
            """DELETE FROM compact_content WHERE digest IN ? AND NOT EXISTS
               (SELECT 1 FROM compact_holds h WHERE h.digest = compact_content.digest)""",
            some,
        )

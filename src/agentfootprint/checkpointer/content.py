"""Storing the pieces that values share, and recording which threads hold them.

A thread that holds a piece holds every piece within it. So a write stops descending at the first
piece that its thread holds, and a piece can go as soon as no thread holds it. Holds are only ever
inserted or deleted, where a count would have to be updated by every writer.
"""

from collections.abc import Container, Iterable
from typing import NamedTuple

from agentfootprint.checkpointer.splitter import Piece, RecipePart, split
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.pieces import spare_pieces
from agentfootprint.sources.compact.recipes import digests_in
from agentfootprint.sources.compact.records import SerialisedValue
from agentfootprint.sources.sql import Sql, in_batches

_LOOK_UP = """SELECT c.digest, c.refs,
                (SELECT 1 FROM compact_holds h WHERE h.digest = c.digest AND h.thread_id = ?)
              FROM compact_content c WHERE c.digest IN ?"""
_STORE = "INSERT INTO compact_content (digest, refs, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
# Another writer may have stored the content first, cut into pieces that this thread does not hold.
# The NULL then fails the transaction, and the next attempt finds that writer's pieces.
_HOLD = """INSERT INTO compact_holds (digest, thread_id)
           SELECT CASE WHEN refs = ? THEN digest END, ? FROM compact_content WHERE digest = ?
           ON CONFLICT DO NOTHING"""

Pieces = dict[bytes, Piece | None]
"""Pieces by digest. None stands for a stored piece whose content is not at hand."""


class DraftedValue(NamedTuple):
    """A value's columns, and the pieces that must be stored with them."""

    type: str
    size: int
    refs: bytes
    body: bytes
    pieces: Pieces


def draft(
    value: SerialisedValue, codec: Codec = PLAIN, *, is_checkpoint: bool = False
) -> DraftedValue:
    """Cut a value into the recipe for its row, and the pieces that the recipe refers to."""
    pieces: Pieces = {}
    data = bytes(value.data)
    is_encrypted = "+" in value.type  # LangGraph adds the cipher's name, as in "msgpack+aes".
    if is_encrypted:  # Ciphertext neither repeats nor compresses.
        refs, body = b"", codec.pack([data], b"", compress=False)
    else:
        refs, body = _encode_recipe(split(data, is_checkpoint=is_checkpoint), pieces, codec)
    return DraftedValue(value.type, len(data), refs, body, pieces)


def _encode_recipe(parts: list[RecipePart], pieces: Pieces, codec: Codec) -> tuple[bytes, bytes]:
    """The `refs` and `body` columns for these parts. The pieces among them go into `pieces`."""
    digests: list[bytes] = []
    literals: list[list[memoryview]] = [[]]
    for part in parts:
        if isinstance(part, Piece):
            digest = codec.digest(part.content)
            digests.append(digest)
            pieces[digest] = part
            literals.append([])
        else:
            literals[-1].append(part)
    refs = b"".join(digests)
    return refs, codec.pack([b"".join(run) for run in literals], refs)


def new_pieces(
    pieces: Pieces, held: Container[bytes], codec: Codec, most_bytes: int
) -> tuple[list[tuple[bytes, bytes, bytes]], list[bytes]] | None:
    """What to store if a thread holds `held` and no more, or None if that exceeds `most_bytes`.

    It gives the rows for `compact_content` in order of digest, and the held pieces they rely on.
    """
    rows: dict[bytes, tuple[bytes, bytes, bytes]] = {}
    relied_on = set()
    pending = dict(pieces)
    while pending and most_bytes >= 0:
        digest, piece = pending.popitem()
        if piece is None or digest in held:
            relied_on.add(digest)
        elif digest not in rows:
            refs, body = _encode_recipe(piece.parts(), pending, codec)
            rows[digest] = (digest, refs, body)
            most_bytes -= len(digest) + len(refs) + len(body)
    return (sorted(rows.values()), list(relied_on)) if most_bytes >= 0 else None


def store_pieces(sql: Sql, thread_id: str, pieces: Pieces, codec: Codec = PLAIN) -> None:
    """Store the pieces that are new, and have the thread hold them and all pieces within them."""
    new_rows: list[tuple[bytes, bytes, bytes]] = []
    refs_to_hold: dict[bytes, bytes] = {}
    level = pieces
    while level:
        stored = _look_up(sql, thread_id, list(level))
        below: Pieces = {}
        for digest, piece in level.items():
            if digest not in stored and piece is not None:
                refs, body = _encode_recipe(piece.parts(), below, codec)
                new_rows.append((digest, refs, body))
                refs_to_hold[digest] = refs
            elif (stored_refs := stored.get(digest)) is not None:
                # Another thread stored it. Follow its cuts, which may differ from ours.
                for child in digests_in(stored_refs):
                    below.setdefault(child, None)
                refs_to_hold[digest] = stored_refs
        level = {digest: piece for digest, piece in below.items() if digest not in refs_to_hold}
    # Every writer inserts in order of digest, so two writers of the same content cannot deadlock.
    sql.run_many(_STORE, sorted(new_rows))
    holds = [(refs, thread_id, digest) for digest, refs in sorted(refs_to_hold.items())]
    sql.run_many(_HOLD, holds)


def _look_up(sql: Sql, thread_id: str, digests: list[bytes]) -> dict[bytes, bytes | None]:
    """The `refs` of those pieces that are stored, or None for one that the thread holds."""
    return {
        digest: None if is_held else refs
        for batch in in_batches(digests)
        for digest, refs, is_held in sql.rows(_LOOK_UP, thread_id, batch)
    }


def release(sql: Sql, thread_id: str, kept_refs: Iterable[bytes] = ()) -> None:
    """Drop the thread's holds on all but what `kept_refs` reach, and content that is left unheld.

    No writer may be at work: it could be about to hold one of these pieces.
    """
    for batch in in_batches([*spare_pieces(sql, thread_id, kept_refs)]):
        sql.run("DELETE FROM compact_holds WHERE thread_id = ? AND digest IN ?", thread_id, batch)
        delete_unheld(sql, batch)


def delete_unheld(sql: Sql, digests: list[bytes]) -> None:
    """Delete those of some pieces that no thread holds. No writer may be at work."""
    for batch in in_batches(digests):
        sql.run(
            """DELETE FROM compact_content WHERE digest IN ? AND NOT EXISTS
               (SELECT 1 FROM compact_holds h WHERE h.digest = compact_content.digest)""",
            batch,
        )

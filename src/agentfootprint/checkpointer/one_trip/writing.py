"""Storing rows and their pieces with one script.

An ordinary write first asks which pieces the thread holds, and how many writes the parent has. This
one assumes the answers from memory, and the server stores nothing unless they are right.
"""

from functools import cache

from agentfootprint.checkpointer.content import new_pieces
from agentfootprint.checkpointer.databases.database import Statement
from agentfootprint.checkpointer.one_trip.memory import Memory
from agentfootprint.checkpointer.writer import DraftedRows
from agentfootprint.sources.compact.recipes import DIGEST_BYTES
from agentfootprint.sources.compact.records import CHECKPOINT_KEY, KEY_IS, WRITE_KEY, CheckpointKey
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, WriteRow, key_of, seal_of
from agentfootprint.sources.sql import Row

# A script spells bytes in hex. For more than this, it pays to ask which pieces are stored already.
_MOST_BYTES = 4 << 20

_ALL_ARE_HELD = f"""NOT EXISTS (SELECT FROM generate_series(1, ?, {DIGEST_BYTES}) at WHERE
    (SELECT 1 FROM compact_holds
     WHERE digest = substring(? FROM at FOR {DIGEST_BYTES}) AND thread_id = ?) IS NULL)"""
_IS_STORED = f"EXISTS (SELECT FROM compact_checkpoints WHERE {KEY_IS})"
_HAS_WRITES = f"(SELECT count(*) FROM compact_writes WHERE {KEY_IS}) >= ?"
_IF_RIGHT = "WHERE (SELECT is_right FROM assumed)"
# Another writer may have stored the same content, cut into pieces that this thread does not hold.
# The NULL then fails the transaction. This is a statement of its own so that it sees what a writer
# committed while the insertion waited for it.
_REFUSE_OTHER_CUTS = """INSERT INTO compact_holds (digest, thread_id)
    SELECT NULL, '' FROM unnest(?, ?) ours (digest, refs)
    WHERE refs <> (SELECT refs FROM compact_content WHERE digest = ours.digest)"""
# PostgreSQL runs these last first. So the order is content, holds, rows, as in an ordinary write,
# and the two kinds of writer do not deadlock.
_STORE_PIECES = f"""holds AS (INSERT INTO compact_holds (digest, thread_id)
              SELECT unnest(?), ? {_IF_RIGHT} ON CONFLICT DO NOTHING),
    content AS (INSERT INTO compact_content (digest, refs, body)
                SELECT unnest(?), unnest(?), unnest(?) {_IF_RIGHT} ON CONFLICT DO NOTHING)"""
_CASTS = {"parent_writes": "?::integer", "metadata": "?::bytea"}  # A bare NULL would be text.


class Write:
    """One write: the statements to send, and what to remember once it is stored."""

    def __init__(self, memory: Memory, drafted: DraftedRows, *, replace: bool) -> None:
        self._memory, self._drafted, self._replace = memory, drafted, replace
        self._new_digests: list[bytes] = []
        self.is_stored = False
        """Whether the script has stored the rows."""

    def statements(self) -> list[Statement]:
        """The script, or no statement if this write must ask first. Repeating it does no harm."""
        drafted = self._drafted
        thread = self._memory.of(drafted.thread_id)
        conditions: list[Statement] = []
        rows: list[CheckpointRow | WriteRow] = [*self._distinct_writes()]
        for row in drafted.checkpoints:
            parent_writes = None
            if parent := _parent_of(row):
                if (parent_writes := thread.writes_at(parent)) is None:
                    return []
                conditions.append((_IS_STORED, parent))
                if parent_writes:
                    conditions.append((_HAS_WRITES, (*parent, parent_writes)))
            rows.append(row._replace(parent_writes=parent_writes))
        room = _MOST_BYTES - sum(len(row.body) for row in rows)
        found = new_pieces(drafted.pieces, thread.held, drafted.codec, room)
        if found is None or not rows:
            return []
        pieces, assumed_held = found
        if held := b"".join(assumed_held):
            conditions.append((_ALL_ARE_HELD, (len(held), held, drafted.thread_id)))
        insertion = _row_insertion(rows, replace=self._replace)
        if not pieces:
            return [_on_conditions(conditions, [insertion])]
        digests, refs, bodies = map(list, zip(*pieces, strict=True))
        self._new_digests = digests
        of_pieces = (_STORE_PIECES, (digests, drafted.thread_id, digests, refs, bodies))
        return [
            _on_conditions(conditions, [insertion, of_pieces]),
            (_REFUSE_OTHER_CUTS, (digests, refs)),
        ]

    def _distinct_writes(self) -> list[WriteRow]:
        """The writes that would remain if they were stored one by one, as one INSERT cannot."""
        writes = self._drafted.writes
        winner_last = writes if self._replace else reversed(writes)
        by_key = {(row.task_id, row.idx): row for row in winner_last}
        return sorted(by_key.values())

    def take_answers(self, answers: list[list[Row]]) -> None:
        """Learn whether the script stored the rows. If not, the thread's memory is out of date."""
        ((self.is_stored,),) = answers[0]
        if not self.is_stored:
            self._memory.forget(self._drafted.thread_id)

    def remember(self) -> None:
        """Note what is now stored, whether by the script or by an ordinary write."""
        drafted = self._drafted
        with self._memory.updating(drafted.thread_id) as thread:
            thread.note_held(drafted.pieces)
            if self.is_stored:  # An ordinary write may have followed another writer's cuts.
                thread.note_held(self._new_digests)
            if drafted.writes:
                thread.note_writes(key_of(drafted.writes[0]), drafted.writes)
            for row in drafted.checkpoints:
                known = thread.contents(row.checkpoint_ns)
                contents = {
                    digest: known.get(digest) or bytes(piece.content)
                    for digest, piece in drafted.pieces.items()
                    if piece
                }
                thread.note_checkpoint(key_of(row), contents)
                if parent := _parent_of(row):
                    thread.forget_checkpoint(parent)


def _parent_of(row: CheckpointRow) -> CheckpointKey | None:
    return key_of(row).at(row.parent_checkpoint_id) if row.parent_checkpoint_id else None


def _on_conditions(conditions: list[Statement], insertions: list[Statement]) -> Statement:
    """A statement that makes all the insertions or none, and answers which.

    A failed condition raises no error, because the server would log the script with its values.
    """
    all_hold = " AND ".join(query for query, _ in conditions) or "TRUE"
    query = f"""WITH assumed AS (SELECT {all_hold} AS is_right),
        {", ".join(query for query, _ in insertions)} SELECT is_right FROM assumed"""
    return query, [value for _, values in conditions + insertions for value in values]


def _row_insertion(rows: list[CheckpointRow | WriteRow], *, replace: bool) -> Statement:
    """The part of a statement that seals and inserts rows, all of one kind."""
    start, marks, end = _insertion_parts(type(rows[0]), replace=replace)
    query = f"{start} {', '.join([marks] * len(rows))} {end}"
    return query, [cell for row in rows for cell in (*row, seal_of(row))]


@cache
def _insertion_parts(
    kind: type[CheckpointRow | WriteRow], *, replace: bool
) -> tuple[str, str, str]:
    """What comes before the rows, the marks for one row, and what comes after them."""
    columns = (*kind._fields, "seal")
    key = CHECKPOINT_KEY if kind is CheckpointRow else WRITE_KEY
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key)
    on_conflict = f"({', '.join(key)}) DO UPDATE SET {changes}" if replace else "DO NOTHING"
    return (
        f"stored AS (INSERT INTO {TABLE_OF[kind]} ({', '.join(columns)}) SELECT * FROM (VALUES",
        f"({', '.join(_CASTS.get(name, '?') for name in columns)})",
        f") given {_IF_RIGHT} ON CONFLICT {on_conflict})",
    )

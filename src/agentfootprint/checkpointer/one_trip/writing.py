"""Storing rows and their pieces with one script.

An ordinary write first asks which pieces the thread holds, and how many writes the parent has. This
one assumes the answers from memory, and the server stores nothing unless they are right.
"""

from functools import cache

from agentfootprint.checkpointer.content import new_pieces
from agentfootprint.checkpointer.databases.database import Frequent, Statement
from agentfootprint.checkpointer.one_trip.memory import Memory, ThreadMemory
from agentfootprint.checkpointer.writer import DraftedRows
from agentfootprint.sources.compact.recipes import DIGEST_BYTES
from agentfootprint.sources.compact.records import CHECKPOINT_KEY, KEY_IS, WRITE_KEY, CheckpointKey
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, WriteRow, key_of, seal_of
from agentfootprint.sources.sql import Row, insertion

# A script spells bytes in hex. For more than this, it pays to ask which pieces are stored already.
_MOST_BYTES = 4 << 20

_ALL_ARE_HELD = f"""NOT EXISTS (SELECT FROM generate_series(1, ?, {DIGEST_BYTES}) at WHERE
    (SELECT 1 FROM compact_holds
     WHERE digest = substring(? FROM at FOR {DIGEST_BYTES}) AND thread_id = ?) IS NULL)"""
_IS_STORED = f"EXISTS (SELECT FROM compact_checkpoints WHERE {KEY_IS})"
_HAS_WRITES = f"(SELECT count(*) FROM compact_writes WHERE {KEY_IS}) >= ?"
_STORE = """INSERT INTO compact_content (digest, refs, body)
    SELECT unnest(?), unnest(?), unnest(?) {where} ON CONFLICT DO NOTHING"""
# Another writer may have stored the same content, cut into pieces that this thread does not hold.
# The NULL then fails the transaction. As a statement of its own, this sees what a writer committed
# while `_STORE` waited for it.
_HOLD = """INSERT INTO compact_holds (digest, thread_id)
    SELECT (SELECT digest FROM compact_content WHERE digest = ours.digest AND refs = ours.refs), ?
    FROM unnest(?, ?) ours (digest, refs) {where} ON CONFLICT DO NOTHING"""
# A wrong assumption raises no error, because the server would log the script with its values. The
# verdict goes into a setting that ends with the transaction, and each insertion depends on that.
_VERDICT = "'agentfootprint.assumed_rightly'"
_JUDGE = f"SELECT 1 WHERE NOT set_config({_VERDICT}, ({{conditions}})::text, true)::boolean"
_IF_RIGHT = f"WHERE current_setting({_VERDICT})::boolean"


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
        rows: list[CheckpointRow | WriteRow] = [*drafted.writes]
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
        script: list[Statement] = []
        where = ""
        if conditions:
            query = _JUDGE.format(conditions=" AND ".join(query for query, _ in conditions))
            script.append(
                (Frequent(query), [value for _, values in conditions for value in values])
            )
            where = _IF_RIGHT
        if pieces:
            digests, refs, bodies = map(list, zip(*pieces, strict=True))
            self._new_digests = digests
            script.append((Frequent(_STORE.format(where=where)), [digests, refs, bodies]))
            script.append((Frequent(_HOLD.format(where=where)), [drafted.thread_id, digests, refs]))
        query = _row_insertion(isinstance(rows[0], CheckpointRow), where, replace=self._replace)
        return script + [(query, (*row, seal_of(row))) for row in rows]

    def take_answers(self, answers: list[list[Row]]) -> None:
        """Learn whether the script stored the rows. If not, the thread's memory is out of date."""
        self.is_stored = not any(answers)  # Only a wrong assumption gives a row.
        if not self.is_stored:
            self._memory.forget(self._drafted.thread_id)

    def remember(self) -> None:
        """Note what is now stored, whether by the script or by an ordinary write."""
        self._memory.update(self._drafted.thread_id, self._note)

    def _note(self, thread: ThreadMemory) -> None:
        drafted = self._drafted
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


@cache
def _row_insertion(is_checkpoint: bool, where: str, *, replace: bool) -> str:
    kind, key = (CheckpointRow, CHECKPOINT_KEY) if is_checkpoint else (WriteRow, WRITE_KEY)
    query = insertion(TABLE_OF[kind], (*kind._fields, "seal"), key, replace=replace)
    marks = ", ".join("?" * (len(kind._fields) + 1))
    if where:
        query = query.replace(f"VALUES ({marks})", f"SELECT {marks} {where}")
    return Frequent(query)

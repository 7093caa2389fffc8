"""Reading a checkpoint, its writes and their pieces with one query.

The server follows the references itself, and stops at the pieces whose content the saver has. So a
read takes one round trip whoever wrote last, and carries little more than what has changed.
"""

from collections.abc import Iterator
from itertools import islice

from agentfootprint.checkpointer.databases.database import Frequent, Statement
from agentfootprint.checkpointer.one_trip.memory import Contents, Memory, ThreadMemory
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.codec import Codec
from agentfootprint.sources.compact.reader import StoredCheckpoint, checkpoint_from, writes_from
from agentfootprint.sources.compact.recipes import DIGEST_BYTES
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.compact.rows import CheckpointRow, WriteRow, key_of, unsealed
from agentfootprint.sources.sql import Row

_MOST_KNOWN = 512  # The server searches them all for each reference.

# The planner takes a recursive query for a large one, and would spend far longer compiling it than
# running it.
_NO_COMPILING = "SET LOCAL jit = off"

# Each LIMIT 1 keeps a look-up on its index, where a join might scan the table. UNION visits a piece
# once, so it also ends the loops that a damaged store can hold.
_CHILDREN = f"""generate_series(1, length(parent.refs), {DIGEST_BYTES}) at,
    LATERAL (SELECT digest, refs, body FROM compact_content
             WHERE digest = substring(parent.refs FROM at FOR {DIGEST_BYTES}) LIMIT 1) child
    WHERE position(substring(parent.refs FROM at FOR {DIGEST_BYTES}) IN (?)) = 0"""
_READ = f"""WITH RECURSIVE
head AS (SELECT * FROM compact_checkpoints WHERE thread_id = ? AND checkpoint_ns = ? {{which}}),
writes AS (SELECT * FROM compact_writes WHERE thread_id = ? AND checkpoint_ns = ?
           AND checkpoint_id = (SELECT checkpoint_id FROM head)),
pieces AS (
    SELECT child.* FROM (SELECT refs FROM head UNION ALL SELECT refs FROM writes) parent,
    {_CHILDREN}
    UNION SELECT child.* FROM pieces parent, {_CHILDREN})
SELECT 'checkpoint', checkpoint_id, parent_checkpoint_id, parent_writes, run_id, NULL, metadata,
       type, size, refs, body, seal FROM head
UNION ALL SELECT 'write', checkpoint_id, task_id, idx, task_path, channel, NULL,
       type, size, refs, body, seal FROM writes
UNION ALL SELECT 'piece', NULL, NULL, NULL, NULL, NULL, NULL,
       NULL, NULL, refs, body, digest FROM pieces"""
_READ_BY_ID = Frequent(_READ.format(which="AND checkpoint_id = ?"))
_READ_LATEST = Frequent(_READ.format(which="ORDER BY checkpoint_id DESC LIMIT 1"))


class Read:
    """One read: the statements to send, and what to make of their answer."""

    def __init__(self, memory: Memory, codec: Codec, key: CheckpointKey) -> None:
        self._memory, self._codec, self._key = memory, codec, key
        # Kept here, since the memory may have dropped it by the time the answer comes.
        self._known: Contents = memory.of(key.thread_id).contents(key.checkpoint_ns)

    def statements(self) -> list[Statement]:
        thread_id, namespace, checkpoint_id = self._key
        known = b"".join(islice(self._known, _MOST_KNOWN))
        rest = (thread_id, namespace, known, known)
        if checkpoint_id:
            return [(_NO_COMPILING, ()), (_READ_BY_ID, (*self._key, *rest))]
        return [(_NO_COMPILING, ()), (_READ_LATEST, (thread_id, namespace, *rest))]

    def finish(self, answers: list[list[Row]]) -> StoredCheckpoint | None:
        """The checkpoint, if there is one. Raises DamageError if it is not as it was stored."""
        thread_id, namespace, checkpoint_id = self._key
        row, write_rows, pieces = self._sort(answers[-1])
        if row is None:
            if not namespace and not checkpoint_id:  # The thread is new, or has been deleted.
                self._memory.forget(thread_id)
            return None

        def fetch(digests: list[bytes]) -> Iterator[Row]:
            return (pieces[digest] for digest in digests if digest in pieces)

        assembler = Assembler(self._codec, self._known)
        checkpoint = checkpoint_from(assembler, fetch, row)
        outermost = assembler.outermost_pieces(row, checkpoint.value.data)
        writes = writes_from(assembler, fetch, write_rows)
        key = key_of(row)

        def note(thread: ThreadMemory) -> None:
            thread.note_held(pieces)
            thread.note_held(outermost)
            thread.forget_checkpoint(key)
            thread.note_checkpoint(key, outermost)
            thread.note_writes(key, write_rows)

        self._memory.update(thread_id, note)
        return StoredCheckpoint(checkpoint, writes)

    def _sort(
        self, answer: list[Row]
    ) -> tuple[CheckpointRow | None, list[WriteRow], dict[bytes, Row]]:
        """The three kinds of row in an answer, without the columns that only pad them."""
        place = self._key[:2]
        row, write_rows, pieces = None, [], {}
        for cells in answer:
            match cells[0]:
                case "piece":
                    refs, body, digest = cells[-3:]
                    pieces[digest] = (digest, refs, body)
                case "write":
                    write_rows.append(unsealed(WriteRow, (*place, *cells[1:6], *cells[7:])))
                case _:
                    row = unsealed(CheckpointRow, (*place, *cells[1:5], *cells[6:]))
        return row, write_rows, pieces

"""Which shared pieces some values are made of."""

from collections.abc import Iterable
from itertools import chain

from agentfootprint.sources.compact.recipes import digests_in
from agentfootprint.sources.sql import Sql, in_batches


def pieces_within(sql: Sql, refs: Iterable[bytes]) -> set[bytes]:
    """The digests in these `refs` cells, and those of all pieces within them."""
    found: set[bytes] = set()
    query = "SELECT refs FROM compact_content WHERE digest IN ?"
    while level := set(chain.from_iterable(map(digests_in, refs))) - found:
        found |= level
        refs = [cell for batch in in_batches([*level]) for (cell,) in sql.rows(query, batch)]
    return found


def spare_pieces(sql: Sql, thread_id: str, kept_refs: Iterable[bytes]) -> set[bytes]:
    """The pieces that a thread holds, and does not need for the values that have `kept_refs`."""
    held = sql.rows("SELECT digest FROM compact_holds WHERE thread_id = ?", thread_id)
    return {digest for (digest,) in held} - pieces_within(sql, kept_refs)

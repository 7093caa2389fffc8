"""A thread in CompactSaver's tables. What stays of it is chosen as for LangGraph's own savers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.langgraph import reappearing, trimming
from agentfootprint.frameworks.langgraph.keeping import CheckpointKey, choose, first_flaw
from agentfootprint.frameworks.langgraph.outline import Checkpoint, channels_of, outline
from agentfootprint.frameworks.langgraph.sessions import own_metadata
from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.session_rules import (
    CannotTrimError,
    Removed,
    Rows,
    SessionRules,
    SharedRows,
    Subset,
)
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.pieces import spare_pieces
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.records import KEY_IS
from agentfootprint.sources.compact.rows import CheckpointRow, select
from agentfootprint.sources.compact.unlocking import NoKeyError, key_check_of, unlock
from agentfootprint.sources.sql import Row, Sql, in_batches

_CHECKPOINTS, _WRITES = "compact_checkpoints", "compact_writes"
_CONTENT, _HOLDS = "compact_content", "compact_holds"
_KEY = ("checkpoint_ns", "checkpoint_id")

_ROWS = (
    Rows(_HOLDS, "thread_id", columns="digest", holder="compact"),
    Rows(_WRITES, "thread_id", columns="refs seal", holder="compact"),
    Rows(
        _CHECKPOINTS,
        "thread_id",
        columns="checkpoint_id metadata",
        time=checkpoint_time,
        metadata={"*": own_metadata},
        holder="compact",
    ),
)
_SHARED = SharedRows(
    _CONTENT,
    "thread_id",
    columns="refs body",
    key="digest",
    uses=f"SELECT thread_id AS session, digest AS used FROM {_HOLDS} WHERE {{chosen}}",
    claims=_HOLDS,
    holder="compact",
)


def with_compact(stock: SessionRules) -> SessionRules:
    """The rules for LangGraph's own tables, extended to these. A database may have both."""
    return replace(
        stock,
        rows=(*stock.rows, *_ROWS),
        shared=(_SHARED,),
        trim=lambda sql, key, keep: trimming.trim(sql, key, keep) + _trim(sql, key, keep),
        flaw=lambda sql, key: trimming.flaw(sql, key) or _flaw(sql, key),
        reappeared=_reappeared,
    )


def _trim(sql: Sql, key: Row, keep: int) -> list[Subset]:
    """A thread's older checkpoints, their writes, and its claims on what only they contain."""
    if not sql.columns(_CHECKPOINTS):
        return []
    checkpoints = _outlines(sql, key)
    if any(checkpoint_time({"checkpoint_id": each.id}) is None for each in checkpoints):
        raise CannotTrimError("its checkpoints' ids do not tell which are the newest")
    going = {(each.namespace, each.id) for each in checkpoints} - choose(checkpoints, keep)
    if not going:
        return []
    kept_refs = [
        refs
        for table in (_CHECKPOINTS, _WRITES)
        for namespace, id_, refs in sql.rows(
            f"SELECT {', '.join(_KEY)}, refs FROM {table} WHERE thread_id = ?", *key
        )
        if (namespace, id_) not in going
    ]
    try:
        spare = sorted(spare_pieces(sql, key[0], kept_refs))
    except DamageError as error:
        raise CannotTrimError(f"it is damaged: {error}") from None
    digests = tuple((digest,) for digest in spare)
    subsets = [
        trimming.subset_of(sql, key, _HOLDS, ("digest",), digests),
        trimming.subset_of(sql, key, _WRITES, _KEY, going),
        trimming.subset_of(sql, key, _CHECKPOINTS, _KEY, going),
        Subset(_CONTENT, ("digest",), digests, len(spare), _share_of(sql, spare)),
    ]
    return [subset for subset in subsets if subset.count]


def _share_of(sql: Sql, digests: list[bytes]) -> int:
    """A thread's share of some pieces' bytes, which are divided among all that hold them."""
    size = " + ".join(f"{sql.size_function}({name})" for name in ("digest", "refs", "body"))
    query = f"""SELECT {size}, (SELECT count(*) FROM {_HOLDS} WHERE digest = piece.digest)
                FROM {_CONTENT} AS piece WHERE digest IN ?"""
    rows = (row for batch in in_batches(digests) for row in sql.rows(query, batch))
    return round(sum(bytes_ / holders for bytes_, holders in rows))


def _flaw(sql: Sql, key: Row) -> str | None:
    try:
        return first_flaw(_outlines(sql, key)) if sql.columns(_CHECKPOINTS) else None
    except CannotTrimError as error:
        return str(error)


def _outlines(sql: Sql, key: Row) -> list[Checkpoint]:
    """A thread's checkpoints. Each is rebuilt and checked against its hashes, one at a time.

    Without an encrypted store's key their channels are unknown, which only a DeltaChannel needs.
    """
    written: dict[CheckpointKey, frozenset[str]] = defaultdict(frozenset)
    query = f"SELECT {', '.join(_KEY)}, channel FROM {_WRITES} WHERE thread_id = ?"
    for namespace, id_, channel in sql.rows(query, *key):
        written[namespace, id_] |= {channel}
    reader, why_locked, outlines = None, "", []
    try:
        reader = CompactReader(sql, Assembler(unlock(key_check_of(sql))))
    except NoKeyError as error:
        why_locked = str(error)
    query = f"SELECT thread_id, {', '.join(_KEY)} FROM {_CHECKPOINTS} WHERE thread_id = ?"
    try:
        for found in sorted(sql.rows(query, *key)):
            (row,) = select(sql, CheckpointRow, KEY_IS, *found)
            _, namespace, id_ = found
            parent, metadata = row.parent_checkpoint_id, row.metadata
            channels = channels_of(*reader.checkpoint(row).value) if reader else None
            outlines.append(
                outline(namespace, id_, parent, metadata, channels, written[namespace, id_])
            )
    except DamageError:
        raise CannotTrimError(f"its checkpoint {found[2]} is damaged") from None
    if why_locked and any(each.counted or each.has_delta_mark for each in outlines):
        raise CannotTrimError(f"its DeltaChannel's snapshots cannot be found: {why_locked}")
    return outlines


def _reappeared(sql: Sql, removals: Sequence[Removed]) -> list[Removed]:
    found = reappearing.reappeared(sql, removals)
    if sql.columns(_CHECKPOINTS):
        found += reappearing.built_on(sql, removals, _CHECKPOINTS, _WRITES)
    return list(dict.fromkeys(found))

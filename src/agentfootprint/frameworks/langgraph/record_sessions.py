"""A thread as the savers for MongoDB and Redis keep it, and what it can do without."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.langgraph.keeping import CheckpointKey, choose, first_flaw
from agentfootprint.frameworks.langgraph.outline import Checkpoint, channels_of, outline, own_fields
from agentfootprint.frameworks.langgraph.reappearing import is_cut_off, is_later
from agentfootprint.frameworks.langgraph.record_metadata import decoded_metadata
from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.session_rules import (
    CannotTrimError,
    FoundRecord,
    RecordReader,
    RecordRules,
    Records,
    Removed,
    Rows,
    Subset,
)
from agentfootprint.sources.sql import Row, in_batches

_KEY = ("checkpoint_ns", "checkpoint_id")
_PARENT = "parent_checkpoint_id"


def _own_metadata(record: Record) -> Record:
    return own_fields(decoded_metadata(record.get("metadata")) or {})


CHECKPOINTS = Records(
    "*",
    "thread_id",
    columns="checkpoint_ns checkpoint_id metadata",
    identity="checkpoint_ns checkpoint_id",
    content="checkpoint",
    time=checkpoint_time,
    metadata={"*": _own_metadata},
)
WRITES = Records(
    "*",
    "thread_id",
    columns="checkpoint_ns checkpoint_id task_id idx channel",
    identity="checkpoint_ns checkpoint_id task_id idx",
    content="value",
    time=checkpoint_time,  # So that what a killed prune leaves is still as old as it was.
)
_BLOBS = Rows("*blob*", "thread_id", columns="checkpoint_ns channel version")
# The shallow savers keep one checkpoint for each namespace, with no field for its id.
_ONLY_CHECKPOINTS = Rows(
    "checkpoints", "thread_id", columns="checkpoint_ns metadata", metadata={"*": _own_metadata}
)
# The savers for Redis find a thread's checkpoints and writes through keys of their own.
_POINTERS = Rows("*", "thread_id", columns="checkpoint_ns checkpoint_id field other")


def _trim(read: RecordReader, key: Row, keep: int) -> list[Subset]:
    """The older checkpoints of a thread, with their writes.

    Writes that no checkpoint claims can commit before theirs does, so they stay, unless they are
    older than all that is kept. Those are what a killed trim leaves.
    """
    writes = list(read(WRITES, [key]))
    checkpoints, records = _read_thread(read, key, writes)
    if any(checkpoint_time({"checkpoint_id": each.id}) is None for each in checkpoints):
        raise CannotTrimError("its checkpoints' ids do not tell which are the newest")
    if not (kept := choose(checkpoints, keep)):
        return []
    oldest_kept = min(id_ for _, id_ in kept)
    going = set(map(_key_of, records)) - kept
    going.update(place for place in map(_key_of, writes) if place[1] < oldest_kept)
    return [*_subsets(records, going), *_subsets(writes, going)]


def _flaw(read: RecordReader, key: Row) -> str | None:
    try:
        return first_flaw(_read_thread(read, key, read(WRITES, [key]))[0])
    except CannotTrimError as error:
        return str(error)


def _read_thread(
    read: RecordReader, key: Row, writes: Iterable[FoundRecord]
) -> tuple[list[Checkpoint], list[FoundRecord]]:
    """A thread's checkpoints, as outlines and as bare records. Their values are not held."""
    written: dict[CheckpointKey, frozenset[str]] = defaultdict(frozenset)
    for write in writes:
        written[_key_of(write)] |= {str(write.fields["channel"])}
    checkpoints, records = [], []
    for record in read(CHECKPOINTS, [key], (_PARENT, "type", "checkpoint")):
        fields, place = record.fields, _key_of(record)
        if (metadata := decoded_metadata(fields["metadata"])) is None:
            raise CannotTrimError(f"the metadata of its checkpoint {place[1]} cannot be read")
        kind, data = fields.get("type"), fields.get("checkpoint")
        is_serialised = isinstance(kind, str) and isinstance(data, bytes)
        channels = channels_of(str(kind), fields["checkpoint"]) if is_serialised else None
        checkpoints.append(outline(*place, _parent_of(record), metadata, channels, written[place]))
        records.append(record._replace(fields=dict(zip(_KEY, place, strict=True))))
    if len(set(map(_key_of, records))) < len(records):
        raise CannotTrimError("one of its checkpoints is stored twice")
    return checkpoints, records


def _key_of(record: FoundRecord) -> CheckpointKey:
    namespace, id_ = (record.fields[name] for name in _KEY)
    if not (isinstance(namespace, str) and isinstance(id_, str)):
        raise CannotTrimError("the id or namespace of one of its checkpoints is not text")
    return namespace, id_


def _parent_of(record: FoundRecord) -> str:
    return str(record.fields.get(_PARENT) or "")


def _subsets(records: Iterable[FoundRecord], going: set[CheckpointKey]) -> list[Subset]:
    by_table = defaultdict(list)
    for record in records:
        if _key_of(record) in going:
            by_table[record.table].append(record)
    return [
        Subset(
            table,
            _KEY,
            tuple(sorted(set(map(_key_of, own)))),
            len(own),
            sum(record.size for record in own),
        )
        for table, own in by_table.items()
    ]


def _reappeared(read: RecordReader, removals: Sequence[Removed]) -> list[Removed]:
    """The removals that took a checkpoint on which a run has built since."""
    found = set()
    for batch in in_batches(list(removals)):
        by_key = {removed.key: removed for removed in batch}
        # Writes are read first, since a checkpoint that is saved in between must count as there.
        whole = [removed.key for removed in batch if removed.whole]
        written = set(map(_place_of, read(WRITES, whole)))
        parents = {_place_of(r): _parent_of(r) for r in read(CHECKPOINTS, by_key, (_PARENT,))}
        for (thread, namespace, child), parent in parents.items():
            is_orphan = parent and (thread, namespace, parent) not in parents
            if is_orphan and is_cut_off(child, parent, by_key[thread,]):
                found.add(thread)
        # A run that is resumed, and interrupted again, saves writes and no checkpoint.
        for thread, _, checkpoint in written - parents.keys():
            if not is_later(checkpoint, by_key[thread,]):
                found.add(thread)
    return [removed for removed in removals if removed.key[0] in found]


def _place_of(record: FoundRecord) -> tuple[object, str, str]:
    fields = record.fields
    return fields["thread_id"], str(fields["checkpoint_ns"]), str(fields["checkpoint_id"])


RECORDS = RecordRules(
    rows=(_POINTERS, CHECKPOINTS, WRITES, _BLOBS, _ONLY_CHECKPOINTS),
    usual_tables=("checkpoints", "checkpoints_aio"),
    trim=_trim,
    flaw=_flaw,
    reappeared=_reappeared,
)

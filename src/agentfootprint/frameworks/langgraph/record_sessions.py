"""A thread as the savers for MongoDB, MySQL and Redis keep it."""

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.langgraph.outline import metadata_fields, own_fields
from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.session_rules import RecordRules, Rows


def _own_metadata(record: Record) -> Record:
    return own_fields(metadata_fields(record.get("metadata")) or {})


WRITES = Rows("*", "thread_id", columns="checkpoint_ns checkpoint_id task_id idx channel")
CHECKPOINTS = Rows(
    "*",
    "thread_id",
    columns="checkpoint_ns checkpoint_id metadata",
    time=checkpoint_time,
    metadata={"*": _own_metadata},
)
_BLOBS = Rows("*blob*", "thread_id", columns="checkpoint_ns channel version")
# The shallow savers keep one checkpoint for each namespace, with no field for its id.
_ONLY_CHECKPOINTS = Rows(
    "checkpoints", "thread_id", columns="checkpoint_ns metadata", metadata={"*": _own_metadata}
)
# The savers for Redis find a thread's checkpoints and writes through keys of their own.
_POINTERS = Rows("*", "thread_id", columns="checkpoint_ns checkpoint_id field other")

RECORDS = RecordRules(rows=(_POINTERS, WRITES, _BLOBS, CHECKPOINTS, _ONLY_CHECKPOINTS))

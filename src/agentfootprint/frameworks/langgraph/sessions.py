"""A thread in the tables of LangGraph's own savers, which Python and JavaScript share."""

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.langgraph.outline import BOOKKEEPING, metadata_fields, own_fields
from agentfootprint.frameworks.langgraph.reappearing import reappeared
from agentfootprint.frameworks.langgraph.record_sessions import RECORDS
from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.langgraph.trimming import flaw, trim
from agentfootprint.frameworks.session_rules import Rows, SessionRules, TraceRows, Traces

# Oldest first, since the last value of a name is the one that is kept.
_DISTINCT_METADATA = f"""
    SELECT thread_id, NULL AS checkpoint_ns, max(checkpoint_id COLLATE "C") AS checkpoint_id,
           NULL AS parent_checkpoint_id,
           CASE jsonb_typeof(metadata) WHEN 'object'
                THEN metadata - '{{{",".join(BOOKKEEPING)}}}'::text[] END AS metadata
    FROM checkpoints GROUP BY 1, 5 ORDER BY 3"""


def own_metadata(row: Record) -> Record:
    """A checkpoint's metadata, less LangGraph's bookkeeping. No serialiser encrypts it."""
    return own_fields(metadata_fields(row.get("metadata")) or {})


_ITEM = "key value created_at updated_at"
_WRITE = "checkpoint_ns checkpoint_id task_id idx channel"

SESSIONS = SessionRules(
    rows=(
        Rows("writes", "thread_id", columns=_WRITE),
        Rows("checkpoint_writes", "thread_id", columns=_WRITE),
        Rows("checkpoint_blobs", "thread_id", columns="checkpoint_ns channel blob"),
        Rows(
            "checkpoints",
            "thread_id",
            columns="checkpoint_ns checkpoint_id parent_checkpoint_id metadata",
            time=checkpoint_time,
            metadata={"*": own_metadata},
            postgres_facts=_DISTINCT_METADATA,
        ),
        # ShallowPostgresSaver keeps one checkpoint for each namespace, with no column for its id.
        Rows(
            "checkpoints",
            "thread_id",
            columns="checkpoint_ns checkpoint metadata",
            time="checkpoint.ts",
            metadata={"*": own_metadata},
        ),
    ),
    records=RECORDS,
    local_ids=True,
    traces=Traces(
        rows=(
            TraceRows("store_vectors", "prefix", columns="key field_name embedding", separator="."),
            TraceRows("store", "prefix", columns=_ITEM, separator=".", content="value"),
        )
    ),
    trim=trim,
    flaw=flaw,
    reappeared=reappeared,
)

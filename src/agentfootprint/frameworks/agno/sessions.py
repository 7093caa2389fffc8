"""A session in Agno's tables: what its own `delete_session` takes.

Memories, knowledge and metrics belong to users or to the application. Traces and approvals are
records of their own, which Agno too keeps when it deletes a session.
"""

from contextlib import suppress

import msgspec

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.session_rules import Rows, SessionRules, Via

_OWNERS = ("user_id", "agent_id", "team_id", "workflow_id", "session_type")


def _metadata(row: Record) -> object:
    """The application's metadata. On SQLite, Agno 2 stores the JSON inside a JSON string."""
    metadata = row.get("metadata")
    if isinstance(metadata, str | bytes):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(metadata)
    return metadata


def _last_change(row: Record) -> object:
    return row.get("updated_at") or row.get("created_at")


SESSIONS = SessionRules(
    rows=(
        # A large tool result is kept as a file, whose path holds the ids of its run and result.
        Rows(
            "agno_fs",
            "session_id",
            via=Via("path", "agno_tool_results", "path"),
            columns="namespace content",
        ),
        Rows("agno_tool_results", "session_id", columns="result_id namespace path"),
        Rows("agno_transcripts", "agno_session_id", columns="entry"),
        Rows("agno_compactions", "session_id", columns="compaction_id"),
        Rows("agno_runs", "session_id", columns="run_id created_at updated_at", time=_last_change),
        Rows(
            "agno_sessions",
            "session_id",
            columns="session_type metadata created_at updated_at",
            time=_last_change,
            metadata={"*": _metadata, **{name: name for name in _OWNERS}},
        ),
    ),
    required=("agno_sessions",),
    local_ids=True,
)

"""The kinds of record in Codex's rollouts, indexes and databases."""

import re

from agentfootprint.frameworks.codex.rollouts import LINES, session_of_line, type_of_line
from agentfootprint.frameworks.codex.sessions import IMAGE_PATH, SHELL_SNAPSHOT_PATH
from agentfootprint.frameworks.fields import one_of
from agentfootprint.frameworks.profile import Layout

_FILES = (
    Layout(
        "timestamp type payload",
        "conversation",
        session_of_line,
        type_of_line,
        "timestamp",
        check=one_of("type", *LINES),
    ),
    # history.jsonl has what was typed, for the up arrow; session_index.jsonl the sessions' names.
    Layout("session_id ts text", "conversation", "session_id", time="ts"),
    Layout("id thread_name updated_at", "state", "id", time="updated_at", replaces="id"),
)

# thread_history and turn_metadata: the rollouts once more, in the form that the interfaces show.
_PROJECTIONS = (
    Layout(
        "thread_id item_id rollout_ordinal item_json",
        "conversation",
        "thread_id",
        "item_type",
        "created_at_ms",
    ),
    Layout("thread_id turn_id rollout_ordinal status", "state", "thread_id", time="started_at"),
    Layout("thread_id next_rollout_byte_offset next_rollout_ordinal", "state", "thread_id"),
    Layout("rollout turn_id position final_agent_ordinal", "state", "rollout"),
    Layout("turn ordinal fact_index item_id payload", "state"),
)

_STATE = (
    Layout("id rollout_path model_provider sandbox_policy", "state", "id", time="updated_at"),
    Layout("parent_thread_id child_thread_id status", "state", "child_thread_id"),
    Layout("thread_id position name description input_schema", "state", "thread_id"),
    Layout("thread_id first_unread_turn revision", "state", "thread_id"),
    Layout("session_id kind external_key ordinal initial_state", "state", "session_id", "kind"),
    Layout("id thread_id record", "debug", "thread_id", table="guardian_review_feedback"),
    Layout("thread_id attachment_type identity_key", "state", "thread_id", time="created_at"),
)

# goals, queue, memories and logs.
_OTHER_DATABASES = (
    Layout("thread_id goal_id objective token_budget", "state", "thread_id", time="updated_at_ms"),
    Layout("thread_id payload_json queue_order", "state", "thread_id", time="updated_at_ms"),
    Layout("thread_id raw_memory rollout_summary", "state", "thread_id", time="generated_at"),
    Layout("kind job_key ownership_token input_watermark", "state", type="kind"),
    Layout("ts ts_nanos level target thread_id", "debug", "thread_id", "target", "ts"),
)

# Columns so plain that only the names of the table and of its database tell whose they are.
_DATABASE = re.compile(r"/(?:state|thread_history|turn_metadata|goals|queue|memories)_\d+\.sqlite$")
_PLAIN_TABLES = tuple(
    Layout(columns, "state", table=table, path=_DATABASE)
    for table, columns in {
        "_sqlx_migrations": "version checksum",
        "backfill_state": "last_watermark",
        "consolidation_progress": "max_thread_count",
        "external_agent_config_imports": "import_id",
        "project_idempotency_keys": "key project_id",
        "project_roots": "project_id position",
        "projects": "metadata position created_at_ms",
        "queued_thread_revisions": "revision thread_id",
        "remote_control_enrollments": "websocket_url",
        "rollout_migration_skipped_rollouts": "migration_id",
        "rollout_migration_state": "migration_id",
        "thread_goal_continuation_deferrals": "thread_id",
        "thread_sections": "id name",
    }.items()
)

_BY_PATH = (
    Layout("", "state", path=re.compile(r"/agent_message_board_\d+\.sqlite$")),
    Layout("", "debug", path=re.compile(r"/\.codex/log/")),
    Layout("", "state", path=SHELL_SNAPSHOT_PATH, session_in_path=SHELL_SNAPSHOT_PATH),
    Layout("", "artifacts", path=IMAGE_PATH, session_in_path=IMAGE_PATH),
)

LAYOUTS = (*_FILES, *_PROJECTIONS, *_STATE, *_OTHER_DATABASES, *_PLAIN_TABLES, *_BY_PATH)

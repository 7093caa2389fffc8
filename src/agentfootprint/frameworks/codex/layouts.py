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
    Layout("id status last_watermark last_success_at", "state", table="backfill_state"),
)

# goals, queue, memories and logs.
_OTHER_DATABASES = (
    Layout("thread_id goal_id objective token_budget", "state", "thread_id", time="updated_at_ms"),
    Layout("thread_id payload_json queue_order", "state", "thread_id", time="updated_at_ms"),
    Layout("thread_id raw_memory rollout_summary", "state", "thread_id", time="generated_at"),
    Layout("kind job_key ownership_token input_watermark", "state", type="kind"),
    Layout("singleton max_thread_count", "state", table="consolidation_progress"),
    Layout("ts ts_nanos level target thread_id", "debug", "thread_id", "target", "ts"),
)

_BY_PATH = (
    # The tables that belong to no session: projects, migrations and such.
    Layout("", "state", path=re.compile(r"/\.codex/(?!logs_)[a-z_]+_\d+\.sqlite$")),
    Layout("", "debug", path=re.compile(r"/\.codex/(?:logs_\d+\.sqlite$|log/)")),
    Layout("", "state", path=SHELL_SNAPSHOT_PATH, session_in_path=SHELL_SNAPSHOT_PATH),
    Layout("", "artifacts", path=IMAGE_PATH, session_in_path=IMAGE_PATH),
)

LAYOUTS = (*_FILES, *_PROJECTIONS, *_STATE, *_OTHER_DATABASES, *_BY_PATH)

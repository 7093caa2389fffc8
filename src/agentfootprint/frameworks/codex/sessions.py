"""All that belongs to a Codex session: its rollouts, other files, rows and lines of indexes.

What Codex has learnt from a session is its memory, and outlives the session.
"""

import re

from agentfootprint.frameworks.codex.rollouts import ROLLOUT_PATH
from agentfootprint.frameworks.codex.root import ROOT
from agentfootprint.frameworks.fields import Record, nested
from agentfootprint.frameworks.session_rules import (
    Files,
    Lines,
    Rows,
    SessionRules,
    TraceRows,
    Traces,
    Via,
)

_ID = r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
SHELL_SNAPSHOT_PATH = re.compile(rf"/shell_snapshots/{_ID}\.[^/]+$")
# Other programs use this name too, so it counts only in a folder that is known to be Codex's.
IMAGE_PATH = re.compile(rf"/\.codex/generated_images/{_ID}/")

_STATE = "state_*.sqlite"
_HISTORY = "thread_history_*.sqlite"
_TURNS = "turn_metadata_*.sqlite"
_GOALS = "goals_*.sqlite"
_QUEUE = "queue_*.sqlite"
_MEMORIES = "memories_*.sqlite"


def _parent_of_sub_agent(header: Record) -> object:
    """Older releases name it only where they say how the session was started."""
    spawn = nested(header, "payload", "source", "subagent", "thread_spawn")
    return nested(header, "payload", "parent_thread_id") or nested(spawn, "parent_thread_id")


SESSIONS = SessionRules(
    ("sessions", "archived_sessions", "shell_snapshots", "generated_images"),
    files=(
        Files(
            ROLLOUT_PATH,
            # Not `forked_from_id`, which a fork that holds a copy of its parent's part has too.
            needs="payload.history_base.thread_id",
            part_of=_parent_of_sub_agent,
            metadata={"directory": "payload.cwd", "version": "payload.cli_version"},
        ),
        Files(SHELL_SNAPSHOT_PATH),
        Files(IMAGE_PATH),
    ),
    rows=(
        Rows("thread_items", "thread_id", _HISTORY),
        Rows("thread_turns", "thread_id", _HISTORY),
        Rows("thread_realtime_items", "thread_id", _HISTORY),
        Rows("thread_history_projection_state", "thread_id", _HISTORY),
        Rows("facts", "rollout", _TURNS, via=Via("turn", "turns")),
        Rows("turns", "rollout", _TURNS),
        Rows("thread_goal_continuation_deferrals", "thread_id", _GOALS),
        Rows("thread_goals", "thread_id", _GOALS),
        # In this order, since a trigger notes a revision for each item that is deleted.
        Rows("queued_items", "thread_id", _QUEUE),
        Rows("queued_thread_revisions", "thread_id", _QUEUE),
        Rows("logs", "thread_id", "logs_*.sqlite"),
        Rows("thread_dynamic_tools", "thread_id", _STATE),
        Rows("thread_attachments", "thread_id", _STATE),
        Rows("thread_read_receipts", "thread_id", _STATE),
        Rows("guardian_review_feedback", "thread_id", _STATE),
        Rows("session_model_ids", "session_id", _STATE),
        Rows("thread_spawn_edges", "child_thread_id", _STATE, part_of="parent_thread_id"),
        Rows(
            "threads",
            "id",
            _STATE,
            columns="rollout_path",
            time="updated_at",
            metadata={
                "directory": "cwd",
                "title": "title",
                "model": "model",
                "archived": "archived",
            },
        ),
    ),
    lines=(
        Lines("session_index.jsonl", "id", metadata={"name": "thread_name"}),
        Lines("history.jsonl", "session_id"),
    ),
    root=ROOT,
    traces=Traces(
        logs=("log/*.log",),
        rows=(
            TraceRows("stage1_outputs", "thread_id", _MEMORIES, columns="raw_memory"),
            TraceRows("jobs", "job_key", _MEMORIES, columns="kind ownership_token"),
        ),
        inherited=re.compile(rb'"turn_id": ?"%b"' % _ID.encode()),
    ),
)

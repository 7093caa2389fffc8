"""Rollouts, the JSONL files in which Codex keeps its sessions: their names and kinds of line."""

import re

from agentfootprint.frameworks.fields import Record, nested

ROLLOUT_PATH = re.compile(
    r"(?:^|/)rollout-(?:[\dT-]{19}-)?(?:(?P<part_of>[^/_]+)_)?(?P<id>[^/]+)\.jsonl(?:\.zst)?$"
)
"""A session's first rollout has the session's id. A revert begins another, SESSION_ROLLOUT.jsonl,
and it is the rollout's id that forks and the projections in the databases go by."""

BOOKKEEPING_LINES = (
    "dynamic_tools_updated",
    "inter_agent_communication_metadata",
    "realtime_item",
    "retained_context",
    "security_risk_score",
    "token_usage_record",
    "turn_context",
    "world_state",
)
"""Types of line that add nothing to what the model is sent."""
LINES = ("session_meta", "response_item", "compacted", "event_msg", *BOOKKEEPING_LINES)

DISPLAY_EVENTS = (
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "error",
    "exec_command_end",
    "exited_review_mode",
    "guardian_assessment",
    "image_generation_end",
    "item_completed",
    "mcp_tool_call_end",
    "patch_apply_end",
    "sub_agent_activity",
    "task_complete",
    "task_started",
    "thread_goal_updated",
    "thread_name_updated",
    "thread_settings_applied",
    "token_count",
    "turn_aborted",
    "undo_completed",
    "view_image_tool_call",
    "web_search_end",
)
"""Types of `event_msg` that are there for Codex's interfaces, and not for the model."""


def is_encrypted_summary(item: object) -> bool:
    """Whether an item of a history is a summary that the provider made and alone can read."""
    return nested(item, "type") in ("compaction", "compaction_summary", "context_compaction")


def session_of_line(line: Record) -> object:
    """The session that a rollout's own header names, and None for any other line.

    A sub-agent's rollout goes on with a copy of its parent's header, which is known by its ordinal.
    """
    first_ordinal = nested(line, "payload", "history_base", "end_ordinal_exclusive") or 0
    is_own_header = line.get("type") == "session_meta" and line.get("ordinal", 0) == first_ordinal
    return nested(line, "payload", "id") if is_own_header else None


def type_of_line(line: Record) -> object:
    """A line's type, with its payload's where that has one: `response_item/message`."""
    outer, inner = line.get("type"), nested(line, "payload", "type")
    if isinstance(outer, str) and isinstance(inner, str):
        return f"{outer[:100]}/{inner[:100]}"
    return outer

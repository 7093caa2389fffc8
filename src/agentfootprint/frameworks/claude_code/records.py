"""The kinds of record that Claude Code writes."""

SIDE_CALLS_AGENT = "model-calls"
"""The `agentId` of requests outside the conversation, such as those for a summary."""

REQUEST_LOG = ("api-request", "api-request-blob", "api-request-shape")

BOOKKEEPING = (
    "agent-name",
    "ai-title",
    "api-request-route",
    "atis-latch",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "summary",
    "tools-used",
)
"""The types of a transcript's lines that add nothing to a conversation."""

NOTICES = ("api_error", "stop_hook_summary", "turn_duration")
"""The subtypes of `system` rows that are only shown to the user."""

PROMPT_HISTORY = "display pastedContents timestamp project"
"""The keys of a line of history.jsonl, from which the prompt box recalls what was typed."""

"""InfiAgent's user data root."""

from agentfootprint.frameworks.infiagent.reader import InfiAgentReader
from agentfootprint.frameworks.profile import Layout, Profile

_TASK = "task_id"

PROFILE = Profile(
    "infiagent",
    reader=InfiAgentReader,
    layouts=(
        Layout("task_id agent_id action_history action_history_fact", "conversation", _TASK),
        Layout("task_id current agent_time_history history", "state", _TASK, time="last_updated"),
        Layout("stack last_updated", "state", time="last_updated"),
        Layout("task_id debug_label message_count", "debug", _TASK, "debug_label", "timestamp"),
        Layout(
            "task_id debug_label trace_id request response", "debug", _TASK, "kind", "timestamp"
        ),
        Layout("entry_key task_id entry_index agent_system", "conversation", _TASK),
        Layout(
            "entry_key task_id chunk_type instruction_text", "conversation", _TASK, "chunk_type"
        ),
    ),
)

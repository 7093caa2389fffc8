"""AutoGen's saved states and event log."""

from agentfootprint.frameworks.profile import Layout, Profile

PROFILE = Profile(
    "autogen",
    layouts=(
        Layout("type version llm_context", "state", type="type"),
        Layout("type version agent_states", "state", type="type"),
        Layout("type messages response prompt_tokens completion_tokens", "debug", type="type"),
        Layout("type tool_name arguments result agent_id", "debug", type="type"),
    ),
)

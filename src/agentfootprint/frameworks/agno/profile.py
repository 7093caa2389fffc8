"""Agno's session database."""

from agentfootprint.frameworks.profile import Layout, Profile

PROFILE = Profile(
    "agno",
    layouts=(
        Layout(
            "session_id session_type session_data agent_data",
            "conversation",
            session="session_id",
            type="session_type",
            time="updated_at",
        ),
        Layout(
            "run_id session_id run_type run_data",
            "conversation",
            session="session_id",
            type="run_type",
            time="created_at",
        ),
    ),
)

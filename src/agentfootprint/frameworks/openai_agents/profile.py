"""The OpenAI Agents SDK's session database."""

from agentfootprint.frameworks.openai_agents.sessions import SESSIONS
from agentfootprint.frameworks.profile import Layout, Profile, Remedy

PROFILE = Profile(
    "openai-agents",
    sessions=SESSIONS,
    layouts=(
        Layout(
            "id session_id message_data created_at",
            "conversation",
            session="session_id",
            time="created_at",
        ),
    ),
    remedies={
        "no-retention": Remedy(
            "Keep a copy of the database, then await clear_session() on finished sessions.",
            "They cannot be resumed. {reclaim}",
            prevention="Do the same on a schedule.",
        ),
    },
)

"""The OpenAI Agents SDK's session database."""

from agentfootprint.frameworks.openai_agents.sessions import SESSIONS
from agentfootprint.frameworks.profile import Layout, Profile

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
)

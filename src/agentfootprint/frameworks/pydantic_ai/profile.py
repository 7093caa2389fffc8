"""Pydantic AI's conversation database and serialised messages."""

from agentfootprint.frameworks.fields import json_member, one_of
from agentfootprint.frameworks.profile import Layout, Profile
from agentfootprint.frameworks.pydantic_ai.reader import PydanticAIReader
from agentfootprint.frameworks.pydantic_ai.sessions import SESSIONS

PROFILE = Profile(
    "pydantic-ai",
    reader=PydanticAIReader,
    sessions=SESSIONS,
    layouts=(
        Layout(
            "sha256 message",
            "conversation",
            session=json_member("message", "conversation_id"),
            type=json_member("message", "part_kind"),
            time=json_member("message", "timestamp"),
            table="conversation_messages",
        ),
        Layout(
            "id parent_id kind sha256", "conversation", type="kind", table="conversation_entries"
        ),
        Layout(
            "conversation_id revision head_id record", "state", "conversation_id", time="updated_at"
        ),
        Layout(
            "parts kind",
            "conversation",
            "conversation_id",
            "kind",
            "timestamp",
            check=one_of("kind", "request", "response"),
        ),
    ),
)

"""Agno's session database."""

from agentfootprint.frameworks.agno.reader import AgnoReader
from agentfootprint.frameworks.profile import Layout, Profile, Remedy

PROFILE = Profile(
    "agno",
    reader=AgnoReader,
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
    remedies={
        "history-resaved": Remedy(
            "Create the Agent with store_history_messages=False.",
            "A stored run no longer shows the earlier messages sent with it. Old runs stay as is.",
        ),
        "repeated-media": Remedy(
            "Keep your own copy of the media, and create the Agent with store_media=False.",
            "Later runs cannot load images, audio or files from the session.",
        ),
        "no-retention": Remedy(
            "Keep a copy of the database, then call db.delete_sessions(ids) on finished sessions.",
            "They cannot be resumed. Space returns only after VACUUM.",
        ),
    },
)

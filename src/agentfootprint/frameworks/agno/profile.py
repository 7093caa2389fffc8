"""Agno's session database."""

from agentfootprint.frameworks.agno.reader import AgnoReader
from agentfootprint.frameworks.agno.sessions import SESSIONS
from agentfootprint.frameworks.profile import Layout, Profile, Remedy

PROFILE = Profile(
    "agno",
    reader=AgnoReader,
    sessions=SESSIONS,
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
            action="",
            cost="A stored run no longer shows the earlier messages sent with it. Old runs "
            "stay as is.",
            prevention="Stop passing store_history_messages=True to the Agent. If you never did, "
            "upgrade to Agno 2.5 or later, where it is off.",
        ),
        "repeated-media": Remedy(
            action="",
            cost="Later runs cannot load images, audio or files from the session.",
            prevention="Keep your own copy of the media, and create the Agent with "
            "store_media=False.",
        ),
    },
)

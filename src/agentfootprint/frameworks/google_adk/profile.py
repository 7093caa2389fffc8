"""The session database of Google's Agent Development Kit."""

from agentfootprint.frameworks.fields import json_member
from agentfootprint.frameworks.google_adk.reader import AdkReader
from agentfootprint.frameworks.google_adk.sessions import SESSIONS
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy

_EVENT = "app_name user_id session_id invocation_id timestamp"

PROFILE = Profile(
    "google-adk",
    reader=AdkReader,
    sessions=SESSIONS,
    layouts=(
        Layout(
            f"{_EVENT} event_data",
            "conversation",
            "session_id",
            json_member("event_data", "author"),
            "timestamp",
        ),
        Layout(f"{_EVENT} author actions", "conversation", "session_id", "author", "timestamp"),
        Layout(
            "app_name user_id id state create_time update_time", "state", "id", time="update_time"
        ),
        Layout("app_name state update_time", "state", time="update_time"),
    ),
    remedies={
        "repeated-media": Remedy(
            action="",
            cost="It needs an artifact service, and covers only files in new user messages.",
            prevention="Add SaveFilesAsArtifactsPlugin() to the app's plugins.",
        ),
    },
    locations=(Location(".", (".adk/session.db", "*/.adk/session.db")),),
)

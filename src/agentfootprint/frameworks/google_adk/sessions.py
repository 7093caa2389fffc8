"""A session in the tables of ADK's `DatabaseSessionService` or `SqliteSessionService`.

Its id is `app/user/session`. What app_states and user_states hold outlives every session.
"""

from agentfootprint.frameworks.session_rules import Rows, SessionRules

SESSIONS = SessionRules(
    rows=(
        Rows("events", "app_name user_id session_id", columns="invocation_id", time="timestamp"),
        Rows(
            "sessions",
            "app_name user_id id",
            columns="state create_time update_time",
            time="update_time",
            metadata={"*": "state", "app_name": "app_name", "user_id": "user_id", "id": "id"},
        ),
    ),
    required=("events", "sessions"),
    local_ids=True,
)

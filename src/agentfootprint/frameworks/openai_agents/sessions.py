"""A session in the tables of `SQLiteSession`, `AdvancedSQLiteSession` or `SQLAlchemySession`."""

from agentfootprint.frameworks.session_rules import Rows, SessionRules, Traces

# The table session_clear_generations stays, as it does when the SDK clears a session: a running
# process compares its counter with the one that it remembers.
SESSIONS = SessionRules(
    rows=(
        Rows("turn_usage", "session_id", columns="branch_id user_turn_number"),
        Rows("message_structure", "session_id", columns="message_id branch_id sequence_number"),
        # A trigger on message_structure fills this in, so it must come back before that.
        Rows("branch_reservations", "session_id", columns="branch_id"),
        Rows("agent_messages", "session_id", columns="id message_data", time="created_at"),
        Rows("agent_sessions", "session_id", columns="created_at updated_at", time="updated_at"),
    ),
    required=("agent_messages", "agent_sessions"),
    local_ids=True,
    traces=Traces(bookkeeping=("session_clear_generations",)),
)

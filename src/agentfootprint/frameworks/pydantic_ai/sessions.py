"""A conversation in the tables of `SqliteConversationStore`.

Its record and its branches each name the last of a chain of entries, and each entry names a
message. A fork shares entries with its origin. Media stay, as they do when the store deletes.
"""

from agentfootprint.frameworks.session_rules import Rows, SessionRules, SharedRows

_RECORDS, _BRANCHES = "conversation_records", "conversation_branches"
_ENTRIES, _MESSAGES = "conversation_entries", "conversation_messages"

_CHAINS = f"""
    WITH RECURSIVE chain (session, id) AS (
        SELECT conversation_id, head_id FROM {_RECORDS} WHERE {{chosen}}
        UNION SELECT conversation_id, entry_id FROM {_BRANCHES} WHERE {{chosen}}
        UNION SELECT session, parent_id FROM chain JOIN {_ENTRIES} USING (id))"""

SESSIONS = SessionRules(
    rows=(
        Rows(_BRANCHES, "conversation_id", columns="entry_id", holder="shared"),
        Rows(
            _RECORDS,
            "conversation_id",
            columns="revision head_id record",
            time="updated_at",
            metadata={"*": "metadata", "scope": "scope", "title": "title"},
            holder="shared",
        ),
    ),
    shared=(
        SharedRows(
            _ENTRIES,
            "conversation_id",
            columns="parent_id sha256",
            key="id",
            uses=f"{_CHAINS} SELECT session, id AS used FROM chain",
            referrers=((_RECORDS, "head_id"), (_BRANCHES, "entry_id"), (_ENTRIES, "parent_id")),
            holder="shared",
        ),
        SharedRows(
            _MESSAGES,
            "conversation_id",
            columns="message",
            key="sha256",
            uses=f"""{_CHAINS}
                SELECT DISTINCT session, sha256 AS used FROM chain JOIN {_ENTRIES} USING (id)""",
            referrers=((_ENTRIES, "sha256"),),
            holder="shared",
        ),
    ),
    required=(_RECORDS, _BRANCHES, _ENTRIES, _MESSAGES),
    local_ids=True,
)

"""Strands Agents' session snapshots, and its sessions of one file a message."""

import re
from functools import partial

from agentfootprint.frameworks.fields import one_of
from agentfootprint.frameworks.profile import Layout, Location, Profile
from agentfootprint.frameworks.session_rules import Files, SessionRules
from agentfootprint.frameworks.strands.reader import StrandsReader

_layout = partial(
    Layout,
    time="created_at",
    session_in_path=re.compile(r"([^/]+)/(?:scopes/|agents/agent_|session\.json$)"),
)

PROFILE = Profile(
    "strands",
    reader=StrandsReader,
    layouts=(
        _layout("scope schema_version created_at data app_data", "state", type="scope"),
        _layout("message message_id redact_message", "conversation", type="message.role"),
        _layout("agent_id state conversation_manager_state", "state"),
        _layout(
            "session_id session_type created_at", "state", check=one_of("session_type", "AGENT")
        ),
    ),
    locations=(Location("~/.strands", ("sessions",)), Location(".", (".strands",))),
    sessions=SessionRules(
        files=(Files(re.compile(r"/([^/]+)/(?:scopes/agent/|agents/agent_|session\.json$)")),),
        local_ids=True,
        listed_only=True,
    ),
)

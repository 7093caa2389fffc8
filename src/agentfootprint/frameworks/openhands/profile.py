"""OpenHands' event stores, of version 0 and of the SDK, and its logs of model calls."""

import re
from functools import partial

from agentfootprint.frameworks.fields import one_of
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy, SettingsLocation
from agentfootprint.frameworks.session_rules import Files, SessionRules

_FOLDER = re.compile(r"([^/]+)/(?:(?:events|event_cache)/[^/]+|agent_state\.pkl|base_state\.json)$")
# A pickle that starts by naming the module openhands.controller, in base64.
_PICKLED_STATE = re.compile(rb"gA[SW]V.{12}IG9wZW5oYW5kcy5jb250cm9sbGVy")

_EVENT = "id timestamp source"
_event = partial(
    Layout,
    channel="conversation",
    time="timestamp",
    session_in_path=_FOLDER,
    check=one_of("source", "agent", "user", "environment"),
)

PROFILE = Profile(
    "openhands",
    layouts=(
        _event(f"{_EVENT} action args", type="action"),
        _event(f"{_EVENT} observation content extras", type="observation"),
        _event(f"{_EVENT} kind", type="kind"),
        Layout(
            "conversation_id selected_repository git_provider",
            "state",
            "conversation_id",
            time="last_updated_at",
        ),
        Layout("id agent workspace confirmation_policy", "state", session_in_path=_FOLDER),
        Layout("", "state", begins=_PICKLED_STATE, session_in_path=_FOLDER),
        Layout("context_window kwargs response cost latency_sec", "debug", time="timestamp"),
    ),
    remedies={
        "history-resaved": Remedy(
            action="",
            cost="No record of the exact requests. The conversation's events stay.",
            prevention="If the LLM has log_completions=True, turn it off: each log holds "
            "the whole prompt.",
        ),
    },
    locations=(Location("~", (".openhands",)),),
    settings=(SettingsLocation("~/.openhands", ("*.json", "*.toml", "microagents", "skills")),),
    sessions=SessionRules(
        ("conversations", "sessions"),
        (Files(re.compile(r"/(?:conversations|sessions)/([0-9a-f]{32}|[0-9a-f-]{36})/")),),
        listed_only=True,
    ),
)

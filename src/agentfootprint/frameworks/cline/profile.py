"""Cline's tasks and checkpoints."""

import re
from functools import partial

from agentfootprint.frameworks.fields import one_of
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy, SettingsLocation
from agentfootprint.frameworks.session_rules import Files, SessionRules

_messages = partial(
    Layout,
    channel="conversation",
    check=one_of("type", "say", "ask"),
    session_in_path=re.compile(r"(?:^|/)tasks/([^/]+)/[^/]+$"),
)

PROFILE = Profile(
    "cline",
    layouts=(_messages("ts type say"), _messages("ts type ask")),
    remedies={
        "git-snapshots": Remedy(
            action="",
            cost="New edits cannot be rolled back from a task. Existing checkpoints stay.",
            prevention="In Cline's settings, under Feature Settings, turn off \"Enable "
            'Checkpoints".',
        ),
    },
    locations=(
        Location("APP/Code/User/globalStorage", ("saoudrizwan.claude-dev",)),
        Location("~/.cline", ("data",)),
    ),
    settings=(
        SettingsLocation(
            "APP/Code/User/globalStorage/saoudrizwan.claude-dev", ("settings", "state")
        ),
        SettingsLocation(
            "~/.cline", ("data/*.json", "data/settings", "data/state", "rules", "skills")
        ),
        SettingsLocation(".", (".clinerules",)),
    ),
    sessions=SessionRules(("tasks",), (Files(re.compile(r"/tasks/(\d{13})/")),)),
)

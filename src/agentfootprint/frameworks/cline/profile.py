"""Cline's tasks and checkpoints, and the sessions that replace them from version 3 on."""

import re
from functools import partial

from agentfootprint.frameworks.fields import one_of
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy, SettingsLocation
from agentfootprint.frameworks.session_rules import Files, Rows, SessionRules

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"
_SETTINGS_IN_DATA = ("*.json", "settings", "state", "workflows", "db/cron.db")
_SESSION_FOLDER = re.compile(r"(?:^|/)sessions/(\d{13}_[0-9a-z]+)/")
_SESSION_COLUMNS = "status_lock workspace_root is_subagent messages_path"

_messages = partial(
    Layout,
    channel="conversation",
    check=one_of("type", "say", "ask"),
    session_in_path=re.compile(r"(?:^|/)tasks/([^/]+)/[^/]+$"),
)

PROFILE = Profile(
    "cline",
    layouts=(
        _messages("ts type say"),
        _messages("ts type ask"),
        Layout(
            "version updated_at agent sessionId messages",
            "conversation",
            "sessionId",
            time="updated_at",
        ),
        Layout(
            "session_id workspace_root started_at messages_path",
            "state",
            "session_id",
            time="started_at",
        ),
    ),
    remedies={
        "git-snapshots": Remedy(
            action="",
            cost="New edits cannot be rolled back from a task. Existing checkpoints stay.",
            prevention="In Cline's settings, under Feature Settings, turn off \"Enable "
            'Checkpoints".',
        ),
    },
    locations=(
        Location("APP", tuple(f"{editor}/{_EXTENSION}" for editor in _EDITORS)),
        Location("~", (f".vscode-server/data/{_EXTENSION}",)),
        Location("~/.cline", ("data",), "CLINE_DIR"),
        Location("", ("",), "CLINE_DATA_DIR"),
        Location("", ("",), "CLINE_SESSION_DATA_DIR"),
        Location("", ("",), "CLINE_DB_DATA_DIR"),
        Location("", ("",), "CLINE_TEAM_DATA_DIR"),
    ),
    settings=(
        SettingsLocation(f"APP/Code/{_EXTENSION}", ("settings", "state")),
        SettingsLocation(
            "~/.cline",
            (
                *(f"data/{name}" for name in _SETTINGS_IN_DATA),
                "rules",
                "skills",
                "hooks",
                "agents",
                "plugins",
                "cron",
            ),
            "CLINE_DIR",
        ),
        SettingsLocation("", _SETTINGS_IN_DATA, "CLINE_DATA_DIR"),
        SettingsLocation(".", (".clinerules",)),
    ),
    sessions=SessionRules(
        ("tasks", "sessions"),
        files=(Files(re.compile(r"/tasks/(\d{13})/")), Files(_SESSION_FOLDER)),
        rows=(
            Rows("subagent_spawn_queue", "root_session_id", columns="parent_agent_id"),
            Rows(
                "sessions",
                "session_id",
                columns=_SESSION_COLUMNS,
                time="updated_at",
                part_of="parent_session_id",
                metadata={"cwd": "cwd", "model": "model"},
            ),
        ),
        listed_only=True,
    ),
)

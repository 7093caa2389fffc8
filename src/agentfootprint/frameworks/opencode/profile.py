"""OpenCode's database and log, the JSON files that came before them, and its exports."""

import re
from collections.abc import Callable
from functools import partial

from agentfootprint.frameworks.commands import SLIM
from agentfootprint.frameworks.fields import Record, head, json_member, nested
from agentfootprint.frameworks.opencode.events import updated_id
from agentfootprint.frameworks.opencode.reader import OpenCodeReader
from agentfootprint.frameworks.opencode.sessions import SESSIONS
from agentfootprint.frameworks.opencode.slim import RULES
from agentfootprint.frameworks.profile import (
    KeyRules,
    Layout,
    Location,
    Profile,
    Remedy,
    SettingsLocation,
)

_BESIDE_MESSAGES = re.compile(r"(?:^|/)(?:session_diff|todo)/(ses_\w+)\.json$")
_own_time, _creation_time = json_member("data", "time"), json_member("data", "created")


def _event_time(event: Record) -> object:
    return _own_time(event) or _creation_time(event)


def _names_session(*keys: str) -> Callable[[Record], bool]:
    """A check that the value at a path of keys is a session's id."""
    return lambda record: head(nested(record, *keys), 4) == b"ses_"


_TIMES = "time_created time_updated"
_MESSAGE_ROW = f"id session_id {_TIMES} data"
_session_row = partial(Layout, channel="conversation", session="session_id", time="time_created")
_message_file = partial(
    Layout, channel="conversation", session="sessionID", check=_names_session("sessionID")
)

_TABLES = (
    Layout(
        "id aggregate_id seq type data",
        "state",
        "aggregate_id",
        "type",
        _event_time,
        replaces=updated_id,
        table="event",
    ),
    Layout("aggregate_id seq owner_id", "state", "aggregate_id", table="event_sequence"),
    _session_row(f"{_MESSAGE_ROW} message_id", type=json_member("data", "type"), table="part"),
    _session_row(_MESSAGE_ROW, type=json_member("data", "role"), table="message"),
    _session_row(_MESSAGE_ROW, type="type", table="session_message"),
    _session_row("id project_id slug directory share_url time_created", session="id"),
    _session_row("id session_id prompt delivery admitted_seq", table="session_input"),
    _session_row(f"session_id content priority position {_TIMES}", channel="state", table="todo"),
    _session_row(f"session_id id secret url {_TIMES}", channel="state", table="session_share"),
    Layout("session_id baseline snapshot baseline_seq", "state", "session_id"),
    Layout(f"id worktree vcs sandboxes {_TIMES}", "state", table="project"),
    Layout("project_id directory strategy time_created", "state", table="project_directory"),
    Layout("id time_completed", "state", table="migration"),
)
_FILES = (
    _message_file("id sessionID messageID type", type="type", time="time.start"),
    _message_file("id sessionID role time", type="role", time="time.created"),
    Layout(
        "id title version time",
        "conversation",
        "id",
        time="time.updated",
        check=_names_session("id"),
    ),
    Layout(
        "info messages",
        "conversation",
        "info.id",
        time="info.time.updated",
        check=_names_session("info", "id"),
    ),
    Layout("", "debug", begins=re.compile(rb"timestamp=\S+ level=[A-Z]+ run=[0-9a-f]{8} ")),
    Layout("", "debug", path=re.compile(r"/opencode/log/[^/]+$")),
    Layout("", "conversation", path=re.compile(r"/tool-output/tool_[0-9a-f]{12}\w{14}$")),
    Layout("", "state", path=re.compile(r"/opencode/snapshot/")),
    Layout("", "state", path=_BESIDE_MESSAGES, session_in_path=_BESIDE_MESSAGES),
    Layout("", "conversation", path=re.compile(r"/opencode/prompt-(history|stash)\.jsonl$")),
)

_NO_SETTING = Remedy(
    action="",
    cost="The database grows again.",
    prevention="OpenCode has no setting for this, so do the same on a schedule.",
)

PROFILE = Profile(
    "opencode",
    keys=KeyRules(
        {
            "account": "access_token",
            "control_account": "access_token",
            "credential": "value",
            "session_share": "secret",
        }
    ),
    reader=OpenCodeReader,
    layouts=(*_TABLES, *_FILES),
    remedies={
        "streaming-updates": _NO_SETTING,
        "text-resaved": _NO_SETTING,
        "superseded-versions": _NO_SETTING,
        "same-value-twice": _NO_SETTING,
        "forked-copies": _NO_SETTING,
        "large-wal": Remedy(
            "Quit every OpenCode process, then checkpoint the log. Never delete the -wal file.",
            "While OpenCode runs, the log grows back to about 4 MB. If slim can remove more, its "
            "plan gives the price.",
            SLIM,
        ),
        "git-snapshots": Remedy(
            action="",
            cost="/undo no longer restores files. Existing snapshots stay.",
            prevention='Set "snapshot": false in opencode.json.',
        ),
        "runaway-log": Remedy(
            "Quit OpenCode and keep a copy of the log if you need one, then delete it.",
            "Less detail when something goes wrong. Conversations stay.",
            prevention="Start OpenCode with --log-level WARN.",
        ),
    },
    locations=(
        Location("~/.local/share", ("opencode",), "XDG_DATA_HOME"),
        Location("~/.local/state", ("opencode",), "XDG_STATE_HOME"),
        Location("", ("",), "OPENCODE_DB"),
    ),
    sessions=SESSIONS,
    slim=RULES,
    caches=(".bun-*.so", ".bun-*.dylib", ".bun-*.node", ".cache/opencode"),
    settings=(
        SettingsLocation("~/.config", ("opencode",), "XDG_CONFIG_HOME"),
        # `worktree` holds checkouts of the user's projects, with work that may be nowhere else.
        SettingsLocation(
            "~/.local/share",
            ("opencode/worktree", "opencode/plans", "opencode/storage/migration"),
            "XDG_DATA_HOME",
        ),
        SettingsLocation(
            "~/.local/state", ("opencode/kv.json", "opencode/model.json"), "XDG_STATE_HOME"
        ),
        SettingsLocation(".", ("opencode.json", "opencode.jsonc", ".opencode")),
    ),
)

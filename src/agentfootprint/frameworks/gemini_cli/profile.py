"""Gemini CLI's store: for each project, its chats, checkpoints and what was typed."""

import re

from agentfootprint.frameworks.fields import Record, nested
from agentfootprint.frameworks.gemini_cli.reader import GeminiReader
from agentfootprint.frameworks.gemini_cli.sessions import PROJECT, SESSIONS, session_of_checkpoint
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy, SettingsLocation

_OTHER_LINES = {
    "$set": "$set",
    "$patch": "$patch",
    "$rewindTo": "$rewindTo",
    "sessionId": "session",
}


def _type(record: Record) -> object:
    others = (name for key, name in _OTHER_LINES.items() if key in record)
    return record.get("type") or next(others, None)


def _time(record: Record) -> object:
    return record.get("timestamp") or nested(record.get("$set", record), "lastUpdated")


def _sets_the_time(record: Record) -> bool:
    """Whether it does only that. MongoDB's updates also have a `$set`."""
    return record == {"$set": {"lastUpdated": nested(record, "$set", "lastUpdated")}}


_SHORTER_RETENTION = (
    "Do the same on a schedule, with an age below general.sessionRetention.maxAge in settings.json."
)
_SESSIONS_GO = "Gemini CLI itself removes sessions older than maxAge, even restored ones."
_RETENTION = Remedy(action="", cost=_SESSIONS_GO, prevention=_SHORTER_RETENTION)
_NO_SETTING = Remedy(
    action="",
    cost=_SESSIONS_GO,
    prevention=f"No setting stops these copies. {_SHORTER_RETENTION}",
)
_NO_CHECKPOINTS = "Set general.checkpointing.enabled to false in settings.json."
_NO_RESTORE = "/restore can no longer undo the agent's edits."

PROFILE = Profile(
    "gemini-cli",
    reader=GeminiReader,
    sessions=SESSIONS,
    caches=(".gemini/tmp/bin",),
    layouts=(
        # A message is updated by appending it again under the same id.
        Layout("sessionId projectHash", "conversation", "sessionId", _type, _time, replaces="id"),
        # A chat whose file was deleted while it was in use goes on without its header.
        Layout("$set", "conversation", None, _type, _time, replaces="id", check=_sets_the_time),
        # logs.json
        Layout("sessionId messageId type message timestamp", "debug", "sessionId", "type", _time),
        # The whole history, as saved before each edit of a file, and by `/chat save`.
        Layout("clientHistory toolCall commitHash", "state", session_of_checkpoint),
        Layout("history authType", "state"),
        # The whole of an output that was cut short or masked in the chat.
        Layout(
            "",
            "conversation",
            path=re.compile(rf"{PROJECT}/tool-outputs/|/tool-outputs/session-"),
            session_in_path=re.compile(r"tool-outputs/session-([^/]+)/"),
        ),
        Layout("", "debug", path=re.compile(rf"{PROJECT}/(logs/|shell_history$)")),
        Layout("", "state", path=re.compile(r"/\.gemini/history/[^/]+/\.git/")),
    ),
    mark=lambda record: "checkpoint" if "clientHistory" in record else None,
    remedies={
        "no-retention": _RETENTION,
        "largest-part": _RETENTION,
        "same-value-twice": _NO_SETTING,
        "streaming-updates": _NO_SETTING,
        "superseded-versions": _NO_SETTING,
        "history-resaved": _NO_SETTING,
        "history-resaved:checkpoint": Remedy("", _NO_RESTORE, prevention=_NO_CHECKPOINTS),
        "forked-copies": Remedy(
            action="",
            cost="A restored session that is older than general.sessionRetention.maxAge lasts only "
            "until Gemini CLI next starts.",
            prevention="Continue a session with --resume: --session-file copies all of it.",
        ),
        "git-snapshots": Remedy(
            "Stop Gemini CLI, keep a copy, then delete ~/.gemini/history/PROJECT/.git. The "
            "checkpoints that refer to it last only until its next start anyway.",
            _NO_RESTORE,
            prevention=_NO_CHECKPOINTS,
        ),
    },
    # The variable stands for the home folder, and not for .gemini. In macOS's sandbox, Gemini CLI
    # keeps everything but its settings under .cache.
    locations=(
        Location(
            "~",
            tuple(
                f"{folder}/{name}"
                for folder in (".gemini", ".cache/.gemini")
                for name in ("tmp", "history", "projects.json")
            ),
            override="GEMINI_CLI_HOME",
        ),
    ),
    settings=(
        SettingsLocation(
            "~/.gemini",
            (
                "*.json",
                "*.md",
                ".env",
                "installation_id",
                "acknowledgments",
                "agents",
                "commands",
                "extensions",
                "hooks",
                "policies",
                "skills",
                "tmp/bin",
                "tmp/*/memory",
                "tmp/*/.project_root",
                "history/*/.project_root",
            ),
            recognised_by=("tmp/*/chats",),
        ),
        SettingsLocation(".", ("GEMINI.md",)),
    ),
)

"""Claude Code's folder: transcripts, what lies beside them, and settings."""

import re
from functools import partial

from agentfootprint.frameworks.claude_code import files
from agentfootprint.frameworks.claude_code.digests import row_digest
from agentfootprint.frameworks.claude_code.reader import ClaudeCodeReader
from agentfootprint.frameworks.claude_code.records import PROMPT_HISTORY, REQUEST_LOG
from agentfootprint.frameworks.claude_code.slim import RULES
from agentfootprint.frameworks.fields import Record, nested, one_of
from agentfootprint.frameworks.profile import (
    Channel,
    KeyRules,
    Layout,
    Location,
    Profile,
    Remedy,
    SettingsLocation,
)


def _type(line: Record) -> object:
    """An attachment's own type tells a copy of the system prompt from a short reminder."""
    inner = nested(line, "attachment", "type")
    return f"attachment/{inner[:100]}" if isinstance(inner, str) else line.get("type")


def _by_path(path: re.Pattern[str], channel: Channel) -> Layout:
    return Layout("", channel, path=path, session_in_path=path if path.groups else None)


_line = partial(Layout, channel="conversation", session="sessionId", type=_type, time="timestamp")

PROFILE = Profile(
    "claude-code",
    keys=KeyRules(login_files=re.compile(r"/\.claude\.json\.[^/]+$"), digest=row_digest),
    reader=ClaudeCodeReader,
    layouts=(
        _line("type uuid parentUuid isSidechain sessionId"),
        _line("type summary leafUuid"),
        _line("type messageId snapshot isSnapshotUpdate"),
        _line("type sessionId", check=one_of("type", "api-request-route", *REQUEST_LOG)),
        Layout(PROMPT_HISTORY, "conversation", "sessionId", time="timestamp"),
        _by_path(files.TOOL_RESULT, "artifacts"),
        _by_path(files.PASTED_TEXT, "artifacts"),
        _by_path(files.FILE_VERSION, "state"),
        _by_path(files.SHELL_SNAPSHOT, "state"),
        _by_path(files.SESSION_NOTE, "state"),
        _by_path(files.GLOBAL_STATE, "state"),
        _by_path(files.DEBUG_LOG, "debug"),
    ),
    remedies={
        "no-retention": Remedy(
            action="",
            cost="Claude Code itself removes transcripts, with no copy, once they are older than "
            "cleanupPeriodDays.",
            prevention="Do the same on a schedule, with an age below cleanupPeriodDays in "
            "~/.claude/settings.json.",
        ),
        "giant-record": Remedy(
            action="",
            cost="The model has to search the file for what it needs.",
            prevention="Claude Code keeps a tool's whole output, though the model saw only "
            "part. Have commands write long output to a file.",
        ),
        "same-value-twice": Remedy(
            action="",
            cost="A session that was not saved cannot be resumed.",
            prevention="Claude Code saves tools' results and descriptions in two places each. "
            "Give one-off `claude -p` calls --no-session-persistence.",
        ),
        "forked-copies": Remedy(
            action="",
            cost="A long session makes long requests, and an unsaved one cannot be resumed.",
            prevention="A fork copies its history, and every session its prompts and tools. Resume "
            "where you can, and give one-off `claude -p` calls --no-session-persistence.",
        ),
        "runaway-log": Remedy(
            action="",
            cost="There is no log to send with a bug report.",
            prevention="Start Claude Code without --debug. Older versions always wrote this log.",
        ),
    },
    locations=(
        Location(
            "~/.claude",
            (
                *files.SESSIONS.folders,
                "backups",
                "history.jsonl",
                "paste-cache",
                "plans",
                "shell-snapshots",
            ),
            "CLAUDE_CONFIG_DIR",
        ),
        Location("~", (".claude.json", ".claude.json.backup*"), "CLAUDE_CONFIG_DIR"),
    ),
    settings=(
        SettingsLocation(
            "~/.claude",
            (
                "settings*.json",
                "keybindings.json",
                "*.md",
                "*.sh",
                "agents",
                "agent-memory*",
                "commands",
                "hooks",
                "local",
                "output-styles",
                "plugins",
                "rules",
                "skills",
                "projects/*/memory",
            ),
            "CLAUDE_CONFIG_DIR",
            recognised_by=("projects/-*", "projects/?--*", ".claude.json"),
        ),
        SettingsLocation(".", (".claude.json", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md")),
    ),
    sessions=files.SESSIONS,
    slim=RULES,
    caches=("claude-*/fswatch-probe-*", "claude-host-*/command-*"),
)

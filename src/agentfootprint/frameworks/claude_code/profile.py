"""Claude Code's transcripts."""

import re
from functools import partial

from agentfootprint.frameworks.claude_code.reader import ClaudeCodeReader
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy, SettingsLocation
from agentfootprint.frameworks.session_rules import Files, SessionRules

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_line = partial(Layout, channel="conversation", session="sessionId", type="type", time="timestamp")

PROFILE = Profile(
    "claude-code",
    reader=ClaudeCodeReader,
    layouts=(
        _line("type uuid parentUuid isSidechain sessionId"),
        _line("type summary leafUuid"),
        _line("type messageId snapshot isSnapshotUpdate"),
    ),
    remedies={
        "no-retention": Remedy(
            action="",
            cost="Older transcripts are deleted at start-up, and cannot be resumed.",
            prevention="Keep a copy of ~/.claude/projects, then lower cleanupPeriodDays in "
            "~/.claude/settings.json.",
        ),
        "giant-record": Remedy(
            action="",
            cost="The model has to search the file for what it needs.",
            prevention="A transcript can keep a tool's whole output, though the model saw only "
            "part. Have commands write long output to a file.",
        ),
    },
    locations=(Location("~/.claude", ("projects", "debug"), "CLAUDE_CONFIG_DIR"),),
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
    # Beside a transcript lie its subagents' transcripts, long tool results and files to rewind to.
    sessions=SessionRules(
        ("projects", "file-history", "session-env", "tasks", "todos"),
        files=(
            Files(
                re.compile(rf"/(?:projects/[^/]+|file-history|session-env|tasks|todos)/({_UUID})")
            ),
        ),
    ),
)

"""Claude Code's transcripts."""

from functools import partial

from agentfootprint.frameworks.claude_code.reader import ClaudeCodeReader
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy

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
            "Keep a copy of ~/.claude/projects, then lower cleanupPeriodDays (default 30) in "
            "~/.claude/settings.json.",
            "Older transcripts are deleted at start-up, and cannot be resumed.",
        ),
    },
    locations=(Location("~/.claude", ("projects", "debug"), "CLAUDE_CONFIG_DIR"),),
)

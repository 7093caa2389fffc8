"""Codex's folder: its rollouts, the databases and indexes beside them, and its settings."""

from agentfootprint.frameworks.codex.layouts import LAYOUTS
from agentfootprint.frameworks.codex.reader import CodexReader
from agentfootprint.frameworks.codex.sessions import SESSIONS
from agentfootprint.frameworks.codex.slim import RULES
from agentfootprint.frameworks.commands import SLIM
from agentfootprint.frameworks.profile import Location, Profile, Remedy, SettingsLocation

_FILES = (
    "sessions",
    "archived_sessions",
    "session_index.jsonl",
    "history.jsonl",
    "generated_images",
    "shell_snapshots",
    "log",
)
# The number in a database's name goes up when its schema starts afresh.
_DATABASES = (
    "state_*.sqlite",
    "thread_history_*.sqlite",
    "turn_metadata_*.sqlite",
    "goals_*.sqlite",
    "queue_*.sqlite",
    "memories_*.sqlite",
    "agent_message_board_*.sqlite",
    "logs_*.sqlite",
)

_FEWER_SESSIONS = Remedy(
    action="",
    cost="Never edit or remove a rollout by hand: forks and databases point into it.",
    prevention="local_thread_store_compression = true, under [features] in config.toml, "
    "compresses old rollouts. Codex lists that feature as under development.",
)

PROFILE = Profile(
    "codex",
    reader=CodexReader,
    layouts=LAYOUTS,
    remedies={
        "large-wal": Remedy(
            "Quit every Codex process, suspended ones too, then checkpoint the log. "
            "Never delete the -wal file: it may hold the only copy of the rows.",
            "The log grows again, since Codex can exit without checkpointing it. If slim can "
            "remove more, its plan gives the price.",
            SLIM,
        ),
        "runaway-log:database": Remedy(
            action="", cost="It fills again.", prevention="Slim the store on a schedule."
        ),
        # What Codex shows is kept apart from what it sends, and no setting stops that.
        "same-value-twice": _FEWER_SESSIONS,
        "no-retention": _FEWER_SESSIONS,
        "largest-part": _FEWER_SESSIONS,
        "opaque": Remedy(
            "None is needed: the provider encrypts the model's reasoning, and Codex keeps it to "
            "resume with.",
            "It neither compresses nor deduplicates.",
        ),
    },
    locations=(
        Location("~/.codex", (*_FILES, *_DATABASES), "CODEX_HOME"),
        Location("", _DATABASES, "CODEX_SQLITE_HOME"),
    ),
    settings=(
        SettingsLocation(
            "~/.codex",
            (
                "*.toml",
                "config.*",
                "hooks*",
                "*.md",
                "installation_id",
                "memories*",
                "rules",
                "prompts",
                "skills",
                "agents",
                "plugins",
                "automations",
                "packages",
                "state_*.sqlite",
                ".codex-global-state.json",
            ),
            "CODEX_HOME",
            recognised_by=(
                "sessions/2???/??/??",
                "sessions/rollout-*",
                "archived_sessions",
                "state_*.sqlite",
            ),
        ),
        SettingsLocation(".", ("AGENTS.md", "AGENTS.override.md")),
    ),
    sessions=SESSIONS,
    slim=RULES,
    caches=("skills/.system", ".codex/tmp", ".codex/.tmp"),
)

"""Codex's rollouts and its database of logs."""

import re

from agentfootprint.frameworks.codex.reader import CodexReader
from agentfootprint.frameworks.commands import CHECKPOINT_LOG
from agentfootprint.frameworks.fields import Record, nested, one_of
from agentfootprint.frameworks.profile import Layout, Location, Profile, Remedy, SettingsLocation
from agentfootprint.frameworks.session_rules import Files, Lines, Rows, SessionRules

_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# A thread that was reverted goes on in THREAD_ROLLOUT.jsonl, and forks name the second id.
_ROLLOUT = re.compile(r"/rollout-(?:[\dT-]{19}-)?(?:[^/_]+_)?([^/]+)\.jsonl(?:\.zst)?$")


def _session(line: Record) -> object:
    """Only the header names it. Other payloads have ids of their own."""
    return nested(line, "payload", "id") if line.get("type") == "session_meta" else None


def _type(line: Record) -> object:
    outer, inner = line.get("type"), nested(line, "payload", "type")
    if isinstance(outer, str) and isinstance(inner, str):
        return f"{outer[:100]}/{inner[:100]}"
    return outer


def _history_base(header: Record) -> list[object]:
    """A fork holds only its own turns, and points into another rollout for the earlier ones."""
    return [nested(header, "payload", "history_base", "thread_id")]


PROFILE = Profile(
    "codex",
    reader=CodexReader,
    layouts=(
        Layout(
            "timestamp type payload",
            "conversation",
            _session,
            _type,
            "timestamp",
            check=one_of("type", *_LINE_TYPES),
        ),
        Layout("ts ts_nanos level target thread_id", "debug", "thread_id", "target", "ts"),
    ),
    remedies={
        "large-wal": Remedy(
            "Quit every Codex process, suspended ones too, then checkpoint the log. "
            "Never delete the -wal file.",
            "Nothing is lost. It grows again while an old Codex process holds the database open.",
            CHECKPOINT_LOG,
            prevention="Quit Codex when you finish with it, and leave none suspended.",
        ),
        "runaway-log:database": Remedy(
            "Quit Codex and keep a copy of the database, then run "
            'sqlite3 {store} "DELETE FROM logs; VACUUM".',
            "Diagnostics go, conversations stay. It fills again: RUST_LOG does not limit it.",
        ),
        "opaque": Remedy(
            "None is needed: the provider encrypts the model's reasoning, and Codex keeps it to "
            "resume with.",
            "It neither compresses nor deduplicates.",
        ),
    },
    locations=(
        Location("~/.codex", ("sessions", "archived_sessions", "logs_*.sqlite"), "CODEX_HOME"),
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
    sessions=SessionRules(
        ("sessions", "archived_sessions"),
        files=(Files(_ROLLOUT, needs=_history_base),),
        rows=(Rows("thread_items", "thread_id", "thread_history_*.sqlite"),),
        lines=(Lines("session_index.jsonl", "id"),),
    ),
)

"""Claude Code's folder: which sessions are running, and which it deletes by itself."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import psutil

from agentfootprint.frameworks.session_root import Root, Use, named_by
from agentfootprint.frameworks.settings_files import setting

FOLDERS_BY_SESSION = ("file-history", "image-cache", "session-env", "tasks", "todos")
FOLDERS = ("projects", "debug", *FOLDERS_BY_SESSION)

_DEFAULT_DAYS = 30
_DAY = 24 * 60 * 60
_CLOCK_ERROR = 60
"""Seconds. The system works out a process's start from the time of booting, which drifts."""
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")


class _Running(msgspec.Struct, rename="camel"):
    """The note that each process keeps in sessions/PID.json. It holds no transcript open."""

    pid: int
    session_id: str
    started_at: float
    pid_domain: str = ""


def _uses(root: Path) -> Iterator[Use]:
    for path in filter(Path.is_file, root.glob("sessions/*.json")):
        try:
            note = msgspec.json.decode(path.read_bytes(), type=_Running)
        except (FileNotFoundError, msgspec.DecodeError):
            continue
        if _is_in_another_container(note):
            reason = f"Claude Code may have it open in another container (if not, delete {path})"
            yield Use(reason, note.session_id)
        elif _is_alive(note):
            yield Use(f"Claude Code has it open, as process {note.pid}", note.session_id)


def _is_in_another_container(note: _Running) -> bool:
    """Whether its process id means nothing here. On Linux, the note names the ids' namespace."""
    if not note.pid_domain.startswith("linux:"):
        return False
    own = Path("/proc/self/ns/pid")
    return not (own.is_symlink() and note.pid_domain.endswith(os.fspath(own.readlink())))


def _is_alive(note: _Running) -> bool:
    """A kill leaves the note behind, and a later process may have been given the same id."""
    try:
        process = psutil.Process(note.pid)
        is_same = process.create_time() <= note.started_at / 1000 + _CLOCK_ERROR
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except (psutil.Error, ValueError, OverflowError):
        return False


def _expiry(root: Path, files: Sequence[Path]) -> str | None:
    own = root / "settings.json"
    days = setting([Path(_MANAGED, "managed-settings.json"), own], "cleanupPeriodDays")
    days = days if isinstance(days, int | float) else _DEFAULT_DAYS
    for path in files:
        is_transcript = path.suffix == ".jsonl" and path.parent.parent == root / "projects"
        if is_transcript and time.time() - path.stat().st_mtime > days * _DAY:
            return (
                f"Claude Code will delete it again, since its transcript is older than "
                f"cleanupPeriodDays ({days}). Before Claude Code next runs, raise that in {own}, "
                f"or touch {path}."
            )
    return None


ROOT = Root(
    ".claude",
    paths=(*FOLDERS, "history.jsonl"),
    # A project's folder is named for its absolute path, with dashes for all separators.
    signs=("projects/-*", "projects/?--*"),
    here=lambda: named_by("CLAUDE_CONFIG_DIR", "~/.claude"),
    uses=_uses,
    expiry=_expiry,
)

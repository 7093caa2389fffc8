"""Codex's folder: where its databases are, and which sessions a running Codex has loaded."""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.session_root import Root, Use, named_by


def _configured_databases(root: Path) -> Path | None:
    config = root / "config.toml"
    if not config.is_file():
        return None
    try:
        folder = tomllib.loads(config.read_text(encoding="utf-8-sig")).get("sqlite_home")
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(
            f"Could not read {config}, which says where Codex's databases are: {error}."
        ) from error
    return root / Path(folder).expanduser() if isinstance(folder, str) else None


def _uses(root: Path) -> Iterator[Use]:
    """Codex locks a file for each session that it has loaded. A kill leaves it, but unlocked."""
    for lock in root.glob("thread-writer-locks/[!.]*.lock"):
        if _is_locked(lock):
            yield Use("a running Codex has it loaded", lock.stem)


def _is_locked(path: Path) -> bool:
    if sys.platform == "win32":
        return False  # Codex also keeps the rollout open, which is seen there.
    import fcntl

    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


ROOT = Root(
    ".codex",
    paths=(
        "sessions",
        "archived_sessions",
        "shell_snapshots",
        "generated_images",
        "session_index.jsonl",
        "history.jsonl",
        "*_[0-9]*.sqlite",
    ),
    signs=("sessions/2???/??/??", "sessions/rollout-*", "archived_sessions", "thread-writer-locks"),
    here=lambda: named_by("CODEX_HOME", "~/.codex"),
    databases_here=lambda: named_by("CODEX_SQLITE_HOME"),
    databases=_configured_databases,
    rows_need_files=True,
    sign_of_databases="thread-writer-locks",
    uses=_uses,
)

"""OpenCode's folder, and which sessions a running OpenCode may be showing."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from agentfootprint.frameworks.session_root import Root, Use, named_by


def _data_folder() -> Path | None:
    return named_by("XDG_DATA_HOME", "~/.local/share", "opencode")


def _moved_database() -> Path | None:
    """A relative OPENCODE_DB starts from the data folder."""
    folder, database = _data_folder(), named_by("OPENCODE_DB")
    return folder / database if folder and database else None


def _uses(folder: Path) -> Iterator[Use]:
    """It leaves no trace of the session that it shows, so all that it might show count."""
    for process in psutil.process_iter(["name"]):
        if not (process.info["name"] or "").lstrip(".").lower().startswith("opencode"):
            continue
        with suppress(psutil.Error, OSError):
            opened = {Path(file.path).parent for file in process.open_files()}
            if folder.resolve() in opened:
                reason = f"OpenCode may have it open, as process {process.pid}"
                yield Use(reason, active_since=process.create_time())
                yield from (Use(reason, word) for word in process.cmdline() if word[:4] == "ses_")
                yield Use(reason, metadata={"directory": process.cwd()})


ROOT = Root(
    "opencode",
    paths=("storage", "opencode*.db"),
    signs=("storage/migration", "storage/session_diff", "storage/*/ses_*", "storage/*/*/ses_*"),
    here=_data_folder,
    databases_here=_moved_database,
    uses=_uses,
)

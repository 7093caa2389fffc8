"""Whether Gemini CLI's `general.sessionRetention` will delete a chat when it next starts."""

import re
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from agentfootprint.frameworks.fields import Record, nested, seconds
from agentfootprint.frameworks.session_root import named_by
from agentfootprint.frameworks.settings_files import setting

_CHAT = "chats/session-*.json*"
_PERIOD = re.compile(r"(\d{1,12})([hdwm])")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24}
_SYSTEM = {
    "darwin": "/Library/Application Support/GeminiCli",
    "win32": "C:/ProgramData/gemini-cli",
}.get(sys.platform, "/etc/gemini-cli")


def expiry(root: Path, files: Sequence[Path]) -> str | None:
    """A warning if one of a session's chats is past `maxAge` or `maxCount`."""
    for chat in (path for path in files if path.match(_CHAT)):
        project = chat.parents[1]
        if limit := _passed_limit(chat, _settings_files(root, project)):
            return (
                f"Gemini CLI will delete it again when it next starts in that project, since it is "
                f"past general.sessionRetention.{limit}. Raise that in settings.json first."
            )
    return None


def _passed_limit(chat: Path, settings: list[Path]) -> str | None:
    retention = partial(setting, settings, "general", "sessionRetention")
    max_age, max_count = retention("maxAge") or "30d", retention("maxCount")
    longest = _seconds_in(max_age)
    shortest_allowed = _seconds_in(retention("minRetention")) or _seconds_in("1d")
    # It deletes nothing if it finds fault with these settings.
    if retention("enabled") is False or longest < shortest_allowed:
        return None
    updated = _last_updated(chat)
    if time.time() - updated > longest:
        return f"maxAge ({max_age})"
    if isinstance(max_count, int) and max_count > 0:
        newer = sum(_last_updated(other) > updated for other in chat.parents[1].glob(_CHAT))
        if newer >= max_count:
            return f"maxCount ({max_count})"
    return None


def _settings_files(root: Path, project: Path) -> list[Path]:
    """Those that apply to a project, the strongest first."""
    system = named_by("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or Path(_SYSTEM, "settings.json")
    defaults = named_by("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json"
    # Under its macOS sandbox the chats are in ~/.cache/.gemini, and the settings stay in ~/.gemini.
    folders = [root.parents[1] / root.name if root.parent.name == ".cache" else root]
    if (marker := project / ".project_root").is_file():
        folders.insert(0, Path(marker.read_text(encoding="utf-8").strip(), ".gemini"))
    return [system, *(folder / "settings.json" for folder in folders), defaults]


def _seconds_in(period: object) -> int:
    """The length of a period such as "30d", and 0 for anything else."""
    found = _PERIOD.fullmatch(str(period))
    return int(found[1]) * _HOURS[found[2]] * 60 * 60 if found else 0


def _last_updated(chat: Path) -> float:
    """The last `lastUpdated` in a chat. The file's own time plays no part."""
    updated = None
    with chat.open("rb") as file:
        for text in [file.read()] if chat.suffix == ".json" else file:
            if b'"lastUpdated"' in text:
                try:
                    record = msgspec.json.decode(text, type=Record)
                except msgspec.DecodeError:
                    continue
                updated = seconds(nested(record.get("$set", record), "lastUpdated")) or updated
    return updated or time.time()

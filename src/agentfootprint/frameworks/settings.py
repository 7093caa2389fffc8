"""Which files are a tool's settings, as its profile describes them."""

import re
from functools import cache
from pathlib import Path, PurePosixPath

from agentfootprint.frameworks.locations import root_here
from agentfootprint.frameworks.profile import SettingsLocation
from agentfootprint.frameworks.recognise import profiles


class SettingsFinder:
    """Tells whether a file is one of a known tool's settings.

    It remembers the folders that it has looked at, so make a new one for each command.
    """

    def __init__(self) -> None:
        self._rules = [
            (profile.name, settings, _boundaries(settings))
            for profile in profiles().values()
            for settings in profile.settings
        ]
        self._is_root = cache(_is_root)

    def tool_of(self, path: Path) -> str | None:
        """The tool whose settings include this absolute path, if there is one."""
        text = path.as_posix()
        for tool, settings, boundaries in self._rules:
            if any(self._is_root(text[: at.end()], settings) for at in boundaries.finditer(text)):
                return tool
        return None


def _boundaries(settings: SettingsLocation) -> re.Pattern[str]:
    """Matches each slash that one of the settings' paths follows."""
    globs = "|".join(re.escape(glob).replace(r"\*", "[^/]*") for glob in settings.paths)
    return re.compile(f"/(?=(?:{globs})(?:/|$))", re.IGNORECASE)


def _is_root(folder_name: str, settings: SettingsLocation) -> bool:
    """Whether a folder is the one in which these settings lie."""
    folder, root = Path(folder_name), root_here(settings)
    return (
        settings.root in (".", "~")
        or (bool(settings.root) and folder.name == PurePosixPath(settings.root).name)
        or (root is not None and folder == root.resolve())
        or any(any(folder.glob(glob)) for glob in settings.recognised_by)
    )

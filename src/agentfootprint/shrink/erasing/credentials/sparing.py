"""The files whose keys stay: a tool's login, git's objects, and whatever is in use."""

import os
import re
import time
from datetime import timedelta
from pathlib import Path

from agentfootprint.archive.adding.file_groups import SourceFile
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.roots import root_finders
from agentfootprint.frameworks.settings import SettingsFinder
from agentfootprint.shrink.erasing.credentials.cells import login_reason
from agentfootprint.shrink.slimming.files.swapping import other_names

_IN_GIT = re.compile(r"/\.git/|/objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/[^/]+)$")


class Sparing:
    """Gives the reason, if any, to leave a file. Make a new one for each pass over a store."""

    def __init__(self, quiet_for: timedelta) -> None:
        self._quiet_for = quiet_for
        self._settings, self._open_files = SettingsFinder(), OpenFiles()
        self._finders = root_finders()

    def of_any_file(self, path: Path) -> str | None:
        if tool := self._settings.tool_of(path):
            return login_reason(tool)
        for tool, profile in profiles().items():
            if profile.keys.login_files and profile.keys.login_files.search(path.as_posix()):
                return login_reason(tool)
        if _IN_GIT.search(path.as_posix()):
            return "it is in a git repository, which names its content by hash"
        return None if os.access(path, os.W_OK) else "you may not write to it"

    def of_plain_file(self, path: Path) -> str | None:
        """For a file that is replaced whole. A database has transactions, and needs none of it."""
        status = path.stat()
        if other_names(path, status):
            return "it has other hard links, which would keep the key"
        if self._quiet_for and time.time() - status.st_mtime < self._quiet_for.total_seconds():
            return "it was written within --quiet-for"
        if self._open_files.include([SourceFile(path, b"", status)]):
            return "a process has it open"
        for finder in self._finders.values():
            if root := finder.holding(path):
                for use in finder.rules.uses(root):
                    is_recent = status.st_mtime >= (use.active_since or 0)
                    if is_recent and (use.id or "") in path.as_posix():
                        return use.reason
        return None

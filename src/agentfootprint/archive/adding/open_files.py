"""Whether a process has a file open."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from agentfootprint.archive.adding.file_groups import FileGroup
from agentfootprint.archive.storage.paths import status_of
from agentfootprint.sources.files import windows

_FRESH_SECONDS = 2

_Identity = tuple[int, int]


class OpenFiles:
    """The files that processes have open, as far as this user may see.

    They are known by identity: one may be open through a hard link, or in other letter case.
    """

    def __init__(
        self, processes: Callable[[], Iterable[psutil.Process]] = psutil.process_iter
    ) -> None:
        self._processes = processes
        self._paths: dict[_Identity, Path] = {}
        self._listed_at = float("-inf")

    def include(self, group: FileGroup) -> bool:
        """Whether any file of the group is open. Listing is slow, so a list is briefly reused."""
        if sys.platform == "win32":  # There psutil misses files, and can hang.
            return any(windows.is_open(source.path) for source in group)
        wanted = {_identity(source.status) for source in group}
        if time.monotonic() - self._listed_at > _FRESH_SECONDS or any(map(self._has_moved, wanted)):
            self._paths = dict(self._open_now())
            self._listed_at = time.monotonic()
        return not wanted.isdisjoint(self._paths)

    def _has_moved(self, identity: _Identity) -> bool:
        """Whether a listed file has left its path. A new file may then have its inode."""
        if (path := self._paths.get(identity)) is None:
            return False
        status = status_of(path)
        return status is None or _identity(status) != identity

    def _open_now(self) -> Iterator[tuple[_Identity, Path]]:
        for process in self._processes():
            with suppress(psutil.Error, OSError):  # macOS raises either for one that is ending.
                for file in process.open_files():
                    if status := status_of(path := Path(file.path)):
                        yield _identity(status), path


def _identity(status: os.stat_result) -> _Identity:
    return status.st_dev, status.st_ino

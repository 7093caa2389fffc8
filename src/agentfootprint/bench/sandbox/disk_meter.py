"""Watching a sandbox's use of the disk while a process runs in it."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_EXIT_POLL_SECONDS = 0.01
_LEAST_SAMPLE_GAP_SECONDS = 0.05
_GAP_OVER_SAMPLING = (
    50  # So that sampling takes at most 2% of a core, however many files there are.
)
_BLOCK_BYTES = 512  # The unit of `ru_oublock`.


def folder_bytes(folder: Path) -> int:
    """The apparent size of the regular files in a folder that may be changing.

    Hard links count once, and symbolic links are not followed.
    """
    sizes: dict[int | str, int] = {}
    unvisited = [str(folder)]
    while unvisited:
        with suppress(OSError), os.scandir(unvisited.pop()) as entries:
            for entry in entries:
                with suppress(OSError):  # It has just been deleted.
                    if entry.is_dir(follow_symlinks=False):
                        unvisited.append(entry.path)
                    elif entry.is_file(follow_symlinks=False):
                        # On Windows, the size in a listing lags behind an open file's.
                        status = os.lstat(entry.path)
                        sizes[status.st_ino or entry.path] = status.st_size
    return sum(sizes.values())


class DiskMeter:
    """The bytes that some processes write, and the most that a folder grows from now on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.initial_bytes = folder_bytes(folder)
        self.peak_bytes = 0
        self.written_bytes = 0
        """By each process waited for, and by those that it waited for. Only Linux counts them."""

    def sample(self, moved_to: Path | None = None) -> None:
        size = folder_bytes(moved_to or self._folder)
        self.peak_bytes = max(self.peak_bytes, size - self.initial_bytes)

    def wait(
        self, process: subprocess.Popen[bytes], timeout: float, moved_to: Path | None = None
    ) -> int:
        """As `process.wait`, but measuring meanwhile: at `moved_to`, if the files are there."""
        next_sample = time.monotonic()
        deadline = next_sample + timeout
        while (code := self._poll(process)) is None:
            now = time.monotonic()
            if now >= deadline:
                raise subprocess.TimeoutExpired(process.args, timeout)
            if now >= next_sample:
                worked_before = time.thread_time()
                self.sample(moved_to)
                work = time.thread_time() - worked_before
                next_sample = now + max(_LEAST_SAMPLE_GAP_SECONDS, work * _GAP_OVER_SAMPLING)
            time.sleep(_EXIT_POLL_SECONDS)
        return code

    def _poll(self, process: subprocess.Popen[bytes]) -> int | None:
        if sys.platform == "linux":  # The count is handed only to whoever reaps the process.
            ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if ended:
                self.written_bytes += usage.ru_oublock * _BLOCK_BYTES
                process.returncode = os.waitstatus_to_exitcode(status)
            return process.returncode
        return process.poll()

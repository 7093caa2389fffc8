"""Making a file in a tool's store, so that the tool never sees a part of it."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from msgspec import Struct

from agentfootprint.sources.files import windows

PARTIAL = ".agentfootprint.tmp"
"""What a file is called until it is whole. No tool reads it, and the next run clears it away."""


class Access(Struct, frozen=True):
    """Who may use a file or a folder."""

    mode: int
    owner: int
    group: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Access":
        return cls(windows.mode_of(status), status.st_uid, status.st_gid)

    def give_to(self, path: Path) -> None:
        """Only root can give a file away. Others keep it, so that they can restore anywhere."""
        if sys.platform != "win32" and os.geteuid() == 0 and Access.of(path.lstat()) != self:
            os.lchown(path, self.owner, self.group)
        if not path.is_symlink():
            path.chmod(self.mode & 0o777)


@contextmanager
def partial_beside(final: Path) -> Iterator[Path]:
    """A free name in the same folder. Other runs that want it wait until the block ends."""
    partial = final.with_name(PARTIAL)
    with _locked(final.parent):
        partial.unlink(missing_ok=True)
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)


def private(path: str, flags: int) -> int:
    """An opener for a file that nobody else may read before it has its own permissions."""
    return os.open(path, flags, 0o600)


def has_writer(file: IO[bytes]) -> bool:
    """Whether any process has it open for writing at this moment. Only Linux can tell."""
    if sys.platform == "linux":
        import fcntl

        try:  # A lease for reading is refused while the file is open for writing.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The default would end us.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":  # There, a file that another run is writing cannot be deleted.
        yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

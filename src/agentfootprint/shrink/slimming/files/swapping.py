"""Replacing a file and deleting a folder in one step, and clearing away what a kill leaves."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.units import format_bytes
from agentfootprint.core.whole_files import sync_folder, write_durably
from agentfootprint.frameworks.slim_rules import CannotSlimError
from agentfootprint.shrink.holders.one_file import Stamp, is_being_written
from agentfootprint.shrink.holders.placing import PARTIAL, Access, partial_beside, private
from agentfootprint.shrink.removal import CHANGED

OUTGOING = ".agentfootprint.old.tmp"
"""What a file or a folder is called for the moment in which it goes."""


def swap(
    path: Path, stamp: Stamp, size: int, content: Iterable[bytes], approve: Callable[[Path], None]
) -> None:
    """Give a file new content of a known size, with its owner, mode and times as they are.

    Args:
        approve: Is given the finished new file, and raises if it must not take the old one's place.
    """
    with partial_beside(path) as new:
        _remove(path.with_name(OUTGOING))
        if (free := shutil.disk_usage(path.parent).free) < size:
            raise FootprintError(
                f"it needs {format_bytes(size)} free, and the disk has {format_bytes(free)}"
            )
        with open(new, "xb", opener=private) as file:
            file.writelines(content)
            write_durably(file, b"")
        approve(new)
        _make_alike(path, stamp.status, new)
        _replace(path, stamp, new)
    sync_folder(path.parent)


def _make_alike(path: Path, status: os.stat_result, new: Path) -> None:
    if sys.platform != "win32" and new.stat().st_gid != status.st_gid:
        os.chown(new, -1, status.st_gid)
    Access.of(status).give_to(new)
    shutil.copystat(path, new)  # For extended attributes, which hold access lists.
    os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))


def _replace(path: Path, stamp: Stamp, new: Path) -> None:
    """No lock keeps a tool out. So the old file keeps a name until it is seen to be unused."""
    old = path.with_name(OUTGOING)
    if Stamp(path.lstat()) != stamp or is_being_written(path):
        raise CannotSlimError(CHANGED)
    with suppress(OSError):  # Some file systems have no links.
        os.link(path, old)
    try:
        new.replace(path)
        if old.exists() and (is_being_written(old) or _was_written(old, stamp.status)):
            old.replace(path)
            raise CannotSlimError(CHANGED)
    finally:
        old.unlink(missing_ok=True)


def _was_written(path: Path, then: os.stat_result) -> bool:
    """A stamp cannot tell this, since a new link changes a file's ctime too."""
    now = path.lstat()
    return (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns)


def other_names(path: Path, status: os.stat_result) -> int:
    """How many more hard links a file has, besides one that a killed swap has left."""
    old = path.with_name(OUTGOING)
    return status.st_nlink - 1 - (old.exists() and old.samefile(path))


def delete_folder(folder: Path) -> None:
    old = folder.with_name(OUTGOING)
    with partial_beside(folder):
        _remove(old)
        shutil.rmtree(folder.rename(old))


def is_debris(path: Path) -> bool:
    """Whether a file is one that only a killed run leaves behind."""
    return path.name.startswith(PARTIAL) or OUTGOING in (path.name, path.parent.name)


def clear_debris(path: Path) -> None:
    """It waits for a run that is at work in the same folder."""
    top = path.parent if path.parent.name == OUTGOING else path
    with partial_beside(top):
        _remove(top)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

"""An index file as a list of lines, and rewriting one while its tool may append to it."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from agentfootprint.archive.storage.paths import shown
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.whole_files import sync_folder, write_durably
from agentfootprint.shrink.holders.placing import Access, has_writer, partial_beside, private

_ATTEMPTS = 5
_PATIENCE_SECONDS = 10
_MOMENT_SECONDS = 0.05


class Index(Struct):
    """The lines of a JSON Lines file without their ends, or the members of a JSON array."""

    lines: list[bytes]
    opening: bytes = b""
    """For an array, all that comes before its first member."""
    closing: bytes = b"\n"

    @classmethod
    def parse(cls, path: Path, data: bytes) -> "Index":
        if path.suffix != ".json":
            *lines, unfinished = data.split(b"\n")
            return cls([*lines, unfinished], closing=b"") if unfinished else cls(lines)
        try:
            lines = list(map(bytes, msgspec.json.decode(data or b"[]", type=list[msgspec.Raw])))
        except (msgspec.DecodeError, RecursionError) as error:
            raise FootprintError(f"{shown(path)} is not a JSON array: {error}.") from None
        if not lines:
            return cls([], b"[", b"]")
        start = data.index(lines[0], data.index(b"[") + 1)
        end = data.rindex(lines[-1], 0, data.rindex(b"]")) + len(lines[-1])
        return cls(lines, data[:start], data[end:])

    @property
    def separator(self) -> bytes:
        return b"," + self.opening.partition(b"[")[2] if self.opening else b"\n"

    def encode(self) -> bytes:
        if not self.lines:
            return b"[]" if self.opening else b""
        return self.opening + self.separator.join(self.lines) + self.closing


def rewrite(path: Path, edit: Callable[[Index], Index]) -> None:
    """Replace the file in one step with an edit of it, keeping its permissions, owner and time.

    `edit` is called again if the tool rewrites the file meanwhile.
    """
    with partial_beside(path) as unfinished:
        for _ in range(_ATTEMPTS):
            if _try_rewrite(path, unfinished, edit):
                return
            unfinished.unlink()
    raise FootprintError(f"{shown(path)} keeps changing, so it was left as it is.")


def _try_rewrite(path: Path, unfinished: Path, edit: Callable[[Index], Index]) -> bool:
    with path.open("rb") as old:
        status = os.fstat(old.fileno())
        data = old.read()
        index = Index.parse(path, data)
        if (edited := edit(index)).lines == index.lines:
            return True
        with open(unfinished, "xb", opener=private) as new:
            _keep_owner(unfinished, status)
            write_durably(new, edited.encode())
        Access.of(status).give_to(unfinished)
        os.utime(unfinished, ns=(status.st_atime_ns, status.st_mtime_ns))
        old.seek(0)
        if old.read(len(data)) != data or not os.path.samestat(status, path.stat()):
            return False
        if appended := old.read():
            if index.opening:
                return False
            _append(unfinished, appended)
        if sys.platform == "win32":  # It refuses to replace a file that anyone has open.
            old.close()
        unfinished.replace(path)
        if not old.closed and not index.opening:
            _carry_over(old, path)
    sync_folder(path.parent)
    return True


def _keep_owner(unfinished: Path, status: os.stat_result) -> None:
    """Raises for one who may not, since the tool could lose the use of its own file."""
    if sys.platform != "win32":
        now = unfinished.stat()
        if (now.st_uid, now.st_gid) != (status.st_uid, status.st_gid):
            os.chown(unfinished, status.st_uid, status.st_gid)


def _carry_over(old: IO[bytes], path: Path) -> None:
    """Copy what is still appended to the replaced file, by writers that had opened it before."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        has_writers = _is_open_elsewhere(old)
        if appended := old.read():
            _append(path, appended)
        if not has_writers:
            return
        if time.monotonic() > deadline:
            raise FootprintError(
                f"A process opened {shown(path)} as it was rewritten. Restart that process, or "
                "what it adds to the file from now on is lost."
            )
        time.sleep(0.02)


def _is_open_elsewhere(file: IO[bytes]) -> bool:
    """Whether anyone can still write to a file that has lost its name."""
    if has_writer(file):
        return True
    # A writer may have looked up the name and not yet opened the file. Other systems cannot tell.
    time.sleep(_MOMENT_SECONDS)
    return False


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        write_durably(file, data)

"""One file of a store: whether it has changed, what to keep of it, and making it again."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from agentfootprint.core.whole_files import appearing_whole, sync_folder, write_durably
from agentfootprint.shrink.holders.placing import (
    Access,
    has_writer,
    partial_beside,
    private,
)
from agentfootprint.shrink.store import Store

_BLOCK = 1 << 20


class Description(Struct):
    """A piece is a file's bytes, or the target of a link."""

    is_link: bool
    mtime_ns: int
    access: Access
    folders: list[Access]
    """Those that hold it, from the innermost to the store's root."""


@dataclass(eq=False)
class Stamp:
    """A file's status, which compares equal until something writes to the file."""

    status: os.stat_result

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stamp):
            return NotImplemented
        fields = ["st_ino", "st_mode", "st_size", "st_mtime_ns"]
        # A program can set mtime back, but not ctime. Removing another link changes that too.
        if self.status.st_nlink == other.status.st_nlink == 1:
            fields.append("st_ctime_ns")
        return all(getattr(self.status, name) == getattr(other.status, name) for name in fields)

    __hash__ = None  # type: ignore[assignment]


def is_being_written(path: Path) -> bool:
    """The list of open files may be seconds old, and lacks other users' and containers' files."""
    with suppress(OSError):
        if not path.is_symlink():
            with path.open("rb") as file:
                return has_writer(file)
    return False


def content_of(path: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError):  # Its stamp no longer holds, so the session will be left.
        if path.is_symlink():
            yield os.fsencode(os.readlink(path))  # noqa: PTH115 - `Path` would tidy the target
        else:
            with path.open("rb") as file:
                yield from iter(partial(file.read, _BLOCK), b"")


def digest_of(blocks: Iterable[bytes]) -> bytes:
    digest = sha256()
    for block in blocks:
        digest.update(block)
    return digest.digest()


def describe(store: Store, path: Path, status: os.stat_result) -> dict[str, Any]:
    """A file's `Description`, as JSON."""
    above = path.parents[: len(path.relative_to(store.root).parts)]
    folders = [Access.of(folder.stat()) for folder in above]
    is_link = stat.S_ISLNK(status.st_mode)
    return dict(
        msgspec.to_builtins(Description(is_link, status.st_mtime_ns, Access.of(status), folders))
    )


def create(path: Path, description: Description, content: Iterable[bytes]) -> None:
    """Make a file that is missing, as it was. It appears whole or not at all."""
    _make_folders(path, description.folders)
    with partial_beside(path) as unfinished:
        if description.is_link:
            path.symlink_to(os.fsdecode(b"".join(content)))
            _finish(path, description)
        else:
            with appearing_whole(path, unfinished, overwrite=False):
                with open(unfinished, "xb", opener=private) as file:
                    file.writelines(content)
                    write_durably(file, b"")
                _finish(unfinished, description)
    sync_folder(path.parent)


def _finish(path: Path, description: Description) -> None:
    description.access.give_to(path)
    if not description.is_link or os.utime in os.supports_follow_symlinks:
        times = (description.mtime_ns, description.mtime_ns)
        os.utime(path, ns=times, follow_symlinks=not description.is_link)


def _make_folders(path: Path, accesses: list[Access]) -> None:
    """Make the folders that lead to a path, with the permissions that they had."""
    for depth, folder in reversed(list(enumerate(path.parents))):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            if depth < len(accesses):
                accesses[depth].give_to(folder)
            sync_folder(folder.parent)

"""Where a repository's objects live."""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.sources.buckets import bucket_errors, is_bucket_url, open_bucket
from agentfootprint.sources.windows import patiently

TEMPORARY = "tmp"


class Backend(Protocol):
    location: str

    def put(self, name: str, data: bytes) -> None:
        """Durably, and whole or not at all. Raises FileExistsError rather than overwrite."""

    def get(self, name: str, length: int | None = None) -> bytes:
        """The object, or its first `length` bytes. Raises FileNotFoundError."""

    def list(self, folder: str) -> dict[str, int]:
        """The names and sizes of what lies directly in a folder; "" is the root."""

    def delete(self, name: str) -> None:
        """It is no error if it is gone already."""


def is_own(name: str) -> bool:
    """Whether it is named by a random id. macOS, for one, leaves files of its own in folders."""
    return bool(re.fullmatch(r"\w+/[0-9a-f]{16}", name))


def list_own(backend: Backend, folder: str) -> dict[str, int]:
    return {name: size for name, size in backend.list(folder).items() if is_own(name)}


def open_backend(location: str) -> Backend:
    if is_bucket_url(location):
        return BucketBackend(location)
    if "://" in location:
        raise UsageError("A repository is a folder, or an s3://, az:// or gs:// address.")
    if (folder := Path(location).expanduser()).is_file():
        raise UsageError(
            f"{location} is a file, not an archive. The repository is the first argument."
        )
    return LocalBackend(folder)


class LocalBackend:
    def __init__(self, root: Path) -> None:
        self.root, self.location = root.absolute(), str(root)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, FileExistsError):
            raise
        except OSError as error:
            raise FootprintError(f"Cannot use {self.location}: {error.strerror}.") from None

    def put(self, name: str, data: bytes) -> None:
        with self._errors():
            self._put(name, data)

    def _put(self, name: str, data: bytes) -> None:
        final, temporary = self.root / name, self.root / TEMPORARY / secrets.token_hex(8)
        for folder in (self.root, temporary.parent, final.parent):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds conversations.
                _sync_folder(folder.parent)
        try:
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                _sync(file.fileno())
            try:
                os.link(temporary, final)  # Unlike a rename, it never overwrites.
            except OSError:
                if final.exists():
                    raise FileExistsError(name) from None
                temporary.rename(final)  # Some file systems have no links.
        finally:
            with suppress(OSError):  # Windows refuses while it is read. A prune will take it.
                temporary.unlink()
        _sync_folder(final.parent)

    def get(self, name: str, length: int | None = None) -> bytes:
        with self._errors(), patiently(lambda: (self.root / name).open("rb")) as file:
            return file.read(length)

    def list(self, folder: str) -> dict[str, int]:
        found = {}
        with self._errors(), suppress(FileNotFoundError):
            for path in (self.root / folder).iterdir():
                with suppress(FileNotFoundError):
                    found[path.relative_to(self.root).as_posix()] = patiently(path.stat).st_size
        return found

    def delete(self, name: str) -> None:
        with self._errors():
            patiently(lambda: (self.root / name).unlink(missing_ok=True))
            _sync_folder((self.root / name).parent)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the bytes in the drive's cache.
        import fcntl

        with suppress(OSError):  # Network disks lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


class BucketBackend:
    def __init__(self, url: str) -> None:
        self.location, self._store = url, open_bucket(url)

    def put(self, name: str, data: bytes) -> None:
        with bucket_errors(self.location):
            self._store.put(name, data, mode="create")

    def get(self, name: str, length: int | None = None) -> bytes:
        with bucket_errors(self.location):
            if length is None:
                return bytes(self._store.get(name).bytes())
            return bytes(self._store.get_range(name, start=0, length=length))

    def list(self, folder: str) -> dict[str, int]:
        with bucket_errors(self.location):
            listing = self._store.list_with_delimiter(folder or None)
        objects = {item["path"]: item["size"] for item in listing["objects"]}
        return objects | dict.fromkeys(listing["common_prefixes"], 0)

    def delete(self, name: str) -> None:
        with bucket_errors(self.location), suppress(FileNotFoundError):
            self._store.delete(name)

"""Where a repository's objects live."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from agentfootprint.core.errors import UsageError
from agentfootprint.sources.buckets import bucket_errors, is_bucket_url, open_bucket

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


def open_backend(location: str) -> Backend:
    if is_bucket_url(location):
        return BucketBackend(location)
    if "://" in location:
        raise UsageError("A repository is a folder, or an s3://, az:// or gs:// address.")
    return LocalBackend(Path(location).expanduser())


class LocalBackend:
    def __init__(self, root: Path) -> None:
        self.root, self.location = root.absolute(), str(root)

    def put(self, name: str, data: bytes) -> None:
        final, temporary = self.root / name, self.root / TEMPORARY / secrets.token_hex(8)
        for folder in (self.root, temporary.parent, final.parent):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds conversations.
                _sync_folder(folder.parent)
        try:
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            try:
                os.link(temporary, final)  # Unlike a rename, it never overwrites.
            except OSError:
                if final.exists():
                    raise FileExistsError(name) from None
                temporary.rename(final)  # Some file systems have no links.
        finally:
            temporary.unlink(missing_ok=True)
        _sync_folder(final.parent)

    def get(self, name: str, length: int | None = None) -> bytes:
        with (self.root / name).open("rb") as file:
            return file.read(length)

    def list(self, folder: str) -> dict[str, int]:
        found = {}
        with suppress(FileNotFoundError):
            for path in (self.root / folder).iterdir():
                with suppress(FileNotFoundError):
                    found[path.relative_to(self.root).as_posix()] = path.stat().st_size
        return found

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)
        _sync_folder((self.root / name).parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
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

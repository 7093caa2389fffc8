"""Where a repository's objects live."""

import errno
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.executors import background
from agentfootprint.core.operands import Kind, Operand, parse_operand
from agentfootprint.core.waiting import Wait
from agentfootprint.core.whole_files import appearing_whole, sync_folder, write_durably
from agentfootprint.sources.buckets.connect import bucket_errors, open_bucket
from agentfootprint.sources.files.windows import retry_while_in_use

T = TypeVar("T")

TEMPORARY = "tmp"
_LISTING_SECONDS = 600


class NoRoomError(FootprintError):
    """The disk that holds the repository is full, or its user's quota is."""


class Backend(Protocol):
    """A place that holds named objects, each written once and never changed."""

    location: str

    def put(self, name: str, data: bytes) -> None:
        """Store an object durably, whole or not at all. Raises FileExistsError if it exists."""

    def get(self, name: str, length: int | None = None) -> bytes:
        """The object, or its first `length` bytes. Raises FileNotFoundError."""

    def list(self, folder: str) -> dict[str, int]:
        """The names and sizes of what lies directly in a folder; "" is the root."""

    def delete(self, name: str) -> None:
        """Delete an object. It is no error if it is gone already."""


def is_own(name: str) -> bool:
    """Whether an object is named by one of our random ids. macOS, for one, adds its own files."""
    return bool(re.fullmatch(r"\w+/[0-9a-f]{16}", name))


def list_own(backend: Backend, folder: str) -> dict[str, int]:
    """The names and sizes of the objects in a folder that `is_own` accepts."""
    return {name: size for name, size in backend.list(folder).items() if is_own(name)}


def open_backend(location: str) -> Backend:
    """The backend for a folder's path or an object store's address."""
    operand = parse_operand(location)
    if operand.kind is Kind.BUCKET:
        return BucketBackend(operand)
    if operand.is_address:
        raise UsageError(
            f"A repository is a folder, or {Kind.BUCKET.value}, "
            f"but {operand} is {operand.kind.value}."
        )
    if (folder := Path(location).expanduser()).is_file():
        raise UsageError(f"{location} is a file, not an archive. `archive` commands take it first.")
    return LocalBackend(folder)


class LocalBackend:
    """A repository in a folder."""

    def __init__(self, root: Path) -> None:
        self.root, self.location = root.absolute(), str(root)

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        """Turn the system's errors into ours, except the two that `Backend` promises."""
        try:
            yield
        except (FileNotFoundError, FileExistsError):
            raise
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise NoRoomError(f"Cannot use {self.location}: {error.strerror}.") from None
            message = f"Cannot use {self.location}: {error.strerror}"
            raise FootprintError(f"{message} ({name})." if name else f"{message}.") from None

    def put(self, name: str, data: bytes) -> None:
        with self._errors(name):
            self._put(name, data)

    def _put(self, name: str, data: bytes) -> None:
        """Write the bytes under a temporary name, and give them their real one afterwards.

        They reach the disk before they get the name, so a crash never leaves a partial object. The
        folder is synced last, so that the name too survives a crash.
        """
        final, temporary = self.root / name, self.root / TEMPORARY / secrets.token_hex(8)
        for folder in (self.root, temporary.parent, final.parent):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds conversations.
                sync_folder(folder.parent)
        try:
            with appearing_whole(final, temporary, overwrite=False), temporary.open("xb") as file:
                write_durably(file, data)
        except FileExistsError:
            raise _exists(self.location, name) from None
        sync_folder(final.parent)

    def get(self, name: str, length: int | None = None) -> bytes:
        with self._errors(name), retry_while_in_use(lambda: (self.root / name).open("rb")) as file:
            return file.read(length)

    def list(self, folder: str) -> dict[str, int]:
        found = {}
        with self._errors(folder), suppress(FileNotFoundError):
            for path in (self.root / folder).iterdir():
                with suppress(FileNotFoundError):
                    found[path.relative_to(self.root).as_posix()] = retry_while_in_use(
                        path.stat
                    ).st_size
        return found

    def delete(self, name: str) -> None:
        with self._errors(name):
            retry_while_in_use(lambda: (self.root / name).unlink(missing_ok=True))
            sync_folder((self.root / name).parent)


def _exists(location: str, name: str) -> FileExistsError:
    return FileExistsError(f"Cannot write {name} in {location}: it exists, with other content.")


class BucketBackend:
    """A repository under a prefix in an object store."""

    def __init__(self, url: Operand) -> None:
        self.location, self._store = str(url), open_bucket(url.reveal())

    def _request(self, name: str, call: Callable[[], T], limit: Wait | None = None) -> T:
        """Make a request on another thread, since the client does not notice Ctrl-C."""
        try:
            with bucket_errors(self.location):
                return background.run(call, limit)
        except FileNotFoundError:  # The client's own message is pages long.
            cause = f"the server has no {name}, or no such bucket"
            raise FileNotFoundError(f"Cannot use {self.location}: {cause}.") from None

    def put(self, name: str, data: bytes) -> None:
        try:
            self._request(name, lambda: self._store.put(name, data, mode="create"))
        except FileExistsError:
            # If the answer to a write is lost, the client's retry meets the object that it wrote.
            if self._get_after_conflict(name) != data:
                raise _exists(self.location, name) from None

    def _get_after_conflict(self, name: str) -> bytes:
        try:
            return self.get(name)
        except FileNotFoundError:
            raise FootprintError(
                f"Cannot write {name} in {self.location}: the server reported a conflicting "
                "write, yet has no such object. Run the command again."
            ) from None

    def get(self, name: str, length: int | None = None) -> bytes:
        if length is None:
            return bytes(self._request(name, lambda: self._store.get(name).bytes()))
        get_start = partial(self._store.get_range, name, start=0, length=length)
        return bytes(self._request(name, get_start))

    def list(self, folder: str) -> dict[str, int]:
        # Every command begins with a listing, so this is where a silent server shows.
        limit = Wait(f"{self.location} to answer", _LISTING_SECONDS)
        request = partial(self._store.list_with_delimiter, folder or None)
        listing = self._request(folder or "such prefix", request, limit)
        objects = {item["path"]: item["size"] for item in listing["objects"]}
        return objects | dict.fromkeys(listing["common_prefixes"], 0)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._request(name, lambda: self._store.delete(name))

"""A repository: its configuration, its key and its snapshots."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from blake3 import blake3

from agentfootprint.archive.format.compression import compress, decompress
from agentfootprint.archive.format.sealing import Seal, WrappedKey
from agentfootprint.archive.format.snapshot import Snapshot, SnapshotHead
from agentfootprint.archive.storage.backends import (
    TEMPORARY,
    Backend,
    is_own,
    list_own,
    open_backend,
)
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.operands import Kind, StrPath, is_address, parse_operand

VERSION = 1
_FORMAT = "agentfootprint-archive"
_FOLDERS = {"packs", "snapshots", "leases", "damaged"}
_CLUTTER = {"lost+found", ".DS_Store", "Thumbs.db", "desktop.ini"}
_SHORTEST_PREFIX = 4  # Or `forget REPO 7`, meant as a count, could drop an only copy.
_LARGEST_LISTING = 1 << 32
_LISTING_LEVEL = 12

_Shape = TypeVar("_Shape", Snapshot, SnapshotHead)


class PasswordError(FootprintError):
    """The password is missing or wrong, or the repository takes none."""


class _Versioned(msgspec.Struct):
    """What the config of every format version has, so that a newer one can be refused clearly."""

    format: str
    version: int


class _Config(_Versioned):
    key: WrappedKey | None


class Repository:
    """An open archive: its backend, and the seal that its objects are stored under."""

    def __init__(self, backend: Backend, seal: Seal) -> None:
        self.backend, self.seal = backend, seal

    @classmethod
    def open(
        cls,
        backend: Backend,
        password: str | None,
        ask: Callable[[], str] | None = None,
        *,
        create: bool = False,
    ) -> "Repository":
        """Open a repository, or with `create` make one. `ask` supplies a missing password."""
        if password == "":
            raise UsageError("The password is empty.")
        key = _load_config(backend, password, create).key
        if key is None:
            # Otherwise whoever swapped the config for a plain one would be sent unencrypted data.
            if password is not None:
                raise PasswordError(
                    f"{backend.location} is not encrypted, yet a password was given."
                )
            return cls(backend, Seal())
        if password is None:
            if ask is None:
                raise PasswordError(
                    f"{backend.location} is encrypted. Give its password with --password-file "
                    "or AGENTFOOTPRINT_PASSWORD."
                )
            password = ask()
        try:
            return cls(backend, key.unwrap(password))
        except DamageError:  # The config's own checksum has ruled damage out.
            raise PasswordError(f"Wrong password for {backend.location}.") from None

    def read(self, name: str, length: int | None = None) -> bytes:
        """An object, or its first `length` bytes. One that is missing counts as damage."""
        try:
            return self.backend.get(name, length)
        except FileNotFoundError:
            raise DamageError(f"{name} is missing") from None

    def snapshot_ids(self) -> list[str]:
        return sorted(name.partition("/")[2] for name in list_own(self.backend, "snapshots"))

    def load(self, snapshot_id: str) -> Snapshot:
        """Read and check a snapshot."""
        return self._decode(snapshot_id, Snapshot)

    def head(self, snapshot_id: str) -> SnapshotHead:
        """Read and check a snapshot, without building its entries."""
        return self._decode(snapshot_id, SnapshotHead)

    def _decode(self, snapshot_id: str, shape: type[_Shape]) -> _Shape:
        name = f"snapshots/{snapshot_id}"
        data = self.seal.open(name, self.read(name))
        size = min(int.from_bytes(data[:8], "little"), _LARGEST_LISTING)
        try:
            return msgspec.msgpack.decode(decompress(data[8:], size, name), type=shape)
        except msgspec.DecodeError:
            raise DamageError(f"{name} is damaged") from None

    def commit(self, snapshot: Snapshot) -> str:
        """Store a snapshot, and return its new id. Its chunks must be durable already."""
        snapshot_id, listing = secrets.token_hex(8), msgspec.msgpack.encode(snapshot)
        name = f"snapshots/{snapshot_id}"
        data = len(listing).to_bytes(8, "little") + compress(listing, _LISTING_LEVEL)
        self.backend.put(name, self.seal.seal(name, data))
        return snapshot_id

    def resolve(self, wanted: str) -> str:
        """The id of the snapshot that a user means by `latest`, an id, or the start of one."""
        ids = self.snapshot_ids()
        if wanted == "latest" and ids:
            try:
                return max(ids, key=lambda found: self.head(found).time_ns)
            except DamageError as error:
                raise DamageError(f"{error}, so the latest is not known. Name an id.") from None
        if is_address(wanted):
            raise UsageError(f"{mask_secrets(wanted)} is an address, not a snapshot's id.")
        if len(wanted) < _SHORTEST_PREFIX:
            raise UsageError(
                f"{wanted!r} is too short for a snapshot. Give at least {_SHORTEST_PREFIX} "
                "characters of its id."
            )
        matching = [found for found in ids if found.startswith(wanted.lower())]
        matching = matching or [found for found in ids if self._was_once(found, wanted.lower())]
        if len(matching) != 1:
            problem = "Several snapshots match" if matching else "No snapshot matches"
            raise UsageError(f"{problem} {wanted!r}. `agentfootprint archive list` shows them.")
        return matching[0]

    def _was_once(self, snapshot_id: str, prefix: str) -> bool:
        """Whether a snapshot had an id with this start before it was rewritten."""
        try:
            return any(old.startswith(prefix) for old in self.head(snapshot_id).replaces)
        except DamageError:
            return False

    def size(self) -> int:
        """The bytes that the repository takes, apart from leases and temporary files."""
        folders = (self.backend.list(folder) for folder in ("packs", "snapshots", "damaged"))
        return len(self.read("config")) + sum(sum(sizes.values()) for sizes in folders)


def is_repository(backend: Backend) -> bool:
    """Whether a repository is there. False if the place is free, and an error if it is neither."""
    present = set(backend.list("")) - _CLUTTER
    if "config" in present and (present & _FOLDERS or present <= {"config", TEMPORARY}):
        return True
    if TEMPORARY in present and all(map(is_own, backend.list(TEMPORARY))):
        present.remove(TEMPORARY)  # Another writer is creating it, or died in the attempt.
    if present & {"packs", "snapshots"} and present <= _FOLDERS:
        raise DamageError(f"{backend.location} has lost its config file.")
    if present:
        raise UsageError(
            f"{backend.location} is neither an archive nor empty. "
            "`archive` commands take the repository first."
        )
    return False


def is_archive(store: StrPath) -> bool:
    """Whether a store of any kind is a repository. Only its config is read, with no password."""
    kind = parse_operand(store).kind
    is_candidate = kind is Kind.BUCKET or (
        kind is Kind.PATH and os.path.isfile(Path(store, "config").expanduser())  # noqa: PTH113
    )
    # Whoever goes on to read it as another kind of store reports what is wrong with it.
    with suppress(OSError, FootprintError):
        return is_candidate and _FORMAT.encode() in open_backend(os.fspath(store)).get("config", 64)
    return False


def _load_config(backend: Backend, password: str | None, create: bool) -> _Config:
    """Read the config, after writing it if the repository is to be created."""
    if not is_repository(backend):
        if not create:
            raise UsageError(f"There is no archive at {backend.location}.")
        key = None if password is None else WrappedKey.new(password)
        line = msgspec.json.encode(_Config(_FORMAT, VERSION, key))
        with suppress(FileExistsError):  # Another writer was first: use its key.
            backend.put("config", line + b"\n" + blake3(line).hexdigest().encode())
    line, _, checksum = backend.get("config", 4096).partition(b"\n")
    try:
        if checksum != blake3(line).hexdigest().encode():
            raise msgspec.DecodeError("its checksum does not match")
        if (version := msgspec.json.decode(line, type=_Versioned).version) != VERSION:
            raise FootprintError(
                f"{backend.location} has format version {version}, and this release reads only "
                f"version {VERSION}. Upgrade AgentFootprint."
            )
        return msgspec.json.decode(line, type=_Config)
    except msgspec.DecodeError as error:
        raise DamageError(f"The config of {backend.location} is damaged: {error}.") from None

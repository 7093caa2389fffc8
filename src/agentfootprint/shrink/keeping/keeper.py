"""Writing sessions into a new snapshot, and reading it back before anything is removed."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Self

from blake3 import blake3

from agentfootprint.archive.api import Archive, repository_of
from agentfootprint.archive.format.snapshot import SnapshotEntry
from agentfootprint.archive.streams import StreamedSnapshot
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.core.units import format_bytes
from agentfootprint.shrink.keeping.kept import Kept, packs_of, source_of, without_password
from agentfootprint.shrink.keeping.manifest import (
    MANIFEST_PATH,
    ROOT,
    KeptSession,
    Manifest,
    Piece,
    encode_manifest,
)
from agentfootprint.shrink.results import cause_of

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]+")
_LONGEST_LABEL = 80


class Keeper:
    """Makes one snapshot of the sessions that a command is about to remove from a store.

    In a `with` block: `write` each piece of a session, `add` the session, and at last `commit`.
    The archive is created if need be. Pieces of a session that is never added are left out.
    """

    def __init__(self, archive: Archive, command: str, store: str) -> None:
        self._repository = repository_of(archive, create=True)
        self._snapshot = StreamedSnapshot(self._repository)
        self._manifest = Manifest(command, without_password(store), [])
        self._written: dict[str, SnapshotEntry] = {}
        self._folders: dict[str, str] = {}
        """The folder of each session's pieces, by its id."""

    def __enter__(self) -> Self:
        self._snapshot.__enter__()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._snapshot.__exit__(kind, error, trace)

    @property
    def stored_bytes(self) -> int:
        """What the archive's packs grew by, once the snapshot is committed."""
        return self._snapshot.stored_bytes

    @property
    def warnings(self) -> list[str]:
        """The damage that was met in older packs, once the snapshot is committed."""
        return self._snapshot.warnings

    def write(
        self,
        session_id: str,
        holder: str,
        name: str,
        description: dict[str, Any],
        stream: Iterable[bytes],
    ) -> Piece:
        """Store one piece. If the stream raises, the keeper can still be used for others."""
        folder = self._folders.setdefault(session_id, _numbered(len(self._folders), session_id))
        path = f"{ROOT}/{folder}/{_numbered(len(self._written), name.rpartition('/')[2])}"
        return self.write_at(path, holder, name, description, stream)

    def write_at(
        self,
        path: str,
        holder: str,
        name: str,
        description: dict[str, Any],
        stream: Iterable[bytes],
    ) -> Piece:
        """`write`, for a piece whose path in the snapshot the caller chooses."""
        digest = blake3()

        def hashed() -> Iterator[bytes]:
            for block in stream:
                digest.update(block)
                yield block

        entry = self._written[path] = self._snapshot.write(path.encode(), hashed())
        return Piece(holder, name, description, path, entry.size, digest.hexdigest())

    def add(self, session: KeptSession) -> None:
        """List a session whose pieces have all been written."""
        self._manifest.sessions.append(session)

    def commit(self) -> Kept:
        """Write the snapshot, and read every byte of it back. Only then may its sessions go."""
        manifest, digest = self._manifest, _digest_of(self._manifest)
        files = [self._snapshot.write(MANIFEST_PATH.encode(), encode_manifest(manifest))]
        files += (self._written[piece.entry] for each in manifest.sessions for piece in each.pieces)
        snapshot_id = self._snapshot.commit(files, manifest.command, source_of(manifest.store))
        # What is read back takes the place of these, so memory never holds both.
        for written in (files, manifest.sessions, self._written, self._folders):
            written.clear()
        try:
            return self._read_back(snapshot_id, digest)
        except DamageError as error:
            # Its sessions stay in the store, and a restore must not prefer this copy of them.
            self._repository.backend.delete(f"snapshots/{snapshot_id}")
            raise FootprintError(
                f"The archive did not give back what was written, so nothing was removed. {error}"
            ) from None

    def _read_back(self, snapshot_id: str, manifest_digest: bytes) -> Kept:
        """Read the snapshot from the backend, with nothing that the writer held."""
        packs = packs_of(self._repository)
        kept = Kept(self._repository, snapshot_id, packs)
        if _digest_of(Manifest(kept.command, kept.store, kept.sessions)) != manifest_digest:
            raise DamageError(f"The manifest of snapshot {snapshot_id} has changed.")
        for session in kept.sessions:
            for piece in session.pieces:
                deque(kept.read(piece), maxlen=0)
        packs.empty_cache()
        return kept


@contextmanager
def archiving(most_bytes: int) -> Iterator[None]:
    """The step before a store is changed. If it fails, the error says that nothing was."""
    try:
        yield
    except (OSError, FootprintError) as error:
        if isinstance(error, FootprintError) and type(error) is not FootprintError:
            raise  # A wrong password or place has a message and an exit code of its own.
        raise FootprintError(
            f"{cause_of(error)}. Nothing was removed. "
            f"The archive needs room for up to {format_bytes(most_bytes)}."
        ) from error


def _digest_of(manifest: Manifest) -> bytes:
    digest = blake3()
    for line in encode_manifest(manifest):
        digest.update(line)
    return digest.digest()


def _numbered(index: int, label: str) -> str:
    """A name that every system can give a file. Its number makes it unique."""
    return f"{index + 1:05}-{_UNSAFE.sub('_', label)[-_LONGEST_LABEL:]}".rstrip(".")

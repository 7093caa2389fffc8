"""Finding the snapshots that prunes made, and reading their sessions' pieces."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from blake3 import blake3

from agentfootprint.archive.api import Archive, exists, repository_of
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.chunks.segments import read_file
from agentfootprint.archive.format.snapshot import Snapshot, SnapshotEntry
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.archive.tree import open_entry
from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.operands import is_address
from agentfootprint.core.text import valid_text
from agentfootprint.shrink.keeping.manifest import MANIFEST_PATH, Piece, decode_manifest

_CACHE_BYTES = 40 << 20
_SOURCE_PREFIX = b"sessions of "


class Kept:
    """A snapshot of removed sessions: its manifest, and the means to read each piece.

    Several can share `packs`, and so one cache.
    """

    def __init__(self, repository: Repository, snapshot_id: str, packs: Packs) -> None:
        snapshot = repository.load(snapshot_id)
        if not snapshot.made_by:
            raise UsageError(
                f"Snapshot {snapshot_id} holds files, not pruned sessions. "
                "`agentfootprint archive restore` gives those back."
            )
        self.id = snapshot_id
        self.time = snapshot.time_ns / 1e9
        """When it was made, in seconds since 1970."""
        self._repository, self._packs = repository, packs
        try:
            with open_entry(packs, self._entry(MANIFEST_PATH, _files_of(snapshot))) as lines:
                manifest = decode_manifest(lines, snapshot_id)
        except OSError as error:
            raise self._damage("the manifest", error.strerror) from None
        self.command, self.store = manifest.command, manifest.store
        self.sessions = manifest.sessions

    def read(self, piece: Piece) -> Iterator[bytes]:
        """A piece's bytes. Each block is checked before it is given, and the whole at the end."""
        entry, digest = self._entry(piece.entry, self._files), blake3()
        try:
            for block in read_file(self._packs, entry):
                digest.update(block)
                yield block
        except DamageError as error:
            raise self._damage(piece.entry, error) from None
        if (entry.size, digest.hexdigest()) != (piece.bytes, piece.digest):
            raise self._damage(piece.entry, "it is not what the manifest describes")

    def open(self, piece: Piece) -> BinaryIO:
        """A piece as a seekable file. Damage shows as an OSError."""
        return open_entry(self._packs, self._entry(piece.entry, self._files))

    @cached_property
    def _files(self) -> dict[bytes, SnapshotEntry]:
        """Held only once a piece is read, since most snapshots are opened for their manifest."""
        return _files_of(self._repository.load(self.id))

    def _entry(self, path: str, files: dict[bytes, SnapshotEntry]) -> SnapshotEntry:
        if (entry := files.get(path.encode(errors="replace"))) is None:
            raise self._damage(path, "it is not listed")
        return entry

    def _damage(self, what: str, cause: object) -> DamageError:
        return DamageError(
            f"Cannot read {valid_text(what)} in snapshot {self.id}: {cause}. "
            "Run `agentfootprint archive repair`."
        )


def _files_of(snapshot: Snapshot) -> dict[bytes, SnapshotEntry]:
    return {entry.path: entry for entry in snapshot.entries if entry.kind == "file"}


def packs_of(repository: Repository) -> Packs:
    """The packs as they are now, with a cache that suits the small ones that a prune writes."""
    return Packs(repository, _CACHE_BYTES)


def without_password(store: str) -> str:
    return mask_secrets(store) if is_address(store) else store


def source_of(store: str) -> bytes:
    """What a snapshot of a store's sessions gives as its source.

    It differs from the store's path, or `forget --keep-last` would take the snapshot for a newer
    copy of the whole store, and drop the real one.
    """
    return _SOURCE_PREFIX + without_password(store).encode(errors="surrogatepass")


def _overlaps(source: bytes, store: str) -> bool:
    """Whether a snapshot's source is this store, which may have been named by another path."""
    if is_address(store):
        return source == source_of(store)
    origin = Path(source.removeprefix(_SOURCE_PREFIX).decode(errors="surrogatepass"))
    return origin.is_relative_to(store) or Path(store).is_relative_to(origin)


def open_kept(archive: Archive, snapshot: str) -> Kept:
    """The snapshot that a user means by an id, the start of one, or `latest` for the last prune."""
    if snapshot == "latest" and (newest := next(find_kept(archive, made_by="prune"), None)):
        return newest
    repository = repository_of(archive)
    return Kept(repository, repository.resolve(snapshot), packs_of(repository))


def find_kept(
    archive: Archive,
    store: str | None = None,
    warnings: list[str] | None = None,
    made_by: str | None = None,
) -> Iterator[Kept]:
    """The snapshots of removed sessions, newest first. Each manifest is read when it is reached.

    No pack is read for an ordinary snapshot, or for another store's. An archive that has not been
    created yet has none.

    Args:
        store: Only those that were taken from this store, a part of it, or a folder above it.
        warnings: If given, a damaged snapshot is noted here and passed over. If not, it raises.
        made_by: Only those of this command. A slim's records are files and databases, not sessions.
    """
    if not exists(archive):
        return iter(())
    return kept_in(repository_of(archive), store, warnings, made_by)


def kept_in(
    repository: Repository,
    store: str | None,
    warnings: list[str] | None,
    made_by: str | None = None,
) -> Iterator[Kept]:
    """`find_kept`, for a repository that is open."""

    def pass_over(error: DamageError) -> None:
        if warnings is None:
            raise error
        warnings.append(str(error))

    times = {}
    for snapshot_id in repository.snapshot_ids():
        try:
            head = repository.head(snapshot_id)
        except DamageError as error:
            pass_over(DamageError(f"{error}, so what it holds is not known."))
            continue
        is_wanted = head.made_by and made_by in (None, head.made_by)
        if is_wanted and (store is None or any(_overlaps(each, store) for each in head.sources)):
            times[snapshot_id] = head.time_ns
    packs = packs_of(repository)
    for snapshot_id in sorted(times, key=times.__getitem__, reverse=True):
        try:
            kept = Kept(repository, snapshot_id, packs)
        except DamageError as error:
            pass_over(error)
        else:
            yield kept

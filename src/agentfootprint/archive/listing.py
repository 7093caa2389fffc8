"""Snapshots and their contents, as `list` and `ls` report them."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from agentfootprint.archive.format.snapshot import Snapshot, SnapshotEntry
from agentfootprint.archive.restoring.plan import choose
from agentfootprint.archive.results import Contents, EntryInfo, Listing, SnapshotInfo
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import DamageError
from agentfootprint.core.text import valid_text
from agentfootprint.sources.files.tree import StrPath

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def list_snapshots(repository: Repository) -> Listing:
    """Every snapshot, oldest first. One that is damaged gives a warning instead."""
    snapshots, warnings = [], []
    for snapshot_id in repository.snapshot_ids():
        try:
            snapshots.append(_describe_snapshot(snapshot_id, repository.load(snapshot_id)))
        except DamageError as error:
            warnings.append(f"{error}.")
    return Listing(
        snapshots=sorted(snapshots, key=lambda info: info.time),
        stored_bytes=repository.size(),
        encrypted=repository.seal.id_key is not None,
        warnings=warnings,
    )


def list_contents(repository: Repository, snapshot_id: str, paths: Sequence[StrPath]) -> Contents:
    """The entries of a snapshot that `paths` would restore, each folder before its contents."""
    everything = repository.load(snapshot_id).entries
    sizes = {entry.path: entry.size for entry in everything}
    chosen = sorted(choose(everything, paths), key=lambda entry: entry.path.split(b"/"))
    return Contents(snapshot_id, [_describe_entry(entry, sizes) for entry in chosen])


def _describe_snapshot(snapshot_id: str, snapshot: Snapshot) -> SnapshotInfo:
    return SnapshotInfo(
        id=snapshot_id,
        time=_as_datetime(snapshot.time_ns),
        host=snapshot.host,
        sources=list(map(valid_text, snapshot.sources)),
        files=sum(entry.kind in ("file", "hardlink") for entry in snapshot.entries),
        bytes=sum(entry.size for entry in snapshot.entries),
        only_copy=snapshot.sources_removed,
        logical_copies=[entry.name for entry in snapshot.entries if entry.capture == "logical"],
        partial=snapshot.is_partial,
        made_by=snapshot.made_by or "add",
    )


def _describe_entry(entry: SnapshotEntry, sizes: dict[bytes, int]) -> EntryInfo:
    return EntryInfo(
        path=entry.name,
        kind=entry.kind,
        bytes=sizes.get(entry.target, 0) if entry.kind == "hardlink" else entry.size,
        mode=entry.mode,
        modified=_as_datetime(entry.mtime_ns),
        target=valid_text(entry.target) or None,
        capture=entry.capture,
    )


def _as_datetime(time_ns: int) -> datetime:
    """The time in UTC. It is found by addition, since Windows refuses timestamps before 1970."""
    return _EPOCH + timedelta(microseconds=time_ns // 1000)

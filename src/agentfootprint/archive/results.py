"""What the archive's operations report. These fields are the JSON contract."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Result(Struct, kw_only=True):
    """What every operation's result has."""

    schema_version: int = 1


class Note(Struct, frozen=True):
    """A path, and why it was treated as it was."""

    path: str
    reason: str


class Added(Result):
    """The result of `add`."""

    dry_run: bool = False
    snapshot: str | None = None
    """None for a dry run, or where there was nothing to store."""
    files: int = 0
    bytes: int = 0
    stored_bytes: int = 0
    """What the repository's packs grew by."""
    logical_copies: list[str] = []
    left_out: list[Note] = []
    removed: list[str] = []
    removed_bytes: int = 0
    kept: list[Note] = []
    """Sources that were to be removed, and were not."""
    warnings: list[str] = []
    healed_chunks: int = 0
    """Chunks that older snapshots had lost, and that this one brought back."""


class SnapshotInfo(Struct):
    """One snapshot, as `list` describes it."""

    id: str
    time: datetime
    host: str
    sources: list[str]
    files: int
    bytes: int
    only_copy: bool
    """Whether the command that made it set out to remove its sources."""
    logical_copies: list[str]
    partial: bool = False
    """Whether it lacks files of its sources, or holds one that changed while it was read."""
    made_by: str = "add"
    """The command that made it. `prune` makes one of the sessions that it removes."""


class Listing(Result):
    """The result of `list`."""

    snapshots: list[SnapshotInfo]
    stored_bytes: int
    encrypted: bool
    warnings: list[str]


class EntryInfo(Struct):
    """One file, folder or link, as `ls` describes it."""

    path: str
    kind: Literal["file", "folder", "symlink", "hardlink"]
    bytes: int
    mode: int
    modified: datetime
    target: str | None
    """A symbolic link's text, or the path of the file that a hard link shares."""
    capture: Literal["exact", "logical", "changing"]


class Contents(Result):
    """The result of `ls`."""

    snapshot: str
    entries: list[EntryInfo]


class Restored(Result):
    """The result of `restore`."""

    snapshot: str
    ok: bool = False
    """Whether everything that was asked for is there."""
    files: int = 0
    bytes: int = 0
    logical_copies: list[str] = []
    damaged: list[Note] = []
    failed: list[Note] = []
    """What could not be written here, though the archive may hold it whole."""
    warnings: list[str] = []


class DamagedFile(Struct):
    """A file of a snapshot that cannot be restored, and why."""

    snapshot: str
    path: str
    reason: str


class Verified(Result):
    """The result of `verify`."""

    ok: bool
    snapshots: int
    files: int
    damaged_objects: list[str]
    damaged_files: list[DamagedFile]


class Repaired(Result):
    """The result of `repair`."""

    ok: bool = False
    """Whether every snapshot is whole now."""
    set_aside: list[str] = []
    """The packs that were damaged."""
    saved_chunks: int = 0
    """The sound chunks that were taken out of them."""
    healed_chunks: int = 0
    """The lost chunks that were found elsewhere in the repository."""
    damaged_objects: list[str] = []
    damaged_files: list[DamagedFile] = []
    """What still cannot be restored."""


class Forgotten(Result):
    """The result of `forget`. Its lists hold snapshots' ids."""

    dry_run: bool
    forgotten: list[str]
    kept: list[str]
    only_copies: list[str]
    """Those of `kept` that the policy would have dropped."""


class Pruned(Result):
    """The result of `prune`."""

    deleted_packs: int = 0
    rewritten_packs: int = 0
    freed_bytes: int = 0
    warnings: list[str] = []

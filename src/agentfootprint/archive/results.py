"""What the archive's operations report. These fields are the JSON contract."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

Progress = Callable[[int, int], None]


class Result(Struct, kw_only=True):
    schema_version: int = 1


class Note(Struct, frozen=True):
    path: str
    reason: str


class Added(Result):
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


class SnapshotInfo(Struct):
    id: str
    time: datetime
    host: str
    sources: list[str]
    files: int
    bytes: int
    only_copy: bool
    logical_copies: list[str]


class Listing(Result):
    snapshots: list[SnapshotInfo]
    stored_bytes: int
    encrypted: bool
    warnings: list[str]


class Restored(Result):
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
    snapshot: str
    path: str
    reason: str


class Verified(Result):
    ok: bool
    snapshots: int
    files: int
    damaged_objects: list[str]
    damaged_files: list[DamagedFile]


class Forgotten(Result):
    dry_run: bool
    forgotten: list[str]
    kept: list[str]
    only_copies: list[str]
    """Those of `kept` that the policy would have dropped."""


class Pruned(Result):
    deleted_packs: int = 0
    rewritten_packs: int = 0
    freed_bytes: int = 0


class Meter:
    """Counts work towards a total, for a `Progress`."""

    def __init__(self, progress: Progress | None, total: int) -> None:
        self._progress, self._total, self._done = progress, total, 0

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._progress:
            self._progress(min(self._done, self._total), self._total)

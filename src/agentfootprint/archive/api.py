"""The archive's public face."""

import os
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from agentfootprint.archive import add, forget, prune, restore, results, verify
from agentfootprint.archive.backends import LocalBackend, open_backend
from agentfootprint.archive.removal import OpenFiles
from agentfootprint.archive.repository import Repository, is_repository
from agentfootprint.archive.results import Progress
from agentfootprint.archive.snapshot import Snapshot
from agentfootprint.archive.survey import is_within, survey
from agentfootprint.archive.tree import SnapshotTree
from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.executors import local_processes
from agentfootprint.core.text import valid_text
from agentfootprint.sources.tree import StrPath, Tree
from agentfootprint.sources.windows import IS_WINDOWS

DEFAULT_LEVEL = 9


class Archive:
    """A repository in a folder, or at an s3://, az:// or gs:// address. `add` creates it.

    Args:
        location: Where it is.
        password: Encrypts a new repository, and opens an encrypted one.
        ask_password: Called if the repository turns out to need a password and none was given.
    """

    def __init__(
        self,
        location: StrPath,
        password: str | None = None,
        *,
        ask_password: Callable[[], str] | None = None,
    ) -> None:
        self._backend = open_backend(os.fspath(location))
        self._folder = self._backend.root if isinstance(self._backend, LocalBackend) else None
        self._password, self._ask = password, ask_password
        self._opened: Repository | None = None

    def _open(self, *, create: bool = False) -> Repository:
        if self._opened is None:
            self._opened = Repository.open(self._backend, self._password, self._ask, create=create)
        return self._opened

    def add(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        level: int = DEFAULT_LEVEL,
        older_than: timedelta | None = None,
        remove_source: bool = False,
        quiet_for: timedelta = timedelta(minutes=5),
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> results.Added:
        """Make a snapshot of files and folders.

        `remove_source` deletes each file that was stored exactly and read back, unless it is open
        or was written within `quiet_for`. A `dry_run` writes nothing and removes nothing.
        """
        if not 1 <= level <= 22:
            raise UsageError(f"The zstd level must be from 1 to 22, not {level}.")
        before = None if older_than is None else time.time() - older_than.total_seconds()
        found = survey(_several(paths), self._folder, before)
        options = add.Options(level, remove_source, quiet_for)
        is_repository(self._backend)  # It refuses a wrong place, as even a dry run should.
        if dry_run:
            return add.rehearse(found, options)
        if not found.units and (before is not None or not found.entries):
            return results.Added(left_out=found.left_out, warnings=found.warnings)
        repository = self._open(create=True)
        ours = OpenFiles(lambda: [psutil.Process()])
        if IS_WINDOWS or not any(map(ours.include, found.units)):  # There, a handle owns its locks.
            return add.add(repository, found, options, progress)
        with local_processes(1) as process:  # Closing such a file would drop our locks on it.
            return process.submit(add.add, repository, found, options, None).result()

    def restore(
        self,
        snapshot: str,
        to: StrPath,
        paths: StrPath | Iterable[StrPath] = (),
        *,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> results.Restored:
        """Restore a snapshot, or some of its paths. Check `ok` in the result."""
        repository = self._open()
        found, target = repository.resolve(snapshot), Path(to).expanduser()
        if self._folder and is_within(target, self._folder):
            raise UsageError(f"{to} lies inside the repository. Restore somewhere else.")
        return restore.restore(repository, found, target, _several(paths), overwrite, progress)

    def list(self) -> results.Listing:
        """The snapshots, oldest first."""
        repository, snapshots, warnings = self._open(), [], []
        for snapshot_id in repository.snapshot_ids():
            try:
                snapshots.append(_describe(snapshot_id, repository.load(snapshot_id)))
            except DamageError as error:
                warnings.append(f"{error}.")
        return results.Listing(
            snapshots=sorted(snapshots, key=lambda info: info.time),
            stored_bytes=repository.size(),
            encrypted=repository.seal.id_key is not None,
            warnings=warnings,
        )

    def verify(self, *, progress: Progress | None = None) -> results.Verified:
        """Rebuild every file and check it against its hash."""
        return verify.verify(self._open(), progress)

    def forget(
        self,
        snapshots: str | Iterable[str] = (),
        *,
        keep_last: int | None = None,
        keep_within: timedelta | None = None,
        keep_size: int | None = None,
        forget_only_copies: bool = False,
        dry_run: bool = False,
    ) -> results.Forgotten:
        """Drop the named snapshots, or those that no rule keeps. `prune` then frees the space.

        `keep_size` is in bytes.
        """
        named = [snapshots] if isinstance(snapshots, str) else [*snapshots]
        policy = forget.Policy(keep_last, keep_within, keep_size, forget_only_copies)
        return forget.forget(self._open(), named, policy, dry_run)

    def prune(self, *, progress: Progress | None = None) -> results.Pruned:
        """Delete the content that no snapshot needs."""
        return prune.prune(self._open(), progress)

    def snapshot(self, snapshot: str = "latest") -> Tree:
        """A snapshot in a form that `scan` and `read_history` take in place of a path."""
        return SnapshotTree(self._open(), self._open().resolve(snapshot))


def _several(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _describe(snapshot_id: str, snapshot: Snapshot) -> results.SnapshotInfo:
    return results.SnapshotInfo(
        id=snapshot_id,
        time=datetime.fromtimestamp(snapshot.time_ns / 1e9, UTC),
        host=snapshot.host,
        sources=list(map(valid_text, snapshot.sources)),
        files=sum(entry.kind in ("file", "hardlink") for entry in snapshot.entries),
        bytes=sum(entry.size for entry in snapshot.entries),
        only_copy=snapshot.sources_removed,
        logical_copies=[entry.name for entry in snapshot.entries if entry.capture == "logical"],
    )

"""`Archive`, through which programs and the command line use an archive."""

import logging
import os
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path

import psutil

from agentfootprint.archive import add, forget, listing, prune, repair, restore, results, verify
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.archive.adding.survey import survey
from agentfootprint.archive.progress import ArchiveProgress
from agentfootprint.archive.storage.backends import LocalBackend, open_backend
from agentfootprint.archive.storage.paths import is_within
from agentfootprint.archive.storage.repository import Repository, is_repository
from agentfootprint.archive.tree import SnapshotTree
from agentfootprint.core.errors import UsageError
from agentfootprint.core.executors.mapping import local_processes
from agentfootprint.core.operands import local_path, one_or_many
from agentfootprint.sources.files.tree import StrPath, Tree
from agentfootprint.sources.files.windows import IS_WINDOWS

_log = logging.getLogger(__name__)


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
            _log.info("Opening the repository.")
            self._opened = Repository.open(self._backend, self._password, self._ask, create=create)
        return self._opened

    def add(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        level: int | None = None,
        older_than: timedelta | None = None,
        remove_source: bool = False,
        quiet_for: timedelta = timedelta(minutes=5),
        dry_run: bool = False,
        progress: ArchiveProgress | None = None,
    ) -> results.Added:
        """Make a snapshot of files and folders.

        `level` is zstd's. Without one, each pack gets 9, or 3 if it is large and hardly repeats.
        `remove_source` deletes each file that was stored exactly and read back, unless it is open,
        was written within `quiet_for`, or is still needed: `kept` in the result says why.
        A `dry_run` writes nothing and removes nothing.
        """
        if level is not None and not 1 <= level <= 22:
            raise UsageError(f"The zstd level must be from 1 to 22, not {level}.")
        before = None if older_than is None else time.time() - older_than.total_seconds()
        _log.info("Listing the files to archive.")
        found = survey(one_or_many(paths), self._folder, before)
        options = add.AddOptions(level, remove_source, quiet_for)
        is_repository(self._backend)  # It refuses a wrong place, as even a dry run should.
        if dry_run:
            return add.rehearse(found, options)
        # Folders and links alone make a snapshot, unless the caller asked for old files.
        if not found.groups and (before is not None or not found.entries):
            return results.Added(left_out=found.left_out, warnings=found.warnings)
        repository = self._open(create=True)
        open_here = OpenFiles(lambda: [psutil.Process()])
        if IS_WINDOWS or not any(map(open_here.include, found.groups)):
            return add.add(repository, found, options, progress)
        # On POSIX, closing a file drops every lock that the process has on it. The caller may be an
        # agent with its database open, so another process does the reading.
        with local_processes(1) as process:
            return process.submit(add.add, repository, found, options, None).result()

    def restore(
        self,
        snapshot: str,
        to: StrPath,
        paths: StrPath | Iterable[StrPath] = (),
        *,
        overwrite: bool = False,
        progress: ArchiveProgress | None = None,
    ) -> results.Restored:
        """Restore a snapshot, or some of its paths. Check `ok` in the result."""
        repository = self._open()
        found = repository.resolve(snapshot)
        target = local_path(to, "The folder to restore into").expanduser()
        if self._folder and is_within(target, self._folder):
            raise UsageError(f"{to} lies inside the repository. Restore somewhere else.")
        _log.info("Restoring snapshot %s.", found)
        return restore.restore(repository, found, target, one_or_many(paths), overwrite, progress)

    def list(self) -> results.Listing:
        """The snapshots, oldest first."""
        return listing.list_snapshots(self._open())

    def ls(
        self, snapshot: str = "latest", paths: StrPath | Iterable[StrPath] = ()
    ) -> results.Contents:
        """The files, folders and links of a snapshot, or those that `paths` would restore."""
        repository = self._open()
        return listing.list_contents(repository, repository.resolve(snapshot), one_or_many(paths))

    def verify(self, *, progress: ArchiveProgress | None = None) -> results.Verified:
        """Rebuild every file and check it against its hash."""
        _log.info("Rebuilding every file, to check it against its hash.")
        return verify.verify(self._open(), progress)

    def repair(self, *, progress: ArchiveProgress | None = None) -> results.Repaired:
        """Set damaged packs aside and save their sound chunks. No snapshot is removed.

        If `ok` is false in the result, `add` the files that it names again to heal them.
        """
        _log.info("Looking for damaged packs.")
        return repair.repair(self._open(), progress)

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
        policy = forget.RetentionPolicy(keep_last, keep_within, keep_size, forget_only_copies)
        return forget.forget(self._open(), named, policy, dry_run)

    def prune(self, *, progress: ArchiveProgress | None = None) -> results.Pruned:
        """Delete the content that no snapshot needs."""
        _log.info("Looking for content that no snapshot needs.")
        return prune.prune(self._open(), progress)

    def snapshot(self, snapshot: str = "latest") -> Tree:
        """A snapshot in a form that `scan` and `read_history` take in place of a path."""
        return SnapshotTree(self._open(), self._open().resolve(snapshot))


def repository_of(archive: Archive, *, create: bool = False) -> Repository:
    """An archive's open repository, for the layers of this package that lie above it."""
    return archive._open(create=create)


def folder_of(archive: Archive) -> Path | None:
    """Where an archive lies, if that is a local folder."""
    return archive._folder


def exists(archive: Archive) -> bool:
    """Whether it has been created. A place that holds something else is an error."""
    return is_repository(archive._backend)

"""`archive add`: store the chunks, then commit the snapshot, and only then remove anything.

The snapshot is the only commit. A crash before it leaves nothing but packs that no snapshot uses,
which the next `add` shares or the next `prune` deletes.
"""

import logging
import os
import socket
import time
from dataclasses import dataclass
from datetime import timedelta

from agentfootprint.archive.adding.capture import Capturer, UnreadableError
from agentfootprint.archive.adding.commit import commit
from agentfootprint.archive.adding.file_groups import FileGroup
from agentfootprint.archive.adding.removal import choose_removable, read_back, remove_sources
from agentfootprint.archive.adding.survey import Survey
from agentfootprint.archive.chunks.chunk_writer import ChunkWriter
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.format.snapshot import Snapshot, SnapshotEntry
from agentfootprint.archive.progress import ArchiveProgress, ProgressMeter
from agentfootprint.archive.repairing.healing import can_heal, heal
from agentfootprint.archive.results import Added, Note
from agentfootprint.archive.storage.leases import Lease
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.units import format_bytes

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AddOptions:
    """The arguments of `Archive.add` that apply once the files have been found."""

    level: int | None
    remove_source: bool
    quiet_for: timedelta


def rehearse(found: Survey, options: AddOptions) -> Added:
    """What `add` would store and remove. Nothing is written."""
    added = Added(dry_run=True, left_out=found.left_out, warnings=found.warnings)
    added.files = sum(map(len, found.groups))
    added.bytes = _total_bytes(found.groups)
    if options.remove_source:
        removable = choose_removable(found.groups, found.roots, options.quiet_for, added)
        added.removed = [source.shown for group in removable for source in group]
        added.removed_bytes = _total_bytes(removable)
    return added


def add(
    repository: Repository, found: Survey, options: AddOptions, progress: ArchiveProgress | None
) -> Added:
    """Store what a survey found as a new snapshot, and remove the sources if asked to."""
    added = Added(left_out=found.left_out, warnings=found.warnings)
    passes = 2 if options.remove_source else 1  # What is removed is read back first.
    meter = ProgressMeter(progress, passes * _total_bytes(found.groups))
    at_level = f" at zstd level {options.level}" if options.level else ""
    _log.info("Storing %s%s.", format_bytes(_total_bytes(found.groups)), at_level)
    with Lease(repository.backend, exclusive=False) as lease:
        with ChunkWriter(repository, options.level) as writer:
            entries, exact = _capture(found.groups, Capturer(writer, meter), options, added)
            writer.finish()
        added.stored_bytes = writer.stored_bytes
        added.warnings += writer.warnings
        del writer  # Its index is large, and reading back needs the memory.

        removable = []
        if options.remove_source:
            removable = choose_removable(exact, found.roots, options.quiet_for, added)
        groups_stored_whole = len(exact) + len(added.logical_copies)
        snapshot = Snapshot(
            time_ns=time.time_ns(),
            host=socket.gethostname(),
            sources=[os.fsencode(root) for root in found.roots],
            sources_removed=bool(removable),
            entries=found.entries + entries,
            files_omitted=found.files_omitted or groups_stored_whole < len(found.groups),
        )
        _log.info("Stored %s of new packs. Writing the snapshot.", format_bytes(added.stored_bytes))
        added.snapshot = commit(repository, snapshot, lease)
        if removable:
            _log.info("Reading the snapshot back, before anything is removed.")
            committed = repository.load(added.snapshot).entries
            whole = read_back(removable, committed, Packs(repository), meter, added)
            _log.info("Removing the files that were read back whole.")
            remove_sources(whole, found.roots, added)
    # Healing needs the exclusive lease, so it must wait until ours is given up.
    _heal_older_snapshots(repository, added)
    return added


def _heal_older_snapshots(repository: Repository, added: Added) -> None:
    """Give older snapshots back any lost chunks that the new one has brought.

    The new snapshot stands whatever happens here, so a failure is only a warning.
    """
    try:
        if can_heal(repository):
            with Lease(repository.backend, exclusive=True) as lease:
                added.healed_chunks = heal(repository, lease)
    except FootprintError as error:
        added.warnings.append(
            f"{error} So older snapshots were not healed: run `agentfootprint archive repair`."
        )


def _capture(
    groups: list[FileGroup], capturer: Capturer, options: AddOptions, added: Added
) -> tuple[list[SnapshotEntry], list[FileGroup]]:
    """Store each group. Returns all the entries, and the groups that were copied exactly."""
    entries, exact = [], []
    for main, *_sidecars in groups:
        try:
            captured, group = capturer.capture(main)
        except UnreadableError as error:
            added.warnings.append(f"Could not read {main.shown}: {error}.")
            continue
        entries += captured
        added.files += len(captured)
        added.bytes += sum(entry.size for entry in captured)
        if captured[0].capture == "exact":
            exact.append(group)
            continue
        if captured[0].capture == "logical":
            added.logical_copies.append(main.shown)
        else:
            added.warnings.append(f"{main.shown} changed while it was read.")
        if options.remove_source:
            added.kept.append(Note(main.shown, "it is being written"))
    return entries, exact


def _total_bytes(groups: list[FileGroup]) -> int:
    return sum(source.status.st_size for group in groups for source in group)

"""Make a snapshot: chunks first, the listing last, and only then remove anything."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

from agentfootprint.archive.capture import Capturer, UnreadableError
from agentfootprint.archive.chunk_writer import ChunkWriter
from agentfootprint.archive.leases import Lease
from agentfootprint.archive.packs import Packs
from agentfootprint.archive.removal import OpenFiles, reason_to_keep, remove_sources
from agentfootprint.archive.repository import Repository
from agentfootprint.archive.results import Added, Meter, Note, Progress
from agentfootprint.archive.snapshot import Entry, Snapshot
from agentfootprint.archive.survey import Source, Survey
from agentfootprint.core.errors import FootprintError


@dataclass(frozen=True)
class Options:
    level: int
    remove_source: bool
    quiet_for: timedelta


def rehearse(found: Survey, options: Options) -> Added:
    added = Added(dry_run=True, left_out=found.left_out, warnings=found.warnings)
    added.files, added.bytes = sum(map(len, found.units)), _size(found.units)
    if options.remove_source:
        removable = _removable(found.units, options, added)
        added.removed = [source.shown for unit in removable for source in unit]
        added.removed_bytes = _size(removable)
    return added


def add(
    repository: Repository, found: Survey, options: Options, progress: Progress | None
) -> Added:
    added = Added(left_out=found.left_out, warnings=found.warnings)
    meter = Meter(progress, _size(found.units) * (1 + options.remove_source))
    with Lease(repository.backend, exclusive=False) as lease, ThreadPoolExecutor(2) as threads:
        writer = ChunkWriter(repository, options.level, threads)
        entries, exact = _capture(found.units, Capturer(writer, meter), options, added)
        writer.finish()
        added.stored_bytes = writer.stored_bytes
        added.warnings += writer.warnings
        del writer  # Its index is large, and reading back needs the memory.

        removable = _removable(exact, options, added) if options.remove_source else []
        sources = [os.fsencode(root) for root in found.roots]
        listing = found.entries + entries
        snapshot = Snapshot(time.time_ns(), socket.gethostname(), sources, bool(removable), listing)
        lease.confirm()
        added.snapshot = repository.commit(snapshot)
        try:
            lease.confirm()
        except FootprintError as error:
            raise FootprintError(f"{error} Verify snapshot {added.snapshot} first.") from None
        if removable:
            committed = repository.load(added.snapshot).entries
            remove_sources(removable, committed, Packs(repository), meter, added)
    return added


def _capture(
    units: list[list[Source]], capturer: Capturer, options: Options, added: Added
) -> tuple[list[Entry], list[list[Source]]]:
    entries, exact = [], []
    for main, *_ in units:
        try:
            captured, unit = capturer.capture(main)
        except UnreadableError as error:
            added.warnings.append(f"Could not read {main.shown}: {error}.")
            continue
        entries += captured
        added.files += len(captured)
        added.bytes += sum(entry.size for entry in captured)
        if captured[0].capture == "exact":
            exact.append(unit)
            continue
        if captured[0].capture == "logical":
            added.logical_copies.append(main.shown)
        else:
            added.warnings.append(f"{main.shown} changed while it was read.")
        if options.remove_source:
            added.kept.append(Note(main.shown, "it is being written"))
    return entries, exact


def _removable(units: list[list[Source]], options: Options, added: Added) -> list[list[Source]]:
    removable, open_files = [], OpenFiles()
    for unit in units:
        if reason := reason_to_keep(unit, options.quiet_for, open_files):
            added.kept.append(Note(unit[0].shown, reason))
        else:
            removable.append(unit)
    return removable


def _size(units: list[list[Source]]) -> int:
    return sum(source.status.st_size for unit in units for source in unit)

"""A migration: claim the target, copy what it lacks, compare everything, and release it.

It keeps no record of progress. What the target already holds is the record, so a second run
resumes the first, and also catches up with a source that has been used since.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from msgspec import Struct

from agentfootprint.checkpointer.databases.connection_strings import (
    MEMORY,
    DatabaseLocation,
    locate,
    name_of,
)
from agentfootprint.checkpointer.databases.database import CheckpointDatabase
from agentfootprint.checkpointer.databases.opening import open_database
from agentfootprint.checkpointer.databases.schema import UNFINISHED
from agentfootprint.checkpointer.migration import catching_up, inspection
from agentfootprint.checkpointer.migration.compare import find_difference
from agentfootprint.checkpointer.migration.inspection import StoreForm
from agentfootprint.checkpointer.migration.keys import NO_KEYS, Keys
from agentfootprint.checkpointer.migration.layout import TableLayout
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.core.operands import StrPath
from agentfootprint.core.units import plural
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.compact.settings import SETTINGS_TABLE

_COMMIT_SECONDS = 0.5

_log = logging.getLogger(__name__)


class Migration(Struct, kw_only=True):
    """What `migrate` reports. These fields are its JSON."""

    schema_version: int = 1
    source: str
    target: str
    to: StoreForm
    encrypted: bool = False
    """Whether this run encrypted the target with a key that it was given."""
    checkpoints: int
    writes: int
    copied: int
    """Rows that this run copied. The others were there from an earlier one."""
    source_bytes: int
    target_bytes: int
    warnings: list[str]


def migrate(
    source: StrPath,
    target: StrPath,
    to: StoreForm = "compact",
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    keys: Keys = NO_KEYS,
) -> Migration:
    """Copy every checkpoint and write into another database, and verify the copy.

    The source is never changed. `progress` is called with the work done and the total.
    """
    origin, destination = locate(source), locate(target)
    if destination == MEMORY or inspection.would_overlap(origin, destination):
        raise UsageError("The target must be a new database, apart from the source.")
    with inspection.open_snapshot(origin) as sql:
        layout = inspection.source_layout(sql, name_of(origin), to, keys)
        counts, source_bytes = layout.counts(), inspection.stored_bytes(origin, layout)
        newest_id, warnings = layout.newest_id(), list(_warnings(layout))
        warnings += inspection.exposure_warnings(layout, keys)
        work = 2 * sum(counts)  # Each row is copied, and then compared.
        copier = _Copier(layout, name_of(origin), destination, to, keys, work, progress)
        _log.info(
            "The source holds %s and %s.",
            plural(counts.checkpoints, "checkpoint"),
            plural(counts.writes, "write"),
        )
        is_current = copier.is_up_to_date()
        if not is_current:
            _create_file(destination, origin)
            _log.info("Copying what the target lacks, in the %s form.", to)
            copier.copy_and_compare()
    if not is_current:
        # The copy is of the source as it was at the start. Only a new look shows what has been
        # written since. An application that prunes as it writes may leave the counts as they were,
        # so the newest id is compared too.
        with inspection.open_snapshot(origin) as sql:
            now = type(layout)(sql)
            if (now.counts(), now.newest_id()) != (counts, newest_id):
                raise FootprintError(
                    f"{name_of(origin)} changed meanwhile. Stop whatever writes to it, then run "
                    "the same command again to copy the rest."
                )
        _log.info("The source has not changed meanwhile. Marking the target as finished.")
        copier.release()
    with inspection.open_snapshot(destination) as sql:
        target_bytes = inspection.stored_bytes(destination, inspection.layout_of(to, sql))
    return Migration(
        source=name_of(origin),
        target=name_of(destination),
        to=to,
        encrypted=bool(keys.target_codec.key_check),
        checkpoints=counts.checkpoints,
        writes=counts.writes,
        copied=copier.copied,
        source_bytes=source_bytes,
        target_bytes=target_bytes,
        warnings=warnings,
    )


def _warnings(source: TableLayout) -> Iterator[str]:
    if source.has_javascript_threads():
        yield (
            "LangGraph.js wrote checkpoints in the source, but only Python reads the result: "
            "a JavaScript application would find its threads empty. Keep it on the source."
        )
    if others := ", ".join(sorted(source.sql.tables() - source.tables() - {SETTINGS_TABLE})):
        yield f"Only checkpoints are migrated. These tables stay in the source: {others}."


def _create_file(target: DatabaseLocation, source: DatabaseLocation) -> None:
    """Create a SQLite target that others can read no more easily than they can the source."""
    if isinstance(target, Path) and not target.exists():
        if not target.parent.is_dir():
            raise UsageError(f"Cannot create {target}: its folder does not exist.")
        mode = source.stat().st_mode if isinstance(source, Path) else 0o644
        try:
            target.touch(mode & 0o666 | 0o600)  # Never executable, and always ours to write.
        except OSError as error:
            raise FootprintError(f"Cannot create {target}: {error.strerror}.") from None


class _Copier:
    """The steps of a migration that touch its target."""

    def __init__(
        self,
        source: TableLayout,
        source_name: str,
        location: DatabaseLocation,
        to: StoreForm,
        keys: Keys,
        work: int,
        progress: Callable[[int, int], None],
    ) -> None:
        self._source, self._source_name = source, source_name
        self._location, self._name, self._to = location, name_of(location), to
        self._done, self._work, self._progress = 0, work, progress
        self._keys = keys
        self._was_finished = False
        self.copied = 0

    def _advance(self, rows: int) -> None:
        self._done += rows
        self._progress(self._done, self._work)

    def is_up_to_date(self) -> bool:
        """Whether the target is a finished, true copy. Raises if it has data of its own."""
        location = self._location
        # A leftover journal must be rolled back before the file can be read at all.
        if isinstance(location, Path):
            if not location.exists():
                return False
            if Path(f"{location}-journal").exists():
                with closing(open_database(location)) as db, db.transaction("read") as sql:
                    sql.tables()
        with inspection.open_snapshot(location) as sql:
            target = inspection.target_layout(sql, self._name, self._to, self._keys)
            if inspection.target_state(target, self._name, self._source_name) != "filled":
                return False
            self._done = self._work // 2
            if not find_difference(self._source, target, self._advance):
                return True
            self._done, self._work = 0, self._work + sum(target.counts())
            if cause := catching_up.find_own_data(self._source, target, self._advance):
                raise inspection.other_data_error(self._name, cause)
        self._was_finished = True
        return False

    def copy_and_compare(self) -> None:
        """Copy what the target lacks, and check all of it. A new one stays marked as unfinished."""
        with closing(open_database(self._location)) as database:
            target = self._claim(database)
            steps = self._copy(target)
            if not self._was_finished:
                steps = chain(catching_up.discard_outdated(self._source, target), steps)
            is_done = False
            while not is_done:  # Frequent commits mean that a kill loses little work.
                with database.transaction("remove"):
                    is_done = _run_for(steps, _COMMIT_SECONDS)
        _log.info("Copied %s. Comparing the target with the source.", plural(self.copied, "row"))
        # A new connection, so that what is compared is what was committed.
        with (
            closing(open_database(self._location)) as database,
            database.transaction("read") as sql,
        ):
            target = inspection.target_layout(sql, self._name, self._to, self._keys)
            if difference := find_difference(self._source, target, self._advance):
                raise DamageError(
                    f"{self._name} is not a true copy: {difference}. If nothing else has written "
                    "to it, delete it and start again."
                )

    def _claim(self, database: CheckpointDatabase) -> TableLayout:
        """Mark a new target as unfinished, so that no saver opens it while it is incomplete."""
        with database.transaction("remove") as sql:
            target = inspection.target_layout(sql, self._name, self._to, self._keys)
            state = inspection.target_state(target, self._name, self._source_name)
            if state == "filled" and not self._was_finished:
                raise inspection.other_data_error(self._name, "it has checkpoints")
            if state == "empty":
                if target.checkpoints_table not in sql.tables():
                    target.create()
                sql.run(f"CREATE TABLE {UNFINISHED} (source TEXT NOT NULL)")
                sql.run(f"INSERT INTO {UNFINISHED} VALUES (?)", self._source_name)
        database.settle()
        return target

    def _copy(self, target: TableLayout) -> Iterator[None]:
        """Copy key by key. It yields wherever a commit would leave the target consistent."""
        for thread_id in self._source.threads():
            present = target.keys(thread_id)
            for key, counts in self._source.keys(thread_id).items():
                # A retried node replaces a write, which leaves the counts as they were.
                if present.get(key) != counts or target.writes(key) != self._source.writes(key):
                    self._copy_one(key, target)
                    self.copied += sum(counts)
                self._advance(sum(counts))
                yield

    def _copy_one(self, key: CheckpointKey, target: TableLayout) -> None:
        try:
            target.add_writes(key, self._source.writes(key))
            if checkpoint := self._source.checkpoint(key):
                target.add_checkpoint(checkpoint)
        except (ValueError, TypeError, LookupError) as error:
            raise FootprintError(f"Cannot convert the {key}: {error}.") from error

    def release(self) -> None:
        """Take the mark off the target, so that a saver may open it."""
        with (
            closing(open_database(self._location)) as database,
            database.transaction("remove") as sql,
        ):
            sql.run(f"DROP TABLE IF EXISTS {UNFINISHED}")


def _run_for(steps: Iterator[None], seconds: float) -> bool:
    """Take steps until the time is up. Returns whether they ran out first."""
    due = time.monotonic() + seconds
    return all(time.monotonic() <= due for _ in steps)

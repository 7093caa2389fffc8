"""A SQLite database as a holder, and how it gives its free pages back."""

import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import apsw
import psutil

from agentfootprint.archive.adding.file_groups import group_at
from agentfootprint.archive.adding.open_files import OpenFiles
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.shrink.holders.rows.database import LockedError
from agentfootprint.shrink.holders.rows.holder import RowsHolder, going
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.holders.rows.sqlite_packing import packed_size
from agentfootprint.shrink.holders.rows.sqlite_schema import foreign_collation, what_needs_rowids
from agentfootprint.shrink.holders.rows.tables import merged
from agentfootprint.shrink.removal import Estimate, Place, Share
from agentfootprint.shrink.store import Store

QUICK_VACUUM_BYTES = 128_000_000
"""The most that is rewritten under a running program. Most wait 5 s for a lock, and then fail."""

_VACUUM_IN_MEMORY_BYTES = 32_000_000
_LEAST_WORTHWHILE_SHARE = 0.01
_PAGES_AT_ONCE = 4096
_CHECKPOINT_WAIT_MILLISECONDS = 1000  # Writers are held up for as long as it waits for readers.
_INCREMENTAL = 2

_log = logging.getLogger(__name__)


class SqliteHolder(RowsHolder[SqliteDatabase]):
    def __init__(self, store: Store, place: Place) -> None:
        self._path = store.path(place.name)
        super().__init__(SqliteDatabase(self._path), place)

    def size(self) -> int:
        return sum(map(self._size_of, ("", "-wal", "-shm", "-journal")))

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        packed = None
        with self.database.reading(fresh=False) as sql:
            if shares or sql.connection.pragma("freelist_count"):
                packed = packed_size(self.database, merged(map(going, shares)))
        return self.forecast(packed)

    def forecast(self, packed: int | None, freed_first: int = 0) -> Estimate:
        """What `reclaim` would do, if a VACUUM left this size. With None, it would not be tried.

        Args:
            freed_first: The bytes that other steps will have freed on its disk by then.
        """
        with self.database.reading(fresh=False) as sql:
            db = sql.connection
            pages = db.pragma("page_count") * db.pragma("page_size")
            packed = pages if packed is None else packed
            is_worthwhile = _is_worthwhile(pages - packed, packed)
            obstacle = self._obstacle_to_vacuum(db, packed, freed_first) if is_worthwhile else None
            is_vacuumed = is_worthwhile and not obstacle
            shrinks = is_vacuumed or db.pragma("auto_vacuum")
        after = packed if shrinks else pages
        if (index := self._size_of("-shm")) and self.is_in_use():
            after += index
        # The log's new pages are added to the main file before the log is emptied.
        growth = max(pages - self._size_of(""), 0)
        return Estimate(
            frees=max(self.size() - after, 0),
            room=max(growth, sum(self._room_for_vacuum(packed).values()) if is_vacuumed else 0),
            reusable=0 if shrinks else max(pages - packed, 0),
            notes=(self._not_vacuumed(obstacle),) if obstacle and not shrinks else (),
        )

    def reclaim(self) -> list[str]:
        """The steps that need no room come first."""
        self.close()
        try:
            with self.database.connected() as db:
                self._checkpoint(db)
                has_freed = self.database.has_written
                self._release_free_pages(db)
                notes = self._vacuum(db, has_freed)
                if not self._checkpoint(db):
                    log = f"The log of {self._path} ({format_bytes(self._size_of('-wal'))})"
                    notes.append(f"{log} was not emptied, since another program is using it.")
                return notes
        except LockedError:
            return [self._not_vacuumed(f"another program keeps it locked. {_AGAIN} later")]
        finally:
            self.close()

    def _checkpoint(self, db: Any) -> bool:
        """Move the log into the database and empty it. Says whether that could be done."""
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # This holds no writer up.
        with self.database.waiting_only(_CHECKPOINT_WAIT_MILLISECONDS):
            is_blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
        return not is_blocked

    def _release_free_pages(self, db: Any) -> None:
        """Where the database allows it, cut free pages off in short steps, which keep rowids."""
        if db.pragma("auto_vacuum") == _INCREMENTAL:
            for _ in range(0, db.pragma("freelist_count"), _PAGES_AT_ONCE):
                with self.database.writing([]):
                    db.execute(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})").fetchall()
            self._checkpoint(db)

    def _vacuum(self, db: Any, has_freed: bool) -> list[str]:
        page_size = db.pragma("page_size")
        free = db.pragma("freelist_count") * page_size
        if not (free or has_freed):
            return []
        with self.database.reading():
            # Rows that lay among others leave gaps within pages, which only this finds.
            packed = packed_size(self.database, {})
            gain = db.pragma("page_count") * page_size - packed
            obstacle = self._obstacle_to_vacuum(db, packed)
        if not _is_worthwhile(max(gain, free), packed):
            return []
        if obstacle:
            return [self._not_vacuumed(obstacle, gain)]
        if packed > QUICK_VACUUM_BYTES:
            message = "Rewriting %s of %s. No other program can write to it meanwhile."
            _log.warning(message, format_bytes(packed), self._path)
        db.pragma("temp_store", "memory" if packed <= _VACUUM_IN_MEMORY_BYTES else "file")
        db.set_progress_handler(lambda: False, 100_000)  # So that Ctrl-C is heard.
        try:
            db.execute("VACUUM")
        except apsw.FullError:
            return [self._not_vacuumed(f"the disk filled up. Make room. {_AGAIN}", gain)]
        except apsw.SQLError as error:
            return [self._not_vacuumed(f"only its own program can rebuild it ({error})", gain)]
        return []

    def _obstacle_to_vacuum(self, db: Any, packed: int, freed_first: int = 0) -> str | None:
        if dependant := what_needs_rowids(db, _described_tables()):
            return f"VACUUM may renumber rows, and {dependant} may depend on their numbers"
        if collation := foreign_collation(db):
            return f"only its own program knows the collation {collation}, which VACUUM needs"
        if packed > QUICK_VACUUM_BYTES and self.is_in_use():
            stall = f"rewriting {format_bytes(packed)} would hold up the program that has it open"
            return f"{stall}. Stop that program. {_AGAIN}"
        for folder, room in self._room_for_vacuum(packed).items():
            is_same_disk = folder.stat().st_dev == self._path.stat().st_dev
            if room > shutil.disk_usage(folder).free + freed_first * is_same_disk:
                return f"VACUUM needs {format_bytes(room)} in {folder}. Make room. {_AGAIN}"
        return None

    def _room_for_vacuum(self, packed: int) -> dict[Path, int]:
        """By disk. VACUUM builds a temporary copy, and writes that through the log or journal."""
        beside = self._path.resolve().parent
        if packed <= _VACUUM_IN_MEMORY_BYTES:
            return {beside: packed}
        temporary = _temporary_folder()
        if temporary.stat().st_dev == beside.stat().st_dev:
            return {beside: 2 * packed}
        return {beside: packed, temporary: packed}

    def _not_vacuumed(self, why: str, kept: int | None = None) -> str:
        space = "its free space" if kept is None else format_bytes(kept)
        return f"{self._path} keeps {space} for new rows, since {why}."

    def _size_of(self, suffix: str) -> int:
        with suppress(FileNotFoundError):
            return Path(f"{self._path.resolve()}{suffix}").stat().st_size
        return 0

    def is_in_use(self) -> bool:
        return is_open_elsewhere(self._path)


def is_open_elsewhere(database: Path) -> bool:
    return _files_of_others().include(group_at(database.resolve(), b""))


_AGAIN = "Then the same command gives it back"


def _is_worthwhile(gain: int, packed: int) -> bool:
    """A large database is not rewritten for a few pages."""
    return gain > (packed * _LEAST_WORTHWHILE_SHARE if packed > _VACUUM_IN_MEMORY_BYTES else 0)


@cache
def _files_of_others() -> OpenFiles:
    return OpenFiles(lambda: (each for each in psutil.process_iter() if each.pid != os.getpid()))


def _described_tables() -> set[str]:
    described = filter(None, (profile.sessions for profile in profiles().values()))
    return {rule.table for rules in described for rule in rules.rows}


def _temporary_folder() -> Path:
    """Where SQLite puts a temporary file: https://www.sqlite.org/tempfiles.html."""
    named = (os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", "/usr/tmp")
    usable = (each for each in named if each and os.access(each, os.W_OK | os.X_OK))
    return Path(next(usable, tempfile.gettempdir()))

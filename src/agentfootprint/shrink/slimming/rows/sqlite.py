"""Slimming a SQLite database: its tool's rules, if any, and then its log and its free pages."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import apsw

from agentfootprint.archive.adding.file_groups import group_at
from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.slim_rules import CannotSlimError, Rule
from agentfootprint.shrink.holders.rows.database import LockedError, RefusedError
from agentfootprint.shrink.holders.rows.sqlite_packing import packed_size
from agentfootprint.shrink.holders.sqlite import SqliteHolder
from agentfootprint.shrink.removal import Place
from agentfootprint.shrink.slimming.change import Change, Found, Original, Saving, Survey
from agentfootprint.shrink.slimming.rows import sqlite_undo
from agentfootprint.shrink.slimming.rows.content import content_digest, spelt
from agentfootprint.shrink.slimming.rows.edits import BATCH_BYTES, Edits
from agentfootprint.shrink.slimming.rows.fitting import note_left, quiet_since, rules_for
from agentfootprint.shrink.store import Store
from agentfootprint.sources.sqlite.connect import Signature, signature

FREE_SPACE = Rule(
    name="sqlite-free-space",
    removes="the write-ahead log and the unused pages of a SQLite database",
    price="No row is lost. Other programs cannot write to the database while it is rebuilt.",
    proved_on=("SQLite 3.55.0",),
)

_MAGIC = b"SQLite format 3\0"
_BLOCK_BYTES = 1 << 20
_WRITTEN = "another program wrote to it after the plan was made"
# With no free page, a database is rebuilt only for gaps that the estimate's error cannot explain.
_LEAST_GAP_SHARE = 0.1
_LEAST_GAP_BYTES = 256 << 10


class SqliteSlimming:
    """The kind of change that takes in one database, with all of its files."""

    rules: tuple[Rule, ...] = (FREE_SPACE,)

    def plan(self, survey: Survey) -> Iterator[Change]:
        for path in filter(_is_database, survey.files):
            survey.recognised = True
            name = survey.store.name_of(path)
            try:
                change = _SqliteChange(survey, name)
            except (CannotSlimError, FootprintError) as error:
                note_left(survey, name, error)
            else:
                if change.savings:
                    yield change

    def compare(self, store: Store, name: str, originals: Sequence[Original]) -> Found:
        return sqlite_undo.compare(store.path(name), originals)

    def undo(self, store: Store, name: str, originals: Sequence[Original]) -> None:
        sqlite_undo.undo(store.path(name), originals)


class _SqliteChange:
    kind = "sqlite"

    def __init__(self, survey: Survey, name: str) -> None:
        self.name, self._path = name, survey.store.path(name)
        self._holder = SqliteHolder(survey.store, Place(self.kind, name))
        self._database = self._holder.database
        self._edits = Edits(self._database)
        self._reclaims = FREE_SPACE.name not in survey.skipped
        self._stamp = _stamp(self._path)
        self.kept_bytes = sum(status.st_size for _, _, status in group_at(self._path, b""))
        with closing(self._holder):
            self._choose(survey)
            self.savings, self.sessions = self._edits.savings(), self._edits.sessions()
            self._has_edits = bool(self.savings)
            saved = sum(saving.bytes for saving in self.savings)
            self.frees, self.reusable, self.room = 0, saved, min(saved, BATCH_BYTES)
            if self._reclaims:
                self._forecast(survey, saved)
        if self.savings and not os.access(self._path, os.W_OK):
            raise CannotSlimError("you may not write to it")

    def _choose(self, survey: Survey) -> None:
        with self._database.reading() as sql:
            for rule in rules_for(survey, sql, self._path.name):
                try:
                    self._edits.add(rule, quiet_since(survey))
                except (CannotSlimError, apsw.SQLError, UnicodeDecodeError) as error:
                    note_left(survey, self.name, error)

    def _forecast(self, survey: Survey, saved: int) -> None:
        with self._database.reading(fresh=False) as sql:
            db = sql.connection
            pages = db.pragma("page_count") * db.pragma("page_size")
            packed = packed_size(self._database, {}, self._edits.resize)
            has_gaps = pages - packed > max(pages * _LEAST_GAP_SHARE, _LEAST_GAP_BYTES)
            self._packs = self._has_edits or has_gaps or bool(db.pragma("freelist_count"))
        estimate = self._holder.forecast(
            packed if self._packs else None, survey.freed_before(packed)
        )
        for note in estimate.notes:
            note_left(survey, self.name, note.replace(str(self._path), "it", 1))
        has_log = self._stamp[1] is not None
        if self._has_edits or has_log or (self._packs and not estimate.reusable):
            self.frees, self.reusable = estimate.frees, estimate.reusable
            self.room = max(self.room, estimate.room)
            if self.frees > saved:
                self.savings.append(Saving(FREE_SPACE, 1, self.frees - saved))

    def originals(self) -> Iterator[Original]:
        """The files whole, since a VACUUM moves every page."""
        if not self._has_edits:  # Then nothing that was planned depends on the rows.
            self._stamp = _stamp(self._path)
        self._check_stamp()
        states = self._states()
        name = self._path.name if self.name == "." else self.name
        for path, suffix, status in group_at(self._path, b""):
            if (ending := suffix.decode()) in sqlite_undo.SUFFIXES:
                description = sqlite_undo.describe(ending, status, [] if ending else states)
                yield Original(name + ending, description, partial(self._read, path))

    def _states(self) -> list[str]:
        """The digest of the content now, and after each transaction that `apply` will make."""
        with closing(self._holder), self._database.reading():
            digests = [content_digest(self._database)]
            for batch in self._edits.batches():
                try:
                    digests.append(digests[-1] + self._edits.effect(batch))
                except ValueError:  # A row is gone.
                    raise CannotSlimError(_WRITTEN) from None
        return list(map(spelt, digests))

    def _read(self, path: Path) -> Iterator[bytes]:
        """The copy is made under no lock, so it counts only if nothing was written meanwhile."""
        with suppress(FileNotFoundError), path.open("rb") as file:
            yield from iter(partial(file.read, _BLOCK_BYTES), b"")
        self._check_stamp()

    def _check_stamp(self) -> None:
        if _stamp(self._path) != self._stamp:
            raise CannotSlimError(_WRITTEN)

    def apply(self) -> list[str]:
        with closing(self._holder):
            try:
                self._edit()
            except LockedError:
                raise CannotSlimError("it is busy: another program keeps it locked") from None
            except RefusedError as refusal:
                raise CannotSlimError(str(refusal)) from None
            if not self._reclaims:
                return []
            self._database.has_written = self._packs  # It makes `reclaim` look for gaps in pages.
            return self._holder.reclaim()

    def _edit(self) -> None:
        """A rule may go by any row, so the first write of another program ends the work."""
        with self._database.writing([]) as sql:
            version = sql.connection.pragma("data_version")
            if self._has_edits:
                self._check_stamp()
        with self._database.connected() as db:  # The log's room is then used again.
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        for batch in self._edits.batches():
            with self._database.writing([]) as sql:
                if sql.connection.pragma("data_version") != version:
                    raise CannotSlimError("another program began to write, so only a part was done")
                self._edits.make(batch)


def _is_database(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def _stamp(path: Path) -> Signature:
    """It differs after any write. An empty log, which a mere reader creates, counts as none."""
    return tuple(status if status and status[1] else None for status in signature(path))

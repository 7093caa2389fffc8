"""Deleting rows from a PostgreSQL schema while its application runs, and putting them back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import msgspec
from msgspec import Struct

from agentfootprint.core.errors import DamageError
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.slim_rules import CannotSlimError, DeleteRows, Rule
from agentfootprint.shrink.holders.postgres import PostgresHolder
from agentfootprint.shrink.holders.rows.database import LockedError, RefusedError, Tally
from agentfootprint.shrink.holders.rows.encoding import decode_rows, encode_rows
from agentfootprint.shrink.holders.rows.postgres_database import PostgresDatabase
from agentfootprint.shrink.holders.rows.tables import Keying, plain_key
from agentfootprint.shrink.removal import Place
from agentfootprint.shrink.slimming.change import Change, Found, Original, Saving, Survey
from agentfootprint.shrink.slimming.rows.fitting import (
    check_fit,
    note_left,
    quiet_since,
    rules_for,
)
from agentfootprint.shrink.store import Store
from agentfootprint.sources.sql import Row

_BATCH_SESSIONS = 100
_BATCH_ROWS = 5000
_BATCH_BYTES = 4 << 20

Stamps = dict[str, dict[str, Tally]]
"""For each session, its rows in each table that the rules go by."""


class _KeptRows(Struct):
    """The description of the rows that one rule deleted. The fields' names are stored."""

    table: str
    columns: list[str]
    key: list[str]


class PostgresSlimming:
    """The kind of change that takes in one schema."""

    rules: tuple[Rule, ...] = ()

    def plan(self, survey: Survey) -> Iterator[Change]:
        schemas = (each for each in survey.catalog.databases if isinstance(each, str))
        for schema in sorted(schemas):
            if (change := _PostgresChange(survey, schema.rpartition("#")[2])).savings:
                yield change

    def compare(self, store: Store, name: str, originals: Sequence[Original]) -> Found:
        found = Found.ORIGINAL
        with closing(_holder(store, name).database) as database, database.reading():
            for kept, rows in _archived(originals):
                missing = _missing(database, kept, rows)
                if missing is None:
                    return Found.MOVED_ON
                found = Found.SLIMMED if missing else found
        return found

    def undo(self, store: Store, name: str, originals: Sequence[Original]) -> None:
        with closing(_holder(store, name).database) as database:
            for kept, rows in _archived(originals):
                with database.writing([kept.table]):
                    if (missing := _missing(database, kept, rows)) is None:
                        raise CannotSlimError(f"a row of {kept.table} has just been written anew")
                    database.insert(database.table(kept.table), kept.columns, missing)


class _PostgresChange:
    kind = "postgres"
    frees = room = 0

    def __init__(self, survey: Survey, name: str) -> None:
        self.name = name
        self._holder = _holder(survey.store, name)
        self._database = self._holder.database
        self._keys: dict[DeleteRows, dict[str, list[Row]]] = {}
        """The keys of the rows that go, by their session."""
        self.savings: list[Saving] = []
        with closing(self._holder):
            with self._database.reading() as sql:
                for rule in rules_for(survey, sql, None):
                    try:
                        if isinstance(rule, DeleteRows) and rule.session:
                            self._choose(rule, quiet_since(survey))
                    except CannotSlimError as error:
                        note_left(survey, name, error)
                self.sessions = sorted({each for keys in self._keys.values() for each in keys})
                self._stamps = self._stamp(self.sessions)
            rows = Counter({rule.table: self._count(rule, self.sessions) for rule in self._keys})
            self.kept_bytes = sum(each.bytes for each in self.savings)
            self.reusable = self._holder.space_of(rows, self.kept_bytes)

    def _choose(self, rule: DeleteRows, since: float) -> None:
        check_fit(rule, self._database)
        at = rule.key.split().index(rule.session or "")
        by_session = defaultdict(list)
        for key in map(plain_key, rule.choose(self._database.sql, since)):
            by_session[key[at]].append(key)
        if not by_session:
            return
        self._keys[rule], total = dict(by_session), Tally()
        for sessions in self._batches(sorted(by_session)):
            keying = Keying(rule.table, (rule.session or "",))
            for tally in self._database.tallies(keying, self._condition(rule, sessions)).values():
                total = total.plus(tally)
        self.savings.append(Saving(rule, total.rows, total.bytes))

    def _count(self, rule: DeleteRows, sessions: Iterable[str]) -> int:
        return sum(len(self._keys[rule].get(session, ())) for session in sessions)

    def _condition(self, rule: DeleteRows, sessions: Iterable[str]) -> str:
        keys = [key for session in sessions for key in self._keys[rule].get(session, ())]
        return self._database.among(self._database.table(rule.table), rule.key.split(), keys)

    def _batches(self, sessions: Iterable[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        rows = 0
        for session in sessions:
            batch.append(session)
            rows += sum(self._count(rule, [session]) for rule in self._keys)
            if len(batch) >= _BATCH_SESSIONS or rows >= _BATCH_ROWS:
                yield batch
                batch, rows = [], 0
        if batch:
            yield batch

    def _stamp(self, sessions: list[str]) -> Stamps:
        keyings = {
            Keying(table, (rule.session or "",))
            for rule in self._keys
            for table in (rule.table, *rule.reads.split())
        }
        stamps: Stamps = {session: {} for session in sessions}
        for batch in self._batches(sessions):
            for keying in keyings:
                condition = self._database.condition(keying, [(each,) for each in batch])
                for (session,), tally in self._database.tallies(keying, condition).items():
                    stamps[session][keying.table] = tally
        return stamps

    def originals(self) -> Iterator[Original]:
        for rule in self._keys:
            with closing(self._holder):
                columns = list(self._database.read_table(rule.table).types)
            description = msgspec.structs.asdict(_KeptRows(rule.table, columns, rule.key.split()))
            content = partial(self._content, rule, columns)
            yield Original(f"{self.name}/{rule.name}", description, content)

    def _content(self, rule: DeleteRows, columns: list[str]) -> Iterator[bytes]:
        """A row that has changed since the plan need not be noticed, since it is not deleted."""
        with closing(self._holder):
            for sessions in self._batches(self._keys[rule]):
                with self._database.reading():
                    table, condition = (
                        self._database.table(rule.table),
                        self._condition(rule, sessions),
                    )
                    rows = self._database.select(table, columns, condition)
                    yield from encode_rows(row for row, _ in rows)

    def apply(self) -> list[str]:
        left: dict[str, str] = {}
        with closing(self._holder):
            batches = list(self._batches(self.sessions))
            while batches:
                batch = batches.pop()
                try:
                    left |= self._delete(batch)
                except RefusedError as refusal:
                    if half := len(batch) // 2:  # To find whose rows are in the way.
                        batches += [batch[:half], batch[half:]]
                    else:
                        left[batch[0]] = str(refusal)
                except LockedError as error:
                    raise CannotSlimError(f"it is busy: {error}") from None
        if len(left) == len(self.sessions):
            raise CannotSlimError(f"in session {min(left)}, {left[min(left)]}")
        self.sessions = [session for session in self.sessions if session not in left]
        notes = [f"Session {session} was left: {why}." for session, why in sorted(left.items())]
        space = f"{'up to' if left else 'about'} {format_bytes(self.reusable)}"
        return notes + self._holder.advice(space, {rule.table for rule in self._keys})

    def _delete(self, sessions: list[str]) -> dict[str, str]:
        """Check the stamps and delete in one transaction. Gives the sessions that are left."""
        with self._database.writing(sorted({rule.table for rule in self._keys})):
            stamps = self._stamp(sessions)
            unchanged = [each for each in sessions if stamps[each] == self._stamps[each]]
            expected: Counter[str] = Counter()
            for rule in self._keys:
                expected[rule.table] += self._count(rule, unchanged)
            conditions = [(rule.table, self._condition(rule, unchanged)) for rule in self._keys]
            if self._database.delete(conditions) != expected:
                raise RefusedError("a trigger would make the database delete other rows")
        return dict.fromkeys({*sessions} - {*unchanged}, "it changed after the plan was made")


def _holder(store: Store, schema: str) -> PostgresHolder:
    return PostgresHolder(store, Place("postgres", schema))


def _archived(originals: Sequence[Original]) -> Iterator[tuple[_KeptRows, list[Row]]]:
    """The archived rows, in runs that suit one short transaction."""
    for original in originals:
        try:
            kept = msgspec.convert(original.description, _KeptRows)
        except msgspec.ValidationError as error:
            raise DamageError(
                f"The description of some archived rows is damaged: {error}."
            ) from None
        rows: list[Row] = []
        size = 0
        for row in decode_rows(original.content(), len(kept.columns)):
            rows.append(row)
            size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
            if len(rows) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                yield kept, rows
                rows, size = [], 0
        if rows:
            yield kept, rows


def _missing(database: PostgresDatabase, kept: _KeptRows, rows: list[Row]) -> list[Row] | None:
    """The rows that the table lacks, or None if it has another row in the place of one."""
    table = database.table(kept.table)
    if not set(kept.key) <= set(kept.columns) <= table.types.keys():
        return None
    places = [kept.columns.index(name) for name in kept.key]
    missing = {tuple(row[at] for at in places): row for row in rows}
    condition = database.among(table, kept.key, list(missing))
    present = [row for row, _ in database.select(table, kept.columns, condition)]
    is_same = all(missing.pop(tuple(row[at] for at in places), None) == row for row in present)
    return list(missing.values()) if is_same else None

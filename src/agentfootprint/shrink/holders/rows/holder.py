"""Stamping, reading and removing sessions' rows, in SQLite and PostgreSQL alike."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Generic, TypeVar

from msgspec import Struct

from agentfootprint.frameworks.session_rules import Rows
from agentfootprint.frameworks.sessions.parts import Part, RowsPart
from agentfootprint.frameworks.sessions.rows import rules_for
from agentfootprint.frameworks.sessions.understood import fits
from agentfootprint.shrink.holders.rows import encoding, restoring
from agentfootprint.shrink.holders.rows.database import Database, LockedError, RefusedError, Tally
from agentfootprint.shrink.holders.rows.tables import Choice, Keying, choice_of, merged, plain_key
from agentfootprint.shrink.removal import (
    CHANGED,
    Estimate,
    KeptShare,
    Piece,
    Place,
    Reasons,
    SessionKey,
    Share,
    State,
)
from agentfootprint.sources.sql import Row, Sql, quoted

D = TypeVar("D", bound=Database)

_BATCH_SESSIONS = 250
_BATCH_ROWS = 10_000
_BATCH_BYTES = 16 << 20

Tallies = dict[str, Tally]
"""By table."""


class RowsStamp(Struct):
    session: Tallies
    """All of the session's rows. A trim too is left if any of them changes."""
    going: Tallies


class RowsHolder(ABC, Generic[D]):
    """The part of a `DatabaseHolder` that does not depend on the kind of database."""

    batch_sessions = _BATCH_SESSIONS
    """The most sessions that go in one transaction."""

    def __init__(self, database: D, place: Place) -> None:
        self.database, self.place = database, place
        self._rules: dict[str, list[Rows]] = {}
        self._misread: set[SessionKey] = set()
        """The sessions of which `read` gave other rows than were stamped."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def estimate(self, shares: Sequence[Share]) -> Estimate: ...

    @abstractmethod
    def reclaim(self) -> list[str]: ...

    def reading(self) -> AbstractContextManager[Sql]:
        return self.database.reading()

    def close(self) -> None:
        self.database.close()
        self._rules = {}

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        left: Reasons = {}
        self.database.forget_places()
        for at in range(0, len(shares), _BATCH_SESSIONS * 4):
            batch = shares[at : at + _BATCH_SESSIONS * 4]
            with self.database.reading(fresh=not at):
                sessions = self._tally(batch, [self._all_rows(share) for share in batch])
                trims = self._tally(batch, [{} if each.whole else going(each) for each in batch])
            for share, session, trim in zip(batch, sessions, trims, strict=True):
                share.stamp = stamp = RowsStamp(session, session if share.whole else trim)
                if not _is_as_listed(share, stamp):
                    left[share.key] = CHANGED
        return left

    def read(self, share: Share) -> Iterator[Piece]:
        self._misread.discard(share.key)
        for keying, keys in self._in_order([share]).items():
            types = self.database.read_table(keying.table).types
            sessions = dict.fromkeys(key[: len(keying.session)] for key in keys)
            heading = encoding.Heading(
                rows=encoding.VERSION,
                table=keying.table,
                columns=list(types),
                types=list(types.values()),
                session=list(keying.session),
                keys=[encoding.described_key(key) for key in sessions],
                via=keying.via,
            )
            content = partial(self._content, share, keying, keys)
            yield Piece(self.place, keying.table, heading.describe(), content)

    def remove(self, shares: Sequence[Share]) -> Reasons:
        left = {share.key: CHANGED for share in shares if share.key in self._misread}
        batches = list(
            in_short_batches([s for s in shares if s.key not in left], self.batch_sessions)
        )
        batches.reverse()
        while batches:
            batch = batches.pop()
            try:
                left |= self._remove_together(batch)
            except RefusedError as refusal:
                if half := len(batch) // 2:  # To find whose rows are in the way.
                    batches += [batch[half:], batch[:half]]
                else:
                    left[batch[0].key] = str(refusal)
            except LockedError as error:
                why = f"the database is busy: {error}"
                return left | {share.key: why for rest in (batch, *batches) for share in rest}
        return left

    def state(self, kept: KeptShare) -> State:
        with self.database.reading():
            return restoring.state_of(self.database, kept)

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        restoring.put_back(self.database, kept)

    def _content(self, share: Share, keying: Keying, keys: list[Row]) -> Iterator[bytes]:
        return encoding.encode_rows(self._rows(share, keying, keys))

    def _rows(self, share: Share, keying: Keying, keys: list[Row]) -> Iterator[Row]:
        count = proof = 0
        with self.database.reading(fresh=False):
            table, condition = self.database.table(keying.table), self.database.lookup(keying, keys)
            for row, row_proof in self.database.select(table, list(table.types), condition):
                count, proof = count + 1, proof + row_proof
                yield row
        # `remove` would not notice a change that has been undone by then.
        if isinstance(share.stamp, RowsStamp):
            stamped = share.stamp.going.get(keying.table, Tally())
            if (count, proof) != (stamped.rows, stamped.proof):
                self._misread.add(share.key)

    def _remove_together(self, batch: list[Share]) -> Reasons:
        """Check the stamps and delete in one transaction, so that no writer comes between."""
        tables = {part.rule.table for share in batch for part in rows_parts(share.parts)}
        with self._writing(sorted(tables)):
            sessions = self._tally(batch, [self._all_rows(share) for share in batch])
            unchanged = [
                share
                for share, session in zip(batch, sessions, strict=True)
                if isinstance(share.stamp, RowsStamp) and share.stamp.session == session
            ]
            self._delete(unchanged)
        removed = {share.key for share in unchanged}
        return {share.key: CHANGED for share in batch if share.key not in removed}

    def _writing(self, tables: Sequence[str]) -> AbstractContextManager[Sql]:
        return self.database.writing(tables)

    def _delete(self, shares: Sequence[Share]) -> None:
        """Delete shares whose stamps hold, and refuse if the database takes more or fewer rows."""
        expected: Counter[str] = Counter()
        for share in shares:
            if isinstance(share.stamp, RowsStamp):
                expected.update({name: each.rows for name, each in share.stamp.going.items()})
        conditions = [
            (keying.table, self.database.condition(keying, keys))
            for keying, keys in self._in_order(shares).items()
        ]
        self._check_links(conditions)
        _check_counts(self.database.delete(conditions), expected)

    def _check_links(self, conditions: list[tuple[str, str]]) -> None:
        """Refuse if a row that stays refers to one that goes, whatever its foreign key would do."""
        goes: dict[str, str] = {}
        for table, condition in conditions:
            goes[table] = f"{goes[table]} OR {condition}" if table in goes else condition
        for link in self.database.links():
            if link.parent not in goes:
                continue
            child, stays = quoted(link.child), "true"
            if link.child_schema:
                child = f"{quoted(link.child_schema)}.{child}"
            elif link.child in goes:
                stays = f"({goes[link.child]}) IS NOT TRUE"
            columns, keys = (", ".join(map(quoted, each)) for each in (link.columns, link.keys))
            parents = f"SELECT {keys} FROM {quoted(link.parent)} WHERE {goes[link.parent]}"
            query = f"SELECT 1 FROM {child} WHERE ({columns}) IN ({parents}) AND {stays} LIMIT 1"
            if self.database.execute(query):
                raise RefusedError(f"a row that stays in table {link.child} refers to it")

    def _tally(self, shares: Sequence[Share], choices: Sequence[Choice]) -> list[Tallies]:
        """Sum up what is chosen of each share, with one query for each table."""
        found = {
            keying: self.database.tallies(keying, self.database.condition(keying, keys))
            for keying, keys in merged(choices).items()
        }
        tallies: list[Tallies] = [{} for _ in shares]
        for sums, choice in zip(tallies, choices, strict=True):
            for keying, keys in choice.items():
                for session in {key[: len(keying.session)] for key in keys}:
                    if tally := found[keying].get(session):
                        sums[keying.table] = tally.plus(sums.get(keying.table, Tally()))
        return tallies

    def _all_rows(self, share: Share) -> Choice:
        """The session's rows in each of its tool's tables, also where it had none when listed."""
        listed = _listed_parts(share)
        keys = dict.fromkeys(plain_key(part.key) for part in listed)
        holder = listed[0].rule.holder  # Another holder stamps its own tables.
        rules = {rule.table: rule for rule in self._rules_of_tool(share) if rule.holder == holder}
        rules |= {part.rule.table: part.rule for part in listed}
        choice: Choice = {}
        for rule in rules.values():
            session = tuple(rule.session.split())
            if fitting := [key for key in keys if len(key) == len(session)]:
                choice[Keying(rule.table, session, rule.via)] = fitting
        return choice

    def _rules_of_tool(self, share: Share) -> list[Rows]:
        """The rule for each table that the session's tool has in this database."""
        tool, sql = share.session.tool, self.database.sql
        if tool not in self._rules:
            tables, database = sql.tables(), rows_parts(share.parts)[0].database
            described = restoring.session_rules(tool)
            self._rules[tool] = []
            for rule in rules_for(described, database):
                if rule.table in tables and fits(rule, sql):
                    tables.remove(rule.table)
                    self._rules[tool].append(rule)
        return self._rules[tool]

    def _in_order(self, shares: Sequence[Share]) -> Choice:
        """What goes of the shares, each table before those that it refers to."""
        tools = dict.fromkeys(share.session.tool for share in shares)
        rules = [rule for tool in tools for rule in restoring.session_rules(tool).rows]
        ranks = {rule.table: rank for rank, rule in enumerate(rules)}
        choice = merged(map(going, shares))
        return dict(sorted(choice.items(), key=lambda item: ranks.get(item[0].table, 0)))


def rows_parts(parts: Iterable[Part]) -> list[RowsPart]:
    return [part for part in parts if isinstance(part, RowsPart)]


def going(share: Share) -> Choice:
    return choice_of(rows_parts(share.parts))


def _listed_parts(share: Share) -> list[RowsPart]:
    """All that the session had in the share's holder when it was listed."""
    own = rows_parts(share.parts)
    if share.whole:
        return own
    place = own[0].database, own[0].rule.holder
    parts = rows_parts(share.session.parts)
    return [part for part in parts if (part.database, part.rule.holder) == place]


def _is_as_listed(share: Share, stamp: RowsStamp) -> bool:
    sizes: dict[str, Tally] = {}
    for part in _listed_parts(share):
        table = part.rule.table
        sizes[table] = Tally(part.count, part.bytes).plus(sizes.get(table, Tally()))
    if sizes != {table: tally._replace(proof=0) for table, tally in stamp.session.items()}:
        return False
    planned = sum(part.count for part in rows_parts(share.parts))
    return planned == sum(tally.rows for tally in stamp.going.values())


def in_short_batches(shares: list[Share], most: int) -> Iterator[list[Share]]:
    """Runs of shares that are few and small enough for one short transaction."""
    batch: list[Share] = []
    rows = size = 0
    for share in shares:
        batch.append(share)
        for part in _listed_parts(share):
            rows, size = rows + part.count, size + part.bytes
        if len(batch) >= most or rows >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, rows, size = [], 0, 0
    if batch:
        yield batch


def _check_counts(deleted: Counter[str], expected: Counter[str]) -> None:
    if more := deleted - expected:
        raise RefusedError(f"deleting it would also take other rows from table {min(more)}")
    if fewer := expected - deleted:
        raise RefusedError(f"the database would not delete all of its rows in table {min(fewer)}")

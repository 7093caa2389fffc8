"""A MongoDB database as a holder.

A server that stands alone has no transactions, so safety comes from the order of single commands.
A session's documents in one collection go in one command, each on the condition that it has not
changed. The collection through which the tool finds a session goes first, so a kill between two
commands leaves only documents that nothing leads to. Within a collection the newest goes last: if
the server stops part of the way, what is left lacks its beginning, which a later look can see.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from agentfootprint.core.errors import DamageError
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.fields import seconds
from agentfootprint.frameworks.session_rules import FoundRecord, RecordReader, Records, Rows
from agentfootprint.frameworks.sessions.collector import pick
from agentfootprint.frameworks.sessions.parts import RowsPart, Session
from agentfootprint.frameworks.sessions.records import RuleMatcher, fields_of, key_in
from agentfootprint.shrink.holders.documents import restoring
from agentfootprint.shrink.holders.documents.database import Documents, Mark, of_sessions
from agentfootprint.shrink.holders.documents.encoding import VERSION, DocumentsHeading
from agentfootprint.shrink.holders.rows.database import Tally
from agentfootprint.shrink.holders.rows.holder import in_short_batches, rows_parts
from agentfootprint.shrink.holders.rows.restoring import session_rules
from agentfootprint.shrink.removal import (
    CHANGED,
    CHANGED_AS_IT_WENT,
    Estimate,
    KeptShare,
    Piece,
    Place,
    Reasons,
    SessionKey,
    Share,
    State,
)
from agentfootprint.shrink.store import Store
from agentfootprint.sources.servers.mongo.address import parse_address
from agentfootprint.sources.sql import Row, in_batches

_BATCH_SESSIONS = 250

_Marks = dict[str, list[Mark]]
"""All of one session's documents, by collection."""


class MongoHolder:
    """It never compacts: that is an administrator's step, and loads the server while it runs."""

    def __init__(self, store: Store, place: Place) -> None:
        if store.address is None:
            raise DamageError(f"These documents came from MongoDB, and cannot go into {store}.")
        self._place = place
        self._documents = Documents(parse_address(store.address.reveal()))
        self._tables: set[str] = set()
        """The collections in which some session has been seen. No other is ever queried."""
        self._misread: set[SessionKey] = set()
        self._removed: Counter[str] = Counter()
        """The bytes that went, by collection."""
        self._disk_per_byte: dict[str, float] = {}
        self._unindexed: dict[str, bool] = {}

    def close(self) -> None:
        self._documents.close()

    def size(self) -> int:
        return self._documents.size()

    def reader(self, sessions: Iterable[Session]) -> RecordReader:
        self._note_tables(sessions)
        return self._read_records

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        self._note_tables(share.session for share in shares)
        left = {share.key: why for share in shares if (why := _not_understood(share))}
        for batch in in_short_batches([s for s in shares if s.key not in left], _BATCH_SESSIONS):
            for share, marks in zip(batch, self._marks_of(batch), strict=True):
                share.stamp = _stamp_of(marks)
                if why := _differs_from_listing(share, marks):
                    left[share.key] = why
        return left

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        parts = [part for share in shares for part in rows_parts(share.parts)]
        leading = {part.rule.table: part.rule.session.split()[0] for part in parts}
        notes = (
            f"Collection {table} has no index that begins with {field}, so all of it is read for "
            "each session. Such an index speeds up the application too."
            for table, field in sorted(leading.items())
            if self._lacks_index(table, field)
        )
        return Estimate(reusable=self._space_of(_bytes_by_table(shares)), notes=tuple(notes))

    def read(self, share: Share) -> Iterator[Piece]:
        (marks,) = self._marks_of([share])
        self._misread.discard(share.key)
        if _stamp_of(marks) != share.stamp:
            self._misread.add(share.key)  # `remove` would not notice a change that is undone.
        for part, rule in _in_order(share):
            session: dict[str, Any] = dict(zip(rule.session.split(), part.key, strict=True))
            heading = DocumentsHeading(VERSION, session, rule.identity.split())
            content = partial(self._content, share.key, rule.table, _going(part, marks))
            yield Piece(self._place, rule.table, msgspec.to_builtins(heading), content)

    def remove(self, shares: Sequence[Share]) -> Reasons:
        left = {share.key: CHANGED for share in shares if share.key in self._misread}
        for batch in in_short_batches([s for s in shares if s.key not in left], _BATCH_SESSIONS):
            left |= self._remove_together(batch)
        self._removed += _bytes_by_table(share for share in shares if share.key not in left)
        return left

    def reclaim(self) -> list[str]:
        if not self._removed:
            return []
        space = format_bytes(self._space_of(self._removed))
        names = (msgspec.json.encode(table).decode() for table in sorted(self._removed))
        commands = "; ".join(f"db.runCommand({{compact: {name}}})" for name in names)
        return [
            f"MongoDB keeps about {space}, and fills it with new documents. To return it to the "
            f"system, run this in mongosh on each member: {commands}"
        ]

    def state(self, kept: KeptShare) -> State:
        return restoring.state_of(self._documents, kept)

    def is_remainder(self, kept: KeptShare) -> bool:
        return restoring.is_remainder(self._documents, kept)

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        restoring.put_back(self._documents, kept)

    def _note_tables(self, sessions: Iterable[Session]) -> None:
        self._tables.update(part.rule.table for s in sessions for part in rows_parts(s.parts))

    def _read_records(
        self, rule: Rows, keys: Collection[Row], further: Collection[str] = ()
    ) -> Iterator[FoundRecord]:
        fits, fields = RuleMatcher([rule]), fields_of([rule]).union(further)
        for table in sorted(self._tables):
            for batch in map(set, in_batches(list(keys))):
                chosen = of_sessions(rule.session.split(), batch)
                chosen |= {name: {"$exists": True} for name in rule.columns.split()}
                for mark in self._documents.marks(table, chosen, fields):
                    if fits(mark.fields) and key_in(rule, mark.fields) in batch:
                        yield FoundRecord(table, mark.fields, mark.size)

    def _marks_of(self, shares: Sequence[Share]) -> list[_Marks]:
        """Each share's whole session, also in collections where it had nothing when listed."""
        found: list[_Marks] = [{} for _ in shares]
        for tool in {share.session.tool for share in shares}:
            rules = _rules_of(tool)
            own = {
                rows_parts(share.parts)[0].key: marks
                for share, marks in zip(shares, found, strict=True)
                if share.session.tool == tool
            }
            for table, key, mark in self._marks_by_rules(rules, own.keys()):
                own[key].setdefault(table, []).append(mark)
        return found

    def _marks_by_rules(
        self, rules: Sequence[Rows], keys: Collection[Row]
    ) -> Iterator[tuple[str, Row, Mark]]:
        """The documents of the sessions with these keys, each with its collection and key."""
        removable = [rule for rule in rules if isinstance(rule, Records)]
        rule_of, session = RuleMatcher(removable), removable[0].session.split()
        sent = {*session, *(name for rule in removable for name in rule.identity.split())}
        sized = fields_of(removable).union(rule.content for rule in removable) - sent
        for table in sorted(self._tables):
            for mark in self._documents.marks(table, of_sessions(session, keys), sent, sized):
                if (rule := rule_of(mark.fields)) and (key := key_in(rule, mark.fields)) in keys:
                    yield table, key, mark

    def _content(self, session: SessionKey, table: str, marks: list[Mark]) -> Iterator[bytes]:
        count = 0
        for document in self._documents.unchanged(table, marks):
            count += 1
            yield document
        if count != len(marks):
            self._misread.add(session)

    def _remove_together(self, batch: Sequence[Share]) -> Reasons:
        left: Reasons = {}
        steps: dict[tuple[int, str], dict[SessionKey, list[Mark]]] = {}
        for share, marks in zip(batch, self._marks_of(batch), strict=True):
            if _stamp_of(marks) != share.stamp:
                left[share.key] = CHANGED
                continue
            for turn, (part, rule) in enumerate(_in_order(share)):
                steps.setdefault((turn, rule.table), {})[share.key] = _going(part, marks)
        for (_, table), sessions in sorted(steps.items()):
            going = {key: marks for key, marks in sessions.items() if key not in left}
            if stayed := set(map(repr, self._documents.delete(table, going.values()))):
                left |= {
                    key: CHANGED_AS_IT_WENT
                    for key, marks in going.items()
                    if any(repr(mark.id) in stayed for mark in marks)
                }
        return left

    def _lacks_index(self, table: str, field: str) -> bool:
        if table not in self._unindexed:
            leading = {next(iter(index["key"])) for index in self._documents.indexes(table)}
            self._unindexed[table] = field not in leading
        return self._unindexed[table]

    def _space_of(self, sizes: Counter[str]) -> int:
        """What documents take on disk, going by their collections' compression and indexes."""
        for table in sizes.keys() - self._disk_per_byte.keys():
            size = self._documents.size_of(table)
            self._disk_per_byte[table] = (size.on_disk - size.free) / max(size.documents, 1)
        return round(sum(size * self._disk_per_byte[table] for table, size in sizes.items()))


def _rules_of(tool: str) -> Sequence[Rows]:
    records = session_rules(tool).records
    return records.rows if records else ()


def _in_order(share: Share) -> list[tuple[RowsPart, Records]]:
    """A share's parts with their rules, in the order in which they go."""
    ranks = [rule.columns for rule in _rules_of(share.session.tool)]
    parts = sorted(rows_parts(share.parts), key=lambda part: ranks.index(part.rule.columns))
    return [(part, part.rule) for part in parts if isinstance(part.rule, Records)]


def _going(part: RowsPart, marks: _Marks) -> list[Mark]:
    """The documents of a part, oldest first."""
    going, time = marks.get(part.rule.table, []), part.rule.time
    if only := part.only:
        keys = set(only.keys)
        going = [mark for mark in going if tuple(map(mark.fields.get, only.columns)) in keys]
    return sorted(going, key=lambda mark: seconds(pick(time, mark.fields)) or 0) if time else going


def _stamp_of(marks: _Marks) -> dict[str, Tally]:
    return {
        table: Tally(len(own), sum(mark.size for mark in own), sum(mark.proof for mark in own))
        for table, own in marks.items()
    }


def _not_understood(share: Share) -> str | None:
    """Why a session's documents may not be what its tool's rules take them for."""
    parts = rows_parts(share.session.parts)
    for part in parts:
        if not isinstance(part.rule, Records):
            return f"its documents in {part.rule.table} are of a kind that `prune` is not proved on"
        if part.key != parts[0].key or not all(type(each) in (str, int) for each in part.key):
            return "its id is not stored as one piece of text or one integer"
    if len({part.rule.table for part in parts}) < len(parts):
        return "documents of several kinds share one of its collections"
    return None


def _differs_from_listing(share: Share, marks: _Marks) -> str | None:
    parts = rows_parts(share.session.parts)
    listed = {part.rule.table: Tally(part.count, part.bytes) for part in parts}
    if listed != {table: each._replace(proof=0) for table, each in _stamp_of(marks).items()}:
        return CHANGED
    for part, rule in _in_order(share):
        if len(going := _going(part, marks)) != part.count:
            return CHANGED
        if any(rule.content not in mark.fields for mark in going):
            return f"a document in {rule.table} has no {rule.content}, so it is not the tool's own"
    return None


def _bytes_by_table(shares: Iterable[Share]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for share in shares:
        for part in rows_parts(share.parts):
            sizes[part.rule.table] += part.bytes
    return sizes

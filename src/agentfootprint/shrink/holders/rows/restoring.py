"""Comparing archived rows with those that a database has now, and adding the missing ones.

A value that a counter gave out, such as `turns.id`, may have gone to a newer row since. So rows are
compared without it, get new values if theirs are taken, and the rows that refer to them follow.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from xxhash import xxh3_128_digest

from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import SessionRules
from agentfootprint.frameworks.sessions.parts import RowsPart
from agentfootprint.shrink.holders.rows.database import Database, RefusedError
from agentfootprint.shrink.holders.rows.encoding import decode_rows, encode_row, heading_of
from agentfootprint.shrink.holders.rows.tables import Keying, Link
from agentfootprint.shrink.removal import KeptShare, Piece, State
from agentfootprint.sources.sql import Row, quoted

_BATCH_SESSIONS = 50
_BATCH_BYTES = 4 << 20
_ATTEMPTS = 3  # A running application may write the same row at the same moment.

_log = logging.getLogger(__name__)

Cells = dict[str, Any]
"""A row, by column."""
Numbers = dict[str, dict[object, object]]
"""For each table with a counter, the value that each archived value has become."""


def session_rules(tool: str) -> SessionRules:
    profile = profiles().get(tool)
    return (profile and profile.sessions) or SessionRules()


def state_of(database: Database, kept: KeptShare) -> State:
    """Compare, within a transaction."""
    pieces = _archived_tables(database, kept)
    listed = {part.rule.table for part in kept.session.parts if isinstance(part, RowsPart)}
    has_gained = bool(listed - {piece.table.name for piece in pieces})
    has_changed = is_missing = False
    for piece in pieces:
        piece.compare()
        is_missing |= bool(piece.missing)
        has_changed |= piece.has_changed
        has_gained |= piece.has_gained
        # Rows that refer to a missing row must not be taken for those of the row with its number.
        piece.numbers.update({number: f"missing {number}" for number in piece.missing_numbers})
    if has_changed or (has_gained and kept.whole):
        return State.MOVED_ON
    return State.ABSENT if is_missing else State.PRESENT


def put_back(database: Database, shares: Sequence[KeptShare]) -> None:
    """Add the missing rows. A session's rows come back in one transaction."""
    done = 0
    while done < len(shares):
        batch = shares[done : done + _BATCH_SESSIONS]
        for attempt in count(1):
            try:
                done += _put_back_together(database, batch)
                break
            except RefusedError as refusal:
                if len(batch) == 1 and attempt >= _ATTEMPTS:
                    what = f"Session {batch[0].session.id!r} cannot go back into {database.name}"
                    raise FootprintError(f"{what}: {refusal}.") from None
                batch = batch[:1]


def _put_back_together(database: Database, shares: Sequence[KeptShare]) -> int:
    """Put back as many of the shares as fit into a short transaction, and say how many."""
    names = {heading_of(piece.description).table for kept in shares for piece in kept.pieces}
    done = size = 0
    with database.writing(sorted(names)):
        while done < len(shares) and size < _BATCH_BYTES:
            size += add_missing(database, shares[done])
            done += 1
            if shares[done - 1].session.id in {kept.session.id for kept in shares[done:]}:
                break  # Its next copy must be compared with the rows that were just added.
    return done


def add_missing(database: Database, kept: KeptShare) -> int:
    """Insert a share's missing rows, within a transaction, and give their size."""
    size = 0
    # Each is compared just before its turn, since a trigger may have made some of its rows.
    for piece in _archived_tables(database, kept):
        piece.compare()
        size += piece.insert_missing()
    return size


def _archived_tables(database: Database, kept: KeptShare) -> list["_ArchivedRows"]:
    """The share's pieces, each after those that it refers to."""
    own = {rule.table for rule in session_rules(kept.session.tool).rows}
    own.update(heading_of(piece.description).table for piece in kept.pieces)
    numbers: Numbers = {}
    return [_ArchivedRows(database, piece, numbers, own) for piece in reversed(kept.pieces)]


class _ArchivedRows:
    """One session's archived rows of one table, beside that table as it is now.

    Args:
        all_numbers: Shared by the pieces of one session.
        own_tables: The tables that hold sessions' rows, as against rows that belong to none.
    """

    def __init__(
        self, database: Database, piece: Piece, all_numbers: Numbers, own_tables: set[str]
    ) -> None:
        self._database, self._piece, self._all_numbers = database, piece, all_numbers
        self._heading = heading = heading_of(piece.description)
        self.table = table = database.table(heading.table)
        self._keying = Keying(table.name, tuple(heading.session), heading.via)
        self._columns = [name for name in heading.columns if name in table.types]
        self._check_columns()

        links = [each for each in database.links() if each.child == table.name]
        links = [link for link in links if not link.child_schema]
        if via := heading.via:
            links.append(Link(table.name, (via.column,), via.table, (via.key,)))
        links = [link for link in links if set(link.columns) <= set(self._columns)]
        self._outward = [link for link in links if link.parent not in own_tables]
        self._followers = {
            link.columns[0]: link.parent
            for link in links
            if link.parent in own_tables and link.keys == (database.table(link.parent).counter,)
        }
        """The columns that hold another table's counter, each with that table."""
        given = {*self._followers, *(() if via else heading.session)}
        self._counter = table.counter if table.counter in set(self._columns) - given else None
        self.numbers = all_numbers.setdefault(table.name, {})

        unstable = {self._counter}
        unstable.update(name for name, to in self._followers.items() if to == table.name)
        unstable.update(name for link in self._outward if link.is_optional for name in link.columns)
        self._compared = [name for name in self._columns if name not in unstable]
        self._unique = [key for key in table.unique if set(key) <= set(self._compared)]

        self.missing: set[int] = set()
        """The positions in the piece of the rows that the table lacks."""
        self.missing_numbers: list[int] = []
        self.has_changed = self.has_gained = False

    def _check_columns(self) -> None:
        heading, types = self._heading, self.table.types
        keyed = self._database.table(heading.via.table) if heading.via else self.table
        needed = [(keyed, name) for name in heading.session]
        if via := heading.via:
            needed += [(keyed, via.key), (self.table, via.column)]
        for table, name in needed:
            if name not in table.types:
                place = f"Table {table.name!r} of {self._database.name}"
                raise FootprintError(f"{place} has no column {name!r}, which tells the session.")
        for name, was in zip(heading.columns, heading.types, strict=True):
            # Other cells are kept as text, which the new type either understands or refuses.
            if self._database.sql.is_postgres and (was == "bytea") != (
                types.get(name, was) == "bytea"
            ):
                change = f"has changed from {was} to {types[name]}"
                raise FootprintError(f"Column {name!r} of table {self.table.name!r} {change}.")

    def compare(self) -> None:
        """Match each archived row with an equal one, or else with one that has its unique key."""
        equal: dict[bytes, deque[object]] = defaultdict(deque)
        rivals: dict[bytes, object] = {}
        condition = self._database.lookup(self._keying, self._heading.session_keys())
        for row, _ in self._database.select(self.table, self._columns, condition):
            cells = dict(zip(self._columns, row, strict=True))
            number = cells[self._counter] if self._counter else None
            equal[_digest(cells, self._compared)].append(number)
            rivals.update(dict.fromkeys(self._identities(cells), number))
        for position, cells in enumerate(self._archived()):
            number = cells[self._counter] if self._counter else None
            if equal and (matches := equal.get(_digest(cells, self._compared))):
                self.numbers[number] = matches.popleft()
            elif rivals and (same := [key for key in self._identities(cells) if key in rivals]):
                self.numbers[number] = rivals[same[0]]
                self.has_changed = True
            else:
                self.missing.add(position)
                if isinstance(number, int):
                    self.missing_numbers.append(number)
        self.has_gained = any(equal.values())

    def insert_missing(self) -> int:
        """Insert what `compare` found missing, and give its size."""
        if not self.missing:
            return 0
        if lost := [name for name in self._heading.columns if name not in self._columns]:
            message = "Table %r no longer has %s, so those values stay in the archive alone."
            _log.warning(message, self.table.name, ", ".join(map(repr, lost)))
        self._number_missing()
        rows: list[Cells] = []
        size = inserted = 0
        for position, cells in enumerate(self._archived()):
            if position in self.missing:
                if self._counter:
                    cells[self._counter] = self.numbers.get(cells[self._counter])
                rows.append(cells)
                size += sum(len(c) if isinstance(c, str | bytes) else 8 for c in cells.values())
                if size - inserted >= _BATCH_BYTES:
                    self._insert(rows)
                    rows, inserted = [], size
        self._insert(rows)
        return size

    def _archived(self) -> Iterator[Cells]:
        """The rows, with references to other rows as those are numbered now."""
        columns = self._heading.columns
        for row in decode_rows(self._piece.content(), len(columns)):
            cells = dict(zip(columns, row, strict=True))
            for name, parent in self._followers.items():
                if cells[name] is not None:
                    cells[name] = self._all_numbers.get(parent, {}).get(cells[name], cells[name])
            yield cells

    def _identities(self, cells: Cells) -> Iterator[bytes]:
        """The row's unique keys. One with a NULL in it is not unique."""
        for key in self._unique:
            if all(cells[name] is not None for name in key):
                yield _digest(cells, key) + encode_row(key)

    def _number_missing(self) -> None:
        """Keep the missing rows' numbers if all are free. Otherwise all change, in their order."""
        if not (self._counter and (old := sorted(self.missing_numbers))):
            return
        if self._exists(self.table.name, (self._counter,), [(number,) for number in old]):
            new = self._database.new_numbers(self.table, len(old), above=old[-1])
        else:
            new = old
            self._database.reserve_numbers(self.table, old[-1])
        self.numbers.update(zip(old, new, strict=True))

    def _insert(self, rows: list[Cells]) -> None:
        for link in self._outward:
            self._check_reference(link, rows)
        values = [tuple(cells[name] for name in self._columns) for cells in rows]
        self._database.insert(self.table, self._columns, values)

    def _check_reference(self, link: Link, rows: list[Cells]) -> None:
        """Where a row that belongs to no session has gone, do as the foreign key would have."""
        by_key: dict[Row, list[Cells]] = defaultdict(list)
        for cells in rows:
            by_key[tuple(cells[name] for name in link.columns)].append(cells)
        for key, referring in by_key.items():
            if None in key or self._exists(link.parent, link.keys, [key]):
                continue
            if not link.is_optional:
                raise RefusedError(f"the row of table {link.parent} that it refers to is gone")
            for cells in referring:
                cells.update(dict.fromkeys(link.columns))

    def _exists(self, table: str, columns: tuple[str, ...], keys: list[Row]) -> bool:
        condition = self._database.among(self._database.table(table), columns, keys)
        query = f"SELECT 1 FROM {quoted(table)} WHERE {condition} LIMIT 1"
        return bool(self._database.execute(query))


def _digest(cells: Cells, columns: Sequence[str]) -> bytes:
    return xxh3_128_digest(encode_row([cells[name] for name in columns]))

"""What all holders of shared rows do alike.

A session's own rows are stamped, read and put back as in any database. Of the shared rows, its
archived copy has all that it uses, so that it stands alone, and only those go that no other uses.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, cast

from msgspec.structs import replace

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.session_rules import Rows, SharedRows, Subset
from agentfootprint.frameworks.sessions.parts import Part, RowsPart
from agentfootprint.frameworks.sessions.shared import keys_used, used_rows
from agentfootprint.shrink.holders.kinds import Holders
from agentfootprint.shrink.holders.rows import encoding, restoring
from agentfootprint.shrink.holders.rows.database import Database
from agentfootprint.shrink.holders.rows.holder import RowsHolder, rows_parts
from agentfootprint.shrink.removal import Estimate, KeptShare, Piece, Place, Reasons, Share, State
from agentfootprint.shrink.store import Store
from agentfootprint.sources.sql import Row, quoted

_ROWS_AT_ONCE = 64


class SharingHolder(RowsHolder[Database]):
    """Subclasses delete the shared rows that fall out of use."""

    def __init__(self, store: Store, place: Place) -> None:
        self._is_server = store.address is not None
        plain = Place("postgres" if self._is_server else "sqlite", place.name)
        self._plain = cast("RowsHolder[Any]", Holders(store)[plain])
        """It knows how this kind of database takes up space."""
        super().__init__(self._plain.database, place)

    def size(self) -> int:
        return self._plain.size()

    def reclaim(self) -> list[str]:
        return self._plain.reclaim()

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        return self._plain.estimate(self._what_goes(shares))

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        """Shared rows never change, and a session's own rows say which it uses."""
        own = list(map(_own_rows, shares))
        left = super().stamp(own)
        for share, stamped in zip(shares, own, strict=True):
            share.stamp = stamped.stamp
        return left

    def read(self, share: Share) -> Iterator[Piece]:
        yield from super().read(self._archived_rows(share))
        for rule in shared_rules(share.session.tool):
            with self.database.reading(fresh=False):
                types = self.database.table(rule.table).types
            yield self._piece(share, rule.table, types, partial(self._used_rows, share, rule))

    def remove(self, shares: Sequence[Share]) -> Reasons:
        return super().remove(list(map(_own_rows, shares)))

    def state(self, kept: KeptShare) -> State:
        return super().state(self._own_pieces(kept))

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        for share in kept:
            with self._writing([]):
                self._put_back(share)

    def _put_back(self, kept: KeptShare) -> dict[str, list[Any]]:
        """Add a session's missing rows. Gives the keys of those added to each shared table."""
        pieces = {piece.name: piece for piece in kept.pieces}
        added = {}
        for rule in reversed(shared_rules(kept.session.tool)):
            if rule.table not in pieces:
                raise DamageError(f"Session {kept.session.id} was archived without {rule.table}.")
            added[rule.table] = self._add_shared(rule, pieces[rule.table])
        restoring.add_missing(self.database, self._own_pieces(kept))
        return added

    def _add_shared(self, rule: SharedRows, piece: Piece) -> list[Any]:
        table = self.database.table(rule.table)
        columns = encoding.heading_of(piece.description).columns
        if set(columns) != table.types.keys():
            raise DamageError(f"Table {rule.table} has other columns than when it was archived.")
        query = f"SELECT {quoted(rule.key)} FROM {quoted(rule.table)} WHERE {quoted(rule.key)} IN ?"
        at = columns.index(rule.key)
        added: list[Any] = []
        rows = encoding.decode_rows(piece.content(), len(columns))
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            present = {key for (key,) in self.database.sql.rows(query, [row[at] for row in batch])}
            if missing := [row for row in batch if row[at] not in present]:
                self.database.insert(table, columns, missing)
                added += (row[at] for row in missing)
        return added

    def _archived_rows(self, share: Share) -> Share:
        """The session's own rows, less any that can be worked out again from the others."""
        return _own_rows(share)

    def _own_pieces(self, kept: KeptShare) -> KeptShare:
        """An archived share, less all that is not a session's own rows."""
        own = {rule.table for rule in restoring.session_rules(kept.session.tool).rows}
        session = replace(kept.session, parts=_own_parts(kept.session.parts))
        return KeptShare(session, [each for each in kept.pieces if each.name in own], kept.whole)

    def _keys_used(self, share: Share, rule: SharedRows) -> list[Any]:
        """The keys of the shared rows that the share's own rows are read from."""
        return keys_used(self.database.sql, rule, session_of(share))

    def _used_rows(self, share: Share, rule: SharedRows) -> Iterator[Row]:
        with self.database.reading(fresh=False):
            if keys := [(key,) for key in self._keys_used(share, rule)]:
                table = self.database.table(rule.table)
                is_used = self.database.among(table, [rule.key], keys)
                for row, _ in self.database.select(table, list(table.types), is_used):
                    yield row

    def _piece(
        self, share: Share, name: str, types: dict[str, str], rows: Callable[[], Iterator[Row]]
    ) -> Piece:
        first = rows_parts(share.parts)[0]
        heading = encoding.Heading(
            rows=encoding.VERSION,
            table=name,
            columns=list(types),
            types=list(types.values()),
            session=[first.rule.session],
            keys=[encoding.described_key(first.key)],
        )
        return Piece(self.place, name, heading.describe(), lambda: encoding.encode_rows(rows()))

    def _what_goes(self, shares: Sequence[Share]) -> list[Share]:
        """The sessions' own rows and, as one more share, the rows that only they use."""
        going = list(map(_own_rows, shares))
        by_rule: dict[str, list[RowsPart]] = {}
        for share in shares:
            for part in rows_parts(share.parts):
                by_rule.setdefault(part.rule.table, []).append(part)
        for parts in by_rule.values():
            if isinstance(rule := parts[0].rule, SharedRows):
                going.append(replace(shares[0], parts=[self._left_unused(rule, parts)]))
        return going

    def _left_unused(self, rule: SharedRows, parts: Sequence[RowsPart]) -> RowsPart:
        """The rows that every one of their users gives up."""
        given_up = {part.key[0]: set(part.only.keys) if part.only else None for part in parts}

        def gives_up(user: object, key: object) -> bool:
            return user in given_up and ((keys := given_up[user]) is None or (key,) in keys)

        keys, size = [], 0
        with self.database.reading(fresh=False) as sql:
            for row in used_rows(sql, rule):
                if all(gives_up(user, row.key) for user in row.users):
                    keys.append((row.key,))
                    size += row.bytes
        only = Subset(rule.table, (rule.key,), tuple(keys), len(keys), size)
        return RowsPart(parts[0].database, Rows(rule.table, ""), (), len(keys), size, only)


def shared_rules(tool: str) -> tuple[SharedRows, ...]:
    return restoring.session_rules(tool).shared


def session_of(share: Share) -> Any:
    """The session's id, as its rows hold it."""
    return rows_parts(share.parts)[0].key[0]


def _own_rows(share: Share) -> Share:
    session = replace(share.session, parts=_own_parts(share.session.parts))
    return replace(share, session=session, parts=_own_parts(share.parts))


def _own_parts(parts: Sequence[Part]) -> list[Part]:
    return [part for part in rows_parts(parts) if not isinstance(part.rule, SharedRows)]

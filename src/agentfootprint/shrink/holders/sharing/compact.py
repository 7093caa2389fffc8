"""CompactSaver's tables as a holder. It deletes with the saver's own code, under the saver's lock.

A saver checks what is stored within the transaction that counts on it, whatever it remembers from
earlier ones. So that lock is all that a running one needs. Nothing here needs an encrypted store's
key: its rows are archived and put back as they are.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from agentfootprint.checkpointer import content, threads
from agentfootprint.checkpointer.databases import adopting, schema
from agentfootprint.checkpointer.writer import put_rows
from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.frameworks.session_rules import SharedRows
from agentfootprint.shrink.holders.rows import encoding
from agentfootprint.shrink.holders.rows.database import Database, LockedError, RefusedError
from agentfootprint.shrink.holders.rows.holder import rows_parts
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.holders.sharing.holder import SharingHolder, session_of
from agentfootprint.shrink.removal import IN_OTHER_TABLES, KeptShare, Piece, Reasons, Share, State
from agentfootprint.sources.compact import homes
from agentfootprint.sources.compact.pieces import pieces_within
from agentfootprint.sources.compact.recipes import digests_in
from agentfootprint.sources.compact.records import CHECKPOINT_KEY, KEY_IS, CheckpointKey
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, select
from agentfootprint.sources.compact.unlocking import key_check_of
from agentfootprint.sources.sql import Row, Sql

if TYPE_CHECKING:
    from agentfootprint.shrink.holders.postgres import PostgresHolder

_CHECKPOINTS, _CONTENT, _HOLDS = "compact_checkpoints", "compact_content", "compact_holds"
_PARENTS = "compact_parents"
"""A trim's piece that is no table: the links that its oldest remaining checkpoints lose."""
_LINK = ("parent_checkpoint_id", "parent_writes")
_PARENTS_TYPES = dict.fromkeys((*CHECKPOINT_KEY, _LINK[0]), "text") | {_LINK[1]: "integer"}
_LOCK_WAIT = "2s"  # Writers queue behind a request for the lock.
_UNSEEN_BY_STOCK = (
    "Thread %r is back in the compact tables, where LangGraph's own saver does not see it. "
    "For that saver, run: agentfootprint migrate STORE --in-place --to stock"
)

_log = logging.getLogger(__name__)


class CompactHolder(SharingHolder):
    batch_sessions = 20  # Every writer waits for a batch, on PostgreSQL too.

    def stamp(self, shares: Sequence[Share]) -> Reasons:
        with self.database.reading() as sql:
            _check_format(sql, self.database.name)
        return super().stamp(shares)

    def read(self, share: Share) -> Iterator[Piece]:
        with self.database.reading(fresh=False) as sql:
            key_check = key_check_of(sql, self.database.name)
        pieces = list(super().read(share))
        if not share.whole:
            links = partial(self._cut_links, share)
            pieces.append(self._piece(share, _PARENTS, _PARENTS_TYPES, links))
        for piece in pieces:
            heading = replace(encoding.heading_of(piece.description), key_check=key_check)
            yield replace(piece, description=heading.describe())

    def remove(self, shares: Sequence[Share]) -> Reasons:
        if not self._is_server:
            return super().remove(shares)
        going, left = self._what_goes(shares), super().remove(shares)
        removed = (share for share in going if share.key not in left)
        cast("PostgresHolder", self._plain).note_removed(removed)
        return left

    def state(self, kept: KeptShare) -> State:
        """A checkpoint that has only lost or regained its parent is still the same."""
        with self.database.reading() as sql:
            self._check_key(sql, kept)
        state = super().state(replace(kept, pieces=list(map(_without_links, kept.pieces))))
        with self.database.reading() as sql:
            return State.ABSENT if state is State.PRESENT and _relinked(sql, kept) else state

    def put_back(self, kept: Sequence[KeptShare]) -> None:
        super().put_back(kept)
        # The child of one trim's checkpoint may only have come back with another trim.
        for share in kept if len({share.session.id for share in kept}) < len(kept) else ():
            with self._writing([]) as sql:
                put_rows(sql, _relinked(sql, share), replace=True)

    def _put_back(self, kept: KeptShare) -> dict[str, list[Any]]:
        sql, thread_id = self.database.sql, kept.session.id
        self._check_key(sql, kept)
        new_threads_home = homes.new_threads_home(sql)
        # The rows can only go back into these tables, wherever a new thread would go.
        with adopting.moving(sql, thread_id) if new_threads_home else nullcontext():
            was_stock = new_threads_home and homes.home_of(sql, thread_id) == "stock"
            added = super()._put_back(kept)
            put_rows(sql, _relinked(sql, kept), replace=True)
            has_rows = any(_refs_of(sql, thread_id))
            if was_stock and has_rows:
                raise FootprintError(IN_OTHER_TABLES)
        if has_rows and new_threads_home == "stock":
            _log.warning(_UNSEEN_BY_STOCK, thread_id)
        # The store may now have the same content in other pieces. The thread then holds those.
        refs = (refs for _, refs in _refs_of(sql, thread_id))
        content.store_pieces(sql, thread_id, dict.fromkeys(chain(*map(digests_in, refs))))
        content.delete_unheld(sql, added[_CONTENT])
        return added

    def _check_key(self, sql: Sql, kept: KeptShare) -> None:
        """Refuse rows that the database's savers could not read."""
        _check_format(sql, self.database.name)
        own = key_check_of(sql, self.database.name)
        for archived in {encoding.heading_of(each.description).key_check for each in kept.pieces}:
            if archived != own:
                was = "under another key" if own and archived else "encrypted"
                was = was if archived else "unencrypted"
                raise FootprintError(
                    f"Session {kept.session.id!r} was archived {was}, so it cannot go into "
                    f"{self.database.name}. Restore it into a database that has the key it had, "
                    "or none if it had none, and copy it on with agentfootprint migrate."
                )

    def _writing(self, tables: Sequence[str]) -> AbstractContextManager[Sql]:
        return as_saver(self.database, self.place.name, tables)

    def _delete(self, shares: Sequence[Share]) -> None:
        for share in shares:
            if share.whole:
                threads.delete_thread(self.database.sql, session_of(share))
                continue
            try:
                threads.delete_checkpoints(self.database.sql, session_of(share), _trimmed(share))
            except DamageError:
                raise RefusedError("it is damaged, so it can only be removed whole") from None

    def _archived_rows(self, share: Share) -> Share:
        own = super()._archived_rows(share)
        return replace(own, parts=[p for p in rows_parts(own.parts) if p.rule.table != _HOLDS])

    def _own_pieces(self, kept: KeptShare) -> KeptShare:
        own = super()._own_pieces(kept)
        own.session.parts = [p for p in rows_parts(own.session.parts) if p.rule.table != _HOLDS]
        return own

    def _keys_used(self, share: Share, rule: SharedRows) -> list[Any]:
        if share.whole:
            return super()._keys_used(share, rule)
        sql, going = self.database.sql, _trimmed(share)
        refs = (refs for key, refs in _refs_of(sql, session_of(share)) if key in going)
        return sorted(pieces_within(sql, refs))

    def _cut_links(self, share: Share) -> Iterator[Row]:
        with self.database.reading(fresh=False) as sql:
            for child in sorted(
                threads.surviving_children(sql, session_of(share), _trimmed(share))
            ):
                yield tuple(getattr(child, name) for name in _PARENTS_TYPES)


@contextmanager
def as_saver(database: Database, schema_name: str, tables: Sequence[str]) -> Iterator[Sql]:
    """A transaction that holds the saver's own lock. `schema_name` counts only on PostgreSQL."""
    has_lock = False
    # It must see what the lock's last holder did, so it cannot read from one snapshot.
    options = {} if isinstance(database, SqliteDatabase) else {"isolation": "READ COMMITTED"}
    try:
        with database.writing(tables, **options) as sql:
            if sql.is_postgres:
                database.execute(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}'")
                lock = f"SELECT pg_advisory_xact_lock({schema.LOCK_CLASS}, hashtext(?))"
                sql.run(lock, schema_name)
            has_lock = True
            _check_format(sql, database.name)
            yield sql
    except RefusedError:
        if has_lock:
            raise
        raise LockedError(f"a checkpointer keeps {database.name} locked") from None


def _check_format(sql: Sql, name: str) -> None:
    schema.check_finished(sql, name)
    if not schema.is_compact(sql, name):
        raise FootprintError(f"{name} has none of CompactSaver's tables.")


def _trimmed(share: Share) -> set[CheckpointKey]:
    """The checkpoints that a trim takes."""
    return {
        CheckpointKey(session_of(share), *key)
        for part in rows_parts(share.parts)
        if part.only and part.rule.table == _CHECKPOINTS
        for key in part.only.keys
    }


def _refs_of(sql: Sql, thread_id: str) -> Iterator[tuple[CheckpointKey, bytes]]:
    """The `refs` of each of a thread's checkpoints and writes."""
    for table in TABLE_OF.values():
        query = f"SELECT {', '.join(CHECKPOINT_KEY)}, refs FROM {table} WHERE thread_id = ?"
        for *key, refs in sql.rows(query, thread_id):
            yield CheckpointKey(*key), refs


def _relinked(sql: Sql, kept: KeptShare) -> list[CheckpointRow]:
    """The checkpoints that have lost the parent that they had when archived, with it again."""
    query = f"""SELECT {", ".join(CHECKPOINT_KEY)}, parent_checkpoint_id IS NULL
                FROM {_CHECKPOINTS} WHERE thread_id = ?"""
    is_root = {CheckpointKey(*row[:3]): row[3] for row in sql.rows(query, kept.session.id)}
    rows: list[CheckpointRow] = []
    for piece in kept.pieces:
        if piece.name not in (_CHECKPOINTS, _PARENTS):
            continue
        for record in encoding.read_records(piece.description, piece.content()):
            key = CheckpointKey(*(str(record.get(name)) for name in CHECKPOINT_KEY))
            link: dict[str, Any] = {name: record.get(name) for name in _LINK}
            if is_root.get(key) and key.at(link[_LINK[0]]) in is_root:
                rows += (row._replace(**link) for row in select(sql, CheckpointRow, KEY_IS, *key))
    return rows


def _without_links(piece: Piece) -> Piece:
    """A piece of checkpoints, less the columns that a trim rewrites."""
    if piece.name != _CHECKPOINTS:
        return piece
    heading = encoding.heading_of(piece.description)
    places = [at for at, name in enumerate(heading.columns) if name not in (*_LINK, "seal")]

    def narrowed(cells: Sequence[Any]) -> list[Any]:
        return [cells[at] for at in places]

    def blocks() -> Iterator[bytes]:
        rows = encoding.decode_rows(piece.content(), len(heading.columns))
        return encoding.encode_rows(tuple(narrowed(row)) for row in rows)

    narrow = replace(heading, columns=narrowed(heading.columns), types=narrowed(heading.types))
    return replace(piece, description=narrow.describe(), content=blocks)

"""Archived rows in the form in which the history readers get those of a database."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial

import apsw
from xxhash import xxh3_128_intdigest

from agentfootprint.core.errors import DamageError
from agentfootprint.core.operands import is_address
from agentfootprint.shrink import removal
from agentfootprint.shrink.history.files import name_in
from agentfootprint.shrink.holders.documents import encoding as documents
from agentfootprint.shrink.holders.rows.encoding import encode_row, heading_of, read_records
from agentfootprint.shrink.keeping.kept import Kept
from agentfootprint.shrink.keeping.manifest import PLACE, Piece
from agentfootprint.shrink.removal import Place
from agentfootprint.sources.bson.documents import as_batches
from agentfootprint.sources.compact import rows as compact
from agentfootprint.sources.compact.contents import unlocked_rows
from agentfootprint.sources.in_order import LooseRows
from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows
from agentfootprint.sources.sql import Row, Sql

_Pieces = list[removal.Piece]

_CUT_LINKS = "compact_parents"
"""A piece of a trim of CompactSaver's tables that only a restore needs."""
_KEY = ("thread_id", "checkpoint_ns", "checkpoint_id")
_COMPACT_TABLES = {
    "compact_checkpoints": ((*compact.CheckpointRow._fields, "seal"), _KEY),
    "compact_writes": ((*compact.WriteRow._fields, "seal"), (*_KEY, "task_id", "idx")),
    "compact_content": (("digest", "refs", "body"), ("digest",)),
}
"""The columns and the key of each table that CompactSaver's reader queries."""


def loose_rows(pieces: Iterable[tuple[Kept, Piece]]) -> Iterator[LooseRows]:
    """One session's pieces of rows, oldest first, by the database that they came from."""
    databases: dict[str, _Pieces] = {}
    for kept, piece in pieces:
        place = str(piece.description.get(PLACE))
        name = kept.store if is_address(kept.store) else name_in(kept, place)
        content = partial(kept.read, piece)
        held = removal.Piece(Place(piece.holder, place), piece.name, piece.description, content)
        databases.setdefault(name, []).append(held)
    return (rows_of_pieces(name, own) for name, own in databases.items())


def rows_of_pieces(database: str, pieces: _Pieces) -> LooseRows:
    """One session's rows in one database, from pieces whose content can be read again."""
    return LooseRows(database, partial(_batches, pieces))


def _batches(pieces: _Pieces, limits: Limits) -> Iterator[Batch | Gap]:
    try:
        if any(documents.holds_documents(piece.description) for piece in pieces):
            yield from _document_batches(pieces, limits)
            return
        tables: dict[str, _Pieces] = {}
        for piece in pieces:
            tables.setdefault(heading_of(piece.description).table, []).append(piece)
        for table in sorted(tables.keys() - compact.TABLES - {_CUT_LINKS}):
            yield from _table_batches(table, tables[table], limits)
        if not compact.TABLES.isdisjoint(tables):
            # A session's copies may be from before and after its database was given a new key.
            by_key: dict[str | None, dict[str, _Pieces]] = {}
            for piece in (piece for table in _COMPACT_TABLES for piece in tables.get(table, ())):
                heading = heading_of(piece.description)
                by_key.setdefault(heading.key_check, {}).setdefault(heading.table, []).append(piece)
            for key_check, own in by_key.items():
                yield from _compact_batches(own, key_check, limits)
    except (DamageError, apsw.Error) as error:
        yield Gap("damaged", str(error).rstrip("."), 0)


def _document_batches(pieces: _Pieces, limits: Limits) -> Iterator[Batch | Gap]:
    """A document that several snapshots hold is given once."""
    seen: set[int] = set()

    def new_documents(piece: removal.Piece) -> Iterator[bytes]:
        documents.heading_of(piece)  # It refuses a newer encoding.
        for document in documents.documents_in(piece.content()):
            if (digest := xxh3_128_intdigest(document)) not in seen:
                seen.add(digest)
                yield document

    for piece in sorted(pieces, key=lambda piece: piece.name):
        yield from as_batches(piece.name, new_documents(piece), limits)


def _table_batches(table: str, pieces: _Pieces, limits: Limits) -> Iterator[Batch | Gap]:
    """A row that several snapshots hold, as after a trim that was killed, is given once."""
    first_piece: dict[int, int] = {}

    def new_rows(number: int, piece: removal.Piece) -> Iterator[Row]:
        for record in read_records(piece.description, piece.content()):
            row = tuple(record.values())
            if first_piece.setdefault(xxh3_128_intdigest(encode_row(row)), number) == number:
                yield row

    for number, piece in enumerate(pieces):
        columns = heading_of(piece.description).columns
        yield from batch_rows(table, columns, new_rows(number, piece), limits)


def _compact_batches(
    tables: dict[str, _Pieces], key_check: str | None, limits: Limits
) -> Iterator[Batch | Gap]:
    """These rows refer to each other, so they are put in a database that is only in memory."""
    with closing(apsw.Connection(":memory:")) as db:
        db.pragma("temp_store", "memory")
        for table, (columns, key) in _COMPACT_TABLES.items():
            db.execute(f"CREATE TABLE {table} ({','.join(columns)}, UNIQUE ({','.join(key)}))")
            insert = f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(columns))})"
            for piece in tables.get(table, ()):
                records = read_records(piece.description, piece.content())
                rows: Iterable[Row] = (tuple(map(record.get, columns)) for record in records)
                db.executemany(insert, rows)
        yield from unlocked_rows(Sql(db), key_check, limits, None)

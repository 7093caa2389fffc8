"""A MongoDB database as a `ServerView`.

MongoDB keeps a snapshot only on a replica set, and only for minutes. So this is no single moment:
each document is read whole, as it is when the cursor reaches it.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any, cast

from bson.codec_options import DatetimeConversion
from pymongo.errors import OperationFailure

from agentfootprint.sources.bson.documents import as_batches, split_documents
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.servers.mongo import sizes, stubs
from agentfootprint.sources.servers.mongo.connection import MongoDatabase, cause_of
from agentfootprint.sources.servers.mongo.sizes import MongoTable
from agentfootprint.sources.servers.outlines import RecordOutline
from agentfootprint.sources.servers.sampling import RowStub, Survey
from agentfootprint.sources.servers.server import TableState, UnreadableTableError
from agentfootprint.sources.sql import Sql

_STATE = {
    "_id": None,
    "documents": {"$sum": 1},
    "bytes": {"$sum": stubs.BSON_SIZE},
    "hashes": {"$sum": {"$mod": [{"$toHashedIndexKey": "$$ROOT"}, 1 << 31]}},
}


class MongoView:
    def __init__(self, db: MongoDatabase, name: str) -> None:
        # The server takes dates and strings that Python has no value for.
        tolerant = db.codec_options.with_options(
            datetime_conversion=DatetimeConversion.DATETIME_AUTO,
            unicode_decode_error_handler="replace",
        )
        self._db = db.with_options(codec_options=tolerant)
        self._name = name
        self._listed = sizes.catalogue(self._db)

    def list_tables(self) -> list[MongoTable]:
        return self._listed

    def measure_tables(self) -> list[MongoTable]:
        return list(self._measured.values())

    @cached_property
    def _measured(self) -> dict[str, MongoTable]:
        return {each.name: each for each in sizes.with_recent_writes(self._name, self._listed)}

    def state_of(self, table: MongoTable) -> TableState:
        """A document has no version, so the server hashes each, and sends only the sum."""
        on_disk = self._measured.get(table.name, table).on_disk
        with self._reading(table) as collection:
            for sums in collection.aggregate([{"$group": _STATE}]):
                return TableState(on_disk, sums["bytes"], sums["documents"], int(sums["hashes"]))
        return TableState(on_disk, 0, 0, 0)

    def read_rows(
        self, table: MongoTable, limits: Limits, time: BorrowedTime | None
    ) -> Iterator[Batch | Gap]:
        return self._read(table, limits, {})

    def read_in_order(self, limits: Limits, most_rows: int | None) -> Iterator[Batch | Gap]:
        for table in self._listed:
            yield from self._read(table, limits, {}, limit=most_rows or 0)

    def each_schema(self) -> Iterator[tuple[str, AbstractContextManager[Sql]]]:
        return iter(())

    def read_outlines(self, table: MongoTable, fields: Collection[str]) -> Iterator[RecordOutline]:
        wanted = {**dict.fromkeys(fields, 1), "_size": stubs.BSON_SIZE}
        with self._reading(table) as collection:
            for document in collection.aggregate([{"$project": wanted}]):
                size = document.pop("_size")
                yield RecordOutline(document, size)

    def survey(self, table: MongoTable, session_column: str | None, rows: int, seed: int) -> Survey:
        with self._reading(table) as collection:
            return stubs.survey(collection, table.documents, session_column, rows, seed)

    def rows_of_session(
        self, table: MongoTable, session_column: str, session: Hashable, most: int
    ) -> list[RowStub] | None:
        with self._reading(table) as collection:
            return stubs.of_session(collection, session_column, session, most)

    def read_stubs(
        self, table: MongoTable, rows: Sequence[RowStub], limits: Limits
    ) -> Iterator[Batch | Gap]:
        for ids in stubs.filters_for([row.key for row in rows]):
            yield from self._read(table, limits, ids)

    def _read(
        self, table: MongoTable, limits: Limits, query: dict[str, Any], limit: int = 0
    ) -> Iterator[Batch | Gap]:
        try:
            with (
                self._reading(table) as collection,
                collection.find_raw_batches(query, limit=limit) as replies,
            ):
                raw = cast("Iterator[bytes]", replies)  # PyMongo types a batch as one document.
                documents = (each for reply in raw for each in split_documents(reply))
                yield from as_batches(table.name, documents, limits)
        except UnreadableTableError as error:
            yield table.unreadable(error.cause)

    @contextmanager
    def _reading(self, table: MongoTable) -> Iterator[stubs.Documents]:
        """A collection. If the server refuses it, the others can still be read."""
        if table.gap:
            raise UnreadableTableError(table.name, table.gap.detail)
        try:
            yield self._db[table.name]
        except OperationFailure as error:
            raise UnreadableTableError(table.name, cause_of(error)) from None

"""The commands that a prune and a restore send to MongoDB."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from bson import CodecOptions
from bson.codec_options import DatetimeConversion
from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument
from pymongo import DeleteMany, ReadPreference, WriteConcern
from pymongo.collection import Collection as MongoCollection
from pymongo.errors import BulkWriteError, PyMongoError

from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.servers.mongo.address import MongoAddress
from agentfootprint.sources.servers.mongo.connection import MongoDatabase, cause_of, connect
from agentfootprint.sources.sql import Row

Filter = dict[str, Any]

RAW: CodecOptions[RawBSONDocument] = CodecOptions(
    RawBSONDocument,
    unicode_decode_error_handler="replace",
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
)
"""Keeps a document's bytes as they are, whatever Python would make of its values."""

_PROOF = {"$toHashedIndexKey": "$$ROOT"}
"""A document has no version, so the server's hash of all its fields stands in for one."""
BATCH_BYTES = 8 << 20
_MARKS_A_STATEMENT = 100
_DUPLICATE_KEY = 11000


class Mark(NamedTuple):
    """One document, as it was when it was seen."""

    id: object
    proof: int
    size: int
    fields: dict[str, Any]


class CollectionSize(NamedTuple):
    documents: int
    """The bytes of its documents, before the server compresses them."""
    on_disk: int
    free: int


class Documents:
    """One MongoDB database. It connects when it is first asked something."""

    def __init__(self, address: MongoAddress) -> None:
        self.name, self._address = address.name, address
        self._open = ExitStack()
        self._database: MongoDatabase | None = None

    def close(self) -> None:
        self._database = None
        self._open.close()

    def marks(
        self, table: str, chosen: Filter, fields: Collection[str], present: Collection[str] = ()
    ) -> Iterator[Mark]:
        """The chosen documents with some fields. Of those in `present`, only their type is sent."""
        wanted: dict[str, Any] = {name: f"${name}" for name in fields}
        for name in present:
            kind = {"$type": f"${name}"}
            wanted[name] = {"$cond": [{"$eq": [kind, "missing"]}, "$$REMOVE", kind]}
        outline = {"proof": _PROOF, "size": {"$bsonSize": "$$ROOT"}, "fields": wanted}
        with self._using(table) as collection:
            for found in collection.aggregate([{"$match": chosen}, {"$project": outline}]):
                yield Mark(found["_id"], found["proof"], found["size"], found["fields"])

    def find(self, table: str, chosen: Filter) -> Iterator[RawBSONDocument]:
        with self._using(table) as collection:
            yield from collection.with_options(codec_options=RAW).find(chosen)

    def unchanged(self, table: str, marks: Sequence[Mark]) -> Iterator[bytes]:
        """The documents that are still as they were marked, in the marks' order."""
        for group in _groups(marks):
            found = {repr(each["_id"]): each.raw for each in self.find(table, _as_marked(group))}
            yield from (bytes(found[repr(mark.id)]) for mark in group if repr(mark.id) in found)

    def delete(self, table: str, sessions: Iterable[Sequence[Mark]]) -> list[object]:
        """Delete the documents that are as they were marked, and give the others' ids.

        It is one command, which the server finishes even if this process is killed. Each session's
        last document has a statement of its own, so it does go last.
        """
        groups = [each for marks in sessions for each in (*_groups(marks[:-1]), marks[-1:]) if each]
        if not groups:
            return []
        with self._using(table) as collection:
            result = collection.bulk_write([DeleteMany(_as_marked(group)) for group in groups])
            if result.deleted_count == sum(map(len, groups)):
                return []
            # Those that the application or an expiry has deleted meanwhile are as good as ours.
            asked = ({"_id": {"$in": [mark.id for mark in group]}} for group in groups)
            return [each["_id"] for chosen in asked for each in collection.find(chosen, ["_id"])]

    def insert(self, table: str, documents: Sequence[RawBSONDocument]) -> bool:
        """Add documents, but for those that a unique index refuses. Says whether all went in."""
        with self._using(table) as collection:
            try:
                collection.insert_many(documents, ordered=False)
            except BulkWriteError as error:
                codes = {each["code"] for each in error.details["writeErrors"]}
                if codes != {_DUPLICATE_KEY} or error.details["writeConcernErrors"]:
                    raise
                return False
        return True

    def size(self) -> int:
        with self._connected() as database:
            return int(database.command("dbStats")["totalSize"])

    def size_of(self, table: str) -> CollectionSize:
        with self._using(table) as collection:
            shards = collection.aggregate([{"$collStats": {"storageStats": {}}}])
            stats = [shard["storageStats"] for shard in shards]
        names = ("size", "totalSize", "freeStorageSize")
        return CollectionSize(*(int(sum(each.get(name, 0) for each in stats)) for name in names))

    def indexes(self, table: str) -> list[Mapping[str, Any]]:
        with self._using(table) as collection:
            return list(collection.list_indexes())

    @contextmanager
    def _using(self, table: str) -> Iterator[MongoCollection[Any]]:
        with self._connected() as database:
            yield database[table]

    @contextmanager
    def _connected(self) -> Iterator[MongoDatabase]:
        if self._database is None:
            database = self._open.enter_context(connect(self._address))
            concern = database.write_concern
            # Whatever the URL says, a change must rest on current data and be acknowledged.
            self._database = database.with_options(
                codec_options=RAW.with_options(document_class=dict),
                read_preference=ReadPreference.PRIMARY,
                write_concern=concern if concern.acknowledged else WriteConcern(1),
            )
        try:
            yield self._database
        except BulkWriteError as error:
            # Its own text quotes the documents.
            first = [*error.details["writeErrors"], *error.details["writeConcernErrors"]][0]
            cause = cause_of(Exception(first["errmsg"]))
            raise FootprintError(f"Cannot change {self.name}: {cause}.") from None
        except (PyMongoError, BSONError) as error:
            raise FootprintError(f"Cannot use {self.name}: {cause_of(error)}.") from None


def of_sessions(fields: Sequence[str], keys: Collection[Row]) -> Filter:
    """A filter for at least these sessions' documents. A collation can make it match others."""
    return {name: {"$in": [key[at] for key in keys]} for at, name in enumerate(fields)}


def _as_marked(marks: Sequence[Mark]) -> Filter:
    """The server tests this on each document in the step in which it deletes or reads it."""
    return {
        "_id": {"$in": [mark.id for mark in marks]},
        "$expr": {"$in": [_PROOF, [mark.proof for mark in marks]]},
    }


def _groups(marks: Sequence[Mark]) -> Iterator[Sequence[Mark]]:
    """Runs of marks whose documents are few and small enough to be held at once."""
    start = size = 0
    for at, mark in enumerate(marks, 1):
        size += mark.size
        if at - start >= _MARKS_A_STATEMENT or size >= BATCH_BYTES or at == len(marks):
            yield marks[start:at]
            start, size = at, 0

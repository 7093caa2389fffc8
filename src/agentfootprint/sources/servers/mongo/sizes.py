"""A MongoDB database's collections, and what they take on disk."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace
from pymongo.errors import OperationFailure

from agentfootprint.core.units import format_bytes
from agentfootprint.sources.records import Gap
from agentfootprint.sources.servers.mongo.connection import MongoDatabase, cause_of
from agentfootprint.sources.servers.server import ServerTable

_NOTABLE_LAG = 0.05
_FIELD_NAMES = {"$map": {"input": {"$objectToArray": "$$ROOT"}, "in": "$$this.k"}}

_log = logging.getLogger(__name__)


class MongoTable(ServerTable):
    """A collection. Its `columns` are the fields of its first document."""

    documents: int = 0
    """The server's running count, which a crash or a move between shards can put out."""
    unflushed: int = 0
    """About how many of its bytes, before compression, are not in its file yet."""

    def unreadable(self, cause: str) -> Gap:
        return Gap("unreadable", cause, self.on_disk, self.name)


def catalogue(db: MongoDatabase) -> list[MongoTable]:
    """The application's collections, with the sizes that their files now have. A view has none."""
    listed = db.list_collections(nameOnly=True, authorizedCollections=True)
    names = sorted(each["name"] for each in listed if each.get("type") != "view")
    return [_described(db, name) for name in names if not name.startswith("system.")]


def with_recent_writes(name: str, tables: Sequence[MongoTable]) -> list[MongoTable]:
    """The collections, with sizes that include the latest writes where those matter.

    The server moves writes from its journal to the collections' files once a minute, so after a
    short run the files are still empty. Asking it to flush would change what is being measured, and
    load every other database on the server.
    """
    unflushed = sum(table.unflushed for table in tables)
    if unflushed <= _NOTABLE_LAG * sum(table.on_disk for table in tables):
        return list(tables)
    _log.warning(
        "%s has about %s of recent writes, which are counted before compression. "
        "In a minute the server will know their size on disk.",
        name,
        format_bytes(unflushed),
    )
    return [replace(table, on_disk=table.on_disk + table.unflushed) for table in tables]


def _described(db: MongoDatabase, name: str) -> MongoTable:
    table = MongoTable(name, [], on_disk=0, indexes=0)
    try:
        for shard in db[name].aggregate([{"$collStats": {"storageStats": {}}}]):
            sizes = shard["storageStats"]
            file, indexes = int(sizes["storageSize"]), int(sizes["totalIndexSize"])
            table.on_disk += file + indexes
            table.indexes += indexes
            table.stored += file - int(sizes.get("freeStorageSize", 0))
            table.documents += int(sizes.get("count", 0))
            cache = sizes.get("wiredTiger", {}).get("cache", {})
            # One small change makes a whole page dirty, so the file may have most of it already.
            dirty = int(cache.get("tracked dirty bytes in the cache", 0))
            table.unflushed += min(dirty, int(sizes["size"]))
        for first in db[name].aggregate([{"$limit": 1}, {"$project": {"names": _FIELD_NAMES}}]):
            table.columns = first["names"]
    except OperationFailure as error:
        table.gap = table.unreadable(cause_of(error))
    return table

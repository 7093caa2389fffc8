"""Finding and sizing some of a collection's documents, for a sample."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import bson
from bson.raw_bson import RawBSONDocument
from pymongo.collection import Collection

from agentfootprint.sources.servers.sampling import RowStub, Survey

Documents = Collection[dict[str, Any]]

BSON_SIZE = {"$bsonSize": "$$ROOT"}

_MOST_HASHED = 500_000
_IDS_A_QUERY = 1000
_HASHES = 1 << 32


def survey(
    collection: Documents, count: int, session_field: str | None, wanted: int, seed: int
) -> Survey:
    """About `wanted` of the collection's `count` documents."""
    if count <= wanted:
        return Survey(_stubs(collection, [], session_field), 1.0)
    if count > max(_MOST_HASHED, 20 * wanted):
        # For under a twentieth, the server jumps to random documents. It takes no seed.
        drawn = _stubs(collection, [{"$sample": {"size": wanted}}], session_field)
        distinct = list(dict.fromkeys(drawn))
        return Survey(distinct, len(distinct) / count)
    below = max(_HASHES * wanted // count, 1)
    hashed = {"$toHashedIndexKey": {"seed": str(seed), "id": "$_id"}}
    is_drawn = {"$lt": [{"$abs": {"$mod": [hashed, _HASHES]}}, below]}
    # Sorted and projected, so that the server reads only the index of ids.
    from_index: list[dict[str, Any]] = [{"$sort": {"_id": 1}}, {"$project": {"drawn": is_drawn}}]
    found = collection.aggregate([*from_index, {"$match": {"drawn": True}}])
    keys = [_key(document, collection) for document in found]
    stubs = []
    for ids in filters_for(keys):
        stubs += _stubs(collection, [{"$match": ids}], session_field)
    return Survey(stubs, below / _HASHES)


def of_session(
    collection: Documents, field: str, session: Hashable, most: int
) -> list[RowStub] | None:
    """Up to `most` of a session's documents, oldest first. None if no index leads to them."""
    indexes = (each for each in collection.list_indexes() if "partialFilterExpression" not in each)
    if not any(next(iter(index["key"])) == field for index in indexes):
        return None
    return _stubs(collection, [{"$match": {field: {"$eq": session}}}, {"$limit": most}], field)


def filters_for(keys: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Filters that together find the documents with these stubs' keys."""
    for start in range(0, len(keys), _IDS_A_QUERY):
        some = keys[start : start + _IDS_A_QUERY]
        yield {"_id": {"$in": [RawBSONDocument(key)["_id"] for key in some]}}


def _stubs(
    collection: Documents, stages: list[dict[str, Any]], session_field: str | None
) -> list[RowStub]:
    wanted: dict[str, Any] = {"size": BSON_SIZE}
    if session_field:
        wanted["session"] = f"${session_field}"
    found = collection.aggregate([*stages, {"$project": wanted}, {"$sort": {"_id": 1}}])
    return [RowStub(_key(each, collection), each["size"], _session(each)) for each in found]


def _key(document: dict[str, Any], collection: Documents) -> bytes:
    """An id may itself be a document, so it is kept as BSON, which can be hashed."""
    return bson.encode({"_id": document["_id"]}, codec_options=collection.codec_options)


def _session(document: dict[str, Any]) -> Hashable:
    session = document.get("session")
    return session if isinstance(session, Hashable) else None

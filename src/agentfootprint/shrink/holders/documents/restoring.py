"""Comparing archived documents with those that MongoDB has now, and adding the missing ones."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument
from xxhash import xxh3_128_digest

from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.shrink.holders.documents.database import BATCH_BYTES, RAW, Documents
from agentfootprint.shrink.holders.documents.encoding import documents_in, heading_of
from agentfootprint.shrink.holders.rows.holder import rows_parts
from agentfootprint.shrink.removal import KeptShare, Piece, State

_log = logging.getLogger(__name__)


class _Seen(NamedTuple):
    """What a document is compared by."""

    identity: str
    digest: bytes


class _ArchivedDocuments:
    """One session's archived documents of one collection, beside that collection as it is now."""

    def __init__(self, documents: Documents, piece: Piece) -> None:
        self._documents, self._piece, self._heading = documents, piece, heading_of(piece)
        found = documents.find(piece.name, self._heading.session)
        now = {repr(each["_id"]): self._seen(each) for each in found if self._is_own(each)}
        archived = {repr(each["_id"]): self._seen(each) for each in self._archived()}
        # A run may have saved the same thing again since, under a new `_id`. Its version stays.
        newer = {seen.identity for id_, seen in now.items() if id_ not in archived}
        self.missing = {
            id_ for id_, seen in archived.items() if id_ not in now and seen.identity not in newer
        }
        self.has_gained = bool(newer)
        self.has_changed = any(now.get(id_, seen) != seen for id_, seen in archived.items())
        self.is_all_missing = len(self.missing) == len(archived)
        self._last = next(reversed(archived), None)

    def insert_missing(self) -> None:
        """The newest goes in first, so that a stop never leaves what passes for an older state."""
        name = self._piece.name
        went_in = [self._documents.insert(name, batch) for batch in self._missing_batches()]
        if not all(went_in) and _ArchivedDocuments(self._documents, self._piece).missing:
            raise FootprintError(
                f"A unique index of collection {name} refuses an archived document, "
                "since another document has its key."
            )

    def _missing_batches(self) -> Iterator[list[RawBSONDocument]]:
        if not self.missing:
            return
        if self._last in self.missing:
            yield [each for each in self._archived() if repr(each["_id"]) == self._last]
        older, size = self.missing - {self._last}, 0
        batch: list[RawBSONDocument] = []
        for document in self._archived():
            if repr(document["_id"]) in older:
                batch.append(document)
                if (size := size + len(document.raw)) >= BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def _archived(self) -> Iterator[RawBSONDocument]:
        damaged = f"An archived document of {self._piece.name!r} is damaged"
        for raw in documents_in(self._piece.content()):
            try:
                document = RawBSONDocument(raw, RAW)
                is_sound = "_id" in document and self._is_own(document)
            except BSONError as error:
                raise DamageError(f"{damaged}: {error}.") from None
            if not is_sound:
                raise DamageError(f"{damaged}: it is not of the session that it is filed under.")
            yield document

    def _is_own(self, document: RawBSONDocument) -> bool:
        return all(document.get(name) == value for name, value in self._heading.session.items())

    def _seen(self, document: RawBSONDocument) -> _Seen:
        identity = repr([document.get(name) for name in self._heading.identity])
        return _Seen(identity, xxh3_128_digest(document.raw))


def state_of(documents: Documents, kept: KeptShare) -> State:
    pieces = [_ArchivedDocuments(documents, piece) for piece in kept.pieces]
    if _has_moved_on(kept, pieces):
        return State.MOVED_ON
    return State.ABSENT if any(piece.missing for piece in pieces) else State.PRESENT


def is_remainder(documents: Documents, kept: KeptShare) -> bool:
    """Whether the first pieces are gone and the others untouched, as a killed prune leaves them."""
    pieces = [_ArchivedDocuments(documents, piece) for piece in kept.pieces]
    is_cut_cleanly = all(piece.is_all_missing or not piece.missing for piece in pieces)
    return is_cut_cleanly and pieces[0].is_all_missing and not _has_moved_on(kept, pieces)


def _has_moved_on(kept: KeptShare, pieces: Sequence[_ArchivedDocuments]) -> bool:
    listed = {part.rule.table for part in rows_parts(kept.session.parts)}
    is_elsewhere = bool(listed - {piece.name for piece in kept.pieces})
    has_gained = is_elsewhere or any(piece.has_gained for piece in pieces)
    return (has_gained and kept.whole) or any(piece.has_changed for piece in pieces)


def put_back(documents: Documents, shares: Sequence[KeptShare]) -> None:
    """Add the missing documents, last of all those through which the tool finds a session."""
    for kept in shares:
        # All are read before any is written, so that a damaged piece leaves no half of a session.
        for piece in [_ArchivedDocuments(documents, each) for each in reversed(kept.pieces)]:
            piece.insert_missing()
    for table in sorted({piece.name for kept in shares for piece in kept.pieces}):
        if any("expireAfterSeconds" in index for index in documents.indexes(table)):
            _log.warning(
                "Collection %s has a TTL index. Restored documents keep their dates, so MongoDB "
                "deletes within a minute any that have expired. They stay in the archive.",
                table,
            )

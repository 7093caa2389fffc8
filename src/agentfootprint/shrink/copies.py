"""Archived copies of sessions, in the terms of the store that they may go back to."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from agentfootprint.archive.api import Archive
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.frameworks.sessions.parts import Part, Session
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.keeping import manifest
from agentfootprint.shrink.keeping.keeper import Keeper
from agentfootprint.shrink.keeping.kept import Kept, find_kept
from agentfootprint.shrink.removal import KeptShare, Piece, Place, Removal, SessionKey
from agentfootprint.shrink.results import cause_of
from agentfootprint.shrink.store import Store

T = TypeVar("T")

_RECENT_SECONDS = 24 * 3600


class UnreadableError(Exception):
    """A session could not be read from its store. The archive is not at fault."""


def write_copy(keeper: Keeper, holders: Holders, removal: Removal) -> None:
    """Add what goes of one session to a snapshot."""
    session, written = removal.session, []
    for share in removal.shares:
        for piece in from_store(holders[share.place].read(share)):
            description = {**piece.description, manifest.PLACE: piece.place.name}
            content = from_store(_content(piece))
            written.append(
                keeper.write(session.id, piece.place.kind, piece.name, description, content)
            )
    keeper.add(
        manifest.KeptSession.of(session, written, trim=not removal.whole, size=removal.bytes)
    )


def _content(piece: Piece) -> Iterator[bytes]:
    yield from piece.content()


def from_store(items: Iterator[T]) -> Iterator[T]:
    """The same items, with an error in reading them told apart from the archive's own."""
    try:
        yield from items
    except (OSError, FootprintError) as error:
        raise UnreadableError(cause_of(error)) from error


@dataclass(frozen=True)
class Copy:
    """What one snapshot has of one session."""

    snapshot: Kept
    record: manifest.KeptSession
    store: Store
    """Where it would go. That need not be where it came from."""

    @property
    def whole(self) -> bool:
        return not self.record.trim

    @property
    def origin(self) -> str:
        """The store that it came from. One that was named by a folder above it is the same."""
        return str(self.store) if self._is_from_here else self.snapshot.store

    @property
    def _is_from_here(self) -> bool:
        origin, root = Path(self.snapshot.store), self.store.root
        is_nested = origin.is_relative_to(root) or root.is_relative_to(origin)
        return is_nested and not self.store.address

    @property
    def belongs_beside(self) -> bool:
        """Whether the store is a part of the one that was pruned, and this came from another."""
        if not self._is_from_here or not self.record.pieces:
            return False
        piece = self.record.pieces[0]
        name = str(piece.description.get(manifest.PLACE) or piece.name)
        root, origin = self.store.root, Path(self.snapshot.store)
        return root != origin and not (origin / name).is_relative_to(root)

    @property
    def key(self) -> SessionKey:
        """The key that the session would have in the store."""
        home = self.record.home
        if home and self.store.address:
            home = f"{self.store}#{home.rpartition('#')[2]}"
        elif home and Path(home).is_relative_to(self.snapshot.store):
            name = Path(home).relative_to(self.snapshot.store).as_posix()
            home = str(self.store.root / self.renamed(name))
        return SessionKey(self.record.tool, home, self.record.id)

    def session(self) -> Session:
        """As it was when it was archived, without its parts."""
        record = self.record
        return Session(
            record.id,
            record.tool,
            self.key.home,
            record.last,
            record.metadata,
            set(record.needs),
            set(record.includes),
        )

    def is_remainder_of(self, older: "Copy") -> bool:
        """Whether this is only what a killed prune had left of the older copy."""
        return self.record.is_remainder_of(older.record)

    def shares(self, parts_now: Sequence[Part] = ()) -> dict[Place, KeptShare]:
        """Its pieces by holder, each with the parts that this holder has of the session now."""
        shares, session = {}, self.session()
        pieces = map(self._piece, self.record.pieces)
        for place, own in groupby(pieces, lambda piece: piece.place):
            parts = [part for part in parts_now if place_of(part, self.store) == place]
            shares[place] = KeptShare(replace(session, parts=parts), list(own), self.whole)
        return shares

    def _piece(self, stored: manifest.Piece) -> Piece:
        description, name = dict(stored.description), stored.name
        if not isinstance(place := description.pop(manifest.PLACE, None), str):
            raise DamageError(f"Snapshot {self.snapshot.id} does not say where {name!r} belongs.")
        if not self.store.is_same_kind_as(self.snapshot.store):
            raise UsageError(
                f"Snapshot {self.snapshot.id} came from {self.snapshot.store}, and {self.store} "
                "is another kind of store."
            )
        if not self.store.address:
            place, name = (self.renamed(place), name) if place else ("", self.renamed(name))
            self.store.path(place or name)  # It refuses a name that leads outside.
        content = partial(self.snapshot.read, stored)
        return Piece(Place(stored.holder, place), name, description, content)

    def renamed(self, name: str) -> str:
        """A path's name in the store, which may have been named by a file or a folder above it."""
        origin, root = Path(self.snapshot.store), self.store.root
        if self._is_from_here and (origin / name).is_relative_to(root):
            return self.store.name_of(origin / name)
        if name == ".":
            return origin.name if root.is_dir() else name
        return "." if root.is_file() and _has_one_home(self.snapshot) else name


@lru_cache(maxsize=1)  # It is asked for each of a snapshot's sessions.
def _has_one_home(snapshot: Kept) -> bool:
    return len({record.home for record in snapshot.sessions}) == 1


def copies_in(snapshot: Kept, store: Store) -> Iterator[Copy]:
    copies = (Copy(snapshot, record, store) for record in snapshot.sessions)
    return (copy for copy in copies if not copy.belongs_beside)


def recent_copies(archive: Archive, store: Store, warnings: list[str]) -> dict[SessionKey, Copy]:
    """The newest copy of each session that the last prune took, or any within a day before it."""
    copies: dict[SessionKey, Copy] = {}
    newest = None
    for snapshot in find_kept(archive, str(store), warnings, made_by="prune"):
        newest = newest or min(snapshot.time, time.time())
        if snapshot.time < newest - _RECENT_SECONDS:
            break
        for copy in copies_in(snapshot, store):
            copies.setdefault(copy.key, copy)
    return copies


def put_back(holders: Holders, copies: Sequence[Copy]) -> None:
    """Add what is missing of some copies, in their order."""
    by_place: dict[Place, list[KeptShare]] = {}
    for copy in copies:
        for place, share in copy.shares().items():
            by_place.setdefault(place, []).append(share)
    # A tool must not find a row or a line that points to a file that is not there yet.
    for place in sorted(by_place, key=lambda place: place.kind != "files"):
        holders[place].put_back(by_place[place])

"""The kinds of holder, and which one holds a part."""

from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.sessions.parts import FilePart, LinesPart, Part
from agentfootprint.shrink.holders.holder import DatabaseHolder, Holder
from agentfootprint.shrink.removal import Place
from agentfootprint.shrink.store import Store

HOLDERS = {
    "files": "files:FileHolder",
    "lines": "lines:LinesHolder",
    "sqlite": "sqlite:SqliteHolder",
    "postgres": "postgres:PostgresHolder",
    "mongodb": "documents.holder:MongoHolder",
    "shared": "sharing.linked:LinkedRowsHolder",
    "compact": "sharing.compact:CompactHolder",
}
"""Each is imported on first use, since some need an extra."""


def place_of(part: Part, store: Store) -> Place:
    if isinstance(part, FilePart):
        return Place("files", "")
    if isinstance(part, LinesPart):
        return Place("lines", store.name_of(part.path))
    return place_of_database(part.database, store, part.rule.holder)


def place_of_database(database: Path | str, store: Store, kind: str | None = None) -> Place:
    if isinstance(database, Path):
        return Place(kind or "sqlite", store.name_of(database))
    return Place(kind or store.server_kind or "postgres", database.rpartition("#")[2])


class Holders(dict[Place, Holder]):
    """A store's holders, each made when it is first asked for."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def __missing__(self, place: Place) -> Holder:
        if place.kind not in HOLDERS:
            raise DamageError(f"This version cannot put back what a {place.kind!r} store held.")
        holder: Holder = resolve_name(f"{__package__}.{HOLDERS[place.kind]}")(self.store, place)
        self[place] = holder
        return holder

    def database(self, place: Place) -> DatabaseHolder:
        """The holder at a place that is known to hold rows."""
        return cast("DatabaseHolder", self[place])

    def close(self) -> None:
        for holder in self.values():
            holder.close()

"""What a store holds, and how large it is."""

import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from agentfootprint.archive.storage.paths import status_of
from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import StrPath
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.files import walk
from agentfootprint.frameworks.sessions.parts import Catalog
from agentfootprint.shrink.holders.kinds import Holders, place_of_database
from agentfootprint.shrink.keeping.catalog import is_archive
from agentfootprint.shrink.removal import Place
from agentfootprint.shrink.sparing import add_needs_of_links, rules_of
from agentfootprint.shrink.store import Store
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES

_NOTABLE_SHARE = 0.05
_USE_ARCHIVE_ADD = (
    "To compress old files and remove them, use `agentfootprint archive add --remove-source`."
)


def sessions_in(store: Store, *, only_named: bool = False) -> Catalog:
    """A store's sessions now. Close its holders first, or their SQLite locks are dropped.

    Args:
        only_named: Leave out those that have no part in what the user named.
    """
    existing: list[StrPath] = [path for path in store.paths if path.exists()]
    operands = store.operands if only_named or store.address else existing
    catalog = find_sessions(*operands) if operands else Catalog([], [])
    add_needs_of_links(catalog.sessions)
    return catalog


def refuse_unknown_store(store: Store, catalog: Catalog) -> None:
    """Refuse a store that no profile describes. One that is only empty passes."""
    if catalog.sessions or catalog.databases or any(map(_is_tool_folder, store.paths)):
        return
    if any(map(is_archive, store.paths)):
        raise UsageError(f"{store} is an archive. `agentfootprint archive forget` shrinks those.")
    unread = "".join(f" {warning}" for warning in catalog.warnings[:3])
    advice = "" if store.address else f" {_USE_ARCHIVE_ADD}"
    raise UsageError(
        f"{store} holds no session that a profile describes, so nothing in it is touched."
        f"{unread}{advice}"
    )


def refuse_unproved_tools(store: Store, catalog: Catalog) -> None:
    """Refuse a store that has only sessions that can be listed and not pruned."""
    tools = sorted({session.tool for session in catalog.sessions})
    if tools and all(rules_of(tool).listed_only for tool in tools):
        raise UsageError(
            f"`prune` is not proved on {' or '.join(tools)}, so nothing in {store} is touched. "
            f"{_USE_ARCHIVE_ADD}"
        )


def _is_tool_folder(path: Path) -> bool:
    """Whether a path is in, or directly holds, the folder of a known tool's settings."""
    roots = {
        each.root
        for profile in profiles().values()
        if profile.sessions
        for each in profile.settings
    }
    names = {root.removeprefix("~/") for root in roots if root.count("/") == 1}
    return any(name in path.parts or (path / name).is_dir() for name in names)


def database_places(store: Store, catalog: Catalog, besides: Iterable[Place] = ()) -> list[Place]:
    """Each database that has a known tool's tables, even empty ones."""
    known = {place.name for place in besides}
    inside = (each for each in catalog.databases if isinstance(each, str) or store.holds(each))
    places = {place_of_database(each, store) for each in inside}
    return sorted(place for place in places if place.name not in known)


def has_free_pages(holders: Holders, catalog: Catalog) -> bool:
    """Whether a SQLite database looks as if rows had been removed, and the space not given back."""
    for place in [] if holders.store.address else database_places(holders.store, catalog):
        with holders.database(place).reading() as sql:
            [(free,)], [(pages,)] = sql.rows("PRAGMA freelist_count"), sql.rows("PRAGMA page_count")
        if free > pages * _NOTABLE_SHARE:
            return True
    return False


def size_of(holders: Holders, catalog: Catalog, archive: Path | None) -> int:
    """The bytes of a server's schemas, or of the files that are not the archive's, each once."""
    store = holders.store
    if store.address:
        return sum(holders.database(place).size() for place in database_places(store, catalog))
    holders.close()  # An open database has a log and an index beside it.
    sidecars = [Path(f"{path}{suffix}") for path in store.paths for suffix in SIDECAR_SUFFIXES]
    sizes = _sizes([*store.paths, *sidecars])
    archived = _sizes([archive]) if archive else {}
    return sum(size for identity, size in sizes.items() if identity not in archived)


def _sizes(places: list[Path]) -> dict[tuple[int, int], int]:
    statuses = filter(None, map(status_of, walk(places, lambda _: None)))
    return {
        (status.st_dev, status.st_ino): status.st_size
        for status in statuses
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    }


def free_space(store: Store) -> int | None:
    """The free bytes of the store's disk. Those of a server's are unknown."""
    if store.address:
        return None
    existing = next(path for path in (store.paths[0], *store.paths[0].parents) if path.exists())
    return shutil.disk_usage(existing if existing.is_dir() else existing.parent).free

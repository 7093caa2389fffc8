"""Planning the search of a tree or a server."""

import os
import re
from collections.abc import Iterator

from msgspec import Struct, field

from agentfootprint.measure.search.notes import Notes, Spot
from agentfootprint.measure.search.tasks import NameSearch, SearchTask, ServerSearch, file_tasks
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.files.tree import File, Folder, Tree, Unreadable
from agentfootprint.sources.servers.server import Server

_PACK = re.compile(r"(.*/)packs/[0-9a-f]{16}-[0-9a-f]{8}")


class StorePlan(Struct, kw_only=True):
    """The search of one store, or of one part of an archive."""

    store: str
    snapshot: str | None = None
    prefix: str
    """What a place begins with, before its file's name."""
    tasks: list[SearchTask] = []
    notes: Notes = field(default_factory=Notes)
    """It starts with what planning could not read, and takes in the tasks' notes."""
    same_as: list[tuple[str, int]] = []
    """Files that need no search, each with the number of an earlier plan that has the same."""


def plan_stores(stores: dict[str, Tree | Server], settings: ScanSettings) -> list[StorePlan]:
    """This opens files, so it runs on a worker. A file in several of the stores is read once."""
    seen: set[object] = set()
    return [
        _plan_server(store)
        if isinstance(store, Server)
        else _plan_tree(name, store, seen, settings)
        for name, store in stores.items()
    ]


def _plan_server(server: Server) -> StorePlan:
    with server.connect() as view:
        size = sum(table.on_disk for table in view.list_tables())
    return StorePlan(store=server.name, prefix=server.name, tasks=[ServerSearch(server, size)])


def _plan_tree(name: str, tree: Tree, seen: set[object], settings: ScanSettings) -> StorePlan:
    """Unlike a scan, a search takes in caches too: text that lies there is still there."""
    plan = StorePlan(store=name, prefix=_prefix(name, tree))
    listed = []
    for entry in tree.files():
        if isinstance(entry, Unreadable):
            plan.notes.add_gap(Spot(entry.name), "unreadable", entry.cause)
        elif _is_new(entry, entry.address, seen):
            listed.append(entry)
    listed.sort(key=lambda file: file.name)
    archives = tuple(_archives_among({file.name for file in listed}))
    for folder in archives:
        why = "an archive, which is searched only if it is named as a store"
        plan.notes.add_gap(Spot(folder.rstrip("/")), "unknown", why)
    listed = [file for file in listed if not file.name.startswith(archives)]
    files = [file for file in listed if not file.identity or _is_new(file, file.identity, seen)]
    plan.tasks = [
        NameSearch([(file.name, None) for file in listed]),
        *file_tasks(files, {}, settings),
    ]
    return plan


def _is_new(file: File, key: object, seen: set[object]) -> bool:
    if not isinstance(file.tree, Folder):  # Elsewhere an address means nothing outside its tree.
        return True
    is_new = key not in seen
    seen.add(key)
    return is_new


def _archives_among(names: set[str]) -> Iterator[str]:
    """The folders that have an archive's `config` and `packs`."""
    folders = {pack[1] for pack in map(_PACK.fullmatch, names) if pack}
    return (folder for folder in sorted(folders) if f"{folder}config" in names)


def _prefix(name: str, tree: Tree) -> str:
    if isinstance(tree, Folder) and tree.root.is_file():
        return name.removesuffix(os.path.basename(name))  # noqa: PTH119
    return f"{name.rstrip('/')}/"

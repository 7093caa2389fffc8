"""Sorting what the user named into stores and archives, and choosing what goes from all."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from agentfootprint.archive.api import Archive, folder_of, repository_of
from agentfootprint.archive.storage.repository import is_archive
from agentfootprint.core.errors import UsageError
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.operands import Kind, StrPath, parse_operand
from agentfootprint.core.units import format_bytes
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.erasing.erasure import Chosen
from agentfootprint.shrink.erasing.live import LiveErasure
from agentfootprint.shrink.erasing.searching import Searchable
from agentfootprint.shrink.results import shown
from agentfootprint.shrink.selection import Selection
from agentfootprint.shrink.store import Store
from agentfootprint.sources.servers.kinds import server_at


class Targets(NamedTuple):
    """Each by its name, which has no password."""

    stores: dict[str, Store]
    archives: dict[str, Archive]

    @classmethod
    def of(cls, named: Iterable[StrPath | Archive]) -> "Targets":
        """All files and folders are one store, since a session may be spread over several."""
        targets, paths = cls({}, {}), []
        for each in named:
            if isinstance(each, Archive) or is_archive(each):
                archive = each if isinstance(each, Archive) else Archive(each)
                targets.archives[_name_of(archive)] = archive
            elif not str(each).strip():  # A script's unset variable must not mean this folder.
                raise UsageError("A store's name is empty.")
            elif (kind := parse_operand(each).kind) is Kind.PATH:
                paths.append(each)
            elif kind is Kind.POSTGRES or server_at(each):
                server = Store(each)
                server.refuse_unless_changed_by("erase")
                targets.stores[str(server)] = server
            else:
                raise UsageError(
                    f"{parse_operand(each)} is no archive. `erase` changes files, folders, "
                    "PostgreSQL databases and archives."
                )
        if paths:
            store = Store(*paths)
            targets.stores[shown(", ".join(sorted(map(str, store.operands))))] = store
        if not (targets.stores or targets.archives):
            raise UsageError("Name the stores and archives to erase from.")
        return targets

    def searchable(self) -> dict[str, Searchable]:
        """A store that was named by a part of it is searched whole."""
        found: dict[str, Searchable] = {name: [each] for name, each in self.archives.items()}
        for name, store in self.stores.items():
            if store.address:
                found[name] = store.operands
            else:
                found |= {shown(str(path)): [path] for path in store.paths if path.exists()}
        return found


def _name_of(archive: Archive) -> str:
    return shown(str(folder_of(archive) or repository_of(archive).backend.location))


def choose(
    live: Sequence[LiveErasure],
    selection: Selection,
    namespaces: Collection[str] | None,
    elsewhere: Collection[str],
) -> Chosen:
    """What goes from every target.

    Args:
        elsewhere: The ids that were chosen in an archive, or by an earlier run.
    """
    spared = _ids(session for each in live for session in each.passed_over)
    ids = _ids(session for each in live for session in each.chosen) | (set(elsewhere) - spared)
    if not (selection.where or selection.goes_by_time):
        ids |= set(selection.sessions)
    if namespaces is None:
        namespaces = (ids - spared) | set(owner_in(selection))
    paths = [path for each in live for path in each.store.paths]
    servers = [each.store for each in live if each.store.address]
    stores = frozenset(map(str, (*servers, *paths, *(path.resolve() for path in paths))))
    names = frozenset(namespaces) - {""}
    return Chosen(selection, frozenset(ids), frozenset(spared), names, stores)


def owner_in(selection: Selection) -> list[str]:
    """The value of a lone `where`. With any further condition, some of its sessions may stay."""
    is_lone = len(selection.where) == 1 and not (selection.sessions or selection.goes_by_time)
    return list(selection.where.values()) if is_lone else []


def _ids(sessions: Iterable[Session]) -> set[str]:
    return {name for session in sessions for name in (session.id, *session.includes)}


def in_words(selection: Selection, namespaces: Collection[str] | None) -> str:
    rules = [f"with the id {', '.join(sorted(selection.sessions))}"] if selection.sessions else []
    rules += [f"idle for {selection.idle}"] if selection.idle is not None else []
    rules += [f"with {key}={value}" for key, value in sorted(selection.where.items())]
    if selection.max_size is not None:
        rules.append(f"the oldest, until the store fits in {format_bytes(selection.max_size)}")
    kinds = [f"sessions {', '.join(rules).replace(', 0:00:00', '')}"] if rules else []
    kinds += [f"the namespaces with {', '.join(sorted(namespaces))}"] if namespaces else []
    return shown(mask_secrets("; ".join(kinds)))

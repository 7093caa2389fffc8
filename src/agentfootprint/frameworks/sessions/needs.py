"""Which files the sessions that stay cannot do without, as their tools' profiles describe them."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from agentfootprint.core.text import valid_text
from agentfootprint.frameworks.locations import root_here
from agentfootprint.frameworks.profile import Profile
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import SessionRules
from agentfootprint.frameworks.sessions import files
from agentfootprint.frameworks.sessions.collector import Collector
from agentfootprint.frameworks.sessions.parts import FilePart, Session

_Key = tuple[str, str]
"""A session's home and id."""


class SessionNeeds:
    """The sessions around some files that are to be removed. All other files are taken to stay.

    Args:
        going: The files to be removed, as absolute paths.
        nearby: Files and folders to search for sessions, besides the stores that `going` lie in.
    """

    def __init__(self, going: Collection[Path], nearby: Collection[Path] = ()) -> None:
        self._stores = [
            _ToolSessions(profile, profile.sessions, going, nearby)
            for profile in profiles().values()
            if profile.sessions
        ]

    def reason_to_keep(self, path: Path) -> str | None:
        return next(filter(None, (store.reason_to_keep(path) for store in self._stores)), None)

    def keep(self, path: Path) -> None:
        """Note that one of `going` stays after all, and with it all that it needs."""
        for store in self._stores:
            store.keep(path)

    def removal_order(self, path: Path) -> int:
        """A sort key: a session goes before those it needs, so stopping midway breaks none."""
        return max((store.removal_order(path) for store in self._stores), default=0)


class _ToolSessions:
    """One tool's sessions. Nothing is read unless some of the files that go are that tool's."""

    def __init__(
        self,
        profile: Profile,
        rules: SessionRules,
        going: Collection[Path],
        nearby: Collection[Path],
    ) -> None:
        self._tool = profile.name
        self._reasons: dict[_Key, str] = {}
        """For each session that stays, why."""
        self._doubt: str | None = None
        """Set once anything stays whose needs are unknown: then every session stays."""
        own = {path for path in going if files.file_rule(rules, path)}
        self._shared = {path: at for path in going if (at := _shared_within(profile, rules, path))}
        """The databases and index files that go, each with the folder of its sessions."""
        places = {*nearby, *_store_folders(profile, rules, own)} if own else set()
        places |= {(at / name).resolve() for at in self._shared.values() for name in rules.folders}
        found = own.union(files.walk(places, lambda error: self._note_unreadable(error.filename)))
        self._sessions = {(each.home, each.id): each for each in self._read(rules, found, own)}
        self._session_of = {
            part.path: key
            for key, session in self._sessions.items()
            for part in session.parts
            if isinstance(part, FilePart)
        }
        for path in sorted(self._session_of.keys() - own):
            self.keep(path)
        self._order = _dependants_first(self._sessions.values())

    def reason_to_keep(self, path: Path) -> str | None:
        if path in self._shared and self._reasons:
            return f"it holds a part of the {self._tool} sessions that stay"
        key = self._session_of.get(path)
        return self._reasons.get(key, self._doubt) if key else None

    def keep(self, path: Path) -> None:
        if path not in self._session_of:
            return
        pending = [(self._session_of[path], f"the rest of its {self._tool} session stays")]
        while pending:
            key, reason = pending.pop()
            if key in self._reasons or key not in self._sessions:
                continue
            self._reasons[key] = reason
            session = self._sessions[key]
            if session.unreadable:
                self._note_unreadable(session.unreadable)
            needed = f"{self._tool} session {_shown(session.id)} stays, and needs it"
            pending += [((session.home, other), needed) for other in session.needs]

    def removal_order(self, path: Path) -> int:
        if path in self._shared:
            return len(self._order) + 1
        key = self._session_of.get(path)
        return self._order.get(key, 0) if key else 0

    def _read(self, rules: SessionRules, found: set[Path], own: set[Path]) -> list[Session]:
        collector = Collector(self._tool, rules)
        for path in sorted(found):
            if match := files.file_rule(rules, path):
                try:
                    files.collect_file(collector, path, *match)
                except FileNotFoundError:
                    continue
                except files.UNREADABLE:
                    # Its session notes the fault, unless only the header could name that session.
                    if match[0].session and path not in own:
                        self._note_unreadable(path)
        return collector.finish()

    def _note_unreadable(self, place: str | Path) -> None:
        self._doubt = f"{_shown(place)} cannot be read, so what {self._tool} still needs is unknown"


def _shown(name: str | Path) -> str:
    return valid_text(os.fsencode(name))


def _shared_within(profile: Profile, rules: SessionRules, path: Path) -> Path | None:
    """If this is a database or an index of the tool's sessions, the folder that holds them."""
    globs = {rule.file for rule in rules.lines} | {rule.database or "" for rule in rules.rows}
    for glob in filter(path.match, globs - {""}):
        if beside := files.store_folder(rules, path, glob):
            return beside
        roots = _roots(profile)
        if any(path.parent == root.resolve() for root in roots):  # A variable has moved it.
            homes = (root for root in roots for name in rules.folders if (root / name).is_dir())
            return next(homes, None)
    return None


def _roots(profile: Profile) -> list[Path]:
    return list(filter(None, map(root_here, profile.locations)))


def _store_folders(profile: Profile, rules: SessionRules, paths: Iterable[Path]) -> set[Path]:
    """The folders that hold the rest of the stores that these files lie in."""
    parents = {path.parent for path in paths}
    above = parents.union(*(parent.parents for parent in parents))
    roots: set[Path] = set()
    for parent in parents:
        named = [folder for folder in (parent, *parent.parents) if folder.name in rules.folders]
        roots.update(nearest.parent for nearest in named[:1])
    for root in _roots(profile):  # Its folders may be links to another disk.
        if any((root / name).resolve() in above for name in rules.folders):
            roots.add(root)
    return parents | {(root / name).resolve() for root in roots for name in rules.folders}


def _dependants_first(sessions: Iterable[Session]) -> dict[_Key, int]:
    """Each session's place in such an order. Those in a circle, which no tool writes, have none."""
    sorter: TopologicalSorter[_Key] = TopologicalSorter()
    for session in sessions:
        for other in session.needs:
            sorter.add((session.home, other), (session.home, session.id))
    with suppress(CycleError):
        sorter.prepare()
    order: list[_Key] = []
    while ready := sorter.get_ready():
        order += ready
        sorter.done(*ready)
    return {key: place for place, key in enumerate(order)}

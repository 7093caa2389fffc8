"""One tool's share of a search: which files are its own, and which sessions were asked for."""

import os
from collections.abc import Collection
from pathlib import Path

from agentfootprint.core.text import valid_text
from agentfootprint.frameworks.session_rules import SessionRules
from agentfootprint.frameworks.sessions import files, rows
from agentfootprint.frameworks.sessions.collector import Collector
from agentfootprint.frameworks.sessions.parts import Part, RowsPart, Session, path_of
from agentfootprint.frameworks.sessions.roots import RootFinder
from agentfootprint.frameworks.settings import SettingsFinder


class ToolSearch:
    """Collects a tool's sessions, and marks those of which a part or a fork may be out of sight.

    Args:
        named: The places that the user gave. The search may go beyond them.
    """

    def __init__(self, tool: str, rules: SessionRules, named: Collection[Path]) -> None:
        self.collector = Collector(tool, rules)
        self._loose = Collector(tool, rules)
        """For files that lie in no root. They are copies, or another program's."""
        self._tool, self._rules, self._named = tool, rules, set(named)
        self._finder = RootFinder(rules.root) if rules.root else None
        self._settings = SettingsFinder()
        self._roots: set[Path] = set()
        self._has_database = False
        self._doubt: str | None = None

    def offer_file(self, path: Path) -> bool:
        """Collect a file if it is a session's or an index, and say whether it was."""
        root = self._finder.holding(path) if self._finder else None
        if self._finder and not self._has_database:
            self._has_database = bool(rows.rules_for(self._rules, path))
        if self._finder and not root:
            return False
        if match := files.file_rule(self._rules, path, root):
            if root and self._settings.tool_of(path):
                return False
            self._roots.update(filter(None, [root]))
            files.collect_file(self.collector, path, *match)
            return True
        for rule in self._rules.lines:
            if files.store_folder(self._rules, path, rule.file):
                files.collect_lines(self.collector, path, rule)
                return True
        return False

    def offer_loose_file(self, path: Path) -> None:
        """Collect a file that is named as the tool names its own, but lies in no root."""
        if self._finder is None or self._finder.holding(path):
            return
        if match := files.file_rule(self._rules, path):
            try:
                files.collect_file(self._loose, path, *match)
            except files.UNREADABLE:
                # Deep in a named folder, it is most likely another program's.
                if not self._named.isdisjoint((path, path.parent)):
                    raise

    def offer_link(self, link: Path) -> None:
        """Note a link to a folder, which the search does not follow."""
        root = self._finder.holding(link) if self._finder else None
        if root is None or self._settings.tool_of(link):
            return
        # In one session's own folder it hides no part of another, and no fork.
        if not files.file_rule(self._rules, link / "any", root):
            self._doubt = f"{_shown(link)} is a link that may hide sessions' parts; name it too"

    def finish(self) -> list[Session]:
        """The sessions that have a part in a named place. Call it once."""
        sessions = self.collector.finish()
        if self._finder is None:
            return [session for session in sessions if self._is_named(session)]
        sessions += self._loose_sessions({session.id for session in sessions})
        named = {session.id: session for session in sessions if self._is_named(session)}
        for other in (session for session in sessions if session.id not in named):
            for needed in other.needs & named.keys():
                named[needed].kept_because = f"session {_shown(other.id)} stays, and needs it"
            if other.unreadable:
                self._doubt = f"{_shown(other.unreadable)} cannot be read, and may need it"
        doubt = self._doubt or self._unseen_databases(self._finder)
        for session in named.values():
            self._drop_other_databases(session)
            reason = session.kept_because or self._unseen_files(self._finder, session)
            session.kept_because = reason or doubt
        return list(named.values())

    def _is_named(self, session: Session) -> bool:
        return any(map(self._is_in_named_place, session.parts))

    def _is_in_named_place(self, part: Part) -> bool:
        path = path_of(part)
        return path is None or path in self._named or not self._named.isdisjoint(path.parents)

    def _loose_sessions(self, known: set[str]) -> list[Session]:
        """Those whose content shows that they are the tool's, which a path alone does not."""
        loose = [
            session
            for session in self._loose.finish()
            if session.id not in known and (session.metadata or session.needs)
        ]
        for session in loose:
            session.kept_because = (
                f"it lies outside a {self._tool} folder, where its other parts and its forks "
                "cannot be seen; `archive add` can move such files"
            )
        return loose

    def _drop_other_databases(self, session: Session) -> None:
        """Beside a named database, another with the same tables is a copy and not a part."""
        rows = [part for part in session.parts if isinstance(part, RowsPart)]
        tables = {part.rule.table for part in rows if self._is_in_named_place(part)}
        session.parts = [
            part
            for part in session.parts
            if not (isinstance(part, RowsPart) and part.rule.table in tables)
            or self._is_in_named_place(part)
        ]

    def _unseen_databases(self, finder: RootFinder) -> str | None:
        """Why all must stay, if a root has databases and none was found."""
        sign = finder.rules.sign_of_databases
        for root in () if self._has_database else sorted(self._roots):
            if sign and (root / sign).exists():
                folder = finder.rules.databases(root)
                where = f"are in {_shown(folder)}" if folder else "were not found"
                return f"the databases of {_shown(root)} {where}; name their folder too"
        return None

    def _unseen_files(self, finder: RootFinder, session: Session) -> str | None:
        """Why a session must stay, if only an index of it was found."""
        if not finder.rules.rows_need_files or self._roots or any(map(finder.is_root, self._named)):
            return None
        if any(finder.holding(path) for path in map(path_of, session.parts) if path):
            return None
        return f"only its rows are here; name its {finder.rules.name} folder too"


def _shown(name: str | Path) -> str:
    return valid_text(os.fsencode(name))

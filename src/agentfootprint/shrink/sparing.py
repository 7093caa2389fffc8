"""Which sessions must stay: for their own sake, or because one that stays needs them."""

import os
from collections.abc import Sequence
from pathlib import Path

from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import SessionRules
from agentfootprint.frameworks.sessions import files, rows
from agentfootprint.frameworks.sessions.parts import Catalog, FilePart, RowsPart, Session
from agentfootprint.shrink.removal import Reasons, SessionKey, key_of


def rules_of(tool: str) -> SessionRules:
    """A tool's rules. One that only an archive knows has none."""
    profile = profiles().get(tool)
    return (profile and profile.sessions) or SessionRules()


def files_of(session: Session) -> list[Path]:
    return [part.path for part in session.parts if isinstance(part, FilePart)]


def needs_of(session: Session) -> list[SessionKey]:
    return [SessionKey(session.tool, session.home, other) for other in sorted(session.needs)]


def add_needs_of_links(sessions: Sequence[Session]) -> None:
    """A session needs another if one of its files is a link to a file of that one."""
    links = [(each, path) for each in sessions for path in files_of(each) if path.is_symlink()]
    if links:
        owners = {
            path.parent.resolve() / path.name: each for each in sessions for path in files_of(each)
        }
        for session, link in links:
            owner = owners.get(Path(os.path.realpath(link)))
            if owner and owner is not session:
                session.needs.add(owner.id)


def needed_by_the_rest(sessions: Sequence[Session], going: set[SessionKey]) -> Reasons:
    """Those of `going` that the other sessions cannot do without, directly or not."""
    by_key = {key_of(session): session for session in sessions}
    staying = [session for key, session in by_key.items() if key not in going]
    spared: Reasons = {}
    doubted: set[tuple[str, str]] = set()
    while staying:
        session = staying.pop()
        needed, reason = needs_of(session), f"session {session.id} stays, and needs it"
        if session.unreadable and (scope := (session.tool, session.home)) not in doubted:
            doubted.add(scope)
            needed = [key for key in going if key[:2] == scope]
            reason = f"{session.unreadable} cannot be read, so what it needs is unknown"
        for key in needed:
            if key in going and key not in spared:
                spared[key] = reason
                staying += [by_key[key]] if key in by_key else []
    return spared


def doubts(catalog: Catalog) -> Reasons:
    """The sessions that may have parts, or dependants, in a place that could not be read."""
    owned = {str(path) for session in catalog.sessions for path in files_of(session)}
    reasons: Reasons = {}
    for place in sorted(catalog.unread - owned):
        tools = {session.tool for session in catalog.sessions}
        tools = {tool for tool in tools if _may_hold_parts(Path(place), rules_of(tool))}
        for session in catalog.sessions:
            databases = {str(part.database) for part in session.parts if isinstance(part, RowsPart)}
            is_spread = not session.home and session.tool in tools
            if is_spread or any(place in (each, each.rpartition("#")[0]) for each in databases):
                reasons[key_of(session)] = f"{place} cannot be read, and may hold more of it"
    return reasons


def _may_hold_parts(path: Path, rules: SessionRules) -> bool:
    """An index does not count: its damaged lines stay, and no session depends on them."""
    if os.path.isdir(path):  # noqa: PTH112 - it does not raise
        return not set(rules.folders).isdisjoint(path.parts)
    is_database = any(rule.database for rule in rows.rules_for(rules, path))
    return is_database or files.file_rule(rules, path) is not None

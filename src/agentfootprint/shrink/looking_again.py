"""Finding sessions that a run was using, unseen, when they were removed.

A run that has read its session and not yet written leaves no trace. If the session goes in that
gap, the run writes on without its beginning, and nothing fails. Only a later look shows it.
"""

from collections.abc import Iterable, Mapping

from agentfootprint.frameworks.session_rules import Removed
from agentfootprint.frameworks.sessions.parts import Part, RowsPart, Session
from agentfootprint.shrink.copies import Copy
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.removal import Place, Removal, SessionKey, key_of
from agentfootprint.shrink.sparing import rules_of

_Question = tuple[SessionKey, Part, float | None, bool]
"""A session, one of its parts, its last activity before the removal, and whether all of it went."""


def among_removed(holders: Holders, removals: Iterable[Removal]) -> list[SessionKey]:
    """Those of this prune's removals that have reappeared."""
    return _reappeared(
        holders,
        ((each.key, each.shares[0].parts[0], each.session.last, each.whole) for each in removals),
    )


def among_listed(
    holders: Holders, sessions: Iterable[Session], copies: Mapping[SessionKey, Copy]
) -> list[Copy]:
    """Those of an earlier prune's copies whose sessions have reappeared in the store."""
    questions = (
        (key_of(session), session.parts[0], copy.record.last, copy.whole)
        for session in sessions
        if (copy := copies.get(key_of(session))) and session.parts
    )
    return [copies[key] for key in _reappeared(holders, questions)]


def _reappeared(holders: Holders, questions: Iterable[_Question]) -> list[SessionKey]:
    asked: dict[tuple[Place, str], dict[Removed, SessionKey]] = {}
    for key, part, last, whole in questions:
        if isinstance(part, RowsPart):
            group = asked.setdefault((place_of(part, holders.store), key.tool), {})
            group[Removed(part.key, last, whole)] = key
    found = []
    for (place, tool), group in asked.items():
        if pick := rules_of(tool).reappeared:
            with holders.database(place).reading() as sql:
                found += [group[removed] for removed in pick(sql, list(group))]
    return found

"""Finding sessions that a run was using, unseen, when they were removed.

A run that has read its session and not yet written leaves no trace. If the session goes in that
gap, the run writes on without its beginning, and nothing fails. Only a later look shows it.
"""

from collections.abc import Iterable, Mapping

from agentfootprint.frameworks.session_rules import Removed
from agentfootprint.frameworks.sessions.parts import Part, RowsPart, Session
from agentfootprint.shrink.asking import reappeared_among
from agentfootprint.shrink.copies import Copy
from agentfootprint.shrink.holders.holder import RecordHolder
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.removal import Place, Removal, SessionKey, key_of

_Question = tuple[Session, Part, float | None, bool]
"""A session, one of its parts, its last activity before the removal, and whether all of it went."""


def among_removed(holders: Holders, removals: Iterable[Removal]) -> list[SessionKey]:
    """Those of this prune's removals that have reappeared."""
    questions = (
        (each.session, each.shares[0].parts[0], each.session.last, each.whole) for each in removals
    )
    return list(map(key_of, _reappeared(holders, questions)))


def among_listed(
    holders: Holders, sessions: Iterable[Session], copies: Mapping[SessionKey, Copy]
) -> list[Copy]:
    """Those of an earlier prune's copies whose sessions have reappeared in the store."""
    questions = (
        (session, session.parts[0], copy.record.last, copy.whole)
        for session in sessions
        if (copy := copies.get(key_of(session))) and session.parts
    )
    found = ((session, copies[key_of(session)]) for session in _reappeared(holders, questions))
    return [copy for session, copy in found if not _is_remainder(holders, session, copy)]


def _is_remainder(holders: Holders, session: Session, copy: Copy) -> bool:
    """Whether a session only lacks what a killed prune took, with no run having touched it."""
    place = place_of(session.parts[0], holders.store)
    if not (copy.whole and isinstance(holder := holders[place], RecordHolder)):
        return False
    share = copy.shares(session.parts).get(place)
    return share is not None and holder.is_remainder(share)


def _reappeared(holders: Holders, questions: Iterable[_Question]) -> list[Session]:
    asked: dict[tuple[Place, str], dict[Removed, Session]] = {}
    for session, part, last, whole in questions:
        if isinstance(part, RowsPart):
            group = asked.setdefault((place_of(part, holders.store), session.tool), {})
            group[Removed(part.key, last, whole)] = session
    return [
        group[removed]
        for (place, _), group in asked.items()
        for removed in reappeared_among(holders, place, list(group.values()), list(group))
    ]

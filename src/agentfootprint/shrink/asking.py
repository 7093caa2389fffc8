"""Putting a profile's questions about sessions to their database, by SQL or record by record."""

from collections.abc import Sequence

from agentfootprint.frameworks.session_rules import CannotTrimError, Removed
from agentfootprint.frameworks.sessions.parts import RowsPart, Session
from agentfootprint.frameworks.sessions.trimming import narrowed, trimmed_parts
from agentfootprint.shrink.holders.holder import RecordHolder
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.removal import Place
from agentfootprint.shrink.sparing import rules_of


def parts_to_trim(holders: Holders, session: Session, keep: int) -> Sequence[RowsPart]:
    """What goes of a session that keeps this many checkpoints. It may raise CannotTrimError."""
    rules, first = rules_of(session.tool), session.parts[0]
    place = place_of(first, holders.store)
    if isinstance(holder := holders[place], RecordHolder):
        if rules.records and rules.records.trim and isinstance(first, RowsPart):
            return narrowed(session, rules.records.trim(holder.reader([session]), first.key, keep))
    elif rules.trim:
        with holders.database(place).reading() as sql:
            return trimmed_parts(sql, session, rules.trim, keep)
    raise CannotTrimError(f"a session of {session.tool} has no checkpoints to trim")


def flaw_of(holders: Holders, session: Session, part: RowsPart) -> str | None:
    """What a checkpoint of a trimmed session is read from and lacks, if anything."""
    rules, place = rules_of(session.tool), place_of(part, holders.store)
    if isinstance(holder := holders[place], RecordHolder):
        if rules.records and rules.records.flaw:
            return rules.records.flaw(holder.reader([session]), part.key)
    elif rules.flaw:
        with holders.database(place).reading() as sql:
            return rules.flaw(sql, part.key)
    return None


def reappeared_among(
    holders: Holders, place: Place, sessions: Sequence[Session], removals: Sequence[Removed]
) -> list[Removed]:
    """Those of the removals from one tool's sessions on which a run has built since."""
    rules = rules_of(sessions[0].tool)
    if isinstance(holder := holders[place], RecordHolder):
        if rules.records and rules.records.reappeared:
            return rules.records.reappeared(holder.reader(sessions), removals)
    elif rules.reappeared:
        with holders.database(place).reading() as sql:
            return rules.reappeared(sql, removals)
    return []

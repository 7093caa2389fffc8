"""Narrowing a session to the rows that its tool's profile lets go."""

from collections.abc import Iterable

from msgspec.structs import replace

from agentfootprint.frameworks.session_rules import Subset, Trim
from agentfootprint.frameworks.sessions.parts import RowsPart, Session
from agentfootprint.sources.sql import Sql


def trimmed_parts(sql: Sql, session: Session, trim: Trim, keep: int) -> list[RowsPart]:
    """What goes of a session that lies in one database, in the order in which it can be deleted.

    Raises:
        CannotTrimError: With the reason why nothing may go.
    """
    key = next(part.key for part in session.parts if isinstance(part, RowsPart))
    return narrowed(session, trim(sql, key, keep))


def narrowed(session: Session, going: Iterable[Subset]) -> list[RowsPart]:
    """The parts of a session that have one of these subsets, each cut down to it."""
    parts = [part for part in session.parts if isinstance(part, RowsPart)]
    subsets = {subset.table: subset for subset in going}
    return [
        replace(part, count=only.count, bytes=only.bytes, only=only)
        for part in parts
        if (only := subsets.get(part.rule.table))
    ]

"""Names that tell sessions apart in a result."""

from collections import Counter
from collections.abc import Iterable

from agentfootprint.measure.counters.keys import Session
from agentfootprint.measure.footprint import NO_LABEL, SHARED


def session_names(sessions: Iterable[Session]) -> dict[Session, str]:
    """Each session's own name or, where several have that name, one like "main (b.sqlite)"."""
    distinct = set(sessions)
    namesakes = Counter(
        session.name for session in distinct if session.name not in (NO_LABEL, SHARED)
    )
    return {
        each: f"{each.name} ({each.home or '.'})" if namesakes[each.name] > 1 else each.name
        for each in distinct
    }

"""Which sessions a command is about."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.results import shown


@dataclass(frozen=True)
class Selection:
    """Conditions on sessions. A session is selected if it meets all that are given."""

    sessions: Collection[str] = ()
    """Whole ids. The start of one will not do, since it could mean another session next time."""
    idle: timedelta | None = None
    """No activity for this long. A session whose last activity is unknown is never idle."""
    where: Mapping[str, str] = field(default_factory=dict)
    """Names and values that its metadata must have."""
    max_size: int | None = None
    """Take the oldest, and only as many as bring the store down to this many bytes."""

    def __post_init__(self) -> None:
        if isinstance(self.sessions, str):  # It would be read letter by letter.
            object.__setattr__(self, "sessions", (self.sessions,))
        if (self.max_size or 0) < 0 or (self.idle or timedelta()) < timedelta():
            raise UsageError("Neither a time nor a size can be negative.")

    @property
    def is_empty(self) -> bool:
        return not self.sessions and not self.where and not self.goes_by_time

    @property
    def goes_by_time(self) -> bool:
        return self.idle is not None or self.max_size is not None

    def split(self, sessions: Iterable[Session]) -> tuple[list[Session], list[Session]]:
        """Those that meet all but `max_size`, and those that might if their time were known."""
        ids, now = set(self.sessions), time.time()
        chosen: list[Session] = []
        undated: list[Session] = []
        for session in sessions:
            if (ids and session.id not in ids) or self.where.items() - session.metadata.items():
                continue
            if session.last is None:
                (undated if self.goes_by_time else chosen).append(session)
            elif self.idle is None or now - session.last >= self.idle.total_seconds():
                chosen.append(session)
        return chosen, undated

    def missing_ids(self, sessions: Sequence[Session]) -> list[str]:
        """The ids that no session has. That of a sub-agent is an error."""
        missing = set(self.sessions) - {session.id for session in sessions}
        for session in sessions:
            for member in sorted(missing & session.includes):
                raise UsageError(
                    shown(f"{member} is a part of session {session.id}, and only goes with it.")
                )
        return sorted(missing)

    def refuse_ambiguous(self, chosen: Iterable[Session]) -> None:
        """Refuse an id that several of the chosen sessions have."""
        homes = defaultdict(list)
        for session in chosen if self.sessions else ():
            homes[session.id].append(session.home or session.tool)
        for session_id, places in homes.items():
            if len(places) > 1:
                where = " and ".join(sorted(places))
                raise UsageError(
                    shown(f"There is a session {session_id} in each of {where}. Name only one.")
                )

    def unknown_keys(self, sessions: Sequence[Session]) -> list[str]:
        """A warning for each name in `where` that no session's metadata has."""
        known = {name for session in sessions for name in session.metadata} if self.where else set()
        names = ", ".join(sorted(known)) or "none"
        return [
            f"No session's metadata has {name!r}. The names are: {names}."
            for name in self.where
            if sessions and name not in known
        ]


def oldest_first(session: Session) -> tuple[float, str]:
    """A sort key."""
    return session.last or 0, session.id


def beyond_size(chosen: Iterable[Session], total: int, limit: int) -> list[Session]:
    """The oldest sessions whose bytes, taken from `total`, bring it within `limit`."""
    taken = []
    for session in sorted(chosen, key=oldest_first):
        if total <= limit:
            break
        taken.append(session)
        total -= session.bytes
    return taken

"""Which of an archive's sessions go. A session goes from every snapshot, or from none."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.erasing.erasure import Chosen, Effect
from agentfootprint.shrink.removal import SessionKey, key_of
from agentfootprint.shrink.results import Left, shown
from agentfootprint.shrink.selection import Selection
from agentfootprint.shrink.sparing import needed_by_the_rest

_SHORTEST_UNIQUE_ID = 32  # A UUID without its dashes.


def choose(copies: Iterable[Session], chosen: Chosen, effect: Effect) -> set[SessionKey]:
    """The sessions that go, given all their copies, oldest first. Those that cannot are noted."""
    sessions = _merged(copies)
    going = set(map(key_of, _picked(sessions, chosen, effect)))
    asked = chosen.ids | set(chosen.selection.sessions)
    for session in sessions:
        members = {SessionKey(session.tool, session.home, each) for each in session.includes}
        if key_of(session) in going:
            going |= members  # An older snapshot may have a sub-agent alone.
            continue
        going -= members
        for member in sorted(session.includes & asked):
            why = f"it is a part of session {session.id} in the archive, and only goes with it"
            effect.left.append(Left(shown(member), shown(why)))
    for key, why in needed_by_the_rest(sessions, going).items():
        going.remove(key)
        advice = "Select that one too"
        effect.left.append(Left(shown(key.id), shown(f"in the archive, {why}. {advice}")))
    return going & set(map(key_of, sessions))


def _merged(copies: Iterable[Session]) -> list[Session]:
    """Each session once, with its latest activity. An old copy alone would make it look idle."""
    merged: dict[SessionKey, Session] = {}
    for copy in copies:
        known = merged.get(key_of(copy), copy)
        merged[key_of(copy)] = replace(
            copy,
            last=max((each for each in (known.last, copy.last) if each is not None), default=None),
            metadata=known.metadata | copy.metadata,
            needs=known.needs | copy.needs,
            includes=known.includes | copy.includes,
        )
    return list(merged.values())


def _picked(sessions: list[Session], chosen: Chosen, effect: Effect) -> Iterator[Session]:
    """Each is judged by itself, since sessions of different databases may have one id."""
    selection = chosen.selection
    by_facts = Chosen(selection if not selection.sessions else Selection(), spared=chosen.spared)
    own_ids = {each.id for each in sessions if _is_from_named_store(each, chosen)}
    for session in sessions:
        if not chosen.among([session]):
            is_undated = selection.max_size is None and selection.split([session])[1]
            if is_undated and session.id not in chosen.spared:
                why = "the archive does not tell the time of its last activity"
                effect.left.append(Left(shown(session.id), why))
        elif _is_surely_meant(session, chosen) or by_facts.among([session]):
            yield session
        else:
            why = shown(
                f"the archive's session of that id from {session.home} may be another one. If it "
                "is to go too, name that store, or the archive alone with --session"
            )
            if session.id in own_ids:
                effect.warnings.append(f"Of session {shown(session.id)}, {why}.")
            else:
                effect.left.append(Left(shown(session.id), why))


def _is_surely_meant(session: Session, chosen: Chosen) -> bool:
    """Whether its id says which it is. Many databases may have a thread "1"."""
    is_unique = not session.home or len(session.id) >= _SHORTEST_UNIQUE_ID
    return is_unique or not chosen.stores or _is_from_named_store(session, chosen)


def _is_from_named_store(session: Session, chosen: Chosen) -> bool:
    home, server = Path(session.home), session.home.rpartition("#")[0]
    return server in chosen.stores or any(map(home.is_relative_to, chosen.stores))

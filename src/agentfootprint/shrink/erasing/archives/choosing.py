"""Which of an archive's sessions go. A session goes from every snapshot, or from none."""

from collections.abc import Iterable

from msgspec.structs import replace

from agentfootprint.frameworks.sessions.parts import Session
from agentfootprint.shrink.erasing.erasure import Chosen, Effect
from agentfootprint.shrink.removal import SessionKey, key_of
from agentfootprint.shrink.results import Left, shown
from agentfootprint.shrink.sparing import needed_by_the_rest


def choose(copies: Iterable[Session], chosen: Chosen, effect: Effect) -> set[SessionKey]:
    """The sessions that go, given all their copies, oldest first. Those that cannot are noted."""
    sessions = _merged(copies)
    # One at a time, since sessions of different databases may have one id.
    picked = [each for each in sessions if chosen.among([each])]
    going = {key_of(each) for each in picked if not _is_namesake(each, chosen, effect)}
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


def _is_namesake(session: Session, chosen: Chosen, effect: Effect) -> bool:
    """Whether it only shares its id with a chosen session, as another user's thread "1" may."""
    where = chosen.selection.where
    differs = [name for name in where if session.metadata.get(name, where[name]) != where[name]]
    if session.home and differs:
        effect.warnings.append(
            shown(
                f"The archive's session {session.id} from {session.home} stays, since it has "
                f"another {differs[0]}. If it is the same one, name it with --session."
            )
        )
    return bool(session.home and differs)

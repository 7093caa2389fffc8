"""The order in which sessions and their parts go, so that stopping at any point breaks nothing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from agentfootprint.frameworks.session_rules import Facts
from agentfootprint.frameworks.sessions.parts import FilePart, Session
from agentfootprint.shrink.removal import Place, SessionKey, Share, key_of
from agentfootprint.shrink.sparing import needs_of, rules_of


def in_waves(sessions: Iterable[Session]) -> Iterator[list[SessionKey]]:
    """Groups of sessions, each before those that it needs. A circle of needs comes last, whole."""
    by_key = {key_of(session): session for session in sessions}
    sorter: TopologicalSorter[SessionKey] = TopologicalSorter(dict.fromkeys(by_key, ()))
    for key, session in by_key.items():
        for other in filter(by_key.__contains__, needs_of(session)):
            sorter.add(other, key)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        yield list(ready)
        sorter.done(*ready)
        for key in ready:
            del by_key[key]
    if by_key:
        yield list(by_key)


def places_in_order(
    shares: Mapping[Place, Sequence[Share]], where: Collection[str], *, is_short_of_room: bool
) -> list[Place]:
    """The holders, those last by which the same command would select what is left of a session.

    Files tell the most, so they go late. On a disk that is short of room they go first, since only
    they need none.

    Args:
        where: The names in the metadata that the sessions were selected by.
    """
    wanted = {*where, "*"} if where else set()

    def rank(place: Place) -> tuple[bool, ...]:
        is_files, facts = place.kind == "files", list(_facts(shares[place]))
        selects = any(not wanted.isdisjoint(each.metadata) for each in facts)
        tells_time = any(each.time for each in facts)
        return not (is_short_of_room and is_files), selects, is_files, tells_time

    return sorted(sorted(shares), key=rank)


def _facts(shares: Iterable[Share]) -> Iterator[Facts]:
    """The rules by which these shares' parts tell of their sessions."""
    for share in shares:
        if isinstance(share.parts[0], FilePart):
            yield from rules_of(share.session.tool).files
        else:
            yield from (part.rule for part in share.parts if not isinstance(part, FilePart))

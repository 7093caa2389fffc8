"""What the chosen sessions share with others: attached files, and the turns that a fork copied."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.sessions.files import UNREADABLE
from agentfootprint.frameworks.sessions.parts import FilePart, Part, Session, path_of
from agentfootprint.frameworks.sessions.roots import root_finders
from agentfootprint.shrink.holders.kinds import Holders, place_of
from agentfootprint.shrink.plan import Plan
from agentfootprint.shrink.removal import Place, Share, key_of
from agentfootprint.shrink.results import Left, cause_of, shown
from agentfootprint.shrink.sparing import rules_of

_BLOCK = 1 << 20
_LONGEST_MATCH = 256

_Marks = set[tuple[re.Pattern[bytes], bytes]]


@dataclass
class Shared:
    attachments: list[Path] = field(default_factory=list)
    """The files that only sessions that go have named."""
    left: list[Left] = field(default_factory=list)
    """The sessions that stay, and hold a copy of turns that go."""


def shared_with_others(plan: Plan) -> Shared:
    """It reads all the sessions of a tool whose rules say that they can share anything."""
    shared, going = Shared(), {removal.key for removal in plan.removals}
    try:
        for tool in sorted({key.tool for key in going}):
            own = [each for each in plan.catalog.sessions if each.tool == tool]
            leaving = [each for each in own if key_of(each) in going]
            staying = [each for each in own if key_of(each) not in going]
            _compare(plan.holders, leaving, staying, shared)
    finally:
        plan.holders.close()
    return shared


def _compare(
    holders: Holders, going: Sequence[Session], staying: Sequence[Session], shared: Shared
) -> None:
    traces = rules_of(going[0].tool).traces
    paths = {each.named_by: each.path for each in traces.attachments}
    patterns = [*paths, *filter(None, [traces.inherited])]
    owners: dict[tuple[re.Pattern[bytes], bytes], list[Session]] = defaultdict(list)
    for session in going if patterns else ():
        for mark in _marks(holders, session, patterns, shared):
            owners[mark].append(session)
    still_named: _Marks = set()
    for session in staying if owners else ():
        common = _marks(holders, session, patterns, shared) & owners.keys()
        still_named |= common
        if kin := [owners[mark][0].id for mark in common if mark[0] is traces.inherited]:
            why = (
                f"it has turns of session {min(kin)}, as one is a fork of the other. Choose it too"
            )
            shared.left.append(Left(shown(session.id), shown(why)))
    for (pattern, name), sessions in owners.items():
        if pattern in paths and (pattern, name) not in still_named:
            files = (root / paths[pattern].format(name.decode()) for root in roots_of(sessions))
            shared.attachments += (f for f in files if f.is_file() and holders.store.holds(f))


def roots_of(sessions: Iterable[Session]) -> set[Path]:
    finders = root_finders()
    paths = {(each.tool, path_of(part)) for each in sessions for part in each.parts}
    roots = (finders[tool].holding(path) for tool, path in paths if path and tool in finders)
    return set(filter(None, roots))


def _marks(
    holders: Holders, session: Session, patterns: list[re.Pattern[bytes]], shared: Shared
) -> _Marks:
    marks: _Marks = set()
    try:
        for blocks in _contents(holders, session):
            tail = b""
            for block in blocks:
                text = tail + block
                marks |= {(each, found) for each in patterns for found in each.findall(text)}
                tail = text[-_LONGEST_MATCH:]
    except (*UNREADABLE, FootprintError) as error:
        why = f"what it shares with other sessions is unknown: {cause_of(error)}"
        shared.left.append(Left(shown(session.id), why))
    return marks


def _contents(holders: Holders, session: Session) -> Iterator[Iterable[bytes]]:
    places: dict[Place, list[Part]] = defaultdict(list)
    for part in session.parts:
        if not isinstance(part, FilePart):
            if (path := path_of(part)) is None or holders.store.holds(path):
                places[place_of(part, holders.store)].append(part)
        elif part.path.is_file():
            with zstd.open(part.path) if part.path.suffix == ".zst" else part.path.open("rb") as f:
                yield iter(partial(f.read, _BLOCK), b"")
    for place, parts in places.items():
        yield from (piece.content() for piece in holders[place].read(Share(session, place, parts)))

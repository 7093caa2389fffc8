"""Gathering one tool's parts, and what they tell, into whole sessions."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from agentfootprint.frameworks.fields import Field, Record, seconds
from agentfootprint.frameworks.session_rules import Facts, SessionRules
from agentfootprint.frameworks.sessions.parts import Session

_LONGEST_VALUE = 1000

_Key = tuple[str, str]
"""A session's home and id."""


class Collector:
    """One tool's sessions, as far as their parts have been seen."""

    def __init__(self, tool: str, rules: SessionRules) -> None:
        self.tool, self.rules = tool, rules
        self.databases: set[Path | str] = set()
        """Those that have some of the tool's tables."""
        self._sessions: dict[_Key, Session] = {}
        self._owners: dict[_Key, _Key] = {}

    def session(self, session_id: str, home: str) -> Session:
        """The session of this id, given the database or folder in which the id was seen."""
        home = home if self.rules.local_ids else ""
        if (found := self._sessions.get((home, session_id))) is None:
            found = self._sessions[home, session_id] = Session(session_id, self.tool, home)
        return found

    def learn(self, session: Session, facts: Facts, record: Record) -> None:
        """Take in what a record tells. Of a name's values in the metadata, the last is kept."""
        if facts.time:
            note_activity(session, seconds(pick(facts.time, record)))
        if facts.needs:
            needed = pick(facts.needs, record)
            ids = map(as_id, needed if isinstance(needed, list | tuple) else [needed])
            session.needs.update(filter(None, ids))
        if facts.part_of and (owner := as_id(pick(facts.part_of, record))):
            self.note_owner(session, owner)
        if facts.metadata:
            session.metadata.update(_metadata(facts, record))

    def note_owner(self, session: Session, owner: str) -> None:
        """Note the session that this one is part of. Of several, the first holds."""
        if owner != session.id:
            self._owners.setdefault((session.home, session.id), (session.home, owner))

    def finish(self) -> list[Session]:
        """The sessions, each with those that are part of it. Call it once."""
        outermost = self._outermost_owners()
        for key, owner in outermost.items():
            if key != owner:
                _absorb(self._sessions[owner], self._sessions.pop(key))
        for (home, _), session in self._sessions.items():
            keys = ((home, needed) for needed in session.needs)
            session.needs = {outermost.get(key, key)[1] for key in keys} - {session.id}
        return list(self._sessions.values())

    def _outermost_owners(self) -> dict[_Key, _Key]:
        """The session that each is part of in the end. One whose owner is gone stands alone."""
        outermost: dict[_Key, _Key] = {}
        for start in self._owners:
            chain: dict[_Key, None] = {}
            at = start
            while at not in outermost and at not in chain:
                chain[at] = None
                if (owner := self._owners.get(at)) and owner in self._sessions:
                    at = owner
            outermost.update(dict.fromkeys(chain, outermost.get(at, at)))
        return outermost


def note_activity(session: Session, time: float | None) -> None:
    if time is not None and (session.last is None or time > session.last):
        session.last = time


def pick(field: Field, record: Record) -> object:
    """A field's value. A dotted path goes on into text that holds JSON."""
    if not isinstance(field, str):
        return field(record)
    value: object = record
    for key in field.split("."):
        value = _as_object(value).get(key)
    return value


def as_id(value: object) -> str | None:
    """A session's id, from text or an integer."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape") or None
    return str(value) or None if type(value) in (str, int) else None


def _as_object(value: object) -> Record:
    if isinstance(value, str | bytes):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def _metadata(facts: Facts, record: Record) -> Iterator[tuple[str, str]]:
    """Each name with its value as text. Only text, numbers and booleans are kept."""
    for name, field in facts.metadata.items():
        picked = pick(field, record)
        for key, value in _as_object(picked).items() if name == "*" else [(name, picked)]:
            if isinstance(value, str):
                yield key, value[:_LONGEST_VALUE]
            elif isinstance(value, int | float):
                yield key, msgspec.json.encode(value).decode()


def _absorb(owner: Session, member: Session) -> None:
    owner.includes.add(member.id)
    owner.parts += member.parts
    owner.needs |= member.needs
    owner.unreadable = owner.unreadable or member.unreadable
    note_activity(owner, member.last)

"""OpenCode's `event` table, which gets a whole copy of a record each time that it changes."""

import re

import msgspec

from agentfootprint.frameworks.fields import Record, head

UPDATE = re.compile(rb"(message\.part|message|session)\.updated(\.\d+)?$")
"""Matches the type of such an event."""

_LEADING_ID = re.compile(rb'\{(?:"sessionID":"\w+",)?"(?:part|info)":\{"id":"(\w+)"')


class _Entity(msgspec.Struct):
    id: str


class _Update(msgspec.Struct):
    part: _Entity | None = None
    info: _Entity | None = None


_decode_update = msgspec.json.Decoder(_Update).decode


def updated_id(event: Record) -> str | None:
    """The part, message or session of which this event is a whole new copy."""
    data = event.get("data")
    if not (UPDATE.match(head(event.get("type"))) and isinstance(data, bytes | str)):
        return None
    if found := _LEADING_ID.match(head(data)):
        return found[1].decode()
    # Nested values have ids too, so a search will not do. This skips them without building them.
    try:
        update = _decode_update(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    entity = update.part or update.info
    return entity.id if entity else None

"""A record's session, type and time, from the fields that its layout names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agentfootprint.core.text import valid_text
from agentfootprint.frameworks.fields import Field, seconds
from agentfootprint.frameworks.profile import Layout
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.measure.footprint import NO_LABEL
from agentfootprint.sources.records import Batch

DAY = 86_400
_AGES = [(1, "under a day"), (7, "1 to 7 days"), (30, "7 to 30 days"), (365, "30 to 365 days")]
_LONGEST_LABEL = 200
_COUNTER = re.compile(r"[0-9]+")
_GENERATED_ID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|[0-9A-Za-z]{24}")


def field_values(field: Field | None, records: Sequence[Any]) -> list[Any]:
    """The field of each record, or None where it has none."""
    if field is None:
        return [None] * len(records)
    if not isinstance(field, str):
        return [field(record) if type(record) is dict else None for record in records]
    values = list(records)
    for key in field.split("."):
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values


def record_labels(field: Field | None, records: Sequence[Any], default: str) -> list[str]:
    """The field of each record as text, or `default` where it is neither text nor an integer."""
    values = field_values(field, records)
    return [
        _label(value[:_LONGEST_LABEL]) if type(value) in (str, bytes) else _number(value, default)
        for value in values
    ]


def label_of(value: object, default: str) -> str:
    """One value as `record_labels` would give it."""
    return record_labels("value", [{"value": value}], default)[0]


@lru_cache(maxsize=4096)
def _label(value: str | bytes) -> str:
    return valid_text(value)


def _number(value: object, default: str) -> str:
    return str(value) if type(value) is int else default


def record_times(field: Field | None, records: Sequence[Any], default: float) -> list[float]:
    """Each record's time, in seconds since 1970.

    A record with no time takes its neighbour's, since one header must not date a log to today.
    """
    own_times = list(map(seconds, field_values(field, records)))
    latest = next(filter(None, own_times), default)
    times = []
    for own_time in own_times:
        latest = own_time or latest
        times.append(latest)
    return times


def age_label(age_seconds: float) -> str:
    return next((label for days, label in _AGES if age_seconds < days * DAY), "over a year")


def default_session(file: str, first: Batch, layout: Layout) -> str:
    """The session of records that name none: the one in the file's header, or else the file."""
    if first.table:
        return NO_LABEL
    named = filter(None, record_labels(layout.session, first.values, ""))
    name = "/".join(filter(None, (file, first.member)))
    by_name = layout.session_of_file(name)
    if len(first.values) == 1 and not first.is_block and layout.channel in ("state", "other"):
        by_name = by_name or _numbered_family(name)
    return next(named, by_name or name)


def session_home(session: str, name: str, tool: str, *, is_lone_record: bool) -> str:
    """The file or folder within which a session that the file `name` holds is one session.

    Two files may each have a session "1". But a tool may also spread one session over several
    files, and then it names their folder after the session, or gives the session a generated id.
    """
    if session in (name, _numbered_family(name)):
        return ""
    is_generated = bool(_GENERATED_ID.search(session))
    if is_generated and is_lone_record and not _is_filed_by_session(tool):
        return ""  # A lone record may be filed under its message, far from the session's others.
    steps = name.split("/")
    for depth, step in enumerate(steps):
        if step == session or step.startswith(f"{session}."):
            return "/".join(steps[:depth])
    return "/".join(steps[:-1]) if is_generated else name


def _is_filed_by_session(tool: str) -> bool:
    """Whether the paths of all the tool's files name their sessions."""
    rules = profiles()[tool].sessions if tool else None
    return bool(rules and rules.files and not any(rule.session for rule in rules.files))


def _numbered_family(name: str) -> str:
    """`run/state_12.json` is one of `run/state_#.json`."""
    folder, slash, base = name.rpartition("/")
    return folder + slash + _COUNTER.sub("#", base)

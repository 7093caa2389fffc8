"""Which profile and layout a batch of records has."""

import os
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from agentfootprint.core.plugins import load_plugin, plugin_names
from agentfootprint.frameworks.profile import Channel, Layout, Profile
from agentfootprint.sources.records import Batch

_SAMPLE = 32
_HEAD = 4096
_LOG_LINE = re.compile(
    rb"^\W{0,2}(\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\d\d:\d\d:\d\d|(TRACE|DEBUG|INFO|WARN\w*|ERROR)\b)",
    re.MULTILINE,
)

# What unfamiliar records tend to call things, compared without case or underscores.
_CHANNEL_WORDS: dict[Channel, set[str]] = {
    "state": {"checkpoint", "snapshot", "state"},
    "debug": {"level", "levelname", "severity", "spanid", "traceid"},
    "conversation": {"role", "messages", "message"},
}
_SESSION_WORDS = ("sessionid", "threadid", "conversationid", "chatid", "listkey")
_TYPE_WORDS = ("type", "kind", "event", "role")
_TIME_WORDS = ("timestamp", "createdat", "timecreated", "time", "ts", "updatedat")


@cache
def profiles() -> dict[str, Profile]:
    """Every registered profile, by name."""
    loaded = (load_plugin("profiles", name, Profile) for name in plugin_names("profiles"))
    return {profile.name: profile for profile in loaded}


def recognise(batch: Batch, address: str = "") -> tuple[str, Layout]:
    """The tool and the layout of a source, told from its first batch and its file's address.

    For records that no profile describes, the tool is "" and the layout is a guess.
    """
    path = "/".join(filter(None, (address.replace(os.sep, "/"), batch.member)))
    by_path = next((pair for pair in _path_layouts() if _is_at(pair[1], path)), None)
    if by_path and not batch.table:
        return by_path  # Such as a tool's output, which may look like anything.
    if batch.form in ("text", "binary"):
        return _by_beginning(batch.values[0][:_HEAD], path, is_text=batch.form == "text")
    table = batch.table.rpartition(".")[2]  # PostgreSQL's tables may come with their schema.
    seen: set[str] = set()
    for record in _objects(batch.values[:_SAMPLE]):
        for tool, layout in _fitting(frozenset(record), table):
            if _is_at(layout, path) and (layout.check is None or layout.check(record)):
                return tool, layout
        seen.update(record)
    return by_path or ("", _guess(frozenset(seen)))


def _is_at(layout: Layout, path: str) -> bool:
    return layout.path is None or bool(layout.path.search(path))


def _goes_by_path_alone(layout: Layout) -> bool:
    return layout.path is not None and not (layout.fields or layout.begins or layout.table)


@cache
def _path_layouts() -> list[tuple[str, Layout]]:
    return [(tool, layout) for tool, layout in _layouts() if _goes_by_path_alone(layout)]


@cache
def _layouts() -> list[tuple[str, Layout]]:
    """Every profile's layouts with their tools. Those that name the most fields come first."""
    pairs = [(name, layout) for name, profile in profiles().items() for layout in profile.layouts]
    return sorted(pairs, key=lambda pair: -len(pair[1].fields.split()))


def _by_beginning(head: bytes, path: str, *, is_text: bool) -> tuple[str, Layout]:
    """The tool and layout of a text or binary file, which has no fields to go by."""
    for tool, layout in _layouts():
        if layout.begins and layout.begins.match(head) and _is_at(layout, path):
            return tool, layout
    return "", Layout("", "debug" if is_text and _LOG_LINE.search(head[:512]) else "other")


def _objects(values: list[Any]) -> Iterable[dict[str, Any]]:
    """The records themselves or, where a record is a list, its first members."""
    for value in values:
        members = value[:_SAMPLE] if isinstance(value, list | tuple) else [value]
        yield from (member for member in members if isinstance(member, dict))


@lru_cache(maxsize=1024)
def _fitting(keys: frozenset[str], table: str) -> list[tuple[str, Layout]]:
    """The layouts whose fields are all among `keys`."""
    return [
        (tool, layout)
        for tool, layout in _layouts()
        if not (layout.begins or _goes_by_path_alone(layout))
        and layout.table in (None, table)
        and keys.issuperset(layout.fields.split())
    ]


@lru_cache(maxsize=1024)
def _guess(keys: frozenset[str]) -> Layout:
    """A layout for unfamiliar records, from the names that such fields usually have."""
    by_word = {key.lower().replace("_", ""): key for key in sorted(keys)}
    session, kind, time = (
        next((by_word[word] for word in words if word in by_word), None)
        for words in (_SESSION_WORDS, _TYPE_WORDS, _TIME_WORDS)
    )
    channels = (name for name, words in _CHANNEL_WORDS.items() if not words.isdisjoint(by_word))
    return Layout("", next(channels, "other"), session, kind, time)

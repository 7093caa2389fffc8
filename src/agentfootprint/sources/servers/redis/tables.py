"""A Redis database's keys, listed with SCAN and grouped into tables. No value is read."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.records import Gap
from agentfootprint.sources.servers.redis.connection import Command, RedisConnection, Refusal
from agentfootprint.sources.servers.redis.patterns import Outline, outline_of, patterns_of
from agentfootprint.sources.servers.redis.savers import SaverKeys, saver_keys_of
from agentfootprint.sources.servers.redis.values import JSON_TYPE, Key
from agentfootprint.sources.servers.server import ServerTable

LIST_COLUMN = "list_key"
"""Applications keep a conversation as a list, so this column is taken for the session."""

_KEYS_A_STEP = 500
# Sizing every member of a huge value would stall the server, so past this many it extrapolates.
_MEMBERS_SIZED = 1000
_NO_EXPIRY = -1
_FORBIDDEN = "forbidden"
_COLUMNS = {
    "list": [LIST_COLUMN, "value"],
    "hash": ["key", "field", "value"],
    "stream": ["key", "field", "value"],
    "zset": ["key", "score", "value"],
}

_log = logging.getLogger(__name__)


class RedisTable(ServerTable, kw_only=True):
    """The keys of one pattern and type. `on_disk` is their memory."""

    type: str
    saver: SaverKeys | None
    keys: list[Key]
    """In order of name, which for checkpoints is by thread and then by time."""


class _Group(Struct):
    keys: list[Key] = []
    without_expiry: int = 0


def list_tables(db: RedisConnection) -> list[RedisTable]:
    by_outline: dict[tuple[Outline, str, SaverKeys | None], _Group] = defaultdict(_Group)
    for key, kind, expires in _each_key(db):
        saver, start = saver_keys_of(key.name, kind) or (None, key.name)
        group = by_outline[outline_of(start), kind, saver]
        group.keys.append(key)
        group.without_expiry += 0 if expires else key.memory
    if not by_outline:
        _point_to_other_databases(db)

    # Savers' keys are collapsed apart, so that the many keys of a cache cannot swallow them.
    patterns = {
        of_saver: patterns_of(each for each, _, saver in by_outline if bool(saver) == of_saver)
        for of_saver in (False, True)
    }
    by_pattern: dict[tuple[str, str, SaverKeys | None], _Group] = defaultdict(_Group)
    for (outline, kind, saver), group in by_outline.items():
        merged = by_pattern[patterns[bool(saver)][outline] + ":*" * bool(saver), kind, saver]
        merged.keys += group.keys
        merged.without_expiry += group.without_expiry

    tables: dict[str, RedisTable] = {}
    for place in sorted(by_pattern, key=lambda each: (not each[2], str(each[2] and each[2].name))):
        pattern, kind, saver = place
        name = pattern if kind == "string" else f"{pattern} ({kind.replace(JSON_TYPE, 'JSON')})"
        while name in tables:
            name += " (other)"
        tables[name] = _table(name, kind, saver, by_pattern[place])
    return [tables[name] for name in sorted(tables)]


def _table(name: str, kind: str, saver: SaverKeys | None, group: _Group) -> RedisTable:
    table = RedisTable(
        name,
        list(saver.columns if saver else _COLUMNS.get(kind, ["key", "value"])),
        on_disk=sum(key.memory for key in group.keys),
        indexes=0,
        without_expiry=group.without_expiry,
        type=kind,
        saver=saver,
        keys=sorted(group.keys, key=in_order),
    )
    if kind == _FORBIDDEN:
        table.gap = Gap("unreadable", "this user may not read these keys", 0, name)
    return table


def in_order(key: Key) -> bytes:
    """Sorts keys by name, and by value where they end in a number, as a version or a turn does."""
    start, colon, end = key.name.rpartition(b":")
    whole, dot, fraction = end.partition(b".")
    return start + colon + whole.zfill(32) + dot + fraction if whole.isdigit() else key.name


def _each_key(db: RedisConnection) -> Iterator[tuple[Key, str, bool]]:
    """Each key, its type, and whether it expires. None of these commands counts as a key's use."""
    for names in _scan(db):
        replies = db.ask_all([command for name in names for command in _questions(name)])
        for at, name in enumerate(names):
            kind, memory, time_to_live = replies[3 * at : 3 * at + 3]
            if isinstance(kind, Refusal):
                yield Key(name, 0), _FORBIDDEN, True
            elif kind != b"none" and memory is not None:  # Or else it has just gone.
                _require(db, "MEMORY USAGE", memory)
                _require(db, "PTTL", time_to_live)
                yield Key(name, memory), kind.decode(), time_to_live != _NO_EXPIRY


def _questions(key: bytes) -> list[Command]:
    return [("TYPE", key), ("MEMORY", "USAGE", key, "SAMPLES", _MEMBERS_SIZED), ("PTTL", key)]


def _scan(db: RedisConnection) -> Iterator[list[bytes]]:
    """The keys, a few at a time. SCAN may give a key twice, and this does not."""
    seen: set[bytes] = set()
    cursor = None
    while cursor != b"0":
        reply = db.ask("SCAN", cursor or 0, "COUNT", _KEYS_A_STEP)
        _require(db, "SCAN", reply)
        cursor, names = reply
        yield list(set(names) - seen)
        seen.update(names)


def _require(db: RedisConnection, command: str, reply: object) -> None:
    if isinstance(reply, Refusal):
        raise FootprintError(f"Cannot read {db.name}: it refused {command}: {reply}.")


def _point_to_other_databases(db: RedisConnection) -> None:
    if numbers := [name.removeprefix("db") for name in db.info("keyspace")]:
        _warn_of_empty_database(db.name, ", ".join(numbers))


@cache  # A scan connects several times.
def _warn_of_empty_database(name: str, others: str) -> None:
    _log.warning("warning: %s has no keys. This server's databases with keys: %s.", name, others)

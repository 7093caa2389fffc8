"""Reading keys' values in small steps, so that no command holds up the server's other clients."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from agentfootprint.sources.records import BATCH_BYTES
from agentfootprint.sources.servers.redis.connection import Command, RedisConnection, Refusal

Item = tuple[Any, bytes]
"""A part of a value: its field, score or id if it has one, and its bytes."""

_KEYS_A_TRIP = 256
_PAGE = 128
_START = b"0"


class Key(NamedTuple):
    name: bytes
    memory: int


class _Paging(NamedTuple):
    """How to read one type of value."""

    command: Callable[[bytes, bytes], Command]
    """Asks for a key's page at a cursor."""
    page: Callable[[Any, bytes], tuple[list[Item], bytes]]
    """Gives the items in the reply for a cursor, and the next cursor: `_START` at the end."""
    may_repeat: bool = False
    """The server may give an item twice, if it resizes the value meanwhile."""


class UnreadableKeyError(Exception):
    """The server would not give a value. It holds the server's reason."""


def _pairs(flat: list[bytes]) -> list[Item]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _whole(reply: bytes | None, _: bytes) -> tuple[list[Item], bytes]:
    return [] if reply is None else [(None, reply)], _START


def _list_page(reply: list[bytes], cursor: bytes) -> tuple[list[Item], bytes]:
    following = b"%d" % (int(cursor) + _PAGE) if len(reply) == _PAGE else _START
    return [(None, element) for element in reply], following


def _stream_page(reply: list[Any], _: bytes) -> tuple[list[Item], bytes]:
    items = [(b"%b %b" % (at, name), value) for at, flat in reply for name, value in _pairs(flat)]
    return items, b"(" + reply[-1][0] if len(reply) == _PAGE else _START


def _scanning(command: str, items: Callable[[list[bytes]], list[Item]]) -> _Paging:
    return _Paging(
        lambda key, cursor: (command, key, cursor, "COUNT", _PAGE),
        lambda reply, _: (items(reply[1]), reply[0]),
        may_repeat=True,
    )


JSON_TYPE = "ReJSON-RL"

_PAGINGS = {
    "string": _Paging(lambda key, _: ("GET", key), _whole),
    JSON_TYPE: _Paging(lambda key, _: ("JSON.GET", key), _whole),
    "list": _Paging(lambda key, at: ("LRANGE", key, at, int(at) + _PAGE - 1), _list_page),
    "stream": _Paging(lambda key, at: ("XRANGE", key, at, "+", "COUNT", _PAGE), _stream_page),
    "hash": _scanning("HSCAN", _pairs),
    "set": _scanning("SSCAN", lambda members: [(None, member) for member in members]),
    "zset": _scanning("ZSCAN", lambda flat: [(score, member) for member, score in _pairs(flat)]),
}
READABLE_TYPES = frozenset(_PAGINGS)


def read_values(
    db: RedisConnection, kind: str, keys: Sequence[Key]
) -> Iterator[tuple[Key, Iterator[Item]]]:
    """Each of some keys of one type, with its items. A key that has gone meanwhile has none.

    Going through the items may raise `UnreadableKeyError`.
    """
    db.before_reading_values()
    paging = _PAGINGS[kind]
    for some in _trips(keys):
        replies = db.ask_all([paging.command(key.name, _START) for key in some])
        for key, reply in zip(some, replies, strict=True):
            yield key, _items(db, paging, key.name, reply)


def _trips(keys: Sequence[Key]) -> Iterator[list[Key]]:
    """Groups whose replies are small, since the server holds them in memory until they are read."""
    some: list[Key] = []
    held = 0
    for key in keys:
        if some and (held + key.memory > BATCH_BYTES or len(some) == _KEYS_A_TRIP):
            yield some
            some, held = [], 0
        some.append(key)
        held += key.memory
    yield some


def _items(db: RedisConnection, paging: _Paging, key: bytes, reply: Any) -> Iterator[Item]:
    cursor = _START
    seen: set[int] = set()
    while True:
        if isinstance(reply, Refusal):
            raise UnreadableKeyError(reply)
        items, cursor = paging.page(reply, cursor)
        if paging.may_repeat:
            items = [item for item in items if hash(item) not in seen]
            seen.update(map(hash, items))
        yield from items
        if cursor == _START:
            return
        reply = db.ask(*paging.command(key, cursor))

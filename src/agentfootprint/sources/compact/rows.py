"""The rows of the compact tables. Each ends in a seal: a hash of its other columns.

The row classes are part of the stored format. Their fields name the columns, and the seal depends
on the fields' order.
"""

from typing import NamedTuple, TypeVar

import msgspec
from blake3 import blake3

from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Row, Sql

FORMAT_VERSION = 1
"""The version of a plain store."""
VERSION_WITH_SETTINGS = 2
"""The version of a store that is encrypted or adopted."""
TABLES = frozenset(
    ("compact_format", "compact_checkpoints", "compact_writes", "compact_content", "compact_holds")
)

_SEAL_BYTES = 8


class CheckpointRow(NamedTuple):
    """A row of `compact_checkpoints`, without its seal."""

    thread_id: str
    checkpoint_ns: str
    checkpoint_id: str
    parent_checkpoint_id: str | None
    parent_writes: int | None
    """How many writes the parent had at the time, at least, or None if it was not stored."""
    run_id: str | None
    metadata: bytes | None
    type: str
    size: int
    refs: bytes
    body: bytes


class WriteRow(NamedTuple):
    """A row of `compact_writes`, without its seal."""

    thread_id: str
    checkpoint_ns: str
    checkpoint_id: str
    task_id: str
    idx: int
    task_path: str
    channel: str
    type: str
    size: int
    refs: bytes
    body: bytes


R = TypeVar("R", CheckpointRow, WriteRow)

TABLE_OF = {CheckpointRow: "compact_checkpoints", WriteRow: "compact_writes"}


def key_of(row: CheckpointRow | WriteRow) -> CheckpointKey:
    return CheckpointKey(*row[:3])


def seal_of(row: Row) -> bytes:
    return blake3(msgspec.msgpack.encode(row)).digest(_SEAL_BYTES)


def select(sql: Sql, kind: type[R], where: str, *values: object) -> list[R]:
    """The rows that meet a SQL condition. Raises DamageError if one does not match its seal."""
    query = f"SELECT {', '.join(kind._fields)}, seal FROM {TABLE_OF[kind]} WHERE {where}"
    return [unsealed(kind, cells) for cells in sql.rows(query, *values)]


def unsealed(kind: type[R], cells: Row) -> R:
    """The row for some cells, of which the last is a seal. Raises DamageError if it is broken."""
    *columns, seal = cells
    row = kind(*columns)
    if seal_of(row) != seal:
        raise damaged(key_of(row), f"a row of {TABLE_OF[kind]} does not match its seal")
    try:
        return msgspec.convert(columns, kind, builtin_types=[bytes])
    except msgspec.ValidationError:
        cause = f"a row of {TABLE_OF[kind]} has a column of the wrong type"
        raise damaged(key_of(row), cause) from None


def damaged(key: CheckpointKey, cause: object) -> DamageError:
    """The error for a damaged checkpoint."""
    return DamageError(f"The {key} is damaged: {cause}. Restore the database from a backup.")


def check_format(sql: Sql, name: str) -> int:
    """The store's version. Raises unless this release reads it. `name` is for the message."""
    match sql.rows("SELECT version FROM compact_format"):
        case [(version,)] if version in (FORMAT_VERSION, VERSION_WITH_SETTINGS):
            return int(version)
        case [(int(version),)] if version > VERSION_WITH_SETTINGS:
            raise FootprintError(
                f"{name} has checkpoint format {version}, and this AgentFootprint reads up to "
                f"{VERSION_WITH_SETTINGS}. Upgrade it."
            )
        case _:
            raise DamageError(f"{name} is damaged: compact_format holds no known version.")

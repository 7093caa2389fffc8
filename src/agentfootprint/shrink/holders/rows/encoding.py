"""The form in which an archive keeps a table's rows. docs/reference/archive-format.md defines it.

Cells are stored as they are, with no escapes and no compression, so that a value which is repeated
in many rows gives the same chunks each time.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.msgpack import Ext

from agentfootprint.core.errors import DamageError
from agentfootprint.frameworks.session_rules import Via
from agentfootprint.sources.sql import Row

VERSION = 1

_LENGTH = struct.Struct(">I")
_BLOCK_BYTES = 1 << 20
_RAW_TEXT = 0
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[Any, ...]).decode
_CELL_TYPES = {type(None), int, float, str, bytes, Ext}


class Blob(Struct, frozen=True):
    """Bytes in a description, which is JSON."""

    base64: bytes


class Heading(Struct, omit_defaults=True):
    """The description of a piece that holds rows."""

    rows: int
    """The version of the encoding."""
    table: str
    columns: list[str]
    types: list[str]
    """As the database declared them."""
    session: list[str]
    """The columns that tell the session, which are those of `via`'s table if there is one."""
    keys: list[list[str | int | float | Blob]]
    """Their values: the session's own, and those of the sessions that are part of it."""
    via: Via | None = None
    key_check: str | None = None
    """For the rows of an encrypted CompactSaver database, what it knew its key by."""

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = msgspec.to_builtins(self)
        return description

    def session_keys(self) -> list[Row]:
        return [
            tuple(value.base64 if isinstance(value, Blob) else value for value in key)
            for key in self.keys
        ]


def described_key(key: Row) -> list[str | int | float | Blob]:
    return [Blob(value) if isinstance(value, bytes) else value for value in key]


def heading_of(description: Mapping[str, Any]) -> Heading:
    """Check a description that comes from an archive."""
    if (version := description.get("rows")) != VERSION:
        raise DamageError(f"This version cannot read archived rows of encoding {version!r}.")
    try:
        heading = msgspec.convert(description, Heading)
    except msgspec.ValidationError as error:
        raise DamageError(f"The description of some archived rows is damaged: {error}.") from None
    has_columns = 0 < len(heading.columns) == len(set(heading.columns)) == len(heading.types)
    has_keys = heading.session and {len(key) for key in heading.keys} == {len(heading.session)}
    if not (has_columns and has_keys):
        raise DamageError(f"The description of the archived rows of {heading.table!r} is damaged.")
    return heading


def raw_text(stored: bytes) -> Ext:
    """The cell for text that is not valid in its database's encoding."""
    return Ext(_RAW_TEXT, stored)


def encode_row(row: Iterable[object]) -> bytes:
    return _encode(row)


def encode_rows(rows: Iterable[Row]) -> Iterator[bytes]:
    """Each row as its length and a MessagePack array, gathered into blocks."""
    block = bytearray()
    for row in rows:
        encoded = _encode(row)
        block += _LENGTH.pack(len(encoded))
        block += encoded
        if len(block) >= _BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    if block:
        yield bytes(block)


def decode_rows(blocks: Iterable[bytes], width: int) -> Iterator[Row]:
    """The rows in some blocks, which may be cut anywhere. Each must have `width` cells."""
    pending = bytearray()
    for block in blocks:
        pending += block
        at = 0
        while (start := at + _LENGTH.size) <= len(pending):
            end = start + _LENGTH.unpack_from(pending, at)[0]
            if end > len(pending):
                break
            yield _decode_row(pending[start:end], width)
            at = end
        del pending[:at]
    if pending:
        raise DamageError("Some archived rows end in the middle of a row.")


def _decode_row(encoded: bytearray, width: int) -> Row:
    try:
        row = _decode(encoded)
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        raise DamageError(f"An archived row is damaged: {error}.") from None
    if len(row) != width or not _CELL_TYPES.issuperset(map(type, row)):
        raise DamageError("An archived row does not have the cells that its description names.")
    return row


def read_records(
    description: Mapping[str, Any], blocks: Iterable[bytes]
) -> Iterator[dict[str, object]]:
    """A piece's rows by column, for a reader. Text that is not valid comes as bytes.

    A PostgreSQL cell other than `bytea` and integers is in its text form, so `jsonb` is JSON text.
    """
    columns = heading_of(description).columns
    for row in decode_rows(blocks, len(columns)):
        cells = (bytes(cell.data) if isinstance(cell, Ext) else cell for cell in row)
        yield dict(zip(columns, cells, strict=True))

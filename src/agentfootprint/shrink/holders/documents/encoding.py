"""The form in which an archive keeps documents. docs/reference/archive-format.md defines it.

A piece is the documents' own BSON, one after another, so reading one needs no driver.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from agentfootprint.core.errors import DamageError
from agentfootprint.shrink.removal import Piece, described

VERSION = 1

_LENGTH_BYTES = 4
_SMALLEST, _LARGEST = 5, (16 << 20) + (16 << 10)

_Field = Annotated[str, Meta(pattern=r"^\w+$")]
"""A plain name, which cannot act as an operator in a query."""


class DocumentsHeading(Struct):
    """The description of a piece that holds one session's documents of one collection."""

    documents: int
    """The version of the encoding."""
    session: dict[_Field, str | int]
    """The fields that tell the session, with their values."""
    identity: Annotated[list[_Field], Meta(min_length=1)]
    """The fields by which the tool tells the session's documents from each other."""


def holds_documents(description: Mapping[str, Any]) -> bool:
    return "documents" in description


def heading_of(piece: Piece) -> DocumentsHeading:
    """Check a description that comes from an archive."""
    if (version := piece.description.get("documents")) != VERSION:
        raise DamageError(f"This version cannot read archived documents of encoding {version!r}.")
    heading = described(piece, DocumentsHeading)
    if not heading.session:
        raise DamageError(f"The description of {piece.name!r} does not say whose it is.")
    return heading


def documents_in(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The documents in some blocks, which may be cut anywhere."""
    pending = bytearray()
    for block in blocks:
        pending += block
        at = 0
        while at + _LENGTH_BYTES <= len(pending):
            length = int.from_bytes(pending[at : at + _LENGTH_BYTES], "little")
            if not _SMALLEST <= length <= _LARGEST:
                raise DamageError(f"An archived document claims a length of {length:,} bytes.")
            if at + length > len(pending):
                break
            yield bytes(pending[at : at + length])
            at += length
        del pending[:at]
    if pending:
        raise DamageError("Some archived documents end in the middle of a document.")

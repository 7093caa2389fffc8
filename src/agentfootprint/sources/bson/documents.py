"""BSON documents as batches of rows."""

from collections.abc import Iterable, Iterator
from typing import Any

from agentfootprint.sources.bson.values import NotBsonError, decode_document, length_of
from agentfootprint.sources.records import BATCH_BYTES, Batch, Gap, Limits

_BATCH_DOCUMENTS = 16384


def as_row(document: dict[str, Any]) -> dict[str, Any]:
    """A document in the form of a table's row, whose text cells are UTF-8."""
    return {
        name: value.encode(errors="replace") if type(value) is str else value
        for name, value in document.items()
    }


def as_batches(table: str, documents: Iterable[bytes], limits: Limits) -> Iterator[Batch | Gap]:
    """A collection's documents in batches. Each one's size is that of its BSON."""
    batch, held = Batch("row", [], [], [], table), 0
    for data in documents:
        if len(data) > limits.record_bytes:
            yield limits.oversized(len(data), table)
            continue
        try:
            row = as_row(decode_document(data, limits.nesting))
        except RecursionError:
            yield limits.too_deep(len(data))
            continue
        except NotBsonError:
            yield Gap("damaged", "a document that is not valid BSON", len(data), table)
            continue
        batch.values.append(row)
        batch.sizes.append(len(data))
        batch.cells_or_lines += _cells(row, data)
        held += len(data)
        if held >= BATCH_BYTES or len(batch.sizes) >= _BATCH_DOCUMENTS:
            yield batch
            batch, held = Batch("row", [], [], [], table), 0
    if batch.sizes:
        yield batch


def split_documents(data: bytes) -> Iterator[bytes]:
    """The documents that a server has sent one after another."""
    at = 0
    while at < len(data):
        end = at + length_of(data, at)
        yield data[at:end]
        at = end


def _cells(row: dict[str, Any], data: bytes) -> list[bytes]:
    """What stands for a row's cells: its text and binary fields, unless most of it is nested."""
    cells = [cell for cell in row.values() if type(cell) is bytes]
    return cells if 2 * sum(map(len, cells)) >= len(data) else [data]

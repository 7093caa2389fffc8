"""What mongoexport writes: documents in Extended JSON, which spells BSON's types as objects."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from agentfootprint.sources.bson.documents import as_row
from agentfootprint.sources.bson.values import binary_value
from agentfootprint.sources.records import Batch, Gap


def with_exports_as_rows(records: Iterable[Batch | Gap]) -> Iterator[Batch | Gap]:
    """`records`, with exported documents that hold binary values as the server would give them.

    Any other export is read well enough as the JSON that it is.
    """
    for batch in records:
        if isinstance(batch, Gap) or batch.form != "json":
            yield batch
            continue
        # With --jsonArray or --pretty, one record holds them all.
        values = [
            member
            for value in batch.values
            for member in (value if isinstance(value, list | tuple) else [value])
        ]
        if not any(map(_has_binary_field, values)):
            yield batch
            continue
        rows = []
        for value in values:
            try:
                if isinstance(document := _plain(value), dict):
                    rows.append(as_row(document))
            except (ValueError, TypeError, LookupError, RecursionError):
                yield Gap("damaged", "not valid Extended JSON", 0)
        yield replace(batch, form="row", values=rows)


def _has_binary_field(value: object) -> bool:
    return isinstance(value, dict) and any(
        isinstance(field, dict) and "$binary" in field for field in value.values()
    )


def _plain(value: Any) -> Any:
    """A value in the canonical, the relaxed or the older spelling, without its type's wrapper."""
    match value:
        case list():
            return list(map(_plain, value))
        case {"$binary": {"base64": data, "subType": kind}} | {"$binary": data, "$type": kind}:
            return binary_value(b64decode(data, validate=True), int(kind, 16))
        case {"$numberInt": digits} | {"$numberLong": digits}:
            return int(digits)
        case {"$numberDouble": digits}:
            return float(digits)
        case {"$oid": inner} | {"$date": inner} | {"$uuid": inner}:
            return _plain(inner)
        case dict():
            return {name: _plain(member) for name, member in value.items()}
    return value

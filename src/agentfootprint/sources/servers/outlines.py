"""A table's records cut down to a few fields and their size, which is all that a listing needs."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

from agentfootprint.sources.records import Gap, Limits
from agentfootprint.sources.servers.server import ServerTable, ServerView, UnreadableTableError


class RecordOutline(NamedTuple):
    fields: dict[str, Any]
    """At least those of the wanted fields that the record has. Text may be `str` or UTF-8."""
    size: int
    """The bytes of the whole record."""


@runtime_checkable
class OutliningView(Protocol):
    """A view whose server can size a record without sending it."""

    def read_outlines(self, table: Any, fields: Collection[str]) -> Iterator[RecordOutline]:
        """Each record of a table from `list_tables`. It may raise `UnreadableTableError`."""


def outlines_of(
    view: ServerView[Any], table: ServerTable, fields: Collection[str]
) -> Iterator[RecordOutline]:
    """Each record of a table. A view that cannot outline its records sends them whole."""
    if isinstance(view, OutliningView):
        yield from view.read_outlines(table, fields)
        return
    for batch in view.read_rows(table, Limits(), None):
        if isinstance(batch, Gap):
            raise UnreadableTableError(table.name, batch.detail)
        for value, size in zip(batch.values, batch.sizes, strict=True):
            if isinstance(value, dict):
                yield RecordOutline(value, size)

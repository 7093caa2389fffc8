"""A store's records as entries for history readers, each with the reader that it is for."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from agentfootprint.frameworks.history.general import PROMPT_MEMBER, GeneralReader
from agentfootprint.frameworks.history.reader import Entry, Reader
from agentfootprint.frameworks.history.shapes import is_message
from agentfootprint.frameworks.recognise import recognise
from agentfootprint.measure.engine import labels
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.decode.unfold import Unfolder
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.in_order import RecordStore, records_in_order
from agentfootprint.sources.records import Batch, Gap, Limits


class EntrySource:
    """Reads one file or database as entries for the readers of conversations.

    Args:
        reader_for: Gives a tool's reader. The tool is "" where none was recognised.
        report_gap: Is told of whatever could not be decoded.
    """

    def __init__(
        self,
        store: RecordStore,
        limits: Limits,
        reader_for: Callable[[str], Reader],
        report_gap: Callable[[Gap], None],
    ) -> None:
        self._store = store
        self._address = store.file.address if isinstance(store, FileWithSidecars) else ""
        self._allowance = Allowance(limits)
        self._reader_for = reader_for
        self._report_gap = report_gap
        self._record_unfolder = Unfolder(self._allowance, _is_record, report_gap)
        self._message_unfolder = Unfolder(self._allowance, is_message, report_gap, {PROMPT_MEMBER})

    def entries(self, most_batches: int | None) -> Iterator[tuple[Reader, Entry]]:
        """Each record in order, with its reader. `most_batches` limits each file or table."""
        origin = None
        for batch in self._batches_of_records(most_batches):
            starts_source = (batch.member, batch.table) != origin
            if starts_source:
                origin = (batch.member, batch.table)
                tool, layout = recognise(batch, self._address)
                reader = self._reader_for(tool)
                is_general = isinstance(reader, GeneralReader)  # Others know their own encodings.
            batch.values = list(self._split_arrays(batch.values, reader))
            if starts_source:
                default_session = labels.default_session(self._store.name, batch, layout)
            source = "/".join(filter(None, (self._store.name, batch.member)))
            sessions = labels.record_labels(layout.session, batch.values, default_session)
            for record, session in zip(batch.values, sessions, strict=True):
                decoded = self._message_unfolder.unfold(record) if is_general else record
                yield reader, Entry(decoded, source, session)

    def _batches_of_records(self, most_batches: int | None) -> Iterator[Batch]:
        """Batches of only objects and arrays, taken from logs, torn lines and binary files too."""
        for batch in records_in_order(self._store, self._allowance, most_batches):
            if isinstance(batch, Gap):
                self._report_gap(batch)
            elif records := list(self._records_in(batch.values)):
                yield replace(batch, form="row" if batch.form == "row" else "json", values=records)

    def _records_in(self, values: Iterable[Any]) -> Iterator[Any]:
        for value in values:
            unfolded = value if _is_record(value) else self._record_unfolder.unfold(value)
            if isinstance(unfolded, tuple):
                yield from _flattened(unfolded)
            elif _is_record(unfolded):
                yield unfolded

    def _split_arrays(self, records: list[Any], reader: Reader, depth: int = 0) -> Iterator[Any]:
        """The records, with each array replaced by its items unless the reader takes it whole."""
        limits = self._allowance.limits
        for record in records:
            if not isinstance(record, list) or reader.reads_whole(record):
                yield record
            elif depth < limits.nesting:
                yield from self._split_arrays(list(filter(_is_record, record)), reader, depth + 1)
            else:
                self._report_gap(limits.too_deep(0))


def _is_record(value: object) -> bool:
    return isinstance(value, dict | list)


def _flattened(values: tuple[Any, ...]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from _flattened(value)
        elif _is_record(value):
            yield value

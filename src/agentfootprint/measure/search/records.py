"""Searching the records of one file or database, and telling whose each occurrence is."""

from collections import defaultdict
from collections.abc import Iterable

from agentfootprint.frameworks.recognise import recognise
from agentfootprint.measure.engine import labels
from agentfootprint.measure.search.hits import Hits
from agentfootprint.measure.search.notes import Notes, Spot
from agentfootprint.measure.search.patterns import Pattern, Query
from agentfootprint.measure.search.values import Seams, ValueSearch, stored_text
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.records import Batch, Gap, Limits


class Search:
    """One task's search: its query, and its notes so far."""

    def __init__(self, query: Query, limits: Limits) -> None:
        self.query, self.limits = query, limits
        self.pattern: Pattern = query.pattern()
        self.notes = Notes()

    def of(self, file: str, address: str = "", session: str | None = None) -> "RecordSearch":
        """The search of one input. With `session`, all its records are known to be that one's."""
        return RecordSearch(self, file, address, session)


class RecordSearch:
    """Searches one file or database, out of one allowance."""

    def __init__(self, search: Search, file: str, address: str, session: str | None) -> None:
        self._notes, self._file, self._address, self._owner = search.notes, file, address, session
        self.allowance = Allowance(search.limits)
        self.values = ValueSearch(
            search.pattern, self.allowance, with_excerpts=search.query.show_content
        )
        self._seams = Seams(self.values)
        self._origin: tuple[str, str] | None = None
        self._session = ""

    def introduce(self, first: Batch) -> None:
        """Recognise a file, member or table by its first records, wherever the reading starts."""
        self._origin = (first.member, first.table)
        _, layout = recognise(first, self._address)
        self._session_field = layout.session
        self._session = ""
        if not first.table:
            named = filter(None, labels.record_labels(layout.session, first.values, ""))
            name = "/".join(filter(None, (self._file, first.member)))
            self._session = next(named, layout.session_of_file(name) or "")

    def search(self, records: Iterable[Batch | Gap]) -> None:
        for record in records:
            if isinstance(record, Gap):
                self.values.note(record)
                self._take_gaps(Spot(self._file, record.table))
            elif record.values:
                if (record.member, record.table) != self._origin:
                    self.introduce(record)
                self._search_batch(record)

    def search_rows(self, rows: Iterable[Batch | Gap]) -> None:
        """Search a database's own rows, which no file reader has added to the allowance."""
        self.search(self.allowance.counting_stored(rows))

    def look_ahead(self, following: bytes) -> None:
        """Search for text that begins in what was read, and ends in another task's part."""
        self.add(Spot(self._file), self._seams.before("", following), self._session)

    def add(self, spot: Spot, hits: Hits, session: str = "") -> None:
        """Note some hits, and the gaps that were met in finding them."""
        self._notes.add(spot, self._owner or session or None, hits)
        self._take_gaps(spot)

    def _take_gaps(self, spot: Spot) -> None:
        for reason, why in self.values.gaps:
            self._notes.add_gap(spot, reason, why)
        self.values.gaps.clear()

    def _search_batch(self, batch: Batch) -> None:
        spot = Spot(self._file, batch.table, part=batch.member and f"member {batch.member}")
        stored = stored_text(batch)
        self.add(spot, self._seams.before(batch.member, stored), self._session)
        sessions = labels.record_labels(self._session_field, batch.values, self._session)
        if len(set(sessions)) == 1:
            self.add(spot, self.values.in_records(batch, batch.values, stored), sessions[0])
            return
        by_session = defaultdict(list)
        for index, session in enumerate(sessions):
            by_session[session].append(index)
        lines = _lines_of_records(batch)
        for session, indices in by_session.items():
            records = [batch.values[index] for index in indices]
            stored = b"\n".join(lines[index] for index in indices) if lines else b""
            self.add(spot, self.values.in_records(batch, records, stored), session)


def _lines_of_records(batch: Batch) -> list[bytes]:
    """The line of each JSON record. Blank lines and those past a limit gave no record."""
    if batch.form != "json":
        return []
    lines = iter(batch.cells_or_lines)
    return [next((line for line in lines if len(line) + 1 == size), b"") for size in batch.sizes]

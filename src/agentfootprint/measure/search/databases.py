"""Searching a database: its rows, its schema and, in SQLite, what deleted rows have left."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import apsw

from agentfootprint.core.errors import FootprintError
from agentfootprint.measure.search.full_text import search_index
from agentfootprint.measure.search.hits import NO_HITS, Hits, together
from agentfootprint.measure.search.notes import Spot
from agentfootprint.measure.search.records import RecordSearch, Search
from agentfootprint.measure.search.values import ValueSearch
from agentfootprint.sources.compact.contents import as_stock_rows, stored_content
from agentfootprint.sources.compact.pieces import pieces_within
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.compact.unlocking import NoKeyError, key_check_of, unlock
from agentfootprint.sources.decode.allowance import PastLimitError
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.records import Batch, Gap
from agentfootprint.sources.servers.server import Server
from agentfootprint.sources.sql import Sql, in_batches
from agentfootprint.sources.sqlite import index_terms, rows
from agentfootprint.sources.sqlite.dead_space import DeadSpace, Stretch, page_uses
from agentfootprint.sources.sqlite.full_text import COPY_OF_TEXT, full_text_indexes
from agentfootprint.sources.sqlite.in_tree import open_database, signature_of
from agentfootprint.sources.sqlite.remnants import open_files

if TYPE_CHECKING:
    from array import array


def search_server(search: Search, server: Server) -> None:
    records = search.of("")
    with server.connect() as view:
        for table in view.list_tables():
            names = records.values.in_values([table.name, *table.columns])
            records.add(Spot("", table.name, "name", "its name or its columns' names"), names)
        records.search_rows(view.read_in_order(search.limits, None))
        for _, schema in view.each_schema():
            with schema as sql:
                if sql.tables() >= TABLES:
                    records.search_rows(_unused_pieces(sql))


class SqliteSearch:
    """The search of one SQLite database, in parts that different workers can do."""

    def __init__(self, search: Search, unit: FileWithSidecars, session: str | None = None) -> None:
        self._search, self._unit, self._name = search, unit, unit.name
        self._records: RecordSearch = search.of(unit.name, unit.file.address, session)

    def whole(self) -> None:
        self.outside_rows(with_rows=True)

    def slice(self, part: int, parts: int) -> None:
        """One slice of the rows, without a lock."""
        with open_database(self._unit, locked=False) as db:
            self._rows(db, part, parts)

    def outside_rows(self, *, with_rows: bool = False) -> None:
        """All that no slice covers. Only `with_rows` does it take a lock."""
        before, notes = signature_of(self._unit), self._search.notes
        uses = None
        with notes.reading(self._name), open_database(self._unit, locked=with_rows) as db:
            if with_rows:
                self._rows(db, 0, 1)
            self._schema(db)
            self._compact_tables(db)
            self._indexes(db)
            uses = page_uses(db)
        if uses is None:
            why = "its pages cannot be told apart, so the free ones were not searched"
            notes.add_gap(Spot(self._name), "damaged", why)
            return
        lost_commits = self._dead_space(uses)
        if signature_of(self._unit) != before:
            why = "it was written to during the search, so text may have moved past unseen"
            notes.add_gap(Spot(self._name, part="its free space"), "unreadable", why)
        elif lost_commits:
            why = f"damage hides its last {lost_commits:,} transactions, which were not decoded"
            notes.add_gap(Spot(f"{self._name}-wal"), "damaged", why)

    def _rows(self, db: apsw.Connection, part: int, parts: int) -> None:
        tables = Sql(db).tables()
        skipped = set(TABLES) if tables >= TABLES else set()
        for index, own in full_text_indexes(tables).items():
            if index_terms.options_of(db, index):
                skipped.update(set(own) - {index + COPY_OF_TEXT})
        self._records.search_rows(
            rows.read_rows(db, self._search.limits, part, parts, skip=skipped)
        )

    def _schema(self, db: apsw.Connection) -> None:
        query = "SELECT CAST(sql AS TEXT) FROM sqlite_schema WHERE sql NOT NULL"
        hits = self._records.values.in_values(sql for (sql,) in db.execute(query))
        self._records.add(Spot(self._name, "sqlite_schema"), hits)

    def _compact_tables(self, db: apsw.Connection) -> None:
        """Values are rebuilt, since a text may lie across pieces, and a piece has no session."""
        if (sql := Sql(db)).tables() >= TABLES:
            self._records.search_rows(as_stock_rows(sql, self._search.limits, None))
            self._records.search_rows(_unused_pieces(sql))

    def _indexes(self, db: apsw.Connection) -> None:
        query, notes = self._search.query, self._search.notes
        if query.credentials:  # An index keeps neither a key's case nor its punctuation.
            return
        for index in full_text_indexes(Sql(db).tables()):
            spot = Spot(self._name, index, "index", "words that only its full-text index holds")
            try:
                if options := index_terms.options_of(db, index):
                    self._records.add(spot, search_index(db, index, options, query))
            except (apsw.Error, PastLimitError, *index_terms.DAMAGE) as error:
                why = f"its full-text index cannot be read: {error}"
                notes.add_gap(Spot(self._name, index), "unreadable", why)

    def _dead_space(self, uses: "array[int]") -> int:
        """Returns how many transactions damage to the log has hidden."""
        values = self._records.values
        with open_files(self._unit) as files:
            space = DeadSpace(files, uses)
            for stretch in space.stretches():
                hits = _in_stretch(values, stretch)
                if space.is_utf16:
                    hits = together([hits, _in_utf16(values, stretch)])
                self._records.add(Spot(stretch.file, "", "remnant", stretch.place), hits)
            return space.lost_commits


def _in_stretch(values: ValueSearch, stretch: Stretch) -> Hits:
    found = [values.in_bytes(stretch.data)]
    for end, versions in stretch.cuts:
        divided = (values.across(stretch.data[:end], following) for following in versions)
        found.append(max(divided, key=lambda hits: hits.total, default=NO_HITS))
    return together(found)


def _in_utf16(values: ValueSearch, stretch: Stretch) -> Hits:
    """A value may begin at any byte. ASCII reads alike in both byte orders, so one is counted."""

    def in_order(encoding: str, first: int) -> Hits:
        def utf8(data: bytes) -> bytes:
            return data.decode(encoding, "ignore").encode()

        found = [values.in_bytes(utf8(stretch.data[first:]))]
        for end, versions in stretch.cuts:
            before = stretch.data[first:end]
            odd = before[len(before) // 2 * 2 :]
            divided = (values.across(utf8(before), utf8(odd + after)) for after in versions)
            found.append(max(divided, key=lambda hits: hits.total, default=NO_HITS))
        return together(found)

    orders = (together([in_order(name, 0), in_order(name, 1)]) for name in ("utf-16le", "utf-16be"))
    return max(orders, key=lambda hits: hits.total)


def _unused_pieces(sql: Sql) -> Iterator[Batch | Gap]:
    """The shared pieces of CompactSaver's that no checkpoint or write is made of."""
    table = "compact_content"
    try:
        codec = unlock(key_check_of(sql))
        query = "SELECT refs FROM compact_checkpoints UNION SELECT refs FROM compact_writes"
        used = pieces_within(sql, (refs for (refs,) in sql.run(query)))
        unused = [
            digest for (digest,) in sql.run(f"SELECT digest FROM {table}") if digest not in used
        ]
        for digests in in_batches(unused):
            for refs, body in sql.rows(
                f"SELECT refs, body FROM {table} WHERE digest IN ?", digests
            ):
                content = stored_content({"refs": refs, "body": body}, codec)
                yield Batch("row", [content], [len(body)], [], table)
    except NoKeyError:
        return  # The gap for the checkpoints counts these pieces too.
    except FootprintError as error:
        yield Gap("damaged", str(error).rstrip("."), 0, table)

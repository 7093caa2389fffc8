"""The task that reads a database on a server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

from msgspec import Struct

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.profile import Layout
from agentfootprint.frameworks.recognise import recognise
from agentfootprint.frameworks.session_rules import SharedRows
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.engine import owners
from agentfootprint.measure.engine.long_scan import LongScanNotice
from agentfootprint.measure.engine.record_meter import RecordMeter
from agentfootprint.measure.engine.server_draw_reader import DrawReader
from agentfootprint.measure.engine.server_draws import ServerDraw, ServerDrawer
from agentfootprint.measure.footprint import Database
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.baseline import Baseline
from agentfootprint.sources.records import Batch, Gap, Pages
from agentfootprint.sources.row_times import BorrowedTime
from agentfootprint.sources.servers.sampling import SamplingView
from agentfootprint.sources.servers.server import (
    Server,
    ServerTable,
    ServerView,
    TableState,
    UnreadableTableError,
)


class ServerTask(Struct):
    """One whole database, read from one view of it."""

    server: Server
    size: int
    at_baseline: dict[str, TableState] | None
    """Its tables at the baseline, if there is one."""
    unchanged_tables: set[str]
    """They are left out, as unchanged files are."""
    is_unchanged: bool

    @classmethod
    def plan(cls, server: Server, baseline: Baseline | None) -> Self:
        """The task for `server`. It connects, so a wrong URL is reported before any long work."""
        at_baseline = baseline.tables_of(server) if baseline else None
        with server.connect() as view:
            tables = view.list_tables()
            unchanged = {
                table.name for table in tables if _is_unchanged(view, table, at_baseline or {})
            }
        counted = [table for table in tables if table.name not in unchanged]
        size = sum(table.on_disk for table in counted)
        return cls(server, size, at_baseline, unchanged, at_baseline is not None and not counted)

    @classmethod
    def measured(cls, server: Server) -> Self:
        """The task, with the database's present size. The estimate in `plan` can be far too low."""
        with server.connect() as view:
            size = sum(table.on_disk for table in view.measure_tables())
        return cls(server, size, None, set(), is_unchanged=False)

    def run(self, tally: Tally, settings: ScanSettings) -> None:
        meter = RecordMeter(tally, settings, self.server.name, settings.now)
        found = []
        with self.server.connect() as view:
            if "session" in settings.dimensions and not settings.quick:
                meter.owners = _owners(view, _loaded)
            tables = self._counted_tables(view)
            pace = _Pace(tables)
            for table in tables:
                sizes = self._sizes_on_disk(table, meter)
                if not (table.gap or settings.quick):
                    bytes_before, rows_before = tally.record_bytes.total(), tally.records.total()
                    rows = view.read_rows(table, settings.limits, _time_rule(table))
                    meter.measure_rows(pace.watching(table, rows))
                    if _was_read_whole(table, tally):
                        sizes.logical = tally.record_bytes.total() - bytes_before
                        sizes.rows = tally.records.total() - rows_before
                        sizes.stored = table.stored
                found.append(sizes)
        self._note_sizes(found, tally)

    def sampled(
        self, settings: ScanSettings, budget: int, seed: int
    ) -> tuple[Tally, list[tuple[ServerDraw, Tally]]]:
        """A tally of the exact sizes, and one for each draw of about `budget` bytes in all."""
        name, frame = self.server.name, Tally(settings.fingerprints)
        with self.server.connect() as view:
            if not isinstance(view, SamplingView):
                raise UsageError(f"{name} cannot be sampled. Scan it without --sample.")
            meter = RecordMeter(frame, settings, name, settings.now)
            tables = self._counted_tables(view)
            self._note_sizes([self._sizes_on_disk(table, meter) for table in tables], frame)
            readable = {table.name: table for table in tables if not table.gap}
            columns = {table.name: _session_column(table) for table in readable.values()}
            drawer = ServerDrawer(
                view, list(readable.values()), columns, budget, seed, settings.limits
            )
            reader = DrawReader(view, readable, columns, settings.limits)
            asked = _owners(view, _asking) if "session" in settings.dimensions else {}
            drawn = []
            for draw in drawer.draw():
                tally = Tally(settings.fingerprints)
                of_draw = RecordMeter(tally, settings, name, settings.now)
                of_draw.owners = asked
                for table, rows in draw.rows.items():
                    of_draw.measure_rows(reader.read(table, rows, _time_rule(readable[table])))
                drawn.append((draw, tally.compact()))
            meter.measure_rows(drawer.gaps)
        return frame, drawn

    def _counted_tables(self, view: ServerView[Any]) -> list[ServerTable]:
        return [table for table in view.measure_tables() if table.name not in self.unchanged_tables]

    def _sizes_on_disk(self, table: ServerTable, meter: RecordMeter) -> Database:
        """What is known of a table without its rows. The meter is told of it, and of any gap."""
        meter.note_table(table.name, table.columns)
        if table.gap:
            meter.measure_rows([table.gap])
        sizes = Database(table.name, None, None, table.on_disk, table.indexes, None)
        sizes.added, sizes.without_expiry = self._growth(table), table.without_expiry
        return sizes

    def _note_sizes(self, tables: list[Database], tally: Tally) -> None:
        on_disk = {table.name: table.on_disk for table in tables}
        indexes = {table.name: table.indexes for table in tables}
        tally.pages[self.server.name] = Pages(on_disk, 0, sum(on_disk.values()), indexes)
        tally.databases.append(self._in_all(tables, sum(on_disk.values())))

    def _growth(self, table: ServerTable) -> int | None:
        if self.at_baseline is None:
            return None
        before = self.at_baseline.get(table.name)
        return table.on_disk - (before.on_disk if before else 0)

    def _in_all(self, tables: list[Database], on_disk: int) -> Database:
        added = _sum_if_known([table.added for table in tables])
        return Database(
            self.server.name,
            logical=_sum_if_known([table.logical for table in tables]),
            stored=_sum_if_known([table.stored for table in tables]),
            on_disk=on_disk,
            indexes=sum(table.indexes for table in tables),
            rows=_sum_if_known([table.rows for table in tables]),
            tables=tables,
            added=None if self.at_baseline is None else added,
            without_expiry=_sum_if_known([table.without_expiry for table in tables] or [None]),
        )


class _Pace:
    """A database is one task, so only the task itself can tell how far it has come."""

    def __init__(self, tables: list[ServerTable]) -> None:
        self._total = sum(table.on_disk - table.indexes for table in tables)
        self._finished = 0
        self._notice = LongScanNotice()

    def watching(self, table: ServerTable, rows: Iterator[Batch | Gap]) -> Iterator[Batch | Gap]:
        for batch in rows:
            self._notice.advance(self._finished + table.stored, self._total)
            yield batch
        self._finished += table.on_disk - table.indexes


def _is_unchanged(
    view: ServerView[Any], table: ServerTable, at_baseline: dict[str, TableState]
) -> bool:
    if table.name not in at_baseline:
        return False
    try:
        return view.state_of(table).is_unchanged_since(at_baseline[table.name])
    except UnreadableTableError:
        return False  # Reading it will report why.


def _owners(
    view: ServerView[Any], find: Callable[[ServerView[Any], str, SharedRows], owners.Owners]
) -> dict[str, owners.Owners]:
    """By table. Where the claims cannot be read there are none, and reading them reports why."""
    names = {table.name for table in view.list_tables()}
    found = {}
    for schema, opening in view.each_schema():
        with suppress(UnreadableTableError):
            with opening as sql:
                rules = list(owners.claimed_tables(sql))
                sql.hold([str(rule.claims) for rule in rules])
            for rule in rules:
                qualified = f"{schema}.{rule.table}"
                found[qualified if qualified in names else rule.table] = find(view, schema, rule)
    return found


def _loaded(view: ServerView[Any], schema: str, rule: SharedRows) -> owners.Owners:
    with dict(view.each_schema())[schema] as sql:
        return owners.loaded(sql, rule)


def _asking(view: ServerView[Any], schema: str, rule: SharedRows) -> owners.Owners:
    """For a sample, which must not read all the claims."""

    def of_rows(rows: Sequence[Any]) -> list[str]:
        with dict(view.each_schema())[schema] as sql:
            return owners.asking(sql, rule)(rows)

    return of_rows


def _time_rule(table: ServerTable) -> BorrowedTime | None:
    """How other tables date this one's rows, if its layout says that they do."""
    time = _layout_of(table).time
    return time if isinstance(time, BorrowedTime) else None


def _session_column(table: ServerTable) -> str | None:
    session = _layout_of(table).session
    return session if isinstance(session, str) and session in table.columns else None


def _layout_of(table: ServerTable) -> Layout:
    return recognise(Batch("row", [dict.fromkeys(table.columns)], [0], [], table.name))[1]


def _was_read_whole(table: ServerTable, tally: Tally) -> bool:
    gaps = tally.gaps.counts
    return not any(gap.reason == "unreadable" and gap.table == table.name for gap in gaps)


def _sum_if_known(figures: list[int | None]) -> int | None:
    return None if None in figures else sum(filter(None, figures))

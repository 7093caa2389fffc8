"""What converting a database in place would do, found without changing it."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from agentfootprint.checkpointer.databases import adopting, schema
from agentfootprint.checkpointer.databases.connection_strings import (
    DatabaseLocation,
    locate,
    name_of,
)
from agentfootprint.checkpointer.migration import inspection
from agentfootprint.checkpointer.migration.in_place.conversion import OTHER
from agentfootprint.checkpointer.migration.in_place.space import database_bytes
from agentfootprint.checkpointer.migration.keys import NO_KEYS, Keys
from agentfootprint.checkpointer.migration.layout import TableLayout
from agentfootprint.core.errors import UsageError
from agentfootprint.core.operands import StrPath
from agentfootprint.sources.compact.homes import Home, is_adopted, new_threads_home
from agentfootprint.sources.sql import Sql


class LeftThread(Struct):
    """A thread that stays in the form it had."""

    name: str
    why: str


class InPlaceMigration(Struct, kw_only=True):
    """What `migrate --in-place` reports. These fields are its JSON."""

    schema_version: int = 1
    dry_run: bool
    store: str
    to: Home
    threads: int
    """Those that this run converted. In a dry run, those that it would."""
    checkpoints: int
    writes: int
    before: int
    after: int | None
    """Unknown in a dry run."""
    room: int | None
    """On the way to the stock form, the bytes of the values once nothing is shared."""
    left: list[LeftThread] = []
    notes: list[str] = []
    warnings: list[str] = []


@dataclass(frozen=True)
class InPlacePlan:
    location: DatabaseLocation
    keys: Keys
    forecast: InPlaceMigration
    new_threads: Home | None
    """Where they go at present, or None if the database is not adopted yet."""

    @property
    def has_work(self) -> bool:
        return bool(self.forecast.threads) or self.new_threads != self.forecast.to


def plan_in_place(store: StrPath, to: Home = "compact", keys: Keys = NO_KEYS) -> InPlacePlan:
    """Count what is to be converted. Raises if the database or the keys do not allow it."""
    location = locate(store)
    name = name_of(location)
    with inspection.open_snapshot(location) as sql:
        source = _checked_source(sql, name, to, keys)
        counts = source.counts()
        forecast = InPlaceMigration(
            dry_run=True,
            store=name,
            to=to,
            threads=_count_threads(source),
            checkpoints=counts.checkpoints,
            writes=counts.writes,
            before=database_bytes(location, sql),
            after=None,
            room=_expanded_bytes(source) if to == "stock" else None,
            warnings=list(_warnings(sql, to)),
        )
        return InPlacePlan(location, keys, forecast, new_threads_home(sql))


def _checked_source(sql: Sql, name: str, to: Home, keys: Keys) -> TableLayout:
    """The tables that the threads leave."""
    schema.check_finished(sql, name)
    is_compact, is_stock = schema.is_compact(sql, name), schema.is_stock(sql)
    if not (is_compact or is_stock):
        raise UsageError(f"{name} holds no LangGraph checkpoints.")
    if to == "stock" and not is_compact:
        raise UsageError(f"{name} is a stock database already. Leave out --to stock.")
    if to == "compact" and not is_stock:
        raise UsageError(f"{name} is compact already. To convert it back, give --to stock.")
    inspection.compact_layout(sql, keys, name)  # It checks the key.
    keys.check_for_in_place(to_stock=to == "stock")
    if is_stock:
        adopting.check_stock_tables(sql, name)
    elif taken := inspection.layout_of("stock", sql).tables() & sql.tables():
        raise UsageError(f"{name} has a table {min(taken)} that is not the stock saver's.")
    source = inspection.layout_of(OTHER[to], sql)
    if source.has_javascript_threads():
        raise UsageError(
            f"LangGraph.js wrote checkpoints in {name}, and would find its threads empty once they "
            "are compact. Nothing has changed. To convert a copy for Python, name a target."
        )
    return source


def _count_threads(layout: TableLayout) -> int:
    ids = f"SELECT thread_id FROM {layout.checkpoints_table} UNION "
    ids += f"SELECT thread_id FROM {layout.writes_table}"
    return int(layout.sql.rows(f"SELECT count(*) FROM ({ids}) AS ids")[0][0])


def _expanded_bytes(compact: TableLayout) -> int:
    tables = (compact.checkpoints_table, compact.writes_table)
    return sum(int(compact.sql.rows(f"SELECT sum(size) FROM {t}")[0][0] or 0) for t in tables)


def _warnings(sql: Sql, to: Home) -> Iterator[str]:
    if not is_adopted(sql):
        saver = "LangGraph's own saver" if to == "compact" else "CompactSaver"
        yield (
            f"No saver has adopted this database. Stop every process that uses it through {saver} "
            "first, since it would find the converted threads empty, and could not write to them."
        )

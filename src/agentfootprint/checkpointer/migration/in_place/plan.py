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

_SAMPLED_WRITES = 1000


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
    """About how many free bytes the work needs, where that can be told beforehand."""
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
            room=_room(source, to),
            warnings=[*_warnings(source, to, keys), *inspection.exposure_warnings(source, keys)],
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


def _room(source: TableLayout, to: Home) -> int | None:
    """The bytes of the values that will no longer be shared, and of one thread in SQLite's log.

    A thread that is deleted goes through the log too, because its pages are overwritten.
    """
    sql = source.sql
    if to == "compact" and sql.is_postgres:
        return None
    sizes = ("size", "size") if to == "stock" else ("length(checkpoint)", "length(value)")
    rows = f"SELECT thread_id, {sizes[0]} AS size FROM {source.checkpoints_table} UNION ALL "
    rows += f"SELECT thread_id, {sizes[1]} FROM {source.writes_table}"
    threads = f"SELECT sum(size) AS size FROM ({rows}) AS each_row GROUP BY thread_id"
    ((all_bytes, largest),) = sql.rows(f"SELECT sum(size), max(size) FROM ({threads}) AS threads")
    growth = (all_bytes or 0) if to == "stock" else 0
    return int(growth if sql.is_postgres else growth + (largest or 0))


def _has_ciphertext(source: TableLayout) -> bool:
    """Whether LangGraph encrypted any of a sample of the writes."""
    query = f"SELECT type FROM {source.writes_table} LIMIT {_SAMPLED_WRITES}"
    return any("+" in (kind or "") for (kind,) in source.sql.rows(query))


def _warnings(source: TableLayout, to: Home, keys: Keys) -> Iterator[str]:
    if to == "compact" and not keys.codec.key_check and _has_ciphertext(source):
        yield (
            "LangGraph has encrypted rows here. Ciphertext never repeats, so they will not shrink. "
            "They do in a database that is encrypted with CompactSaver's own key."
        )
    if not is_adopted(source.sql):
        saver = "LangGraph's own saver" if to == "compact" else "CompactSaver"
        yield (
            f"No saver has adopted this database. Stop every process that uses it through {saver} "
            "first, since it would find the converted threads empty, and could not write to them."
        )

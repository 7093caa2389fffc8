"""Looking at a migration's source and target, without changing either."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import apsw

from agentfootprint.checkpointer.databases import schema
from agentfootprint.checkpointer.databases.connection_strings import DatabaseLocation
from agentfootprint.checkpointer.migration.keys import NO_KEYS, Keys
from agentfootprint.checkpointer.migration.layout import CompactLayout, TableLayout
from agentfootprint.checkpointer.migration.stock import StockSqliteLayout
from agentfootprint.checkpointer.migration.stock_cipher import NO_CIPHER, StockCipher
from agentfootprint.checkpointer.migration.stock_postgres import StockPostgresLayout
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.sources.compact.codec import Codec
from agentfootprint.sources.compact.homes import is_adopted
from agentfootprint.sources.compact.keys import NEW_KEY_VARIABLE, check_key
from agentfootprint.sources.compact.settings import SETTINGS_TABLE, read_settings
from agentfootprint.sources.files.tree import SIDECAR_SUFFIXES
from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.sql import PostgresSql, Sql, quoted
from agentfootprint.sources.sqlite.connect import snapshot

StoreForm = Literal["compact", "stock"]


def layout_of(form: StoreForm, sql: Sql) -> TableLayout:
    """The layout of tables that a form has in this kind of database, for work that needs no key."""
    if form == "compact":
        return CompactLayout(sql)
    return stock_layout(sql, NO_KEYS)


def stock_layout(sql: Sql, keys: Keys, *, is_target: bool = False) -> TableLayout:
    """The stock tables, with LangGraph's encryption undone and redone as `keys` say."""
    cipher = keys.stock_cipher()
    layout = StockPostgresLayout if sql.is_postgres else StockSqliteLayout
    return layout(sql, cipher.for_target() if is_target else cipher)


def compact_layout(sql: Sql, keys: Keys, name: str) -> CompactLayout:
    """The compact tables. Raises if they exist, and their key is not that of `keys`."""
    # They may hold what LangGraph encrypted, which a copy could neither share nor be compared with.
    return _checked_compact_layout(sql, keys.stock_cipher(), keys.codec, name)


def target_layout(sql: Sql, name: str, to: StoreForm, keys: Keys) -> TableLayout:
    """The layout to write a target in. Raises if it has been begun with another key."""
    if to == "stock":
        return stock_layout(sql, keys, is_target=True)
    return _checked_compact_layout(sql, NO_CIPHER, keys.target_codec, name)


def _checked_compact_layout(
    sql: Sql, cipher: StockCipher, codec: Codec, name: str
) -> CompactLayout:
    if schema.is_compact(sql, name):
        check_key(read_settings(sql, name), codec, name)
    return CompactLayout(sql, cipher, codec)


@contextmanager
def open_snapshot(location: DatabaseLocation) -> Iterator[Sql]:
    """A read-only view of the database at one moment."""
    if isinstance(location, PostgresAddress):
        from agentfootprint.sources.servers.postgres.snapshot import connect

        with connect(location) as server:
            server.execute("SET LOCAL search_path TO DEFAULT")  # The saver's tables are on it.
            sql = PostgresSql(server)
            sql.hold(sql.tables() & (CompactLayout.tables() | StockPostgresLayout.tables()))
            yield sql
        return
    if not location.is_file():
        what = "a folder" if location.is_dir() else "not a file" if location.exists() else "missing"
        raise UsageError(f"{location} is {what}. Name a SQLite file.")
    if not os.access(location, os.R_OK):
        raise FootprintError(f"Cannot read {location}: {os.strerror(errno.EACCES)}.")
    try:
        with snapshot(location) as connection:
            yield Sql(connection)
    except apsw.NotADBError:
        raise UsageError(f"{location} is not a SQLite database.") from None
    except apsw.CorruptError as error:
        raise DamageError(f"{location} is damaged: {error}.") from None
    except apsw.Error as error:
        raise FootprintError(f"Cannot read {location}: {error}.") from None


def source_layout(sql: Sql, name: str, to: StoreForm, keys: Keys = NO_KEYS) -> TableLayout:
    """The layout to read a source in. Raises if it holds nothing to convert to `to`."""
    schema.check_finished(sql, name)
    is_compact = schema.is_compact(sql, name) if to == "stock" else "compact_format" in sql.tables()
    if is_compact and is_adopted(sql):
        _check_nothing_is_left_behind(sql, name, to)
    if to == "stock" and is_compact:
        compact = compact_layout(sql, keys, name)
        keys.check_for_stock_target()
        return compact
    if to == "compact" and schema.is_stock(sql):
        layout = stock_layout(sql, keys)
        if "checkpoint_ns" not in sql.columns("checkpoints"):
            raise UsageError(f"{name} predates LangGraph 0.2, whose savers cannot read it either.")
        if missing := layout.tables() - layout.fixed_tables - sql.tables():
            raise DamageError(f"{name} is damaged: it has no table {min(missing)}.")
        if "checkpoint_id" not in sql.columns("checkpoints"):
            raise UsageError(f"{name} is a ShallowPostgresSaver's, which keeps no history.")
        # With both sets of tables, there is something to convert only if the stock ones have rows.
        if not is_compact or any(layout.counts()):
            return layout
    if is_compact and keys.new_codec:
        return compact_layout(sql, keys, name)
    if is_compact:
        raise UsageError(
            f"{name} is compact already. To convert it back, give --to stock. To copy it under "
            f"another key, set {NEW_KEY_VARIABLE}."
        )
    if schema.is_stock(sql):
        raise UsageError(f"{name} is a stock database already. Leave out --to stock.")
    raise UsageError(f"{name} holds no LangGraph checkpoints.")


def _check_nothing_is_left_behind(sql: Sql, name: str, to: StoreForm) -> None:
    """Refuse an adopted source if the tables that would not be copied have threads."""
    has_stock_threads = any(layout_of("stock", sql).counts())
    if has_stock_threads and (to == "stock" or any(CompactLayout(sql).counts())):
        raise UsageError(
            f"{name} is adopted, and has threads in the stock tables. Convert it with --in-place, "
            "and give no target."
        )


def exposure_warnings(source: TableLayout, keys: Keys) -> Iterator[str]:
    """What a source has that encrypting it will not hide, beyond what is never hidden."""
    if keys.target_codec.key_check and source.has_outputs_in_metadata():
        yield (
            "An early LangGraph put nodes' outputs into some checkpoints' metadata, as \"writes\". "
            "Metadata is never encrypted, so those outputs can be read without the key."
        )


def target_state(
    target: TableLayout, name: str, source_name: str
) -> Literal["empty", "unfinished", "filled"]:
    """How far a target has got. Raises for one that cannot be a copy of the source."""
    if recorded_source := schema.unfinished_source(target.sql):
        # Some releases recorded a URL without its settings.
        is_same = recorded_source in (source_name, source_name.partition("?")[0])
        if not is_same or not target.tables() <= target.sql.tables():
            raise other_data_error(name, f"it is part of a migration from {recorded_source}")
        return "unfinished"
    filled = tables_with_rows(target.sql) - target.fixed_tables - {SETTINGS_TABLE}
    if foreign := filled - target.tables():
        raise other_data_error(name, f"its table {min(foreign)} has rows")
    if is_adopted(target.sql):
        raise other_data_error(name, "a saver has adopted it")
    return "filled" if filled else "empty"


def tables_with_rows(sql: Sql) -> set[str]:
    """The names of the tables that are not empty.

    Virtual tables are left out. One cannot be read without its module, and its rows show in the
    ordinary tables behind it.
    """
    names = sql.tables()
    if not sql.is_postgres:
        names -= {name for (name,) in sql.rows("SELECT name FROM sqlite_master WHERE rootpage = 0")}
    return {name for name in names if sql.rows(f"SELECT 1 FROM {quoted(name)} LIMIT 1")}


def other_data_error(name: str, cause: str) -> UsageError:
    return UsageError(f"{name} holds other data, and was left unchanged: {cause}. Name a new one.")


def stored_bytes(location: DatabaseLocation, layout: TableLayout) -> int:
    """The size of a SQLite file and its log, or of a layout's tables in PostgreSQL."""
    if isinstance(location, Path):
        files = (Path(f"{location}{suffix}") for suffix in ("", "-wal"))
        return sum(file.stat().st_size for file in files if file.exists())
    query = "SELECT sum(pg_total_relation_size(to_regclass(name))) FROM unnest(?::text[]) AS name"
    return int(layout.sql.rows(query, list(layout.tables()))[0][0])


def would_overlap(source: DatabaseLocation, target: DatabaseLocation) -> bool:
    """Whether the two are one database, or one has the name of the other's sidecar.

    SQLite deletes or overwrites whatever has the name of a database's sidecar.
    """
    if not (isinstance(source, Path) and isinstance(target, Path)):
        return source == target
    return _is_part_of(target, source) or _is_part_of(source, target)


def _is_part_of(path: Path, database: Path) -> bool:
    for suffix in ("", *SIDECAR_SUFFIXES):
        file = Path(f"{database}{suffix}")
        if file == path or (file.exists() and path.exists() and file.samefile(path)):
            return True
    return False

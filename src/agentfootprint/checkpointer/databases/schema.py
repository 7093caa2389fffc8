"""The compact tables, and telling them from other databases."""

import shlex
from collections.abc import Mapping

from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.rows import (
    FORMAT_VERSION,
    TABLES,
    VERSION_WITH_SETTINGS,
    check_format,
)
from agentfootprint.sources.compact.settings import KEY_CHECK, SETTINGS_TABLE
from agentfootprint.sources.servers.postgres.address import sibling_name
from agentfootprint.sources.sql import Sql, insertion

UNFINISHED = "agentfootprint_migration"
"""A table that a migration's target has until it is verified."""

LOCK_CLASS = 1634100848
"""The first key of the store's advisory lock on PostgreSQL: "afpp". Its schema gives the second."""

_KEY = "thread_id {text} NOT NULL, checkpoint_ns {text} NOT NULL, checkpoint_id {text} NOT NULL"
_VALUE = """type TEXT NOT NULL, size BIGINT NOT NULL, refs {blob} NOT NULL, body {blob} NOT NULL,
    seal {blob} NOT NULL"""
_SCHEMA = f"""
CREATE TABLE compact_format (version INTEGER NOT NULL);
INSERT INTO compact_format VALUES ({FORMAT_VERSION});
CREATE TABLE compact_checkpoints (
    {_KEY},
    parent_checkpoint_id {{text}}, parent_writes INTEGER, run_id TEXT, metadata {{blob}},
    {_VALUE},
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id));
CREATE INDEX compact_runs ON compact_checkpoints (run_id) WHERE run_id IS NOT NULL;
CREATE TABLE compact_writes (
    {_KEY},
    task_id {{text}} NOT NULL, idx INTEGER NOT NULL, task_path TEXT NOT NULL, channel TEXT NOT NULL,
    {_VALUE},
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx));
CREATE TABLE compact_content (
    digest {{blob}} NOT NULL PRIMARY KEY, refs {{blob}} NOT NULL, body {{blob}} NOT NULL);
CREATE TABLE compact_holds (
    digest {{blob}} NOT NULL, thread_id {{text}} NOT NULL,
    PRIMARY KEY (digest, thread_id)){{keyed}};
CREATE INDEX compact_holds_by_thread ON compact_holds (thread_id)
"""
_SQLITE = {"text": "TEXT", "blob": "BLOB", "keyed": " WITHOUT ROWID"}
_POSTGRES = {"text": 'TEXT COLLATE "C"', "blob": "BYTEA", "keyed": ""}


def create_tables(sql: Sql, codec: Codec = PLAIN) -> None:
    """Create an empty store, for content that `codec` packs."""
    for statement in _SCHEMA.format_map(_POSTGRES if sql.is_postgres else _SQLITE).split(";"):
        sql.run(statement)
    if codec.key_check:
        write_settings(sql, {KEY_CHECK: codec.key_check})


def write_settings(sql: Sql, settings: Mapping[str, str]) -> None:
    """Add or replace settings. The store then has the version that earlier releases refuse."""
    if SETTINGS_TABLE not in sql.tables():
        sql.run(f"CREATE TABLE {SETTINGS_TABLE} (name TEXT PRIMARY KEY, value TEXT NOT NULL)")
        sql.run(f"UPDATE compact_format SET version = {VERSION_WITH_SETTINGS}")
    query = insertion(SETTINGS_TABLE, ("name", "value"), ("name",), replace=True)
    sql.run_many(query, list(settings.items()))


def is_compact(sql: Sql, name: str) -> bool:
    """Whether the database has the compact tables. Raises if some are missing, or too new."""
    found = TABLES & sql.tables()
    if found and found != TABLES:
        raise DamageError(f"{name} is damaged: it has no table {min(TABLES - found)}.")
    if found:
        check_format(sql, name)
    return bool(found)


def is_stock(sql: Sql) -> bool:
    """Whether the database has the checkpoints table of one of LangGraph's own savers."""
    return sql.columns("checkpoints") >= {"thread_id", "checkpoint"}


def is_only_stock(sql: Sql) -> bool:
    """Whether the database has LangGraph's own tables, and none of the compact ones."""
    return is_stock(sql) and not TABLES & sql.tables()


def unfinished_source(sql: Sql) -> str | None:
    """The source of the unfinished migration whose target this database is, if it is one."""
    if UNFINISHED not in sql.tables():
        return None
    source: str = sql.rows(f"SELECT source FROM {UNFINISHED}")[0][0]
    return source


def check_finished(sql: Sql, name: str) -> None:
    """Refuse the target of an unfinished migration, since it may lack checkpoints."""
    if source := unfinished_source(sql):
        raise FootprintError(
            f"{name} is the target of a migration from {source} that has not finished. "
            "Run the same agentfootprint migrate command again."
        )


def stock_refusal(name: str, *, is_postgres: bool) -> UsageError:
    """The error for opening a stock database, with the command that converts it."""
    target = sibling_name(name, "_compact") if is_postgres else f"{name}.compact"
    command = shlex.join(["agentfootprint", "migrate", name, target])
    first = "Create an empty database, convert this one to it" if is_postgres else "Convert it"
    return UsageError(
        f"{name} holds the tables of LangGraph's own saver, and was left unchanged. "
        f"{first}, and open the new one:\n  {command}\n"
        "Or open this one with adopt=True, and convert it while it is in use."
    )

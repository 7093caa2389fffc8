"""Where each thread of an adopted database lives.

An adopted database has the tables of LangGraph's own saver and the compact ones. A thread lives
wholly in one set, its home: the one that has its checkpoints and writes. A setting says where a
thread with no rows yet will go.
"""

from typing import Literal

from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.settings import SETTINGS_TABLE
from agentfootprint.sources.sql import Sql

Home = Literal["stock", "compact"]

NEW_THREADS = "new_threads"
"""The setting that an adopted database has. Its value is the home of new threads."""

NEW_THREADS_HOME = f"(SELECT value FROM {SETTINGS_TABLE} WHERE name = '{NEW_THREADS}')"
"""A SQL expression for that value."""


def row_tables(home: Home, *, is_postgres: bool) -> tuple[str, str]:
    """A home's table of checkpoints, and its table of writes."""
    if home == "compact":
        return "compact_checkpoints", "compact_writes"
    return "checkpoints", "checkpoint_writes" if is_postgres else "writes"


def stock_tables(sql: Sql) -> tuple[str, ...]:
    """Every stock table that has a thread's rows, in the order in which its saver deletes them."""
    checkpoints, writes = row_tables("stock", is_postgres=sql.is_postgres)
    return (checkpoints, "checkpoint_blobs", writes) if sql.is_postgres else (checkpoints, writes)


def has_rows(home: Home, thread: str, *, is_postgres: bool) -> str:
    """A SQL condition: that a home has rows of a thread. It uses the expression `thread` twice."""
    tests = (
        f"EXISTS (SELECT 1 FROM {table} WHERE thread_id = {thread})"
        for table in row_tables(home, is_postgres=is_postgres)
    )
    return f"({' OR '.join(tests)})"


def is_adopted(sql: Sql) -> bool:
    return new_threads_home(sql) is not None


def new_threads_home(sql: Sql) -> Home | None:
    """Where new threads go, or None if the database is not adopted."""
    if SETTINGS_TABLE not in sql.tables():
        return None
    home: Home | None = sql.rows(f"SELECT {NEW_THREADS_HOME}")[0][0]
    if home not in ("stock", "compact", None):
        raise DamageError(f"The setting {NEW_THREADS} in {SETTINGS_TABLE} is damaged: {home!r}.")
    return home


def home_of(sql: Sql, thread_id: str) -> Home | None:
    """Where a thread of an adopted database lives, or None if it has no rows."""
    stock = has_rows("stock", "?", is_postgres=sql.is_postgres)
    compact = has_rows("compact", "?", is_postgres=sql.is_postgres)
    ((in_stock, in_compact),) = sql.rows(f"SELECT {stock}, {compact}", *[thread_id] * 4)
    if in_stock and in_compact:
        raise in_both_homes(thread_id)
    return "stock" if in_stock else "compact" if in_compact else None


def in_both_homes(thread_id: str) -> DamageError:
    """The error for a thread that was written while the database's triggers were off."""
    return DamageError(
        f"Thread {thread_id!r} has rows in both the stock and the compact tables, so its state is "
        "in doubt. Delete the rows that are out of date from one of them."
    )

"""Adopting a stock database, and keeping each of its threads in one home.

Triggers refuse a row that is inserted in the wrong home. They are in the database because
LangGraph's own saver, which may still be running, must obey them too.

SQLite has one writer at a time. On PostgreSQL each thread has an advisory lock, which is taken
after the store's. Writers share it. It is taken alone to move the thread, and to write its first
compact row, since the stock saver might be starting the same thread at that moment.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from agentfootprint.checkpointer.databases.schema import LOCK_CLASS, write_settings
from agentfootprint.core.errors import UsageError
from agentfootprint.sources.compact.homes import (
    NEW_THREADS,
    NEW_THREADS_HOME,
    Home,
    has_rows,
    in_both_homes,
    is_adopted,
    row_tables,
    stock_tables,
)
from agentfootprint.sources.compact.settings import SETTINGS_TABLE
from agentfootprint.sources.sql import Sql

_REFUSALS: dict[Home, str] = {
    "stock": (
        "This thread lives in the compact tables of AgentFootprint, so nothing was written. "
        "Serve it with CompactSaver, or convert it back with: "
        "agentfootprint migrate STORE --in-place --to stock"
    ),
    "compact": "This thread lives in the stock tables, so nothing was written.",
}
"""What each home says of a row that belongs in the other."""

_MOVING = "agentfootprint.moving"
"""The flag that lets a transaction write to both homes. No other transaction ever sees it."""

# Threads share 1024 locks, or a bulk insert could fill the server's table of locks.
_THREAD_LOCK = f"{LOCK_CLASS + 1}, hashtext({{thread}}) & 1023"

# It runs with its owner's rights, since the stock saver's role may not see the compact tables. Its
# plans are kept, and one that was made for a table that was still empty must use the index too.
_POSTGRES_FUNCTION = f"""
CREATE OR REPLACE FUNCTION {{name}}() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = {{schemas}}, pg_temp SET enable_seqscan = off AS $$
BEGIN
    IF current_setting('{_MOVING}', true) = 'on' THEN RETURN NEW; END IF;
    {{locking}}
    IF {{is_misplaced}} THEN {{raising}}; END IF;
    RETURN NEW;
END $$"""


def _raising(home: Home) -> str:
    """The PL/pgSQL statement with which a home refuses the row NEW."""
    return f"""RAISE EXCEPTION '{_REFUSALS[home]}'
        USING ERRCODE = 'check_violation', DETAIL = 'Thread: ' || NEW.thread_id"""


_NEW_ROWS_LOCK = _THREAD_LOCK.format(thread="NEW.thread_id")
_POSTGRES_LOCKING: dict[Home, str] = {
    # At a stricter isolation the check would not see a move that has just ended. Locking a row that
    # the move deleted fails there, and so stops the write.
    "stock": f"""PERFORM pg_advisory_xact_lock_shared({_NEW_ROWS_LOCK});
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM 1 FROM checkpoints WHERE thread_id = NEW.thread_id LIMIT 1 FOR KEY SHARE;
    END IF;""",
    # A stock thread is refused before any wait, or its move might wait in turn for our pieces.
    "compact": f"""IF {has_rows("compact", "NEW.thread_id", is_postgres=True)} THEN
        PERFORM pg_advisory_xact_lock_shared({_NEW_ROWS_LOCK});
    ELSIF {has_rows("stock", "NEW.thread_id", is_postgres=True)} THEN
        {_raising("compact")};
    ELSE
        PERFORM pg_advisory_xact_lock({_NEW_ROWS_LOCK});
    END IF;""",
}

# Adding a trigger waits for the table's writers and for its vacuum, and every later writer queues
# behind that wait. So it waits in short spells, with pauses that let the queue drain. A spell
# outlasts the second after which autovacuum gives way.
_LOCK_STOCK_TABLES = """
DO $$ DECLARE usual_timeout text := current_setting('lock_timeout'); BEGIN
    PERFORM set_config('lock_timeout', '1500ms', true);
    FOR attempts_left IN REVERSE 11..0 LOOP
        BEGIN
            LOCK TABLE checkpoints, checkpoint_writes IN SHARE ROW EXCLUSIVE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF attempts_left = 0 THEN RAISE EXCEPTION
                'A long transaction or vacuum holds the stock tables, so they were not adopted.';
            END IF;
            PERFORM pg_sleep(3);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END $$"""


def adopt(sql: Sql, name: str) -> None:
    """Adopt a database that has both sets of tables. An adopted one gets back any lost trigger.

    New threads go to the stock tables, where every process sees them. The transaction must be one
    that may "remove". `name` is for messages.
    """
    check_stock_tables(sql, name)
    if not is_adopted(sql):
        send_new_threads(sql, "stock")
    elif is_guarded(sql):
        return
    if sql.is_postgres:
        sql.run(_LOCK_STOCK_TABLES)
    homes: tuple[Home, ...] = ("stock", "compact")
    for home in homes:
        (_guard_in_postgres if sql.is_postgres else _guard_in_sqlite)(sql, home)
    _, writes = row_tables("stock", is_postgres=sql.is_postgres)
    if "task_path" not in sql.columns(writes):  # As a newer stock saver would add it.
        sql.run(f"ALTER TABLE {writes} ADD COLUMN task_path TEXT NOT NULL DEFAULT ''")
    query = """SELECT thread_id FROM (SELECT DISTINCT thread_id FROM compact_checkpoints) AS ours
               WHERE EXISTS (SELECT 1 FROM checkpoints WHERE thread_id = ours.thread_id) LIMIT 1"""
    if shared := sql.rows(query):
        raise in_both_homes(shared[0][0])


def is_guarded(sql: Sql) -> bool:
    """Whether all four triggers are there. A table that was dropped and made again has none."""
    if sql.is_postgres:
        query = """SELECT count(*) FROM pg_trigger
                   WHERE tgname = 'compact_guard' AND pg_table_is_visible(tgrelid)"""
    else:
        query = "SELECT count(*) FROM sqlite_master WHERE name GLOB 'compact_guard_*'"
    return sql.rows(query) == [(4,)]


def check_stock_tables(sql: Sql, name: str) -> None:
    """Refuse stock tables that are incomplete, or laid out in a way that cannot be served."""
    if missing := set(stock_tables(sql)) - sql.tables():
        raise UsageError(
            f"{name} cannot be served as an adopted database: it lacks the stock saver's table "
            f"{min(missing)}. That saver's setup() creates it."
        )
    if not sql.columns("checkpoints") >= {"checkpoint_ns", "checkpoint_id"}:
        raise UsageError(
            f"{name} cannot be adopted: its checkpoints have no ids or no namespaces, as with "
            "ShallowPostgresSaver and with LangGraph before 0.2."
        )


def send_new_threads(sql: Sql, home: Home) -> None:
    """Set where new threads go. The transaction must be one that may "remove"."""
    write_settings(sql, {NEW_THREADS: home})


@contextmanager
def moving(sql: Sql, thread_id: str) -> Iterator[None]:
    """Keep other writers from a thread, and let this one write to both homes.

    By the end of the block the thread must have rows in one home only. If the block raises, the
    transaction must be rolled back. It needs to be one that may "remove" only to delete content.
    """
    if sql.is_postgres:
        sql.rows(f"SELECT pg_advisory_xact_lock({_THREAD_LOCK.format(thread='?')})", thread_id)
        # The stock saver deletes and prunes without the thread's lock.
        locked = "SELECT 1 FROM checkpoints WHERE thread_id = ? FOR UPDATE"
        sql.rows(f"SELECT count(*) FROM ({locked}) AS locked", thread_id)
        sql.rows(f"SELECT set_config('{_MOVING}', 'on', true)")
        yield
        sql.rows(f"SELECT set_config('{_MOVING}', 'off', true)")
    else:
        sql.run(f"INSERT INTO {SETTINGS_TABLE} VALUES ('{_MOVING}', 'on')")
        yield
        sql.run(f"DELETE FROM {SETTINGS_TABLE} WHERE name = '{_MOVING}'")


def delete_stock_thread(sql: Sql, thread_id: str) -> None:
    for table in stock_tables(sql):
        sql.run(f"DELETE FROM {table} WHERE thread_id = ?", thread_id)


def is_wrong_home(error: BaseException) -> bool:
    """Whether a write failed because a trigger refused it."""
    return any(refusal in str(error) for refusal in _REFUSALS.values())


def _is_misplaced(home: Home, *, is_postgres: bool) -> str:
    """The SQL condition on which a trigger refuses the row NEW.

    The stock tables take a new thread whatever the setting says, so that an old process keeps what
    it writes.
    """
    in_compact = has_rows("compact", "NEW.thread_id", is_postgres=is_postgres)
    if home == "stock":
        return in_compact
    in_stock = has_rows("stock", "NEW.thread_id", is_postgres=is_postgres)
    return f"NOT {in_compact} AND ({in_stock} OR {NEW_THREADS_HOME} = 'stock')"


def _guard_in_sqlite(sql: Sql, home: Home) -> None:
    # The trigger rolls back, because AsyncSqliteSaver would keep its transaction open after the
    # error, and with it the only lock for writing.
    for table in row_tables(home, is_postgres=False):
        sql.run(f"""CREATE TRIGGER IF NOT EXISTS compact_guard_{table} BEFORE INSERT ON {table}
            WHEN {_is_misplaced(home, is_postgres=False)}
                AND NOT EXISTS (SELECT 1 FROM {SETTINGS_TABLE} WHERE name = '{_MOVING}')
            BEGIN SELECT RAISE(ROLLBACK, '{_REFUSALS[home]}'); END""")


def _guard_in_postgres(sql: Sql, home: Home) -> None:
    schemas = sql.rows("""SELECT relnamespace::regnamespace::text FROM pg_class
        WHERE oid IN ('compact_format'::regclass, 'checkpoints'::regclass)
        ORDER BY relname DESC""")
    name = f"compact_guard_{home}"
    sql.run(
        _POSTGRES_FUNCTION.format(
            name=name,
            schemas=", ".join(schema for (schema,) in schemas),
            locking=_POSTGRES_LOCKING[home],
            is_misplaced=_is_misplaced(home, is_postgres=True),
            raising=_raising(home),
        )
    )
    for table in row_tables(home, is_postgres=True):
        sql.run(f"DROP TRIGGER IF EXISTS compact_guard ON {table}")
        sql.run(f"""CREATE TRIGGER compact_guard BEFORE INSERT ON {table}
                    FOR EACH ROW EXECUTE FUNCTION {name}()""")

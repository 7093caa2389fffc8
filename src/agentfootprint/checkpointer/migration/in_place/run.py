"""Carrying out a conversion in place.

It keeps no record of progress. Each thread changes its home in one transaction, so a run can be
killed at any point, and the next one converts the threads that are left.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from agentfootprint.checkpointer.databases import adopting, schema
from agentfootprint.checkpointer.databases.opening import open_database
from agentfootprint.checkpointer.migration import inspection
from agentfootprint.checkpointer.migration.in_place.conversion import (
    OTHER,
    Conversion,
    UnconvertibleError,
)
from agentfootprint.checkpointer.migration.in_place.plan import (
    InPlaceMigration,
    InPlacePlan,
    LeftThread,
)
from agentfootprint.checkpointer.migration.in_place.to_compact import move_to_compact
from agentfootprint.checkpointer.migration.in_place.to_stock import move_to_stock
from agentfootprint.core.errors import DamageError, UsageError
from agentfootprint.core.units import plural
from agentfootprint.sources.compact.homes import has_rows, row_tables
from agentfootprint.sources.sql import Sql

_MOVES = {"compact": move_to_compact, "stock": move_to_stock}
_THREADS_AT_ONCE = 200
_PASSES = 2  # A saver may copy a thread to an id that the first pass has gone by.
_BEGUN_MEANWHILE = (
    "it was begun during the conversion, perhaps by a process that still uses LangGraph's own saver"
)
_LONGEST_PAUSE_SECONDS = 0.12  # SQLite's own handler sleeps up to 0.1 s between its attempts.
_DATA_EXCEPTION = "22"  # The class of SQLSTATE for a value that a column cannot hold.

_log = logging.getLogger(__name__)


def convert(
    plan: InPlacePlan, progress: Callable[[int, int], None] = lambda done, total: None
) -> InPlaceMigration:
    """Send new threads to the planned form, and move each existing thread there.

    `progress` is called with the threads done and the total. The result has no `after` yet, since
    the space has still to be given back.
    """
    result = replace(plan.forecast, dry_run=False, threads=0, checkpoints=0, writes=0, left=[])
    with closing(open_database(plan.location)) as database:
        conversion = Conversion(database, plan.keys, result.to)
        if plan.new_threads != result.to:
            database.transact("remove", partial(_redirect_new_threads, conversion))
        _log.info("New threads go to the %s tables.", result.to)
        _sweep(conversion)
        for _ in range(_PASSES):
            _convert_once_over(conversion, result, plan.forecast.threads, progress)
        _log.info("Converted %s.", plural(result.threads, "thread"))
        failed = {thread.name: thread.why for thread in result.left}
        result.left = [
            LeftThread(thread_id, failed.get(thread_id, _BEGUN_MEANWHILE))
            for thread_id in dict.fromkeys(_threads_to_move(conversion))
        ]
        _sweep(conversion)
        database.erase_deleted()
    return result


def _redirect_new_threads(conversion: Conversion, sql: Sql) -> None:
    name = conversion.database.name
    compact = inspection.compact_layout(sql, conversion.keys, name)
    if not schema.is_compact(sql, name):
        compact.create()
    if not schema.is_stock(sql):
        inspection.layout_of("stock", sql).create()
    adopting.adopt(sql, name)
    adopting.send_new_threads(sql, conversion.to)


def _sweep(conversion: Conversion) -> None:
    """Release the pieces that threads without compact rows hold, as after a killed run."""
    database = conversion.database
    arrived = has_rows("compact", "holders.thread_id", is_postgres=database.is_postgres)
    query = f"""SELECT thread_id FROM (SELECT DISTINCT thread_id FROM compact_holds) AS holders
                WHERE NOT {arrived}"""
    for (thread_id,) in database.transact("read", lambda sql: sql.rows(query)):
        conversion.discard_unused_pieces(thread_id)


def _convert_once_over(
    conversion: Conversion,
    result: InPlaceMigration,
    expected: int,
    progress: Callable[[int, int], None],
) -> None:
    """Try each thread that has not failed before, and add the outcome to `result`."""
    failed = {thread.name for thread in result.left}
    for thread_id in _threads_to_move(conversion):
        if thread_id in failed:
            continue
        started = time.monotonic()
        try:
            if counts := _MOVES[conversion.to](conversion, thread_id):
                result.threads += 1
                result.checkpoints += counts.checkpoints
                result.writes += counts.writes
        except Exception as error:
            if (why := _fault_of_thread(error)) is None:
                raise
            failed.add(thread_id)
            result.left.append(LeftThread(thread_id, why.rstrip(".")))
        done = result.threads + len(result.left)
        progress(done, max(done, expected))
        if not conversion.database.is_postgres and conversion.to == "stock":
            # SQLite has no queue for its lock, and this direction would hardly ever let go of it.
            time.sleep(min(time.monotonic() - started, _LONGEST_PAUSE_SECONDS))


def _threads_to_move(conversion: Conversion) -> Iterator[str]:
    """The threads in the tables that are being left, read a few at a time.

    The table of writes is gone through too, since a killed run may have left no checkpoint.
    """
    database = conversion.database
    for table in row_tables(OTHER[conversion.to], is_postgres=database.is_postgres):
        comparison, last = ">=", ""
        while True:
            query = f"""SELECT DISTINCT thread_id FROM {table} WHERE thread_id {comparison} ?
                        ORDER BY thread_id LIMIT {_THREADS_AT_ONCE}"""
            (rows,) = database.run("read", [(query, [last])])
            if not rows:
                break
            yield from (thread_id for (thread_id,) in rows)
            comparison, (last,) = ">", rows[-1]


def _fault_of_thread(error: Exception) -> str | None:
    """The cause, if an error comes of one thread's data and the other threads can still move."""
    if isinstance(error, UnconvertibleError | DamageError | UsageError):  # The last: no key fits.
        return str(error)
    state = getattr(error.__cause__, "sqlstate", None) or ""
    if isinstance(error, ValueError | TypeError | LookupError) or state.startswith(_DATA_EXCEPTION):
        return f"one of its rows cannot be converted: {error}"
    return None

"""Converting a checkpoint database in place, and giving back the space that this frees."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from agentfootprint.checkpointer.migration.in_place.conversion import OTHER
from agentfootprint.checkpointer.migration.in_place.plan import InPlaceMigration, InPlacePlan
from agentfootprint.checkpointer.migration.in_place.run import convert
from agentfootprint.checkpointer.migration.in_place.space import (
    database_bytes,
    vacuum_emptied_tables,
)
from agentfootprint.checkpointer.migration.inspection import open_snapshot
from agentfootprint.shrink.holders.kinds import place_of_database
from agentfootprint.shrink.holders.sqlite import SqliteHolder
from agentfootprint.shrink.store import Store


def migrate_in_place(
    plan: InPlacePlan, progress: Callable[[int, int], None] = lambda done, total: None
) -> InPlaceMigration:
    """Carry out a plan. `progress` is called with the threads done and the total.

    Closing a file drops a process's SQLite locks on it, so this process must not have it open.
    """
    result, location = convert(plan, progress), plan.location
    if isinstance(location, Path):
        store = Store(location)
        with closing(SqliteHolder(store, place_of_database(location, store))) as holder:
            result.notes = holder.reclaim()
    else:
        result.notes = vacuum_emptied_tables(location, OTHER[result.to])
    with open_snapshot(location) as sql:
        result.after = database_bytes(location, sql)
    return result

"""Making a database ready for a saver: refusing it, creating the compact tables, or adopting it."""

import shlex

from agentfootprint.checkpointer.databases import adopting, schema
from agentfootprint.checkpointer.databases.database import CheckpointDatabase
from agentfootprint.core.errors import UsageError
from agentfootprint.sources.compact.codec import Codec
from agentfootprint.sources.compact.homes import is_adopted, new_threads_home
from agentfootprint.sources.compact.keys import check_key
from agentfootprint.sources.compact.settings import read_settings
from agentfootprint.sources.sql import Sql


def prepare(database: CheckpointDatabase, codec: Codec, *, may_adopt: bool) -> bool:
    """Make a database ready, and say whether it is an adopted one."""
    name = database.name
    if not may_adopt and database.is_stock():
        raise schema.stock_refusal(name, is_postgres=database.is_postgres)

    def look(sql: Sql) -> tuple[bool, bool]:
        return _is_ready(sql, name, codec, may_adopt=may_adopt), is_adopted(sql)

    def make_ready(sql: Sql) -> bool:
        # Another process may have made tables since we looked, so look again under the lock.
        if not _is_ready(sql, name, codec, may_adopt=may_adopt):
            if not schema.is_compact(sql, name):
                schema.create_tables(sql, codec)
            if schema.is_stock(sql):
                adopting.adopt(sql, name)
        return is_adopted(sql)

    is_ready, adopted = database.transact("read", look)
    if not is_ready:
        adopted = database.transact("remove", make_ready)
    database.settle()
    return adopted


def _is_ready(sql: Sql, name: str, codec: Codec, *, may_adopt: bool) -> bool:
    """Whether the database can be used as it is. Raises if it is not this saver's to use."""
    schema.check_finished(sql, name)
    if not schema.is_compact(sql, name):
        if not may_adopt and schema.is_stock(sql):
            raise schema.stock_refusal(name, is_postgres=sql.is_postgres)
        return False
    check_key(read_settings(sql, name), codec, name)
    if (home := new_threads_home(sql)) is None:
        has_stock_threads = schema.is_stock(sql) and sql.rows("SELECT 1 FROM checkpoints LIMIT 1")
        return not (may_adopt and has_stock_threads)
    if home == "stock" and not may_adopt:
        command = shlex.join(["agentfootprint", "migrate", name, "--in-place"])
        raise UsageError(
            f"{name} is shared with LangGraph's own saver, whose tables get its new threads. "
            f"Open it with adopt=True, or first convert it:\n  {command}"
        )
    adopting.check_stock_tables(sql, name)
    return adopting.is_guarded(sql)

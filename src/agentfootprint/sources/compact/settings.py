"""The named settings that a store of version 2 has: its key check, and its state of adoption."""

from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.rows import FORMAT_VERSION, check_format
from agentfootprint.sources.sql import Sql

SETTINGS_TABLE = "compact_settings"

KEY_CHECK = "key_check"
"""The setting that an encrypted store has. It tells the right key from a wrong one."""


def read_settings(sql: Sql, name: str) -> dict[str, str]:
    """A compact store's settings. Raises if its format is unknown. `name` is for the message."""
    if check_format(sql, name) == FORMAT_VERSION:
        return {}
    query = f"SELECT name, value FROM {SETTINGS_TABLE}"
    # With no settings it would pass for a plain store, and be written to without its key.
    if SETTINGS_TABLE not in sql.tables() or not (rows := sql.rows(query)):
        raise DamageError(f"{name} is damaged: its table {SETTINGS_TABLE} is missing or empty.")
    return dict(rows)

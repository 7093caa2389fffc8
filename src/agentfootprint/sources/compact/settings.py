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
    if SETTINGS_TABLE not in sql.tables():
        raise DamageError(f"{name} is damaged: it has no table {SETTINGS_TABLE}.")
    return dict(sql.rows(f"SELECT name, value FROM {SETTINGS_TABLE}"))

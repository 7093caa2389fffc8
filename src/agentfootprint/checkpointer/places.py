"""What a connection string names."""

import os
import re
from pathlib import Path

from agentfootprint.core.errors import UsageError
from agentfootprint.sources.postgres.address import (
    Address,
    is_postgres_url,
    parse_address,
    parse_settings,
)
from agentfootprint.sources.tree import StrPath

Place = Path | Address

MEMORY = Path(":memory:")

_SETTINGS = re.compile(r"\s*(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")
_SQLITE_URL = re.compile(r"sqlite(\+\w+)?:///", re.IGNORECASE)
_URL = re.compile(r"[A-Za-z][\w+.-]+://")


def locate(given: StrPath) -> Place:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"Give a path or a PostgreSQL URL, not a {type(given).__name__}.")
    text = os.fspath(given)
    if is_postgres_url(text):
        return parse_address(text)
    if _SETTINGS.match(text):
        return parse_settings(text)
    if prefix := _SQLITE_URL.match(text):
        text = text[prefix.end() :]
    if not text or _URL.match(text):  # Not repeated in the message: it may hold a password.
        raise UsageError("Checkpoints go in a SQLite file or at postgresql://…. Name one.")
    return MEMORY if Path(text) == MEMORY else Path(text).expanduser().resolve()


def name_of(place: Place) -> str:
    return place.name if isinstance(place, Address) else str(place)

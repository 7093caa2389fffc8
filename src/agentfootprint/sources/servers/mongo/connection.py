"""A connection to a MongoDB database, with limits on how long the server may stay silent."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qs

from pymongo import MongoClient
from pymongo.database import Database
from pymongo.errors import ConfigurationError, OperationFailure, PyMongoError

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.executors import background
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.waiting import Wait
from agentfootprint.sources.servers.absent import NoSuchDatabaseError
from agentfootprint.sources.servers.mongo.address import PASSWORD_VARIABLE, MongoAddress

MongoDatabase = Database[dict[str, Any]]

_DEFAULT_OPTIONS: dict[str, Any] = {
    "appname": "agentfootprint",
    "connectTimeoutMS": 10_000,
    "serverSelectionTimeoutMS": 10_000,
    "socketTimeoutMS": 60_000,  # For each answer, so reading a collection may take longer.
}
_LONGEST_CONNECT_SECONDS = 120
_AUTHENTICATION_FAILED = 18
_SERVERS_OWN = {"admin", "config", "local"}


@contextmanager
def connect(address: MongoAddress) -> Iterator[MongoDatabase]:
    """The database. Any error of the driver's becomes one that names it."""
    try:
        wait = Wait(f"{address.name} to answer", _LONGEST_CONNECT_SECONDS)
        with closing(_client(address)) as client:
            background.run(partial(client.admin.command, "ping"), wait)
            yield client[_existing_database(client, address)]
    except PyMongoError as error:
        message = f"Cannot use {address.name}: {cause_of(error)}"
        if isinstance(error, OperationFailure) and error.code == _AUTHENTICATION_FAILED:
            message += (
                f". The password comes from the URL or {PASSWORD_VARIABLE}. If the user was "
                "created in the admin database, add authSource=admin to the URL's options"
            )
        raise FootprintError(f"{message}.") from None


def cause_of(error: Exception) -> str:
    """What went wrong, without the command, the settings and the topology that the driver adds."""
    text = str(error)
    for addition in ("\n", " (configured timeouts", ", Timeout: ", ", full error", " to execute "):
        text = text.partition(addition)[0]
    return mask_secrets(text).rstrip(".")


def _client(address: MongoAddress) -> MongoClient[dict[str, Any]]:
    given = {name.lower() for name in parse_qs(address.url.partition("?")[2])}
    defaults = {key: value for key, value in _DEFAULT_OPTIONS.items() if key.lower() not in given}
    try:
        with warnings.catch_warnings():
            # The driver only warns of an option that it cannot use, and connects without it.
            warnings.filterwarnings("error", category=UserWarning, module=r"pymongo\.(common|uri)")
            return MongoClient(address.url, connect=False, **defaults)
    except (ConfigurationError, ValueError, OSError, UserWarning) as error:
        raise UsageError(f"Cannot use {address.name}: {cause_of(error)}.") from None


def _existing_database(client: MongoClient[dict[str, Any]], address: MongoAddress) -> str:
    """To MongoDB a mistyped name is an empty database, which would be measured as nothing."""
    names = client.list_database_names()
    if address.database in names:
        return address.database
    present = ", ".join(sorted(set(names) - _SERVERS_OWN)) or "none"
    if not address.database:
        raise UsageError(
            f"{address.name} names no database. Put one after the host's slash. "
            f"This user can see: {present}."
        )
    raise NoSuchDatabaseError(
        f"Cannot use {address.name}: there is no such database. This user can see: {present}."
    )

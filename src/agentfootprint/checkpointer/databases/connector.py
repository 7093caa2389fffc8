"""Connecting to the right server of an address: the primary, where there is a choice."""

import os
from contextlib import ExitStack, suppress
from typing import Any

import psycopg
from psycopg import conninfo

from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.servers.postgres.snapshot import open_connection

# None would tell `prepared` never to prepare. psycopg itself sends too few queries to reach this.
_ANY_THRESHOLD = 5


class Connector:
    """Makes a pool's connections, in the place of its `connection_class`.

    A pool connects in the background, and only logs why it cannot. So the first connection is made
    at once, where a wrong password raises, and a later failure is kept for those who wait.

    Args:
        address: Its `target_session_attrs`, if it has one, is followed instead of our own rules.
        needs_primary: Whether to refuse a replica. A saver that has used the primary must not go
            on from a replica's older state.
    """

    def __init__(self, address: PostgresAddress, *, needs_primary: bool) -> None:
        self._address = address
        self._defaults: dict[str, str] = {}
        self.failure: psycopg.Error | None = None
        self.needs_primary = needs_primary
        """It becomes true on the first connection to a primary."""
        settings = conninfo.conninfo_to_dict(address.url)
        self._user_chooses = bool(_setting(settings, "target_session_attrs"))
        has_choice = "," in _setting(settings, "host") + _setting(settings, "hostaddr")
        ours_to_choose = has_choice and not self._user_chooses
        self._ready = [self._open_writable() if ours_to_choose else self._open()]

    def connect(self, *_: object, **__: object) -> psycopg.Connection[Any]:
        with suppress(IndexError):
            return self._ready.pop()
        try:
            connection = self._open()
        except psycopg.Error as error:
            self.failure = error
            raise
        self.failure = None
        return connection

    def _open_writable(self) -> psycopg.Connection[Any]:
        self._defaults = {"target_session_attrs": "read-write"}
        try:
            return self._open()
        except psycopg.OperationalError:
            if self.needs_primary:
                raise
        self._defaults = {}  # They may all be replicas, for a saver that only reads.
        return self._open()

    def _open(self) -> psycopg.Connection[Any]:
        connection = open_connection(psycopg.Connection, self._address, **self._defaults)
        connection.prepare_threshold = _ANY_THRESHOLD
        if self._user_chooses:
            return connection
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if connection.execute("SELECT pg_is_in_recovery()").fetchone() == (False,):
                self.needs_primary = True
            elif self.needs_primary:
                raise psycopg.OperationalError("the server is now a replica")
            on_failure.pop_all()
        return connection


def _setting(settings: psycopg.abc.ConnDict, name: str) -> str:
    """One of libpq's settings, from the address or else from the environment."""
    return str(settings.get(name) or os.environ.get(f"PG{name.replace('_', '').upper()}", ""))

"""What follows a failure on PostgreSQL: another attempt, after a pause, or an error."""

import random

import psycopg
from psycopg import errors

from agentfootprint.checkpointer.databases.connections import Connections, has_lost_primary
from agentfootprint.checkpointer.databases.database import RetryableError, wait_for_lock
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.waiting import Wait, WaitedTooLongError
from agentfootprint.sources.servers.postgres.snapshot import first_line

RECONNECT_SECONDS = 60
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2

_jitter = random.SystemRandom()  # The application's own seeded numbers must not depend on faults.


class Attempts:
    """The attempts at one transaction."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._lock_wait = wait_for_lock(connections.name)
        self._server_wait: Wait | None = None
        self._without_pause = connections.stale_at_most
        self._pause = _FIRST_PAUSE_SECONDS

    def pause_after(self, error: psycopg.Error) -> float:
        """How many seconds to wait before the next attempt. Raises if there is to be none."""
        name = self._connections.name
        if isinstance(error, errors.LockNotAvailable):
            self._lock_wait.check()
            return 0  # The server has done the waiting.
        if isinstance(error, errors.InvalidSqlStatementName):
            return 0  # That connection has dropped what was prepared, and prepares no more.
        was_rolled_back = isinstance(error, errors.DeadlockDetected | errors.SerializationFailure)
        may_reconnect = has_lost_primary(error) and self._connections.may_recover_from(error)
        if not (was_rolled_back or may_reconnect):
            raise explain(error, name) from error

        self._server_wait = self._server_wait or Wait(f"{name} to be back", RECONNECT_SECONDS)
        try:
            self._server_wait.check()
        except WaitedTooLongError as too_long:
            raise WaitedTooLongError(f"{too_long} The last failure: {first_line(error)}") from error
        if self._without_pause:  # An idle connection was dropped, most likely, and all is well.
            self._without_pause -= 1
            return 0
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return _jitter.uniform(pause / 2, pause)  # So that processes do not all return at once.


def explain(error: psycopg.Error, name: str) -> FootprintError:
    """Our error for one of psycopg's."""
    if isinstance(error, errors.LockNotAvailable):
        return wait_for_lock(name).failure()
    # A statement inserts NULL where what it counts on has changed, such as the pieces of a value.
    kind = RetryableError if isinstance(error, errors.NotNullViolation) else FootprintError
    return kind(f"Cannot use {name}: {first_line(error)}")

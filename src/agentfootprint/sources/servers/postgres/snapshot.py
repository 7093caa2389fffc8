"""A connection that sees a database at one moment, and waits for a lock only so long."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Self, TypeVar

import psycopg
from psycopg import conninfo, errors, sql

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import background
from agentfootprint.core.waiting import POLL_SECONDS, Wait, WaitedTooLongError
from agentfootprint.sources.servers.postgres.address import PostgresAddress
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.sql import Row

C = TypeVar("C", bound=psycopg.Connection[Any])

LOCK_WAIT_SECONDS = 10

_MOST_HOSTS = 6  # A URL or a name may stand for several, and `connect_timeout` is for each.
_DEFAULT_OPTIONS = {
    "connect_timeout": 10,
    "application_name": "agentfootprint",
    # So that a server that has vanished from the network is given up after a minute, not hours.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_READING = (
    "SET LOCAL search_path = pg_catalog",  # So that no user's function is called.
    "SET LOCAL row_security = off",  # An error, rather than fewer rows.
    # These two keep rows in the order in which they lie on disk.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
)
_SAMPLING = (
    # Rows are fetched by place or by index, even where stale statistics favour a pass over all.
    "SET LOCAL enable_seqscan = off",
    "SET LOCAL jit = off",  # The cost that the line above adds to a needed pass would start it.
    "SET LOCAL statement_timeout = '60s'",  # Each query is short, unless the server is in trouble.
)
_FIRST_WITH_TRANSACTION_TIMEOUT = 170000


class PostgresSnapshot(psycopg.Connection[Any]):
    """A read-only transaction, in which a failure with one table does not spoil the others."""

    name = ""
    _has_waited_in_vain = False

    def begin(self, name: str) -> Self:
        self.name = name
        opening = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        settings = (*without_time_limits(self), lock_timeout(LOCK_WAIT_SECONDS), *_READING)
        self.execute(";".join((opening, *settings)))
        return self

    def prepare_to_sample(self) -> None:
        """Set the rest of the transaction up for short queries that each fetch a few rows."""
        self.execute(";".join(_SAMPLING))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of the transaction that can fail without ending it.

        Unlike `transaction`, it sends nothing after Ctrl-C, when a query may be half done.
        """
        self.execute("SAVEPOINT part")
        try:
            yield
        except (Exception, GeneratorExit):
            if not self.closed:
                self.execute("ROLLBACK TO part; RELEASE part")
            raise
        self.execute("RELEASE part")

    def keep_locks(self) -> None:
        """Set the savepoint that `under_kept_locks` goes back to."""
        self.execute("SAVEPOINT locks_kept")

    @contextmanager
    def under_kept_locks(self) -> Iterator[None]:
        """Like `savepoint`, but it costs no round trip, for a sample's hundreds of queries."""
        try:
            yield
        except (Exception, GeneratorExit):
            if not self.closed:
                self.execute("ROLLBACK TO locks_kept")
            raise

    @contextmanager
    def within_schema(self, schema: str) -> Iterator[None]:
        """Find tables in `schema`. Its functions still cannot stand in for the server's own."""
        with self.savepoint():
            search_path = sql.SQL("SET LOCAL search_path = pg_catalog, {}")
            self.execute(search_path.format(sql.Identifier(schema)))
            yield
            self.execute("SET LOCAL search_path = pg_catalog")

    def hold(self, *name: str) -> None:
        """Take a reader's lock on a table, named with or without its schema."""
        query = sql.SQL("SELECT FROM ONLY {} LIMIT 0").format(sql.Identifier(*name))
        self.ask_about(".".join(name), query)

    def ask_about(self, table: str, query: sql.Composed) -> list[Row]:
        """Run a short query that needs a lock on `table`, or raise UnreadableTableError."""
        wait = Wait(f"a lock on table {table} of {self.name}", LOCK_WAIT_SECONDS)
        # One transaction often locks many tables, and each must not cost a whole wait.
        attempt_seconds = 0.01 if self._has_waited_in_vain else POLL_SECONDS
        while True:
            try:
                with self.savepoint():
                    self.execute(lock_timeout(attempt_seconds))
                    rows = self.execute(query).fetchall()
                    self.execute(lock_timeout(LOCK_WAIT_SECONDS))
                    return rows
            except errors.LockNotAvailable:
                if not self._may_go_on(wait):
                    cause = f"another session keeps it locked (waited {LOCK_WAIT_SECONDS:g} s)"
                    raise UnreadableTableError(table, cause) from None
            except (errors.UndefinedTable, errors.InvalidSchemaName):
                raise UnreadableTableError(table, "it was dropped or renamed meanwhile") from None
            except psycopg.Error as error:
                if self.broken:
                    raise
                raise UnreadableTableError(table, first_line(error)) from None

    def _may_go_on(self, wait: Wait) -> bool:
        try:
            wait.check()
        except WaitedTooLongError:
            self._has_waited_in_vain = True
        return not self._has_waited_in_vain


@contextmanager
def connect(address: PostgresAddress) -> Iterator[PostgresSnapshot]:
    """A snapshot of the database. Any error of the driver's becomes one that names the database."""
    try:
        with closing(open_connection(PostgresSnapshot, address)) as db:
            yield db.begin(address.name)
    except psycopg.Error as error:
        raise FootprintError(f"Cannot read {address.name}: {first_line(error)}") from None


def open_connection(kind: type[C], address: PostgresAddress, **defaults: str) -> C:
    """A connection in autocommit mode, with limits on how long the server may stay silent.

    It prepares no statements: behind a pooler, the next transaction may be in another session.
    `defaults` are further settings for libpq, which the address overrides.
    """
    options: dict[str, Any] = _DEFAULT_OPTIONS | defaults | conninfo.conninfo_to_dict(address.url)
    limit = _MOST_HOSTS * conninfo.timeout_from_conninfo(options)
    wait = Wait(f"{address.name} to answer", limit)
    connect = partial(kind.connect, autocommit=True, prepare_threshold=None, **options)
    return background.run(connect, wait)


def without_time_limits(db: psycopg.Connection[Any]) -> list[str]:
    """Statements that lift the server's time limits for one transaction, as pg_dump does.

    Those limits are set for an application's short queries, and reading a whole table is not one.
    """
    limits = ["statement_timeout", "idle_in_transaction_session_timeout"]
    if db.info.server_version >= _FIRST_WITH_TRANSACTION_TIMEOUT:
        limits.append("transaction_timeout")
    return [f"SET LOCAL {limit} = 0" for limit in limits]


def lock_timeout(seconds: float) -> str:
    """The statement that limits each wait for a lock in the rest of the transaction."""
    return f"SET LOCAL lock_timeout = {round(seconds * 1000)}"


def first_line(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0]

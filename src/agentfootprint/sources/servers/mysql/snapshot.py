"""A connection that sees a MySQL database at one moment, and waits for anything only so long."""

import ssl
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import pymysql
from pymysql.constants import CR, ER, FIELD_TYPE
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import background
from agentfootprint.core.waiting import Wait
from agentfootprint.sources.servers.mysql.address import MySqlAddress
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.sql import Row

CONNECT_SECONDS = 10
LOCK_WAIT_SECONDS = 10

_TABLE_DEFINITION_CHANGED = 1412
_INTEGERS = ("TINY", "SHORT", "INT24", "LONG", "LONGLONG")
# Values of any other type stay as the text or the bytes that the server sends.
_NUMBERS: dict[Any, Any] = {
    **{getattr(FIELD_TYPE, name): int for name in _INTEGERS},
    FIELD_TYPE.FLOAT: float,
    FIELD_TYPE.DOUBLE: float,
}
_SETTINGS = (
    "sql_mode = 'ANSI_QUOTES'",  # Names are then quoted as in the other databases.
    "time_zone = '+00:00'",
    # The server's limits are set for an application's short queries, and would cut ours short.
    "sql_select_limit = 18446744073709551615",
    "sql_big_selects = 1",
    "net_write_timeout = 3600",
    "wait_timeout = 3600",
)
_MARIADB_SETTINGS = (
    "max_statement_time = 0",
    "idle_transaction_timeout = 0",
    "idle_readonly_transaction_timeout = 0",
)
# Unless told otherwise, MySQL answers with sizes that are up to a day old.
_MYSQL_SETTINGS = ("max_execution_time = 0", "information_schema_stats_expiry = 0")


class MySqlSnapshot:
    """A read-only transaction. It locks no row, and a query that fails does not end it."""

    def __init__(self, connection: Any, address: MySqlAddress) -> None:
        self._connection = connection
        self.name = address.name
        self.database = address.database
        self.is_mariadb = "MariaDB" in connection.get_server_info()

    def begin(self) -> None:
        particular = _MARIADB_SETTINGS if self.is_mariadb else _MYSQL_SETTINGS
        settings = (*_SETTINGS, *particular, f"lock_wait_timeout = {LOCK_WAIT_SECONDS}")
        self.rows(f"SET SESSION {', '.join(settings)}")
        # Where the server's default is SERIALIZABLE, every read would lock its rows.
        self.rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def literal(self, value: object) -> str:
        """A value as it is written in a query."""
        if isinstance(value, bytes):
            return f"X'{value.hex()}'"
        return str(self._connection.cursor().mogrify("%s", [value]))

    def rows(self, query: str, values: Sequence[object] | None = None) -> list[Row]:
        with self._connection.cursor() as cursor:
            cursor.execute(query, values)
            return list(cursor.fetchall())

    def stream(self, query: str, *, text_as_bytes: bool = False) -> Generator[Row, None, None]:
        """A query's rows, one at a time. Leaving them half read closes the connection."""
        cursor = self._connection.cursor(SSCursor)
        self._connection.use_unicode = not text_as_bytes
        try:
            cursor.execute(query)
            yield from iter(cursor.fetchone, None)  # Closing the cursor would fetch the rest.
        except BaseException as error:
            if not self.has_survived(error):
                self.close()
            raise
        finally:
            self._connection.use_unicode = True

    def has_survived(self, error: BaseException) -> bool:
        """Whether the server only refused a query, so that another may follow."""
        return isinstance(error, pymysql.MySQLError) and bool(self._connection.open)

    @contextmanager
    def reading(self, table: str) -> Iterator[None]:
        """Turns a refused query into an `UnreadableTableError`."""
        try:
            yield
        except pymysql.MySQLError as error:
            if not self.has_survived(error):
                raise
            raise UnreadableTableError(table, self._cause(error)) from None

    def _cause(self, error: pymysql.MySQLError) -> str:
        if error.args[0] == ER.LOCK_WAIT_TIMEOUT:
            # One session often locks many tables, and each must not cost a whole wait.
            self.rows("SET SESSION lock_wait_timeout = 1")
            return f"another session keeps it locked (waited {LOCK_WAIT_SECONDS} s)"
        if error.args[0] == ER.NO_SUCH_TABLE:
            return "it was dropped or renamed meanwhile"
        if error.args[0] == _TABLE_DEFINITION_CHANGED:
            return "it was emptied, rewritten or replaced meanwhile"
        return _message(error)

    def close(self) -> None:
        # The driver would read the rest of an unfinished result first, which may be gigabytes.
        if result := self._connection._result:
            result.unbuffered_active = result.has_next = False
        if self._connection.open:
            self._connection.close()


@contextmanager
def connect(address: MySqlAddress) -> Iterator[MySqlSnapshot]:
    """A snapshot of the database. Any error of the driver's becomes one that names the database."""
    try:
        # The driver's own limit for connecting does not cover the server's greeting.
        wait = Wait(f"{address.name} to answer", CONNECT_SECONDS)
        connection = background.run(lambda: _open(address), wait)
        with closing(MySqlSnapshot(connection, address)) as db:
            db.begin()
            yield db
    except pymysql.MySQLError as error:
        cause = _message(error)
        if error.args[0] == CR.CR_SERVER_LOST and "timed out" in cause:
            cause = f"it was silent for {address.read_timeout} s, the URL's read_timeout"
        raise FootprintError(f"Cannot read {address.name}: {cause}.") from None


def _open(address: MySqlAddress) -> Any:
    return pymysql.connect(
        host=address.host,
        port=address.port,
        unix_socket=address.unix_socket,
        user=address.user,
        password=address.password,
        database=address.database,
        charset="utf8mb4",
        conv={**encoders, **_NUMBERS},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=address.read_timeout,
        write_timeout=address.read_timeout,
        program_name="agentfootprint",
        ssl=_required_tls(address),
        ssl_disabled=address.ssl_mode == "DISABLED",
    )


def _required_tls(address: MySqlAddress) -> ssl.SSLContext | None:
    if address.ssl_mode in ("DISABLED", "PREFERRED"):
        return None
    try:
        context = ssl.create_default_context(cafile=address.ssl_ca)
        if address.ssl_cert:
            context.load_cert_chain(address.ssl_cert, address.ssl_key)
    except OSError as error:
        cause = f"its ssl_ca, ssl_cert or ssl_key cannot be loaded: {error.strerror}"
        raise FootprintError(f"Cannot read {address.name}: {cause}.") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The certificates that MySQL makes fail it.
    context.check_hostname = address.ssl_mode == "VERIFY_IDENTITY"
    if address.ssl_mode == "REQUIRED":
        context.verify_mode = ssl.CERT_NONE
    return context


def _message(error: pymysql.MySQLError) -> str:
    return str(error.args[-1]).partition("\n")[0].rstrip(".") or "the connection was closed"

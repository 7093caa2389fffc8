"""A connection to Redis that waits only so long, and gives replies as the server sent them."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import redis

from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.servers.redis.address import PASSWORD_VARIABLE, RedisAddress

Command = tuple[bytes | str | int, ...]

_DEFAULT_OPTIONS = {"socket_connect_timeout": 10, "socket_timeout": 30, "protocol": 2}
_CONNECTIONS: dict[str, Any] = {
    "tcp": redis.Connection,
    "tls": redis.SSLConnection,
    "unix": redis.UnixDomainSocketConnection,
}

_log = logging.getLogger(__name__)


class Refusal(str):
    """The server's reason for not running one command."""


class RedisConnection:
    def __init__(self, name: str, connection: Any) -> None:
        self.name = name
        self._connection = connection
        self._needs_warning = False

    def ask_all(self, commands: Sequence[Command]) -> list[Any]:
        """The reply or `Refusal` for each command, in one round trip.

        They are no transaction, so the server runs other clients' commands between them.
        """
        if commands:
            self._connection.send_packed_command(self._connection.pack_commands(commands))
        return [self._reply() for _ in commands]

    def ask(self, *command: bytes | str | int) -> Any:
        return self.ask_all([command])[0]

    def _reply(self) -> Any:
        try:
            return self._connection.read_response()
        except redis.ResponseError as error:
            return Refusal(str(error).strip().rstrip("."))

    def info(self, section: str) -> dict[str, str]:
        """A section of INFO. It is empty for a user who may not ask."""
        reply = self.ask("INFO", section)
        lines = reply.decode(errors="replace").splitlines() if isinstance(reply, bytes) else []
        return {name: value for name, _, value in (line.partition(":") for line in lines) if value}

    def prepare(self) -> None:
        """Refuse a server that holds only part of the keys, and ask to leave no trace on them."""
        server = self.info("server")
        mode = server.get("redis_mode") or server.get("server_mode")
        if mode == "sentinel":
            raise FootprintError(f"{self.name} is a Sentinel. Give a primary's or replica's URL.")
        if mode == "cluster":
            raise FootprintError(
                f"{self.name} is one node of a cluster, and has only some of its keys. "
                "Clusters cannot be read."
            )
        self.ask("CLIENT", "SETNAME", "agentfootprint")
        if isinstance(self.ask("CLIENT", "NO-TOUCH", "ON"), Refusal):
            memory = self.info("memory")
            evicts_by_use = memory.get("maxmemory_policy", "").endswith(("lru", "lfu"))
            self._needs_warning = evicts_by_use and memory.get("maxmemory") != "0"

    def before_reading_values(self) -> None:
        """Warn, once, if reading will change which keys the server evicts first."""
        if self._needs_warning:
            _warn_of_eviction_order(self.name)


@cache  # A scan connects several times.
def _warn_of_eviction_order(name: str) -> None:
    _log.warning(
        "warning: %s evicts the least used keys, and counts this reading as use: it refused CLIENT "
        "NO-TOUCH, which came with Redis 7.2. To avoid that, read a replica, or use scan --quick.",
        name,
    )


@contextmanager
def connect(address: RedisAddress) -> Iterator[RedisConnection]:
    """Turns each failure of the connection, now or later, into an error that names its cause."""
    options = _DEFAULT_OPTIONS | {"password": os.environ.get(PASSWORD_VARIABLE)} | address.options
    connection = _CONNECTIONS[address.transport](**options)
    try:
        connection.connect()
        db = RedisConnection(address.name, connection)
        db.prepare()
        yield db
    except redis.RedisError as error:
        raise FootprintError(f"Cannot read {address.name}: {_cause(error)}") from None
    finally:
        connection.disconnect()


def _cause(error: redis.RedisError) -> str:
    if isinstance(error, redis.AuthenticationError):
        return f"the login was refused. Check the user, and the password in {PASSWORD_VARIABLE}."
    if isinstance(error, redis.TimeoutError):
        return (
            "it did not answer in time. To wait longer, add ?socket_timeout=SECONDS to the URL. "
            "If it expects TLS, write rediss://."
        )
    if isinstance(error, redis.InvalidResponse):
        return "what answers there is not Redis."
    text = str(error).rstrip(".")
    if "unknown command" in text:  # Such a reply repeats the arguments, and so the password.
        return "it does not know AUTH or SELECT."
    return f"{text}."

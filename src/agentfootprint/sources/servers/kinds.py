"""The kinds of database server that can be read, by the scheme of their URLs."""

from collections.abc import Callable

from agentfootprint.core.operands import scheme_of
from agentfootprint.sources.servers.mongo.server import MongoServer
from agentfootprint.sources.servers.mysql.server import MySqlServer
from agentfootprint.sources.servers.postgres.server import PostgresServer
from agentfootprint.sources.servers.redis.server import RedisServer
from agentfootprint.sources.servers.server import Server

SERVER_KINDS: dict[str, Callable[[str], Server]] = {
    "postgresql": PostgresServer,
    "postgres": PostgresServer,
    "mysql": MySqlServer,
    "mariadb": MySqlServer,
    "mongodb": MongoServer,
    **dict.fromkeys(("redis", "rediss", "valkey", "valkeys"), RedisServer),
}
"""Each is given the URL as it was typed. It must import its driver only when it is used."""


def server_at(given: object) -> Server | None:
    """The database that `given` names, or None if it is no URL of a known kind of server."""
    if isinstance(given, str) and (kind := SERVER_KINDS.get(scheme_of(given))):
        return kind(given.lstrip())
    return None

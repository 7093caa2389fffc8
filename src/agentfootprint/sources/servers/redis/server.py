"""Redis or Valkey as a `Server`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentfootprint.core.extras import require
from agentfootprint.sources.servers.redis.address import parse_address
from agentfootprint.sources.servers.server import ServerView


class RedisServer:
    """One numbered database of a Redis or Valkey server, named by a URL."""

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)

    @property
    def name(self) -> str:
        return self._address.name

    @contextmanager
    def connect(self) -> Iterator[ServerView[Any]]:
        require("redis", "redis")
        # These import the driver, which is an extra.
        from agentfootprint.sources.servers.redis.connection import connect
        from agentfootprint.sources.servers.redis.view import RedisView

        with connect(self._address) as db:
            yield RedisView(db)

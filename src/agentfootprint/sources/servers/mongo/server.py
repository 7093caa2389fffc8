"""MongoDB as a `Server`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentfootprint.core.extras import require
from agentfootprint.sources.servers.mongo.address import parse_address
from agentfootprint.sources.servers.server import ServerView


class MongoServer:
    """One MongoDB database, named by a URL."""

    def __init__(self, url: str) -> None:
        self.address = parse_address(url)
        require("pymongo", "mongodb")

    @property
    def name(self) -> str:
        return self.address.name

    @contextmanager
    def connect(self) -> Iterator[ServerView[Any]]:
        # These import the driver, which is an extra.
        from agentfootprint.sources.servers.mongo.connection import connect
        from agentfootprint.sources.servers.mongo.view import MongoView

        with connect(self.address) as db:
            yield MongoView(db, self.name)

"""MySQL or MariaDB as a `Server`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentfootprint.core.extras import require
from agentfootprint.sources.servers.mysql.address import parse_address
from agentfootprint.sources.servers.server import ServerView


class MySqlServer:
    """One database of MySQL or MariaDB, named by a URL."""

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)

    @property
    def name(self) -> str:
        return self._address.name

    @contextmanager
    def connect(self) -> Iterator[ServerView[Any]]:
        require("pymysql", "mysql")
        # These import the driver, which is an extra.
        from agentfootprint.sources.servers.mysql.snapshot import connect
        from agentfootprint.sources.servers.mysql.view import MySqlView

        with connect(self._address) as db:
            yield MySqlView(db)

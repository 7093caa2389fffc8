"""A connection that is used one transaction at a time, from any thread."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from agentfootprint.checkpointer.places import Place, name_of
from agentfootprint.core.errors import FootprintError
from agentfootprint.sources.postgres.address import Address
from agentfootprint.sources.sql import Sql

Access = Literal["read", "add", "remove"]
"""Those who add may work side by side. One who removes keeps all other writers out."""


class Database(ABC):
    is_postgres = False

    def __init__(self, place: Place) -> None:
        self.name = name_of(place)
        self._lock = threading.RLock()
        self._sql: Sql | None = None
        self._closed = False

    @contextmanager
    def transaction(self, access: Access) -> Iterator[Sql]:
        with self._lock, self._errors():
            if self._closed:
                raise FootprintError(f"The checkpointer on {self.name} is closed.")
            sql = self._sql = self._sql or self._connect()
            try:
                self._begin(sql, access)
                yield sql
                sql.connection.commit()
            except BaseException:
                with suppress(Exception):  # A lost connection must not hide why it was lost.
                    sql.connection.rollback()
                raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._sql:
                self._sql.connection.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if ours := self._explain(error):
                raise ours from error
            raise

    @abstractmethod
    def is_stock(self) -> bool:
        """Whether it has LangGraph's own tables and none of ours. Asking changes nothing."""

    @abstractmethod
    def settle(self) -> None:
        """Call it once the tables are there."""

    @abstractmethod
    def _connect(self) -> Sql: ...

    @abstractmethod
    def _begin(self, sql: Sql, access: Access) -> None: ...

    @abstractmethod
    def _explain(self, error: Exception) -> FootprintError | None: ...


def open_place(place: Place) -> Database:
    """It connects when it is first used."""
    if isinstance(place, Address):
        from agentfootprint.checkpointer.postgres import PostgresDatabase

        return PostgresDatabase(place)
    from agentfootprint.checkpointer.sqlite import SqliteDatabase

    return SqliteDatabase(place)

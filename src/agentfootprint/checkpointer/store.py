"""The compact store, opened for a saver."""

import threading
from contextlib import AbstractContextManager

from agentfootprint.checkpointer import schema
from agentfootprint.checkpointer.database import Access, open_place
from agentfootprint.checkpointer.places import Place
from agentfootprint.sources.sql import Sql


class Store:
    """LangGraph copies a saver to give it another serialiser, and the copies share this."""

    def __init__(self, place: Place) -> None:
        self._database = open_place(place)
        self.is_postgres = self._database.is_postgres
        self._opening = threading.Lock()
        self._is_open = False

    def open(self) -> None:
        database, name = self._database, self._database.name
        with self._opening:
            if self._is_open:
                return
            if database.is_stock():
                raise schema.stock_refusal(name, is_postgres=self.is_postgres)
            with database.transaction("read") as sql:
                schema.check_finished(sql, name)
                exists = schema.is_compact(sql, name)
            if not exists:
                with database.transaction("remove") as sql:
                    if schema.is_only_stock(sql):
                        raise schema.stock_refusal(name, is_postgres=self.is_postgres)
                    if not schema.is_compact(sql, name):  # Another process may have been quicker.
                        schema.create_tables(sql)
            database.settle()
            self._is_open = True

    def transaction(self, access: Access) -> AbstractContextManager[Sql]:
        self.open()
        return self._database.transaction(access)

    def close(self) -> None:
        self._database.close()

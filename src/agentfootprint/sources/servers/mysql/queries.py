"""A MySQL snapshot as an `Sql`, through which the sessions are listed."""

import re
from collections.abc import Iterable, Iterator

from agentfootprint.sources.servers.mysql.snapshot import MySqlSnapshot
from agentfootprint.sources.servers.mysql.tables import MySqlTable
from agentfootprint.sources.sql import Row, Sql

_MARK_OR_QUOTED = re.compile(r"""\?|'[^']*'|"[^"]*\"""")
_REFERENCES = """SELECT table_name, referenced_table_name
                 FROM information_schema.referential_constraints
                 WHERE constraint_schema = DATABASE()"""


class MySqlQueries(Sql):
    """It only reads. A query that the server refuses raises `UnreadableTableError`."""

    def __init__(self, db: MySqlSnapshot, tables: Iterable[MySqlTable]) -> None:
        super().__init__(db)
        self._db = db
        self._tables = {table.name: table for table in tables}
        self._held = db.database

    def rows(self, query: str, *values: object) -> list[Row]:
        literals = map(self._db.literal, values)
        filled = _MARK_OR_QUOTED.sub(lambda m: next(literals) if m[0] == "?" else m[0], query)
        return list(self.stream(filled))

    def stream(self, query: str) -> Iterator[Row]:
        with self._db.reading(self._held):
            yield from self._db.stream(query)

    def hold(self, tables: Iterable[str]) -> None:
        """The first query takes all the lock that is needed, so this only checks the tables."""
        names = sorted(tables)
        for name in names:
            self._tables[name].check_is_readable()
        self._held = " or ".join(names)

    def tables(self) -> set[str]:
        return set(self._tables)

    def columns(self, table: str) -> set[str]:
        return set(self._tables[table].columns) if table in self._tables else set()

    def references(self) -> list[Row]:
        return self.rows(_REFERENCES)

"""What a holder of rows asks of SQLite or PostgreSQL, and the queries that the two share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from agentfootprint.core.errors import FootprintError
from agentfootprint.shrink.holders.rows.tables import Keying, Link, Table, plain_key
from agentfootprint.sources.sql import Row, Sql, quoted


class LockedError(FootprintError):
    """The database, or a whole table, stayed locked for as long as we wait."""


class RefusedError(FootprintError):
    """A transaction was undone because of some of its rows. The message is a clause: why."""


class Tally(NamedTuple):
    """Some rows, summed up."""

    rows: int = 0
    bytes: int = 0
    proof: int = 0
    """The sum of a number for each row that any change to the row alters."""

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.rows + other.rows, self.bytes + other.bytes, self.proof + other.proof)


class Database(ABC):
    """A SQLite file or a PostgreSQL schema. Queries are put within `reading` or `writing`.

    Queries hold their values as literals, so that conditions can be joined as text, and no limit
    on the number of parameters applies.
    """

    name: str
    """For messages. It holds no password."""
    sql: Sql
    """The connection of the transaction that is open."""

    def __init__(self) -> None:
        self._tables: dict[str, Table] = {}
        self._links: list[Link] | None = None
        self._places: dict[Keying, dict[Row, bytearray]] = {}

    @abstractmethod
    def reading(self, *, fresh: bool = True) -> AbstractContextManager[Sql]:
        """A transaction that changes no file. Unless `fresh`, it may see what the last one saw."""

    @abstractmethod
    def writing(self, tables: Sequence[str]) -> AbstractContextManager[Sql]:
        """A transaction that changes no row unless that row is as its queries saw it.

        Raises:
            LockedError: The tables could not be had.
            RefusedError: Some rows were in the way. One with other rows may succeed.
        """

    @abstractmethod
    def execute(self, query: str) -> list[Row]:
        """Run a statement that takes no parameters."""

    @abstractmethod
    def among(self, table: Table, columns: Sequence[str], keys: Sequence[Row]) -> str:
        """The condition that the columns hold one of the keys."""

    @abstractmethod
    def tallies(self, keying: Keying, condition: str) -> dict[Row, Tally]:
        """The rows that meet a condition, summed up by their session's key."""

    @abstractmethod
    def select(
        self, table: Table, columns: Sequence[str], condition: str
    ) -> Iterator[tuple[Row, int]]:
        """Rows in a lasting order, with cells as an archive keeps them, each with its proof."""

    @abstractmethod
    def delete(self, conditions: Sequence[tuple[str, str]]) -> Counter[str]:
        """Delete from each table in turn. Counts the rows that went, also through triggers."""

    @abstractmethod
    def insert(self, table: Table, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Add rows whose cells are as `select` gives them."""

    @abstractmethod
    def new_numbers(self, table: Table, count: int, above: int) -> list[int]:
        """Rising values for the table's counter, which no row has or will be given."""

    @abstractmethod
    def reserve_numbers(self, table: Table, up_to: int) -> None:
        """Keep the table's counter from giving out this value, or a lower one."""

    @abstractmethod
    def _describe(self, name: str) -> Table | None: ...

    @abstractmethod
    def _list_links(self) -> list[Link]: ...

    @abstractmethod
    def _stream(self, query: str) -> Iterator[Row]: ...

    @abstractmethod
    def _at_places(self, table: Table, places: str) -> str:
        """The condition that a row's locator is among these, which are separated by spaces."""

    def close(self) -> None:
        self._tables, self._links = {}, None
        self.forget_places()

    def table(self, name: str) -> Table:
        if name not in self._tables:
            if (table := self._describe(name)) is None:
                raise FootprintError(f"{self.name} has no table {name!r}.")
            self._tables[name] = table
        return self._tables[name]

    def read_table(self, name: str) -> Table:
        """`table`, from outside a transaction. It opens one only the first time."""
        if name in self._tables:
            return self._tables[name]
        with self.reading(fresh=False):
            return self.table(name)

    def links(self) -> list[Link]:
        """The foreign keys that refer to the tables here."""
        if self._links is None:
            self._links = self._list_links()
        return self._links

    def condition(self, keying: Keying, keys: Sequence[Row]) -> str:
        """The condition that a row has one of the keys."""
        table = self.table(keying.table)
        if (via := keying.via) is None:
            return self.among(table, keying.session + keying.subset, keys)
        joined = self.table(via.table)
        is_chosen = self.among(joined, keying.session, keys)
        chosen = f"SELECT {joined.column(via.key)} FROM {quoted(via.table)} WHERE {is_chosen}"
        return f"{table.column(via.column)} IN ({chosen})"

    def session_of_row(self, keying: Keying) -> list[str]:
        """The expressions that give a row's session key."""
        table = self.table(keying.table)
        if (via := keying.via) is None:
            return [table.column(name) for name in keying.session]
        joined = self.table(via.table)
        source = f"{quoted(via.table)} WHERE {joined.column(via.key)} = {table.column(via.column)}"
        return [f"(SELECT {joined.column(name)} FROM {source})" for name in keying.session]

    def is_indexed(self, keying: Keying) -> bool:
        table = self.table(keying.table)
        if (via := keying.via) is None:
            return table.is_indexed_by(keying.session)
        is_joined = table.is_indexed_by((via.column,))
        return is_joined and self.table(via.table).is_indexed_by(keying.session)

    def lookup(self, keying: Keying, keys: Sequence[Row]) -> str:
        """`condition`, for one session of many.

        Where no index serves, one pass notes the places of every session's rows, and those are
        used until `forget_places`. So rows that were added since then are not found.
        """
        condition, table = self.condition(keying, keys), self.table(keying.table)
        if table.locator is None or self.is_indexed(keying):
            return condition
        known = self._places_by_session(keying._replace(subset=()))
        sessions = {key[: len(keying.session)] for key in keys}
        places = b"".join(known.get(session, b"") for session in sessions).decode()
        return f"{self._at_places(table, places)} AND {condition}"

    def forget_places(self) -> None:
        self._places = {}

    def _places_by_session(self, keying: Keying) -> dict[Row, bytearray]:
        if keying not in self._places:
            places: dict[Row, bytearray] = {}
            locator = f"CAST({self.table(keying.table).locator} AS text)"
            selected = ", ".join([locator, *self.session_of_row(keying)])
            for row in self._stream(f"SELECT {selected} FROM {quoted(keying.table)}"):
                places.setdefault(row[1:], bytearray()).extend(f"{row[0]} ".encode())
            self._places[keying] = {plain_key(key): found for key, found in places.items()}
        return self._places[keying]

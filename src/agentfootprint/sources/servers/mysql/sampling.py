"""Finding and reading a few of a MySQL table's rows, for `scan --sample`.

MySQL cannot pick pages at random. So the server walks an index, which holds no large value, and
picks keys. It then loads only those rows, to tell their sizes.
"""

import random
from collections.abc import Hashable, Iterator, Sequence
from typing import cast

from agentfootprint.core.units import format_bytes
from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows
from agentfootprint.sources.servers.mysql.rows import WHOLE_TABLE, read_rows, stream_rows
from agentfootprint.sources.servers.mysql.snapshot import MySqlSnapshot
from agentfootprint.sources.servers.mysql.tables import MySqlTable
from agentfootprint.sources.servers.sampling import RowStub, Survey
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.sql import Row, quoted

_KEYS_AT_ONCE = 200
_SURVEYED_BYTES = 64 << 20
_FEWEST_SURVEYED_ROWS = 500
_LARGEST_WITHOUT_KEY = 16 << 20
_INEXACT_TYPES = ("float", "double", "decimal", "bit")  # Their text may not find them again.


class Sampler:
    """A stub's key is the row's primary key or, in a small table without one, its position."""

    def __init__(self, db: MySqlSnapshot) -> None:
        self._db = db
        self._keyless_rows: dict[str, list[Row]] = {}

    def survey(self, table: MySqlTable, session_column: str | None, rows: int, seed: int) -> Survey:
        table.check_is_readable()
        with self._db.reading(table.name):
            if not _key_of(table):
                return self._survey_by_position(table, session_column)
            ((count,),) = self._db.rows(f"SELECT count(*) FROM {table.source}")
            share = _share(table, count, rows)
            # The server's sequences for neighbouring seeds begin alike.
            scattered = random.Random(f"{seed} {table.name}").getrandbits(30)
            keys = self._db.rows(
                f"SELECT {_listed(_key_of(table))} FROM {table.source} "
                f"WHERE rand({scattered}) < {share!r}"
            )
            found = (self._stubs(table, session_column, each) for each in self._among(table, keys))
            return Survey([stub for stubs in found for stub in stubs], share)

    def rows_of_session(
        self, table: MySqlTable, session_column: str, session: Hashable, most: int
    ) -> list[RowStub] | None:
        indexes = [name for name, each in table.index_columns.items() if each[0] == session_column]
        if not (indexes and _key_of(table)):
            return None
        table.check_is_readable()
        index = "PRIMARY" if "PRIMARY" in indexes else min(indexes)
        is_session = f"{quoted(session_column)} <=> {self._db.literal(session)}"
        clauses = f"FORCE INDEX ({quoted(index)}) WHERE {is_session} LIMIT {most}"
        with self._db.reading(table.name):
            return self._stubs(table, session_column, clauses)

    def read_stubs(
        self, table: MySqlTable, rows: Sequence[RowStub], limits: Limits
    ) -> Iterator[Batch | Gap]:
        if _key_of(table):
            for clauses in self._among(table, [cast(Row, stub.key) for stub in rows]):
                yield from read_rows(self._db, table, limits, clauses)
            return
        if table.name not in self._keyless_rows:
            self._keyless_rows[table.name] = list(stream_rows(self._db, table, WHOLE_TABLE))
        chosen = (self._keyless_rows[table.name][cast(int, stub.key)] for stub in rows)
        yield from batch_rows(table.name, table.columns, chosen, limits)

    def _survey_by_position(self, table: MySqlTable, session_column: str | None) -> Survey:
        if table.on_disk > _LARGEST_WITHOUT_KEY:
            size = format_bytes(_LARGEST_WITHOUT_KEY)
            cause = f"it is over {size} and has no primary key by which to sample it"
            raise UnreadableTableError(table.name, cause)
        query = f"SELECT {_size_and_session(table, session_column)} FROM {table.source}"
        found = self._db.rows(f"{query} {WHOLE_TABLE}")
        return Survey([RowStub(position, *row) for position, row in enumerate(found)], 1.0)

    def _stubs(self, table: MySqlTable, session_column: str | None, clauses: str) -> list[RowStub]:
        selected = f"{_size_and_session(table, session_column)}, {_listed(_key_of(table))}"
        found = self._db.rows(f"SELECT {selected} FROM {table.source} {clauses}")
        return [RowStub(tuple(key), size, session) for size, session, *key in found]

    def _among(self, table: MySqlTable, keys: Sequence[Row]) -> Iterator[str]:
        """Clauses that each select some of the rows with these keys, and together all."""
        names = [quoted(column) for column in _key_of(table)]

        def has_key(key: Row) -> str:
            pairs = zip(names, map(self._db.literal, key), strict=True)
            return " AND ".join(f"{name} = {value}" for name, value in pairs)

        for start in range(0, len(keys), _KEYS_AT_ONCE):
            conditions = map(has_key, keys[start : start + _KEYS_AT_ONCE])
            yield f"FORCE INDEX (PRIMARY) WHERE {' OR '.join(conditions)}"


def _share(table: MySqlTable, count: int, wanted: int) -> float:
    """The share of `count` rows to survey. It is less where they are large, as each is loaded."""
    if not count:
        return 1.0
    affordable = max(_SURVEYED_BYTES / max(table.on_disk, 1), _FEWEST_SURVEYED_ROWS / count)
    return min(wanted / count, affordable, 1.0)


def _key_of(table: MySqlTable) -> list[str]:
    """The primary key's columns, if a row can be found again by them."""
    key = table.index_columns.get("PRIMARY", [])
    is_exact = all(name in table.types and table.types[name] not in _INEXACT_TYPES for name in key)
    return key if is_exact and not table.keeps_old_rows else []


def _size_and_session(table: MySqlTable, session_column: str | None) -> str:
    size = " + ".join(f"coalesce(octet_length({quoted(name)}), 0)" for name in table.columns)
    return f"{size}, {quoted(session_column) if session_column else 'NULL'}"


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(map(quoted, columns))

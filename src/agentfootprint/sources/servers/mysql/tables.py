"""A MySQL database's tables: their columns, sizes and states."""

import logging
from collections import Counter

from xxhash import xxh3_64_intdigest

from agentfootprint.sources.records import Gap
from agentfootprint.sources.servers.mysql.snapshot import MySqlSnapshot
from agentfootprint.sources.servers.server import ServerTable, TableState, UnreadableTableError
from agentfootprint.sources.sql import quoted

# The others, such as MyISAM and Aria, keep writers out of a table while it is being read.
_ENGINES_WITH_SNAPSHOTS = ("innodb", "rocksdb")
_TABLES = """SELECT table_name, table_type, engine, data_length, index_length
             FROM information_schema.tables
             WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"""
# A virtual column takes no room, and reading one would have the server run its expression.
_COLUMNS = """SELECT table_name, column_name, data_type FROM information_schema.columns
              WHERE table_schema = DATABASE() AND extra NOT LIKE '%VIRTUAL%'
              ORDER BY ordinal_position"""
_INDEXES = """SELECT table_name, index_name, column_name FROM information_schema.statistics
              WHERE table_schema = DATABASE() AND index_type = 'BTREE' ORDER BY seq_in_index"""
# A file is named `database/table`, and then `#p#` and its partition. MariaDB escapes the names.
_MARIADB_FILES = """
    SELECT CONVERT(CONVERT(BINARY substring_index(substring_index(name, '/', -1), '#', 1)
                           USING filename) USING utf8mb4), file_size
    FROM information_schema.innodb_sys_tablespaces
    WHERE BINARY substring_index(name, '/', 1) = BINARY CONVERT(DATABASE() USING filename)"""
_MYSQL_FILES = """
    SELECT substring_index(substring(name, char_length(DATABASE()) + 2), '#p#', 1), file_size
    FROM information_schema.innodb_tablespaces
    WHERE CAST(substring_index(name, '/', 1) AS BINARY) = CAST(DATABASE() AS BINARY)"""

_log = logging.getLogger(__name__)


class MySqlTable(ServerTable, kw_only=True):
    engine: str
    keeps_old_rows: bool
    """Whether it is one of MariaDB's system-versioned tables."""
    types: dict[str, str]
    index_columns: dict[str, list[str]]
    """By the index's name, which is PRIMARY for the primary key."""

    @property
    def source(self) -> str:
        """The table as it is written after FROM."""
        return quoted(self.name) + (" FOR SYSTEM_TIME ALL" if self.keeps_old_rows else "")

    def unreadable(self, cause: str) -> Gap:
        return Gap("unreadable", cause, 0, self.name)

    def check_is_readable(self) -> None:
        """Raise `UnreadableTableError` if reading it would do harm, or cannot work."""
        if not (self.engine and self.columns):
            raise UnreadableTableError(self.name, "it is locked, damaged or forbidden")
        if self.engine.lower() not in _ENGINES_WITH_SNAPSHOTS:
            cause = f"its engine is {self.engine}, in which a reader may block writers"
            raise UnreadableTableError(self.name, cause)


def catalogue(db: MySqlSnapshot) -> list[MySqlTable]:
    """The tables in order of name, with the sizes that the server's statistics give."""
    tables = {
        name: MySqlTable(
            name,
            [],
            (data or 0) + (indexes or 0),
            indexes or 0,
            engine=engine or "",
            keeps_old_rows=kind == "SYSTEM VERSIONED",
            types={},
            index_columns={},
        )
        for name, kind, engine, data, indexes in db.rows(_TABLES)
    }
    for name, column, kind in db.rows(_COLUMNS):
        if table := tables.get(name):
            table.columns.append(column)
            table.types[column] = kind
    for name, index, column in db.rows(_INDEXES):
        if table := tables.get(name):
            table.index_columns.setdefault(index, []).append(column)
    return [tables[name] for name in sorted(tables)]


def measure(db: MySqlSnapshot, tables: list[MySqlTable]) -> None:
    """Give the InnoDB tables the sizes of their files, since statistics lag behind them."""
    sizes: Counter[str] = Counter()
    why = "they have no files of their own"
    try:
        with db.reading("information_schema"):
            for name, size in db.rows(_MARIADB_FILES if db.is_mariadb else _MYSQL_FILES):
                sizes[name] += size or 0
    except UnreadableTableError as error:
        why = error.cause
    estimated = []
    for table in tables:
        if size := sizes[table.name]:
            table.on_disk, table.indexes = size, min(table.indexes, size)
        elif table.engine == "InnoDB":
            estimated.append(table.name)
    if estimated:
        _log.warning(
            "The sizes on disk of %d of the tables in %s are the server's estimates, which lag "
            "behind recent writes: %s.",
            *(len(estimated), db.name, why),
        )


def state_of(db: MySqlSnapshot, table: MySqlTable) -> TableState:
    """Rows bear no version, so the server reads them all and sends a checksum of each cell."""
    table.check_is_readable()
    checksums = ", ".join(f"crc32({quoted(column)})" for column in table.columns)
    count = version = 0
    with db.reading(table.name):
        for row in db.stream(f"SELECT {checksums} FROM {table.source}"):
            count += 1
            version += xxh3_64_intdigest(repr(row).encode())
    return TableState(table.on_disk, table.on_disk, count, version % (1 << 63))

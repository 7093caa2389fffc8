"""A digest of what a SQLite database holds, whichever pages it lies in.

It is a sum over the rows. So a checkpoint or a VACUUM does not alter it, and what an edit will do
to it is known beforehand.
"""

from xxhash import xxh3_64_intdigest

from agentfootprint.shrink.holders.rows.encoding import encode_row
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.holders.rows.tables import Keying
from agentfootprint.sources.sql import Row

_MODULUS = 1 << 64
# The planner's statistics are left out: a program may renew them just by opening its database.
_TABLES = """SELECT name FROM sqlite_schema
             WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_stat*'"""
_SCHEMA = "SELECT type, name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'"


def content_digest(database: SqliteDatabase) -> int:
    """Read every row. Call it within a transaction."""
    db = database.sql.connection
    versions = (db.pragma("user_version"), db.pragma("application_id"))
    digest = sum(row_digest("sqlite_schema", row) for row in [versions, *database.execute(_SCHEMA)])
    for (table,) in database.execute(_TABLES):
        for tally in database.tallies(Keying(table, ()), "1").values():
            digest += _weight(table) * tally.proof
    return digest


def row_digest(table: str, row: Row) -> int:
    """What one row adds to the digest. Its cells are as `Database.select` gives them."""
    return _weight(table) * xxh3_64_intdigest(encode_row(row))


def spelt(digest: int) -> str:
    """A digest as it is stored and compared."""
    return f"{digest % _MODULUS:016x}"


def _weight(table: str) -> int:
    """Tells equal rows of two tables apart. It is odd, so that multiplying by it loses nothing."""
    return xxh3_64_intdigest(table.encode()) | 1

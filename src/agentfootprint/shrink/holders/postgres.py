"""A PostgreSQL schema as a holder, and what removing rows does to its size."""

from collections import Counter
from collections.abc import Iterable, Sequence

from agentfootprint.core.errors import DamageError
from agentfootprint.core.units import format_bytes
from agentfootprint.shrink.holders.rows.holder import RowsHolder, rows_parts
from agentfootprint.shrink.holders.rows.postgres_database import PostgresDatabase
from agentfootprint.shrink.removal import Estimate, Place, Reasons, Share
from agentfootprint.shrink.store import Store
from agentfootprint.sources.servers.postgres.address import parse_address
from agentfootprint.sources.sql import quoted

_ROW_OVERHEAD = 32
"""A row's header, the pointer to it, and its padding on average."""
_PAGE_OVERHEAD = 1.04
"""The headers of the chunks in which large values are kept, their index, and unfilled ends."""

_SIZE = """SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::bigint FROM pg_class
           WHERE relkind = 'r' AND relnamespace = to_regnamespace(?)"""
_INDEX_BYTES_AND_ROWS = """
    SELECT sum(pg_indexes_size(oid))::bigint,
           sum(greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)))::bigint
    FROM pg_class
    WHERE relkind = 'r' AND coalesce(pg_partition_root(oid), oid) = to_regclass(?)"""


class PostgresHolder(RowsHolder[PostgresDatabase]):
    """It never vacuums: that reads whole indexes, and the server does it at a pace set for it."""

    def __init__(self, store: Store, place: Place) -> None:
        if store.address is None:
            raise DamageError(f"These rows came from PostgreSQL, and cannot go into {store}.")
        address = parse_address(store.address.reveal())
        super().__init__(PostgresDatabase(address, place.name), place)
        self._removed: Counter[str] = Counter()
        """The rows that were removed, by table."""
        self._bytes_per_row: dict[str, float] = {}
        self._cell_bytes = 0

    def size(self) -> int:
        with self.database.reading() as sql:
            return int(sql.rows(_SIZE, quoted(self.place.name))[0][0])

    def estimate(self, shares: Sequence[Share]) -> Estimate:
        return Estimate(reusable=self.space_of(*_sum_up(shares)))

    def remove(self, shares: Sequence[Share]) -> Reasons:
        left = super().remove(shares)
        self.note_removed(share for share in shares if share.key not in left)
        return left

    def note_removed(self, shares: Iterable[Share]) -> None:
        """Count these in what `reclaim` reports."""
        rows, cell_bytes = _sum_up(shares)
        self._removed += rows
        self._cell_bytes += cell_bytes

    def reclaim(self) -> list[str]:
        if not self._removed:
            return []
        space = format_bytes(self.space_of(self._removed, self._cell_bytes))
        return self.advice(f"about {space}", self._removed)

    def advice(self, space: str, tables: Iterable[str]) -> list[str]:
        """What becomes of the space that was freed in some tables, and what would return it."""
        names = (f"{quoted(self.place.name)}.{quoted(table)}" for table in sorted(tables))
        return [
            f"PostgreSQL keeps {space}, and fills it with new rows after the next "
            f"autovacuum, or at once after: VACUUM {', '.join(names)}",
            "VACUUM FULL returns that space to the system, but it locks each table while it copies "
            "what stays, and needs room for the copy. pg_repack does the same with short locks.",
        ]

    def space_of(self, rows: Counter[str], cell_bytes: int) -> int:
        """What some rows take on disk, with their entries in indexes."""
        if unknown := rows.keys() - self._bytes_per_row.keys():
            with self.database.reading() as sql:
                for table in unknown:
                    index_bytes, all_rows = sql.rows(_INDEX_BYTES_AND_ROWS, quoted(table))[0]
                    in_indexes = (index_bytes or 0) / max(all_rows or 0, rows[table], 1)
                    self._bytes_per_row[table] = _ROW_OVERHEAD + in_indexes
        overhead = sum(count * self._bytes_per_row[table] for table, count in rows.items())
        return round(cell_bytes * _PAGE_OVERHEAD + overhead)


def _sum_up(shares: Iterable[Share]) -> tuple[Counter[str], int]:
    """The shares' rows in each table, and the bytes of all their cells."""
    rows: Counter[str] = Counter()
    cell_bytes = 0
    for share in shares:
        for part in rows_parts(share.parts):
            rows[part.rule.table] += part.count
            cell_bytes += part.bytes
    return rows, cell_bytes

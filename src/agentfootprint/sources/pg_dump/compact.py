"""CompactSaver's tables out of a dump. Its values are rebuilt by look-ups, so they need indexes."""

from collections.abc import Iterator

import apsw

from agentfootprint.sources.compact.contents import as_stock_rows
from agentfootprint.sources.compact.rows import TABLE_OF, CheckpointRow, WriteRow
from agentfootprint.sources.compact.settings import SETTINGS_TABLE
from agentfootprint.sources.pg_dump.script import DumpedRow
from agentfootprint.sources.records import Batch, Gap, Limits
from agentfootprint.sources.sql import Sql, quoted

_COLUMNS: dict[str, tuple[str, ...]] = {
    "compact_format": ("version",),
    "compact_content": ("digest", "refs", "body"),
    SETTINGS_TABLE: ("name", "value"),
    TABLE_OF[CheckpointRow]: (*CheckpointRow._fields, "seal"),
    TABLE_OF[WriteRow]: (*WriteRow._fields, "seal"),
}
_INTEGERS = ("version", "parent_writes", "idx", "size")  # A dump of data alone gives them as text.
_KEYS = {
    "compact_content": "digest",
    **dict.fromkeys(TABLE_OF.values(), "thread_id, checkpoint_ns, checkpoint_id"),
}


class CompactCopies:
    """A temporary SQLite database for each schema that has those tables. None outlives this."""

    def __init__(self) -> None:
        self._by_schema: dict[str, Sql] = {}

    def take(self, row: DumpedRow) -> bool:
        """Keep the row if it is CompactSaver's, and say whether it is."""
        schema, _, table = row.table.rpartition(".")
        if set(row.columns) != set(_COLUMNS.get(table, ())) or not row.columns:
            return table == "compact_holds"  # No value is rebuilt from it.
        if schema not in self._by_schema:
            self._by_schema[schema] = _empty_copy()
        names, marks = ", ".join(map(quoted, row.columns)), ", ".join("?" * len(row.cells))
        self._by_schema[schema].run(f"INSERT INTO {table} ({names}) VALUES ({marks})", *row.cells)
        return True

    def stock_rows(self, limits: Limits) -> Iterator[Batch | Gap]:
        for sql in self._by_schema.values():
            yield from as_stock_rows(sql, limits, None)

    def close(self) -> None:
        for sql in self._by_schema.values():
            sql.connection.close()


def _empty_copy() -> Sql:
    sql = Sql(apsw.Connection(""))
    sql.run("BEGIN")
    for table, columns in _COLUMNS.items():
        typed = (f"{name} INTEGER" if name in _INTEGERS else name for name in columns)
        sql.run(f"CREATE TABLE {table} ({', '.join(typed)})")
    for table, key in _KEYS.items():
        sql.run(f"CREATE INDEX {table}_key ON {table} ({key})")
    return sql

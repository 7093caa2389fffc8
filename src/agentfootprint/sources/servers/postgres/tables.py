"""A PostgreSQL database's tables: their columns, sizes and states."""

from psycopg import sql

from agentfootprint.sources.records import Gap
from agentfootprint.sources.servers.postgres.snapshot import PostgresSnapshot
from agentfootprint.sources.servers.server import ServerTable, TableState, UnreadableTableError

# It reads only the catalogue, and so waits for no table's lock.
_TABLES = """
    WITH index_pages AS (
        SELECT i.indrelid AS oid, sum(c.relpages) AS pages
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid GROUP BY 1)
    SELECT n.nspname, c.relname, c.oid, c.relfilenode,
           (c.relpages::bigint + coalesce(toast.relpages, 0) + coalesce(i.pages, 0)) * block.size,
           coalesce(i.pages, 0) * block.size, a.names, a.types
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
    LEFT JOIN index_pages i ON i.oid = c.oid
    CROSS JOIN (SELECT current_setting('block_size')::bigint AS size) block
    CROSS JOIN LATERAL (
        SELECT array_agg(attname::text ORDER BY attnum) AS names,
               array_agg(atttypid::regtype::text ORDER BY attnum) AS types
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) a
    WHERE c.relkind IN ('r', 'm') AND c.relispopulated AND a.names IS NOT NULL
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
    ORDER BY 1, 2
"""
# Each version of a row names the transaction that wrote it, so no value has to be read.
_STATE = """
    SELECT pg_total_relation_size({oid}::oid),
           pg_relation_size({oid}::oid) + pg_indexes_size({oid}::oid) + coalesce(
               (SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE oid = {oid}::oid), 0),
           count(*), coalesce(sum(xmin::text::bigint), 0)
    FROM ONLY {table}
"""


class PostgresTable(ServerTable, kw_only=True):
    """A table or materialised view. Its `name` includes its schema, unless that is `public`."""

    schema: str
    relation: str
    oid: int
    file_node: int
    """Names its file at the snapshot's moment. Emptying or rewriting a table gives it another."""
    types: list[str]

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.relation)

    @property
    def row_size(self) -> sql.Composed:
        """An expression for what a row's values take as stored. It fetches none from TOAST."""
        size = sql.SQL("coalesce(pg_column_size({}), 0)::bigint")
        return sql.SQL(" + ").join(size.format(sql.Identifier(name)) for name in self.columns)

    def unreadable(self, cause: str) -> Gap:
        return Gap("unreadable", cause, 0, self.name)


def catalogue(db: PostgresSnapshot) -> list[PostgresTable]:
    """The tables, with the sizes that the server noted when it last vacuumed or analysed them."""
    tables = []
    for schema, relation, oid, file_node, on_disk, indexes, columns, types in db.execute(_TABLES):
        name = relation if schema == "public" else f"{schema}.{relation}"
        table = PostgresTable(
            name,
            columns,
            on_disk,
            indexes,
            schema=schema,
            relation=relation,
            oid=oid,
            file_node=file_node,
            types=types,
        )
        tables.append(table)
    return tables


def measure(db: PostgresSnapshot, table: PostgresTable) -> None:
    """Give `table` its present sizes or, if it is locked or dropped, a `gap`."""
    query = sql.SQL("SELECT pg_total_relation_size({0}::oid), pg_indexes_size({0}::oid)")
    try:
        ((on_disk, indexes),) = db.ask_about(table.name, query.format(table.oid))
    except UnreadableTableError as error:
        table.gap = table.unreadable(f"{error.cause}, so its size is the server's last estimate")
        return
    if on_disk is None or indexes is None:
        table.gap = table.unreadable("it was dropped meanwhile")
    table.on_disk, table.indexes = on_disk or 0, indexes or 0


def state_of(db: PostgresSnapshot, table: PostgresTable) -> TableState:
    query = sql.SQL(_STATE).format(oid=table.oid, table=table.identifier)
    (figures,) = db.ask_about(table.name, query)
    if None in figures:
        raise UnreadableTableError(table.name, "it was replaced meanwhile")
    return TableState(*map(int, figures))

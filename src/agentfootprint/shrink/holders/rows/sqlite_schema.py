"""What a SQLite database's schema says of its tables, their keys and their rowids."""

import re
from collections.abc import Collection
from typing import Any

from agentfootprint.shrink.holders.rows.tables import Link, Table
from agentfootprint.sources.sql import quoted
from agentfootprint.sources.sqlite.full_text import depends_on_implicit_rowids, external_contents

_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_ROWID_OF_ROW = re.compile(r"""\b(?:new|old)\s*\.\s*["`\[]?(?:rowid|_rowid_|oid)\b""", re.I)
_FULL_TEXT = re.compile(r"""\busing\s*['"`\[]?fts""", re.I)


def ordinary_tables(db: Any) -> list[str]:
    """The tables that are neither virtual, nor a virtual one's storage, nor SQLite's own."""
    query = """SELECT name FROM pragma_table_list
               WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'"""
    return [name for (name,) in db.execute(query)]


def describe(db: Any, name: str) -> Table | None:
    query = """SELECT name, wr FROM pragma_table_list(?)
               WHERE schema = 'main' AND type IN ('table', 'shadow')"""
    if not (found := db.execute(query, (name,)).fetchall()):
        return None
    name, is_without_rowid = found[0]
    query = "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?)"
    columns = db.execute(query, (name,)).fetchall()
    primary_key = tuple(row[0] for row in sorted(columns, key=lambda row: row[2]) if row[2])
    taken = {column.lower() for column, *_ in columns}
    rowids = [each for each in _ROWID_NAMES if each not in taken and not is_without_rowid]
    types = {column: declared for column, declared, _, is_generated in columns if not is_generated}
    table = Table(name, types, [], [], primary_key, None, next(iter(rowids), None))

    query = 'SELECT name, "unique", origin FROM pragma_index_list(?) WHERE NOT partial'
    indexes = db.execute(query, (name,)).fetchall()
    for index, is_unique, _ in indexes:
        query = "SELECT coalesce(name, '') FROM pragma_index_info(?) ORDER BY seqno"
        table.indexes.append(tuple(column for (column,) in db.execute(query, (index,))))
        if is_unique:
            table.unique.append(table.indexes[-1])
    if primary_key and all(origin != "pk" for *_, origin in indexes):  # Then it is the rowid.
        table.counter = primary_key[0]
        table.locator = quoted(table.counter)
        table.indexes.append(primary_key)
        table.unique.append(primary_key)
    return table


def list_links(db: Any) -> list[Link]:
    """The foreign keys, with names spelt as their own tables spell them."""
    links = []
    for child in ordinary_tables(db):
        query = """SELECT id, "table", "from", "to", on_delete FROM pragma_foreign_key_list(?)
                   ORDER BY id, seq"""
        keys: dict[int, list[Any]] = {}
        for number, *pair in db.execute(query, (child,)).fetchall():
            keys.setdefault(number, []).append(pair)
        for pairs in keys.values():
            parents, columns, targets, actions = zip(*pairs, strict=True)
            if parent := describe(db, parents[0]):
                spelt = {name.lower(): name for name in parent.types}
                named = tuple(spelt.get(name.lower(), name) for name in targets if name)
                is_optional = actions[0] == "SET NULL"
                links.append(
                    Link(child, columns, parent.name, named or parent.primary_key, is_optional)
                )
    return [link for link in links if len(link.keys) == len(link.columns)]


def unsynced_text_index(db: Any, table: str) -> str | None:
    """A full-text index that takes its text from the table, and that only its program updates."""
    query = "SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
    for index, content in external_contents(db).items():
        if content == table.lower():
            triggers = [sql.lower() for (sql,) in db.execute(query, (table,))]
            on_delete = [sql for sql in triggers if re.search(r"\bdelete\s+on\b", sql)]
            if not any(index.lower() in sql for sql in on_delete):
                return index
    return None


def foreign_collation(db: Any) -> str | None:
    """A collation by which an index is ordered, and that is not built into SQLite."""
    query = """SELECT min(coll) FROM sqlite_schema AS each, pragma_index_xinfo(each.name)
               WHERE each.rootpage > 0 AND upper(coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')"""
    collation: str | None = db.execute(query).get
    return collation


def what_needs_rowids(db: Any, described: Collection[str]) -> str | None:
    """What might depend on the row numbers that VACUUM is free to change, if anything.

    Args:
        described: The tables that profiles describe. Their tools keep no such numbers.
    """
    tables = filter(None, (describe(db, name) for name in ordinary_tables(db)))
    numbered = {table.name.lower(): table for table in tables if table.locator in _ROWID_NAMES}
    if not numbered:
        return None
    if depends_on_implicit_rowids(db):
        return "a full-text index"
    query = "SELECT type, name, tbl_name, rootpage, sql FROM sqlite_schema WHERE sql IS NOT NULL"
    for kind, name, owner, page, sql in db.execute(query).fetchall():
        if kind == "trigger" and owner.lower() in numbered and _ROWID_OF_ROW.search(sql):
            return f"trigger {name}"
        if kind == "table" and not page and not _FULL_TEXT.search(sql):
            return f"virtual table {name}"
    for table in numbered.values():
        if not table.unique and table.name not in described:
            # Rows that are numbered from 1 without a gap would keep their numbers.
            gaps = f"min({table.locator}) <> 1 OR max({table.locator}) <> count(*)"
            if db.execute(f"SELECT {gaps} FROM {quoted(table.name)}").get:
                return f"table {table.name}, which has no other key,"
    return None

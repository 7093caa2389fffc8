"""The tables in which SQLite's FTS3, FTS4 and FTS5 keep a full-text index."""

import re
from collections.abc import Collection

import apsw

from agentfootprint.sources.records import Batch

COPY_OF_TEXT = "_content"
_SUFFIXES = ("_data", "_idx", "_segments", "_segdir", "_docsize", "_stat", "_config", COPY_OF_TEXT)
_TELLING_PAIRS = {"_idx": "_data", "_segdir": "_segments"}
_COLUMN_OF_TERMS = {"_data": "block", "_idx": "term", "_segments": "block", "_segdir": "root"}
_QUOTE = r"""['"`\[]?"""
_CONTENT = re.compile(
    rf"""using\s*{_QUOTE}fts[45].*\bcontent\s*=\s*{_QUOTE}([^'"`\],)]*)""", re.I | re.S
)
_CONTENT_ROWID = re.compile(rf"\bcontent_rowid\s*=\s*{_QUOTE}(\w+)", re.I)


def full_text_indexes(tables: Collection[str]) -> dict[str, list[str]]:
    """The tables of each full-text index among a database's tables, by the index's name."""
    names = [
        table.removesuffix(one)
        for table in tables
        for one, other in _TELLING_PAIRS.items()
        if table.endswith(one) and table.removesuffix(one) + other in tables
    ]
    return {name: [name + end for end in _SUFFIXES if name + end in tables] for name in names}


def holds_index_terms(rows: Batch) -> bool:
    """Whether these rows are the packed terms of a full-text index."""
    return any(
        rows.table.endswith(suffix) and column in rows.values[0]
        for suffix, column in _COLUMN_OF_TERMS.items()
    )


def external_contents(db: apsw.Connection) -> dict[str, str]:
    """Each full-text index that keeps no text, with the table that does, in lower case."""
    query = "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND rootpage = 0"
    found = ((name, _CONTENT.search(str(sql))) for name, sql in db.execute(query).fetchall())
    return {str(name): content[1].strip().lower() for name, content in found if content}


def depends_on_implicit_rowids(db: apsw.Connection) -> bool:
    """Whether a full-text index finds its text by row numbers that VACUUM is free to change."""
    query = "SELECT name, rootpage, sql FROM sqlite_schema WHERE type = 'table'"
    schema = [(str(name), page, str(sql)) for name, page, sql in db.execute(query).fetchall()]
    tables = {name.lower(): name for name, page, _ in schema if page}
    own = {table for group in full_text_indexes(tables).values() for table in group}
    for _, page, sql in schema:
        if not page and (content := _CONTENT.search(sql)):
            name, key = content[1].strip().lower(), _CONTENT_ROWID.search(sql)
            if name in tables and key and key[1].lower() not in ("rowid", "_rowid_", "oid"):
                continue  # It names a column, whose values stay.
            # With no content, or with a view for it, the numbers may be those of any table.
            suspects = [name] if name in tables else tables.keys() - own
            if any(_has_implicit_rowids(db, tables[each]) for each in suspects):
                return True
    return False


def _has_implicit_rowids(db: apsw.Connection, table: str) -> bool:
    """False for a table with an INTEGER PRIMARY KEY, and for one WITHOUT ROWID."""
    query = """SELECT EXISTS (SELECT 1 FROM pragma_index_info(:table))
               OR EXISTS (SELECT 1 FROM pragma_table_info(:table) WHERE pk)
                  AND NOT EXISTS (SELECT 1 FROM pragma_index_list(:table) WHERE origin = 'pk')"""
    return not table.startswith("sqlite_") and not db.execute(query, {"table": table}).get

"""The sessions' parts that lie in a database, SQLite or PostgreSQL."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from agentfootprint.frameworks.session_rules import Rows, SessionRules
from agentfootprint.frameworks.sessions.collector import Collector
from agentfootprint.frameworks.sessions.parts import RowsPart, Session
from agentfootprint.frameworks.sessions.understood import fits
from agentfootprint.sources.sql import Row, Sql, quoted


def rules_for(rules: SessionRules, database: Path | str) -> list[Rows]:
    """The rules that may apply to a SQLite file, or to a server's schema, going by its name."""
    return [
        rule
        for rule in rules.rows
        if rule.database is None
        or (isinstance(database, Path) and fnmatch(database.name, rule.database))
    ]


def collect_rows(collector: Collector, sql: Sql, database: Path | str) -> Iterator[str]:
    """Add a database's rows to their sessions, and give the tables that the rules do not fit.

    Those are tables of a database that is known by its name, with other columns than expected.
    """
    unread = sql.tables()
    rules = [rule for rule in rules_for(collector.rules, database) if rule.table in unread]
    for rule in rules:
        if rule.table in unread and fits(rule, sql):
            unread.remove(rule.table)
            collector.databases.add(database)
            _collect_table(collector, sql, database, rule)
    yield from sorted({rule.table for rule in rules if rule.database} & unread)


def condition(rule: Rows) -> str:
    """The WHERE clause for one session's rows in the rule's table. It takes a part's `key`."""
    is_session = " AND ".join(f"{quoted(column)} = ?" for column in rule.session.split())
    if (via := rule.via) is None:
        return is_session
    keys = f"SELECT {quoted(via.key)} FROM {quoted(via.table)} WHERE {is_session}"
    return f"{quoted(via.column)} IN ({keys})"


def row_size(sql: Sql, columns: Iterable[str], table: str) -> str:
    """The expression for the size of a row's cells. `table` is as the query names it."""
    sizes = (f"{sql.size_function}({table}.{quoted(name)})" for name in sorted(columns))
    return " + ".join(f"coalesce({size}, 0)" for size in sizes)


def _collect_table(collector: Collector, sql: Sql, database: Path | str, rule: Rows) -> None:
    """Read a table in one pass, or have a server sum it up.

    In SQLite, grouping could need a sort, and so room on the disk.
    """
    sql.hold([rule.table, *([rule.via.table] if rule.via else [])])
    columns = sql.columns(rule.table)
    summary = rule.postgres_facts if sql.is_postgres else None
    read = [] if summary else sorted(columns & _columns_of_fields(rule))
    width = len(rule.session.split())
    found: dict[Row, tuple[Session, RowsPart]] = {}
    for row in sql.stream(_query(sql, rule, columns, read)):
        key = row[:width]
        if key not in found:
            if None in key or key == ("",):
                continue
            session = collector.session("/".join(map(_key_text, key)), str(database))
            found[key] = session, RowsPart(database, rule, key)
            session.parts.append(found[key][1])
        session, part = found[key]
        part.count += row[width]
        part.bytes += row[width + 1]
        if read:
            collector.learn(session, rule, dict(zip(read, row[width + 2 :], strict=True)))
    names = [*rule.session.split(), *rule.columns.split()]
    for row in sql.stream(summary) if summary else ():
        if row[:width] in found:
            collector.learn(found[row[:width]][0], rule, dict(zip(names, row, strict=True)))


def _key_text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _columns_of_fields(rule: Rows) -> set[str]:
    """The columns that the rule's fields read. The others, which may be huge, are only sized."""
    fields = (rule.time, rule.needs, rule.part_of, *rule.metadata.values())
    named = {field.partition(".")[0] for field in fields if isinstance(field, str)}
    if any(map(callable, fields)):
        named.update(rule.columns.split(), rule.session.split())
    return named


def _query(sql: Sql, rule: Rows, columns: set[str], read: list[str]) -> str:
    """Selects the session columns, a number of rows, their size, and the columns in `read`."""
    tables, keyed = f"{quoted(rule.table)} AS own", "own"
    if via := rule.via:
        link = f"own.{quoted(via.column)} = joined.{quoted(via.key)}"
        tables, keyed = f"{tables} JOIN {quoted(via.table)} AS joined ON {link}", "joined"
    key = ", ".join(f"{keyed}.{quoted(name)}" for name in rule.session.split())
    size = row_size(sql, columns, "own")
    if sql.is_postgres and not read:
        return f"SELECT {key}, count(*), sum({size})::bigint FROM {tables} GROUP BY {key}"
    selected = [key, "1", size, *(f"own.{quoted(name)}" for name in read)]
    return f"SELECT {', '.join(selected)} FROM {tables}"

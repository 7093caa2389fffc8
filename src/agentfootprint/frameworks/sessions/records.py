"""The sessions' parts on a server that `Sql` does not speak to. Each record is told by its fields.

Applications name such a server's tables as they like, and one table may hold records of any shape.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from agentfootprint.frameworks.fields import Record
from agentfootprint.frameworks.session_rules import Rows
from agentfootprint.frameworks.sessions.collector import Collector, as_id
from agentfootprint.frameworks.sessions.parts import RowsPart, Session
from agentfootprint.sources.servers.outlines import RecordOutline, outlines_of
from agentfootprint.sources.servers.server import ServerTable, ServerView
from agentfootprint.sources.sql import Row


def rules_of_table(rules: Iterable[Rows], table: str) -> list[Rows]:
    return [rule for rule in rules if fnmatchcase(table, rule.table)]


def fields_of(rules: Iterable[Rows]) -> set[str]:
    """The fields that tell whether a record fits one of the rules, and whose it is."""
    return {name for rule in rules for name in f"{rule.session} {rule.columns}".split()}


def key_in(rule: Rows, record: Record) -> Row:
    """The key of a record's session. It is empty if the record's fields hold no id."""
    key = tuple(record[name] for name in rule.session.split())
    return key if all(map(as_id, key)) else ()


class RuleMatcher:
    """Finds the first of some rules whose fields a record has."""

    def __init__(self, rules: Iterable[Rows]) -> None:
        self._rules = [(rule, fields_of([rule])) for rule in rules]

    def __call__(self, record: Record) -> Rows | None:
        names = record.keys()
        return next((rule for rule, needed in self._rules if names >= needed), None)


def collect_records(
    collectors: Sequence[Collector], view: ServerView[Any], table: ServerTable, database: str
) -> None:
    """Add a table's records to their sessions, in one pass for all tools."""
    for collector in collectors:
        if collector.rules.records and table.name in collector.rules.records.usual_tables:
            collector.databases.add(database)
    takers = [
        _Taker(collector, rules, table.name, database)
        for collector in collectors
        if collector.rules.records
        and (rules := rules_of_table(collector.rules.records.rows, table.name))
    ]
    if takers:
        fields = fields_of(rule for taker in takers for rule in taker.rules)
        for outline in outlines_of(view, table, fields):
            for taker in takers:
                taker.take(outline)


class _Taker:
    """Takes one tool's records of one table."""

    def __init__(self, collector: Collector, rules: list[Rows], table: str, database: str) -> None:
        self._collector, self._database = collector, database
        self.rules = [replace(rule, table=table) for rule in rules]
        self._rule_of = RuleMatcher(self.rules)
        self._found: dict[tuple[str, Row], tuple[Session, RowsPart]] = {}

    def take(self, outline: RecordOutline) -> None:
        if (rule := self._rule_of(outline.fields)) is None:
            return
        if not (key := key_in(rule, outline.fields)):
            return
        if (rule.columns, key) not in self._found:
            session = self._collector.session(
                "/".join(filter(None, map(as_id, key))), self._database
            )
            session.parts.append(part := RowsPart(self._database, rule, key))
            self._found[rule.columns, key] = session, part
            self._collector.databases.add(self._database)
        session, part = self._found[rule.columns, key]
        part.count += 1
        part.bytes += outline.size
        self._collector.learn(session, rule, outline.fields)


def spare_namesakes(sessions: Iterable[Session], database: str) -> None:
    """Keep a session that has records of one kind in two tables: it may be two applications'."""
    for session in sessions:
        parts = [p for p in session.parts if isinstance(p, RowsPart) and p.database == database]
        kinds = Counter(part.rule.columns for part in parts)
        if tables := sorted({part.rule.table for part in parts if kinds[part.rule.columns] > 1}):
            session.kept_because = (
                f"its id is used in each of {', '.join(tables)}, so it may be several sessions"
            )

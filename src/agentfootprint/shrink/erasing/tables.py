"""Rows that are no part of a session, and go with it: LangGraph's store, and tools' memories."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import TraceRows
from agentfootprint.frameworks.sessions.catalog import is_sqlite
from agentfootprint.frameworks.sessions.files import walk
from agentfootprint.frameworks.sessions.understood import fits
from agentfootprint.shrink.erasing.erasure import Chosen
from agentfootprint.shrink.erasing.samples import samples_of
from agentfootprint.shrink.holders.rows.database import Database
from agentfootprint.shrink.holders.rows.sqlite_database import SqliteDatabase
from agentfootprint.shrink.store import Store
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.sql import quoted

_SAMPLED_ROWS = 20


class TraceTables:
    """The tables of one database in which sessions leave traces."""

    def __init__(self, database: Database, name: str, rules: list[TraceRows]) -> None:
        self.database, self.name, self._rules = database, name, rules
        self.namespaces: set[str] = set()
        """Those that `count` or `delete` last found."""

    @property
    def has_namespaces(self) -> bool:
        return any(rule.separator for rule in self._rules)

    def count(self, chosen: Chosen) -> Counter[str]:
        """The rows that go, by table."""
        with closing(self.database), self.database.reading():
            counts = {
                table: self.database.execute(f"SELECT count(*) FROM {quoted(table)} WHERE {goes}")
                for table, goes in self._conditions(chosen)
            }
        return Counter({table: rows[0][0] for table, rows in counts.items()})

    def samples(self, chosen: Chosen) -> list[str]:
        """Stretches of the values that go, which no row that stays has."""
        samples: list[str] = []
        with closing(self.database), self.database.reading() as sql, suppress(UnicodeDecodeError):
            conditions = dict(self._conditions(chosen))
            for rule in self._rules:
                if rule.content and (goes := conditions.get(rule.table)):
                    texts = f"SELECT CAST({quoted(rule.content)} AS text) FROM {quoted(rule.table)}"
                    going = self.database.execute(f"{texts} WHERE {goes} LIMIT {_SAMPLED_ROWS}")
                    own = samples_of(text or "" for (text,) in going)
                    for (text,) in sql.stream(f"{texts} WHERE NOT ({goes})"):
                        own = [each for each in own if each not in (text or "")]
                    samples += own
        return samples

    def delete(self, chosen: Chosen) -> Counter[str]:
        with closing(self.database), self.database.writing([rule.table for rule in self._rules]):
            return self.database.delete(self._conditions(chosen))

    def _conditions(self, chosen: Chosen) -> list[tuple[str, str]]:
        conditions = []
        self.namespaces = set()
        for rule in self._rules:
            query = f"SELECT DISTINCT {quoted(rule.session)} FROM {quoted(rule.table)}"
            present = [key for (key,) in self.database.execute(query) if isinstance(key, str)]
            if rule.separator:
                keys = [key for key in present if is_named(key, rule.separator, chosen.namespaces)]
                self.namespaces.update(keys)
            else:
                keys = [key for key in present if key in chosen.ids]
            if keys:
                table, rows = self.database.table(rule.table), [(key,) for key in keys]
                conditions.append((rule.table, self.database.among(table, [rule.session], rows)))
        return conditions


def is_named(namespace: str, separator: str, names: Collection[str]) -> bool:
    """Whether one of `names` is a whole component of the namespace, or a run of whole ones."""
    parts = namespace.split(separator)
    return any(
        separator.join(parts[start:stop]) in names
        for stop in range(1, len(parts) + 1)
        for start in range(stop)
    )


def trace_tables(store: Store) -> Iterator[TraceTables]:
    """One that cannot be read is passed over here, and named by the search afterwards."""
    described = filter(None, (profile.sessions for profile in profiles().values()))
    rules = [rule for each in described for rule in each.traces.rows]
    for database, name in _databases(store):
        own = []
        with suppress(FootprintError), closing(database), database.reading() as sql:
            tables = sql.tables()
            own = [
                rule
                for rule in rules
                if rule.table in tables and Path(name).match(rule.database or "*")
                if fits(rule, sql)
            ]
        if own:
            yield TraceTables(database, name, own)


def _databases(store: Store) -> Iterator[tuple[Database, str]]:
    for path in walk(store.paths, lambda _: None):
        with suppress(OSError):
            if is_sqlite(path) and store.holds(path.resolve()):
                yield SqliteDatabase(path), str(path)
    if store.address and (server := server_at(store.address.reveal())):
        from agentfootprint.shrink.holders.rows.postgres_database import PostgresDatabase
        from agentfootprint.sources.servers.postgres.address import parse_address

        with server.connect() as view:
            schemas = [schema for schema, _ in view.each_schema()]
        address = parse_address(store.address.reveal())
        yield from ((PostgresDatabase(address, each), f"{store}#{each}") for each in schemas)

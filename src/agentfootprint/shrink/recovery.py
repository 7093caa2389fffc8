"""Finishing off a SQLite transaction whose process was killed.

Without a write-ahead log, such a kill leaves a journal, and nobody can read the database until a
connection that may write has rolled that back. The tool's own next start would do the same.
"""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import apsw

from agentfootprint.core.operands import StrPath, one_or_many
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.sessions.files import walk
from agentfootprint.frameworks.sessions.rows import rules_for
from agentfootprint.shrink.store import Store
from agentfootprint.sources.sql import Sql, file_uri
from agentfootprint.sources.sqlite.connect import open_unlocked

_JOURNAL = "-journal"


def open_store(
    store: StrPath | Iterable[StrPath], recover: bool, *, of_any_tool: bool = False
) -> Store:
    """The store at some paths or an address. With `recover`, its databases are recovered first."""
    found = Store(*one_or_many(store))
    if recover:
        recover_databases(found, of_any_tool=of_any_tool)
    return found


def recover_databases(store: Store, *, of_any_tool: bool = False) -> None:
    """What fails here is reported afterwards, when the databases are read."""
    for path in walk(store.paths, lambda _: None):
        with suppress(apsw.Error, OSError):
            if Path(f"{path}{_JOURNAL}").exists() and (of_any_tool or _may_hold_sessions(path)):
                flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
                with closing(apsw.Connection(file_uri(path), flags)) as db:
                    db.pragma("schema_version")  # SQLite leaves a live writer's journal alone.


def _may_hold_sessions(path: Path) -> bool:
    described = filter(None, (profile.sessions for profile in profiles().values()))
    tables = {rule.table for rules in described for rule in rules_for(rules, path)}
    try:
        with closing(open_unlocked(path)) as db:
            return not tables.isdisjoint(Sql(db).tables())
    except apsw.CorruptError:  # A VACUUM that was cut short has rewritten a part of the schema.
        return True

"""Which rules apply to a database, and whether its schema lets them do no more than they say."""

import time
from collections.abc import Iterator
from fnmatch import fnmatch

from agentfootprint.frameworks.slim_rules import (
    CannotSlimError,
    DeleteRows,
    RowRule,
    UnknownFormatError,
)
from agentfootprint.shrink.holders.rows.database import Database
from agentfootprint.shrink.slimming.change import Survey
from agentfootprint.sources.sql import Sql


def rules_for(survey: Survey, sql: Sql, file_name: str | None) -> Iterator[RowRule]:
    """The rules that know a SQLite file or, with no name, a server's schema."""
    tables = sql.tables()
    for rule in survey.rules:
        if not (isinstance(rule, RowRule) and rule.table in tables):
            continue
        if rule.database is None:
            is_known = set(rule.columns.split()) <= sql.columns(rule.table)
        else:
            is_known = file_name is not None and fnmatch(file_name, rule.database)
        if is_known:
            survey.recognised = True
            yield rule


def check_fit(rule: RowRule, database: Database) -> None:
    """Raise CannotSlimError unless the rule can be applied. Call it within a transaction."""
    if missing := set(rule.columns.split()) - database.sql.columns(rule.table):
        raise UnknownFormatError(f"its table {rule.table} has no column {min(missing)}")
    rule.require(database.sql)
    key = set(rule.key.split())
    if not any(set(unique) <= key for unique in (*database.table(rule.table).unique, ["rowid"])):
        raise UnknownFormatError(f"its table {rule.table} has no unique index on {rule.key}")
    for link in database.links():
        if link.parent == rule.table and isinstance(rule, DeleteRows):
            raise CannotSlimError(f"its table {link.child} refers to the rows of {rule.table}")


def quiet_since(survey: Survey) -> float:
    """The time after which a write means that a session is not quiet."""
    return time.time() - survey.quiet_for.total_seconds()


def note_left(survey: Survey, name: str, why: object) -> None:
    """Say why a rule leaves a database, unless another rule has said the same."""
    if (left := (name, str(why).rstrip("."))) not in survey.left:
        survey.left.append(left)

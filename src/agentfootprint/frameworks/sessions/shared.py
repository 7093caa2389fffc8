"""Rows that several sessions may use, such as content that is stored once."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from agentfootprint.frameworks.session_rules import SharedRows
from agentfootprint.frameworks.sessions.collector import Collector
from agentfootprint.frameworks.sessions.parts import RowsPart
from agentfootprint.frameworks.sessions.understood import fits
from agentfootprint.sources.sql import Sql, quoted


class UsedRow(NamedTuple):
    """A shared row's key and size, and the sessions that use it."""

    key: Any
    bytes: int
    users: list[Any]


def collect_shared(collector: Collector, sql: Sql, database: Path | str) -> None:
    """Give each session a part for the shared rows that it uses.

    A row's bytes are divided equally among its users, so that the sessions add up to the store.
    """
    for rule in collector.rules.shared:
        if not fits(rule, sql):
            continue
        sql.hold([rule.table])
        counts = Counter[Any]()
        sizes: dict[Any, float] = {}
        for row in used_rows(sql, rule):
            counts.update(row.users)
            for user in row.users:
                sizes[user] = sizes.get(user, 0) + row.bytes / len(row.users)
        for user, count in counts.items():
            if user not in (None, ""):
                part = RowsPart(database, rule, (user,), count, round(sizes[user]))
                collector.session(str(user), str(database)).parts.append(part)


def used_rows(sql: Sql, rule: SharedRows) -> Iterator[UsedRow]:
    """Each row of the table that any session uses."""
    columns = sorted(sql.columns(rule.table))
    size = " + ".join(f"coalesce({sql.size_function}(own.{quoted(name)}), 0)" for name in columns)
    query = f"""SELECT uses.used, {size}, uses.session
                FROM ({rule.uses.format(chosen="TRUE")}) AS uses
                JOIN {quoted(rule.table)} AS own ON own.{quoted(rule.key)} = uses.used
                ORDER BY 1"""
    for (key, size), uses in groupby(sql.stream(query), itemgetter(0, 1)):
        yield UsedRow(key, size, [user for _, _, user in uses])


def keys_used(sql: Sql, rule: SharedRows, session: object) -> list[Any]:
    """The keys of the table's rows that one session uses, in order."""
    uses = rule.uses.format(chosen=f"{quoted(rule.session)} = ?")
    query = f"SELECT used FROM ({uses}) AS uses WHERE used IS NOT NULL"
    return sorted(key for (key,) in sql.rows(query, *[session] * rule.uses.count("{chosen}")))

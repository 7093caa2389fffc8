"""Whose a shared row is: the one session's that uses it, or else it is shown as shared."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import apsw
import numpy as np
from xxhash import xxh3_64_intdigest

from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import SharedRows
from agentfootprint.frameworks.sessions.understood import fits
from agentfootprint.measure.engine import labels
from agentfootprint.measure.footprint import NO_LABEL, SHARED
from agentfootprint.sources.sql import Row, Sql, in_batches, quoted

Owners = Callable[[Sequence[Any]], list[str]]
"""Gives the session of each of some rows of one table: `NO_LABEL` for a row that none uses."""


def claimed_tables(sql: Sql) -> Iterator[SharedRows]:
    """The rules for the database's shared tables whose rows' users another table lists."""
    for profile in profiles().values():
        for rule in profile.sessions.shared if profile.sessions else ():
            if (
                rule.claims
                and fits(rule, sql)
                and {rule.key, rule.session} <= sql.columns(rule.claims)
            ):
                yield rule


def asking(sql: Sql, rule: SharedRows) -> Owners:
    """Owners that are looked up in SQLite as needed, so a slice of a table costs only its part."""
    query = _users(rule, f"{quoted(rule.key)} IN ?")

    def owners(rows: Sequence[Any]) -> list[str]:
        keys = [row[rule.key] for row in rows]
        found: dict[Any, str] = {}
        for some in in_batches(keys):
            # Damage to the claims must not end the scan, which reports it when it reads them.
            with suppress(apsw.Error, UnicodeDecodeError):
                found.update(_labelled(sql.rows(query, some)))
        return [found.get(key, NO_LABEL) for key in keys]

    return owners


def loaded(sql: Sql, rule: SharedRows) -> Owners:
    """Owners that are read beforehand, for a connection that is busy while it streams the rows.

    Each row is remembered as a hash of its key and the number of its session.
    """
    sql.hold([str(rule.claims)])
    sessions = {NO_LABEL: 0}
    # The last possible hash ends every search within the array.
    hashes, numbers = array("Q", [2**64 - 1]), array("I", [0])
    for key, session in _labelled(sql.stream(_users(rule, "TRUE"))):
        hashes.append(_hash(key))
        numbers.append(sessions.setdefault(session, len(sessions)))
    names, order = list(sessions), np.argsort(hashes)
    known, session_at = np.asarray(hashes)[order], np.asarray(numbers)[order]

    def owners(rows: Sequence[Any]) -> list[str]:
        wanted = np.array([_hash(row[rule.key]) for row in rows], np.uint64)
        places = np.searchsorted(known, wanted)
        return [names[at] for at in np.where(known[places] == wanted, session_at[places], 0)]

    return owners


def _users(rule: SharedRows, condition: str) -> str:
    """A query for the key of each row, one of its users, and how many it has."""
    return f"""SELECT {quoted(rule.key)}, min({quoted(rule.session)}), count(*)
               FROM {quoted(str(rule.claims))} WHERE {condition} GROUP BY 1"""


def _labelled(users: Iterable[Row]) -> Iterator[tuple[Any, str]]:
    for key, session, count in users:
        yield key, labels.label_of(session, NO_LABEL) if count == 1 else SHARED


def _hash(key: object) -> int:
    return xxh3_64_intdigest(key if isinstance(key, bytes) else str(key).encode())

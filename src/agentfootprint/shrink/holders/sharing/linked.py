"""Shared rows that are kept for as long as another row refers to them."""

from collections.abc import Sequence
from typing import Any

from agentfootprint.frameworks.session_rules import SharedRows
from agentfootprint.shrink.holders.sharing.holder import SharingHolder, shared_rules
from agentfootprint.shrink.removal import Share
from agentfootprint.sources.sql import Sql, in_batches, quoted


class LinkedRowsHolder(SharingHolder):
    """For SQLite, whose write lock keeps a writer from referring to a row as it goes."""

    def _delete(self, shares: Sequence[Share]) -> None:
        rules = shared_rules(shares[0].session.tool) if shares else ()
        # Only the sessions' own rows lead to the shared ones, so those are found first.
        used = [{key for share in shares for key in self._keys_used(share, rule)} for rule in rules]
        super()._delete(shares)
        for rule, keys in zip(rules, used, strict=True):
            query = f"DELETE FROM {quoted(rule.table)} WHERE {quoted(rule.key)} IN ?"
            for batch in in_batches(_unreferenced(self.database.sql, rule, keys)):
                self.database.sql.run(query, batch)


def _unreferenced(sql: Sql, rule: SharedRows, keys: set[Any]) -> list[Any]:
    """Those of some rows to which no other row leads, directly or through others of them."""
    wanted: list[Any] = []
    leads_to: dict[Any, list[Any]] = {}
    for table, column in rule.referrers:
        referrer = quoted(rule.key) if table == rule.table else "NULL"
        query = f"""SELECT DISTINCT {referrer}, {quoted(column)} FROM {quoted(table)}
                    WHERE {quoted(column)} IN ?"""
        for batch in in_batches(list(keys)):
            for source, target in sql.rows(query, batch):
                (leads_to.setdefault(source, []) if source in keys else wanted).append(target)
    for key in wanted:  # It grows by what these lead to.
        wanted += leads_to.pop(key, ())
    return list(keys.difference(wanted))

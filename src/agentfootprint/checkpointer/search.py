"""Which checkpoints a call to `list` asks for."""

import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.sql import Sql


def find_keys(
    sql: Sql,
    columns: Mapping[str, str],
    wanted: Mapping[str, Any] | None,
    before: str | None,
    limit: int | None,
    table: str = "compact_checkpoints",
) -> list[CheckpointKey]:
    """The keys of the checkpoints that match, newest first.

    `columns` are values that key columns must have, `wanted` is what the metadata must hold, and
    `before` is an id that the checkpoints must be older than. `table` may be any that has the
    key columns and the metadata.
    """
    conditions = {f"{column} = ?": value for column, value in columns.items()}
    if before is not None:
        conditions["checkpoint_id < ?"] = before
    limit = None if limit is None or limit < 0 else int(limit)
    where = " AND ".join(conditions) or "TRUE"
    # Metadata is filtered here and not in SQL, so with a filter the limit must be applied here too.
    metadata_column = ", metadata" if wanted else ""
    sql_limit = "" if wanted or limit is None else f"LIMIT {limit}"
    query = f"""SELECT thread_id, checkpoint_ns, checkpoint_id{metadata_column}
                FROM {table} WHERE {where} ORDER BY checkpoint_id DESC {sql_limit}"""
    rows = sql.run(query, *conditions.values())
    if wanted:
        as_json = json.loads(json.dumps(wanted, default=str))
        rows = (row for row in rows if _matches(json.loads(row[3] or b"{}"), as_json, sql))
    return [CheckpointKey(*row[:3]) for row in islice(rows, limit)]


def newest(keys: list[CheckpointKey], limit: int | None) -> list[CheckpointKey]:
    """Keys that were found in several tables, ordered and limited as those of one are."""
    ordered = sorted(keys, key=lambda key: key.checkpoint_id, reverse=True)
    return ordered if limit is None or limit < 0 else ordered[: int(limit)]


def _matches(metadata: dict[str, Any], wanted: dict[str, Any], sql: Sql) -> bool:
    """Whether metadata passes a filter, as the stock saver on the same database decides it."""
    if sql.is_postgres:
        return _contains(metadata, wanted)
    return all(_at_path(metadata, path) == value for path, value in wanted.items())


def _at_path(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _contains(stored: Any, wanted: Any) -> bool:
    """Whether one JSON value contains another, as PostgreSQL's `@>` decides it."""
    match wanted, stored:
        case dict(), dict():
            return all(key in stored and _contains(stored[key], wanted[key]) for key in wanted)
        case list(), list():
            return all(any(_contains(member, item) for member in stored) for item in wanted)
    # In Python True equals 1, but in JSON it does not.
    return bool(stored == wanted) and isinstance(stored, bool) == isinstance(wanted, bool)

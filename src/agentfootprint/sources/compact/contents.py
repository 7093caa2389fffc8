"""A compact store in the two forms that the rest of the product reads.

A scan measures what each row really holds. A history needs whole checkpoints, and gets them as the
rows of LangGraph's own SQLite saver.
"""

import re
import sys
from collections.abc import Iterator
from typing import Any

from agentfootprint.core.errors import DamageError, FootprintError
from agentfootprint.sources.compact.assembler import Assembler
from agentfootprint.sources.compact.codec import PLAIN, Codec
from agentfootprint.sources.compact.reader import CompactReader
from agentfootprint.sources.compact.records import CheckpointKey
from agentfootprint.sources.compact.rows import TABLES
from agentfootprint.sources.compact.unlocking import NoKeyError, key_check_of, unlock
from agentfootprint.sources.records import Batch, Gap, Limits, batch_rows
from agentfootprint.sources.row_times import BORROWED_TIME
from agentfootprint.sources.sql import Sql

# A body that expands further is left packed, for the scan to unpack within its own limits.
_MOST_EXPANSION = 1000
_NOT_CONTENT = ("digest", "refs", "seal", BORROWED_TIME)
_TEXT_RUN = re.compile(rb"(?:[\t\n\r -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){4,}")
_CHECKPOINT_COLUMNS = (
    *CheckpointKey._fields,
    "parent_checkpoint_id",
    "type",
    "checkpoint",
    "metadata",
)
_WRITE_COLUMNS = (*CheckpointKey._fields, "task_id", "task_path", "idx", "channel", "type", "value")


def stored_content(row: dict[str, Any], codec: Codec = PLAIN) -> dict[str, Any]:
    """What one row adds to the store, without the hashes that tie it to others.

    A body that `codec` cannot open is left as it is stored.
    """
    content = {column: cell for column, cell in row.items() if column not in _NOT_CONTENT}
    body = row.get("body")
    if not isinstance(body, bytes):
        return content
    try:
        literals = codec.unpack(body, row.get("refs", b""), _MOST_EXPANSION * len(body))
    except DamageError:
        return content
    if len(literals) > 1:
        # The stretches between references cannot be decoded by themselves, so take their text.
        texts = _TEXT_RUN.findall(b"\0".join(literals))
        literals = [b"\n".join(texts)]
    return content | {"body": tuple(literals)}


def as_stock_rows(sql: Sql, limits: Limits, most: int | None) -> Iterator[Batch | Gap]:
    """The rows that LangGraph's SQLite saver would have kept: `most` of each table, or all."""
    try:
        sql.hold(TABLES)
        key_check = key_check_of(sql)
    except FootprintError as error:
        yield Gap("unreadable", str(error).rstrip("."), 0)
        return
    yield from unlocked_rows(sql, key_check, limits, most)


def unlocked_rows(
    sql: Sql, key_check: str | None, limits: Limits, most: int | None
) -> Iterator[Batch | Gap]:
    """`as_stock_rows`, for tables whose key is known by `key_check`.

    Without that key the rows have no values, and a gap says so.
    """
    try:
        codec = unlock(key_check)
    except NoKeyError as error:
        if size := _stored_bytes(sql):
            yield Gap("encrypted", str(error), size, "checkpoints")
        yield from _rows_without_values(sql, limits, most)
    else:
        yield from _whole_rows(sql, codec, limits, most)


def _rows_without_values(sql: Sql, limits: Limits, most: int | None) -> Iterator[Batch | Gap]:
    """What a key does not hide: names, ids and metadata."""
    limit = f"LIMIT {most}" if most else ""
    for table, columns in ("checkpoints", _CHECKPOINT_COLUMNS), ("writes", _WRITE_COLUMNS):
        cells = ("NULL" if name in ("checkpoint", "value") else name for name in columns)
        query = f"SELECT {', '.join(cells)} FROM compact_{table} ORDER BY 1, 2, 3 {limit}"
        yield from batch_rows(table, columns, sql.stream(query), limits)


def _whole_rows(sql: Sql, codec: Codec, limits: Limits, most: int | None) -> Iterator[Batch | Gap]:
    reader = CompactReader(sql, Assembler(codec))
    gaps: list[Gap] = []
    # A few shared pieces can stand for terabytes, so both tables draw on one allowance.
    room = limits.expansion(_stored_bytes(sql))

    def checkpoint(key: CheckpointKey) -> Iterator[tuple[object, ...]]:
        if row := reader.find(key):
            _, parent_id, metadata, value = reader.checkpoint(row)
            yield (*key, parent_id, *value, metadata)

    def writes(key: CheckpointKey) -> Iterator[tuple[object, ...]]:
        for path, task, idx, channel, value in reader.writes_of(key):
            yield (*key, task, path, idx, channel, *value)

    def rows(table: str) -> Iterator[tuple[object, ...]]:
        nonlocal room
        rebuild = checkpoint if table == "checkpoints" else writes
        for key, size in _sizes_by_key(sql, table, most):
            if size > limits.record_bytes:
                gaps.append(limits.oversized(size, table))
                continue
            room -= size
            if room < 0:
                detail = f"expands over {limits.expansion_ratio:,} times"
                gaps.append(Gap("limit", detail, size, table))
                return
            try:
                yield from rebuild(key)
            except DamageError as error:
                gaps.append(Gap("damaged", str(error).rstrip("."), 0, table))

    yield from batch_rows("checkpoints", _CHECKPOINT_COLUMNS, rows("checkpoints"), limits)
    yield from batch_rows("writes", _WRITE_COLUMNS, rows("writes"), limits)
    yield from gaps


def _sizes_by_key(sql: Sql, table: str, most: int | None) -> Iterator[tuple[CheckpointKey, int]]:
    """Each key in a table, with the bytes that its rows claim to stand for."""
    limit = f"LIMIT {most}" if most else ""
    # A damaged row may claim any size. Floats cannot overflow, and `abs` keeps two from cancelling.
    query = f"""SELECT thread_id, checkpoint_ns, checkpoint_id,
                       sum(abs(CAST(size AS DOUBLE PRECISION)))
                FROM compact_{table} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 {limit}"""
    for *columns, total in sql.run(query):
        yield CheckpointKey(*columns), int(min(total or 0, sys.maxsize))


def _stored_bytes(sql: Sql) -> int:
    query = "SELECT coalesce(sum(length(refs) + length(body)), 0) FROM compact_{}"
    tables = ("checkpoints", "writes", "content")
    return sum(int(sql.rows(query.format(table))[0][0]) for table in tables)

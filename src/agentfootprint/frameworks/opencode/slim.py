"""What OpenCode stores and never reads back.

It resumes, lists, forks, reverts and exports a session from `session`, `message` and `part`. Only
its experimental workspaces read the updates in `event`: they replay a session on another machine,
and refuse a gap in `seq`. So the events of a session that has a workspace or an owner all stay.
The next `seq` comes from `event_sequence`, which no rule changes.

A command's `metadata.output` stays too, since the terminal interface shows that and not `output`.
"""

from collections.abc import Iterator

from agentfootprint.frameworks.opencode.events import UPDATE, updated_id
from agentfootprint.frameworks.slim_rules import DeleteRows, RewriteCells, UnknownFormatError
from agentfootprint.sources.sql import Row, Sql

_PROVED_ON = ("OpenCode 1.19.5",)
# OPENCODE_DB may give the database any name, so only its columns tell what it is.
_EVENT_COLUMNS = "aggregate_id seq"
_PART_COLUMNS = "message_id session_id time_created"
_NO_REMOTE_WORKSPACE = "A session can no longer be moved to a remote workspace."

_UPDATES = """
    SELECT id, aggregate_id, seq, type, CAST(data AS BLOB) FROM event WHERE type GLOB '*.updated.1'
"""
_FIRST_AFTER_EACH_REMOVAL = """
    SELECT (SELECT id FROM event AS later
            WHERE later.aggregate_id = event.aggregate_id AND later.seq > event.seq
              AND later.type NOT GLOB 'session.*'
            ORDER BY later.seq LIMIT 1)
    FROM event WHERE type = 'message.removed.1'
"""
# CASE fixes the order of the tests, and so keeps a damaged cell from the JSON functions.
_LAST_COPY_OF_EACH_OUTPUT = """
    SELECT event.id, event.aggregate_id, max(event.seq)
    FROM event CROSS JOIN part ON part.id = CASE
        WHEN event.type = 'message.part.updated.1' AND instr(event.data, '"completed"')
         AND json_valid(event.data) THEN json_extract(event.data, '$.part.id') END
    WHERE CASE WHEN json_valid(part.data) THEN
        json_extract(event.data, '$.part.state.output') = json_extract(part.data, '$.state.output')
    END
    GROUP BY part.id
"""
_FILES_READ = """
    SELECT id,
        CAST(json_extract(data, '$.state.output') AS BLOB),
        CAST(json_extract(data, '$.state.metadata.display.text') AS BLOB),
        json_extract(data, '$.state.metadata.display.lineStart'),
        json_remove(data, '$.state.metadata.display.text')
    FROM part WHERE CASE WHEN instr(data, '"display"') AND json_valid(data) THEN
        json_extract(data, '$.tool') = 'read'
        AND json_type(data, '$.state.output') = 'text'
        AND json_type(data, '$.state.metadata.display.text') = 'text'
        AND json_type(data, '$.state.metadata.display.lineStart') = 'integer'
    END
"""


def _require_opencodes_tables(sql: Sql) -> None:
    if sql.is_postgres or not sql.columns("part").issuperset(["data", *_PART_COLUMNS.split()]):
        raise UnknownFormatError("it resembles OpenCode's database, but its tables differ")


def _require_known_events(sql: Sql) -> None:
    _require_opencodes_tables(sql)
    for (kind,) in sql.rows("SELECT DISTINCT CAST(type AS BLOB) FROM event WHERE type NOT NULL"):
        # In another version an update may hold only a change, and need those before it.
        if (found := UPDATE.match(kind)) and found[2] != b".1":
            raise UnknownFormatError(f"it has events of the type {found[0].decode()}")


def _synced_sessions(sql: Sql) -> set[str]:
    signs = (("session", "id", "workspace_id"), ("event_sequence", "aggregate_id", "owner_id"))
    return {
        session
        for table, key, sign in signs
        if sign in sql.columns(table)
        for (session,) in sql.rows(f"SELECT {key} FROM {table} WHERE {sign} IS NOT NULL")
    }


def _superseded_events(sql: Sql, quiet_since: float) -> Iterator[Row]:
    """Each update but a record's last. It never changes again, so a session need not be quiet."""
    synced = _synced_sessions(sql)
    # `history` tells one revert from the next by the events between them.
    separators = {event for (event,) in sql.rows(_FIRST_AFTER_EACH_REMOVAL)}
    latest: dict[tuple[str, str], tuple[int, str]] = {}
    for event, session, seq, kind, data in sql.stream(_UPDATES):
        record = updated_id({"type": kind, "data": data})
        if record is None or session in synced or not isinstance(seq, int):
            continue
        this = (seq, event)
        other = latest.setdefault((session, record), this)
        if other != this:
            (_, superseded), latest[session, record] = sorted((this, other))
            if superseded not in separators:
                yield (superseded,)


def _events_with_outputs(sql: Sql, quiet_since: float) -> Iterator[Row]:
    """The last update of each finished tool call whose output is in `part`.

    The call of a turn that was reverted is not there any more, so its event stays.
    """
    synced = _synced_sessions(sql)
    copies = sql.stream(_LAST_COPY_OF_EACH_OUTPUT)
    return ((event,) for event, session, _ in copies if session not in synced)


def _parts_without_display_text(sql: Sql, quiet_since: float) -> Iterator[tuple[Row, str]]:
    for part, output, text, first_line, without_text in sql.stream(_FILES_READ):
        lines = enumerate(text.split(b"\n"), first_line)
        if b"\n".join(b"%d: %s" % numbered for numbered in lines) in output:
            yield (part,), without_text


RULES = (
    DeleteRows(
        name="opencode-superseded-events",
        removes="the updates in `event` that a later one replaced",
        price=_NO_REMOTE_WORKSPACE,
        proved_on=_PROVED_ON,
        findings="streaming-updates superseded-versions text-resaved same-value-twice",
        table="event",
        columns=_EVENT_COLUMNS,
        session="aggregate_id",
        require=_require_known_events,
        key="id",
        choose=_superseded_events,
    ),
    DeleteRows(
        name="opencode-output-events",
        removes="the copy of each tool's output in `event`",
        price=f"{_NO_REMOTE_WORKSPACE} If you later undo a turn, `history` lacks its tool calls.",
        proved_on=_PROVED_ON,
        findings="same-value-twice giant-record",
        table="event",
        columns=_EVENT_COLUMNS,
        session="aggregate_id",
        require=_require_known_events,
        key="id",
        choose=_events_with_outputs,
    ),
    RewriteCells(
        name="opencode-display-text",
        removes="the copy for display of each file that was read",
        price="An editor that connects through ACP shows those files with their line numbers.",
        proved_on=_PROVED_ON,
        findings="same-value-twice giant-record",
        table="part",
        columns=_PART_COLUMNS,
        session="session_id",
        require=_require_opencodes_tables,
        key="id",
        column="data",
        rewrite=_parts_without_display_text,
    ),
)

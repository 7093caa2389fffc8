"""What Codex stores and does not resume from: its logs, and compactions that were replaced."""

import re
from collections.abc import Iterator
from pathlib import Path

from agentfootprint.frameworks.codex.rollouts import is_encrypted_summary
from agentfootprint.frameworks.fields import Record, nested
from agentfootprint.frameworks.json_lines import edited, parsed
from agentfootprint.frameworks.slim_rules import (
    CannotSlimError,
    DeleteFiles,
    DeleteRows,
    Edit,
    RewriteRecords,
    UnknownFormatError,
)
from agentfootprint.sources.sql import Row, Sql

_PROVED_ON = ("Codex 0.177.3",)
# Only these lines are parsed. Inside a text, the quotes would be escaped.
_TELLING = re.compile(rb'"(?:compacted|task_started|user_message|thread_rolled_back)"')


def _replaced_compactions(rollout: Path) -> Edit | None:
    """Shorten each compaction before the one that Codex would resume from."""
    replaced = _starts_of_replaced(rollout)
    if not replaced:
        return None
    _require_no_offsets(rollout)
    return lambda start, line: edited(line, _drop_history) if start in replaced else line


def _starts_of_replaced(rollout: Path) -> set[int]:
    """Where those lines start that have a history to drop, and a later compaction that stands.

    A rollback can undo a compaction, and Codex then goes back to the one before. Turns are only
    counted where both their start and their prompt are recorded, so a doubt spares a compaction.
    """
    droppable: list[int] = []
    standing: list[tuple[int, int]] = []  # Each one's start, and the number of turns before it.
    turns, awaits_prompt = 0, False
    for start, line in _telling_lines(rollout):
        match line["type"], line.get("payload"):
            case "compacted", {"replacement_history": list()}:
                standing.append((start, turns))
                if _drop_history(line):
                    droppable.append(start)
            case "event_msg", {"type": "task_started"}:
                awaits_prompt = True
            case "event_msg", {"type": "user_message"}:
                turns, awaits_prompt = turns + awaits_prompt, False
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(undone)}:
                turns -= undone
                while standing and standing[-1][1] >= turns:
                    standing.pop()
            case "event_msg", {"type": "thread_rolled_back"}:
                raise UnknownFormatError("a rollback does not say how many turns it undid")
    return {start for start in droppable if standing and start < standing[-1][0]}


def _telling_lines(rollout: Path) -> Iterator[tuple[int, Record]]:
    start = 0
    with rollout.open("rb") as file:
        for line in file:
            if _TELLING.search(line) and (record := parsed(line)) and "type" in record:
                yield start, record
            start += len(line)


def _require_no_offsets(rollout: Path) -> None:
    """Refuse a paginated rollout. Nothing points into one of the older form.

    The databases hold the offset of its end, so no line can get shorter. If one does, Codex still
    resumes the session, but shows no new turn of it, and neither forks nor reverts it.
    """
    with rollout.open("rb") as file:
        header = parsed(file.readline()) or {}
    if header.get("type") != "session_meta":
        raise UnknownFormatError("it does not begin with a session_meta line")
    mode = nested(header, "payload", "history_mode")
    if mode == "paginated" or "ordinal" in header:
        raise CannotSlimError("Codex's databases, and any fork, point into it by byte offset")
    if mode not in (None, "legacy"):
        raise UnknownFormatError("its history_mode is neither legacy nor paginated")


def _drop_history(line: Record) -> bool:
    """Take out of a compaction what the lines before it hold too, and say if there was any.

    From an empty history, a fork at that point would go on with nothing. Where there is none,
    Codex makes one from the user's messages and `message`. An encrypted summary is nowhere else.
    """
    compaction = line["payload"]
    history = compaction["replacement_history"]
    summaries = [at for at, item in enumerate(history) if is_encrypted_summary(item)]
    if len(summaries) == len(history):
        return False
    for key in ("replacement_history", "replacement_history_metadata"):
        items = compaction.get(key)
        if summaries and isinstance(items, list) and len(items) == len(history):
            compaction[key] = [items[at] for at in summaries]
        else:
            compaction.pop(key, None)
    return True


def _quiet_log_rows(sql: Sql, quiet_since: float) -> list[Row]:
    return sql.rows("SELECT id FROM logs WHERE ts <= ?", quiet_since)


_NO_DIAGNOSTICS = "There are no diagnostics of that time to send with /feedback or a bug report."

RULES = (
    RewriteRecords(
        name="codex-compactions",
        findings="history-resaved repeated-media sliding-window constant-payload",
        removes="the history in compactions that a later one replaced",
        price="A fork from before the last compaction keeps its summary, but may lack the "
        "user's earlier messages and images. `history` lacks them there too.",
        proved_on=_PROVED_ON,
        path=re.compile(r"/(?:archived_)?sessions/(?:.+/)?rollout-[^/]+\.jsonl$"),
        editor=lambda _root: _replaced_compactions,
        alters_earlier_history=True,
    ),
    DeleteRows(
        name="codex-logs",
        findings="runaway-log",
        removes="the rows of the log database",
        price=_NO_DIAGNOSTICS,
        proved_on=_PROVED_ON,
        database="logs_*.sqlite",
        table="logs",
        columns="id ts ts_nanos level target thread_id",
        key="id",
        choose=_quiet_log_rows,
    ),
    DeleteFiles(
        name="codex-log-files",
        findings="runaway-log",
        removes="the terminal interface's log",
        price=_NO_DIAGNOSTICS,
        proved_on=_PROVED_ON,
        path=re.compile(r"/\.codex/log/codex-tui\.log$"),
    ),
)

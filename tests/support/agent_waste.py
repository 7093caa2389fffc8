"""Waste for `slim` to find in Claude Code's and Codex's stores, as other releases write it."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from uuid import uuid4

from agentfootprint import plan_slim
from support.files import write_jsonl


def slim(store, archive=None):
    outcome = plan_slim(store, archive=archive, quiet_for=timedelta()).apply()
    assert outcome.failures == []
    return outcome


def records_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def plant_waste(agent, home, session):
    """Add what the pinned releases do not write in the tests' runs: logs and progress records."""
    if agent == "codex":
        _plant_codex_logs(home / ".codex", session)
    elif agent == "claude-code":
        (transcript,) = home.glob(f".claude/projects/*/{session}.jsonl")
        _plant_progress(transcript)
        _write_log(home / f".claude/debug/{session}.txt")


def _write_log(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text("DEBUG something happened\n" * 1000)


def _plant_codex_logs(root, session):
    _write_log(root / "log/codex-tui.log")
    with closing(sqlite3.connect(root / "logs_2.sqlite")) as database, database:
        database.executemany(
            "INSERT INTO logs (ts, ts_nanos, level, target, feedback_log_body, thread_id)"
            " VALUES (1700000000, 0, 'TRACE', 'log', ?, ?)",
            [("something happened " * 50, thread) for thread in (session, None) * 100],
        )


def _plant_progress(transcript):
    """Put a record like Claude Code 2.1.12's between the last result and its parent."""
    rows = records_of(transcript)
    at = max(at for at, row in enumerate(rows) if "toolUseResult" in row)
    result = rows[at]
    history = [row for row in rows[:at] if "message" in row and "uuid" in row]
    progress = {
        **{key: result[key] for key in ("parentUuid", "isSidechain", "sessionId", "timestamp")},
        "type": "progress",
        "data": {"type": "agent_progress", "message": history[-1], "normalizedMessages": history},
        "parentToolUseID": result["message"]["content"][0]["tool_use_id"],
        "uuid": str(uuid4()),
    }
    rows[at : at + 1] = progress, result | {"parentUuid": progress["uuid"]}
    write_jsonl(transcript, rows)


def older_rollout(home):
    """The rollout of the store `codex-compactions` whose lines have no ordinals."""
    (found,) = (path for path in home.rglob("rollout-*") if "ordinal" not in records_of(path)[0])
    return found


def roll_back(rollout, turns):
    """Codex 0.177.3 reads this line, but no longer writes it."""
    event = {"type": "thread_rolled_back", "num_turns": turns}
    line = {"timestamp": "2026-12-29T14:00:00.000Z", "type": "event_msg", "payload": event}
    with rollout.open("a") as file:
        print(json.dumps(line), file=file)

"""A small store with waste for each kind of file rule, and short ways to slim it."""

import json
import os
import random
from datetime import timedelta

from agentfootprint import plan_slim
from support.prunable import DAY, NOW, execute, uid

INDEX_FILES = ("header.bin", "data_level0.bin", "length.bin", "link_lists.bin")


def transcript(home, number):
    return home / "projects" / "-work" / f"{uid(number)}.jsonl"


def debug_log(home, number):
    return home / "debug" / f"{uid(number)}.txt"


def write_old(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(0o640)
    os.utime(path, (NOW - 3 * DAY, NOW - 3 * DAY))


def add_session(home, number, size=20_000):
    """Give a store in Claude Code's layout a session whose one tool result is stored twice."""
    output = random.Random(number).randbytes(size).hex()
    call = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "ls"}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": output}
    turns = [("user", "List it."), ("assistant", [call]), ("user", [result]), ("assistant", "Done")]
    rows = [
        {
            "parentUuid": uid(100 + at - 1) if at else None,
            "isSidechain": False,
            "sessionId": uid(number),
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": uid(100 + at),
            "timestamp": "2026-01-01T00:00:00Z",
        }
        for at, (role, content) in enumerate(turns)
    ]
    rows[2]["toolUseResult"] = {"stdout": output, "stderr": ""}
    write_old(transcript(home, number), "".join(json.dumps(row) + "\n" for row in rows).encode())
    write_old(debug_log(home, number), b"[DEBUG] Still here.\n" * (size // 10))


def claude_home(folder, size=20_000):
    home = folder / ".claude"
    for number in (1, 2):
        add_session(home, number, size)
    write_old(home / "settings.json", b"{}\n")
    return home


def chroma_folder(folder):
    """Of its two index folders, only the first belongs to a collection."""
    for number in (1, 2):
        for name in INDEX_FILES:
            write_old(folder / uid(number) / name, random.Random(name).randbytes(2000))
    execute(folder / "chroma.sqlite3", "CREATE TABLE segments (id, type, scope, collection)")
    execute(folder / "chroma.sqlite3", "INSERT INTO segments VALUES (?, '', 'VECTOR', '')", uid(1))
    return folder


def plan(store, archive=None, **options):
    return plan_slim(store, archive=archive, **{"quiet_for": timedelta(0)} | options)


def slim(store, archive=None, **options):
    return plan(store, archive, **options).apply()

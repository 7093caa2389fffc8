"""How each coding agent shows that a session is open, and when it deletes one by itself.

The processes here stand in for idle agents. They have the names, locks and notes of the real ones.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pytest
from support.coding_agents import small_store

from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.expiry import expiry_warning
from agentfootprint.frameworks.sessions.in_use import InUse

DAY = 24 * 60 * 60
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="The stand-ins need Linux.")


def in_use(store):
    running = InUse()
    return {each.id for each in find_sessions(store).sessions if running.reason(each)}


@contextmanager
def idle(*command, **options):
    """A shell that has started, and waits for its input to end."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as it:
        it.stdin.write(b"echo\n")
        it.stdin.flush()
        it.stdout.readline()
        yield it


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def write_chat(root, name, days_ago, directory="/app"):
    """A chat that was begun long ago, and last updated as given."""
    updated = datetime.fromtimestamp(time.time() - days_ago * DAY, UTC).isoformat()
    project = sha256(os.fsencode(directory)).hexdigest()
    header = {"sessionId": name, "projectHash": project, "lastUpdated": "2020-01-01T00:00:00Z"}
    chat = root / f"tmp/app/chats/session-{name}.jsonl"
    chat.parent.mkdir(parents=True, exist_ok=True)
    chat.write_text(f"{json.dumps(header)}\n{json.dumps({'$set': {'lastUpdated': updated}})}\n")
    return chat


@on_linux
def test_codex_locks_a_file_for_a_session_or_its_sub_agent(tmp_path):
    import fcntl

    root = small_store("codex-branches", tmp_path) / "home/.codex"
    session = next(each for each in find_sessions(root).sessions if each.includes)
    for name in (session.id, *session.includes):
        with (root / f"thread-writer-locks/{name}.lock").open("w") as lock:
            assert in_use(root) == set()
            fcntl.flock(lock, fcntl.LOCK_EX)
            assert in_use(root / "sessions") == {session.id}


@pytest.mark.parametrize(
    ("changes", "is_used"),
    [
        ({}, True),
        ({"pid": 2**22 + 1}, False),
        ({"startedAt": 1e12}, False),  # The id has since gone to another process.
        ({"pid": 2**22 + 1, "pidDomain": "linux:machine:pid:[1]"}, True),
        ({"pid": "torn"}, False),
    ],
)
def test_claude_code_keeps_a_note_for_each_process(tmp_path, changes, is_used):
    root = small_store("claude-code", tmp_path) / "home/.claude"
    session = find_sessions(root).sessions[0]
    note = {"pid": os.getpid(), "sessionId": session.id, "startedAt": time.time() * 1000, **changes}
    (root / "sessions").mkdir(exist_ok=True)
    (root / "sessions/1.json").write_text(json.dumps(note))
    assert in_use(root) == ({session.id} if is_used else set())


@on_linux
def test_gemini_cli_may_have_open_what_was_written_in_its_project_since_it_started(tmp_path):
    root = tmp_path / ".gemini"
    with idle("sh", "-s", "/usr/bin/gemini", cwd=tmp_path):
        write_chat(root, "open", 0, tmp_path)
        write_chat(root, "elsewhere", 0)
        age(write_chat(root, "earlier", 1, tmp_path), 1)
        assert in_use(root) == {"open"}
    assert in_use(root) == set()


@on_linux
def test_opencode_may_show_any_session_of_its_directory(tmp_path):
    root = small_store("opencode", tmp_path) / "home/.local/share/opencode"
    here, elsewhere = (session.id for session in find_sessions(root).sessions)
    with closing(sqlite3.connect(root / "opencode.db")) as database, database:
        database.execute("UPDATE session SET directory = ? WHERE id = ?", (str(tmp_path), here))
        for table in ("session", "message", "session_message"):
            database.execute(f"UPDATE {table} SET time_updated = 1e12")
    copy = shutil.copytree(root, tmp_path / "copy")
    (program := tmp_path / "opencode").symlink_to(shutil.which("sh"))
    with (root / "opencode.db").open("rb") as held:
        with idle(program, cwd=tmp_path, pass_fds=[held.fileno()]):
            assert (in_use(root), in_use(copy)) == ({here}, set())
        with idle(program, "-s", elsewhere, cwd=root, pass_fds=[held.fileno()]):
            assert in_use(root) == {elsewhere}


@pytest.mark.parametrize(
    ("days", "settings", "expected"),
    [
        (29, None, None),
        (31, None, "cleanupPeriodDays (30)"),
        (31, '{"cleanupPeriodDays": 365}', None),
        (8, '\ufeff{"cleanupPeriodDays": 7}', "cleanupPeriodDays (7)"),
        (31, "[]", "cleanupPeriodDays (30)"),
        (1, '{"cleanup', "settings.json cannot be read"),
    ],
)
def test_claude_code_goes_by_the_transcripts_time(tmp_path, days, settings, expected):
    root = small_store("claude-code", tmp_path) / "home/.claude"
    files = [part.path for part in find_sessions(root).sessions[0].parts]
    for path in files:
        age(path, days if path.suffix == ".jsonl" else 1000)
    if settings:
        (root / "settings.json").write_text(settings, encoding="utf-8")
    warning = expiry_warning("claude-code", files)
    assert expected in warning if expected else warning is None


def write_retention(folder: Path, retention):
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"$schema": "https://example.com/", "general": {"sessionRetention": retention}}
    (folder / "settings.json").write_text(f"// Mine\n{json.dumps(settings)} /* End */")


@pytest.mark.parametrize(
    ("days", "user", "project", "expected"),
    [
        (29, {}, {}, None),
        (31, {}, {}, "maxAge (30d)"),
        (31, {"enabled": False}, {"maxAge": "1w"}, None),
        (31, {"maxAge": "2m"}, {}, None),
        (31, {"maxAge": "2m"}, {"maxAge": "4w"}, "maxAge (4w)"),
        (31, {"maxAge": "2h"}, {}, None),  # Under minRetention, so that it deletes nothing.
        (31, {"maxAge": "soon"}, {}, None),
        (2, {"maxCount": 1}, {}, "maxCount (1)"),
        (2, {"maxCount": 2}, {}, None),
    ],
)
def test_gemini_cli_goes_by_the_chats_last_update(tmp_path, days, user, project, expected):
    root = tmp_path / ".gemini"
    chat = write_chat(root, "restored", days)
    write_chat(root, "newer", 1)
    (root / "tmp/app/.project_root").write_text(str(tmp_path / "app"))
    write_retention(root, user)
    write_retention(tmp_path / "app/.gemini", project)
    warning = expiry_warning("gemini-cli", [chat])
    assert expected in warning if expected else warning is None

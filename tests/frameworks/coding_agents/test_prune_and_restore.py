"""Pruning and restoring the small stores that the real coding agents wrote."""

import os
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest
from support.coding_agents import small_store

from agentfootprint import Archive, Selection, plan_prune, plan_restore, read_history
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import FilePart

ROOTS = {
    "codex-branches": ".codex",
    "claude-code": ".claude",
    "gemini-cli-terminal": ".gemini",
    "opencode": ".local/share/opencode",
    "opencode-branches": ".local/share/opencode",
    "opencode-1.1.34": ".local/share/opencode",
}
INDEXES = ("session_index.jsonl", "history.jsonl", "logs.json")


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def plan(store, archive, *ids):
    """For the sessions with these ids, or else for all that have a part in `store`."""
    ids = ids or [session.id for session in find_sessions(store).sessions]
    return plan_prune(store, Selection(ids), archive=archive, quiet_for=timedelta())


def succeeded(planned):
    outcome = planned.apply()
    assert outcome.failures == []
    return outcome


def contents(home):
    """Each file's bytes, mode and time, and each table's rows. An index's lines may move."""
    found = {}
    for path in sorted(filter(lambda path: path.is_file(), home.rglob("*"))):
        name = path.relative_to(home).as_posix()
        if path.suffix in (".sqlite", ".db"):
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("PRAGMA foreign_key_check").fetchall() == []
                found[name] = Counter(database.iterdump())
        elif path.name in INDEXES:
            found[name] = Counter(line.rstrip(b",") for line in path.read_bytes().splitlines())
        elif not name.endswith(("-wal", "-shm")):
            found[name] = (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
    return found


def size(home):
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())


def conversations(home):
    found = read_history(home, isolate=False).conversations
    return sorted(found, key=lambda conversation: conversation.session or "")


@pytest.mark.parametrize("name", ROOTS)
def test_one_session_goes_and_comes_back(name, tmp_path, archive):
    home = small_store(name, tmp_path) / "home"
    root, before, said = home / ROOTS[name], contents(home), conversations(home)
    sessions = find_sessions(root).sessions
    going = next(s for s in sessions if not any(s.id in other.needs for other in sessions))
    ids = (going.id, *going.includes)

    planned, size_before = plan(root, archive, going.id), size(home)
    assert contents(home) == before
    assert succeeded(planned).sessions == [going.id]
    assert planned.frees == pytest.approx(size_before - size(home), rel=0.1)
    assert conversations(home) == [each for each in said if not each.session.startswith(ids)]
    assert {each.id: each.bytes for each in find_sessions(root).sessions} == {
        each.id: each.bytes for each in sessions if each is not going
    }

    assert succeeded(plan_restore(root, archive, going.id)).sessions == [going.id]
    assert contents(home) == before
    assert conversations(home) == said


@pytest.mark.parametrize("name", ["codex-branches", "gemini-cli-terminal", "opencode-branches"])
def test_all_sessions_go_from_a_home_and_no_other_file_changes(name, tmp_path, archive):
    home = small_store(name, tmp_path) / "home"
    before, sessions = contents(home), find_sessions(home).sessions
    own = {p.path for each in sessions for p in each.parts if isinstance(p, FilePart)}

    snapshot = succeeded(plan(home, archive)).snapshot
    assert find_sessions(home).sessions == []
    after = contents(home)
    assert {home / name for name in before.keys() - after.keys()} == own
    assert all(after[name] == before[name] for name in after if isinstance(after[name], tuple))

    succeeded(plan_restore(home, archive, snapshot=snapshot))
    assert contents(home) == before


@pytest.mark.parametrize(
    ("pruned", "restored"), [("transcript", "home"), ("home", "root"), ("root", "sessions")]
)
def test_a_store_may_be_named_in_another_way_to_restore_it(pruned, restored, tmp_path, archive):
    home = small_store("codex", tmp_path) / "home"
    before = contents(home)
    (fork,) = (each for each in find_sessions(home).sessions if each.needs)
    places = {"home": home, "root": home / ".codex", "sessions": home / ".codex/sessions"}
    (places["transcript"],) = home.rglob(f"rollout-*{fork.id}.jsonl")
    succeeded(plan(places[pruned], archive, fork.id))
    assert fork.id not in str(contents(home))
    succeeded(plan_restore(places[restored], archive, fork.id))
    assert contents(home) == before


def test_a_codex_fork_keeps_its_parent_and_brings_it_back(tmp_path, archive):
    home = small_store("codex", tmp_path) / "home"
    before = contents(home)
    parent, fork = sorted(find_sessions(home).sessions, key=lambda each: len(each.needs))
    for place in (home, *home.rglob(f"rollout-*{parent.id}.jsonl")):
        (left,) = succeeded(plan(place, archive, parent.id)).left
        assert (left.name, left.why) == (parent.id, f"session {fork.id} stays, and needs it")
    assert contents(home) == before

    assert len(succeeded(plan(home, archive)).sessions) == 2
    assert len(succeeded(plan_restore(home, archive, fork.id)).sessions) == 2
    assert contents(home) == before


def test_codexs_moved_databases_stay_in_step_and_a_copy_leaves_them(tmp_path, archive, monkeypatch):
    home = small_store("codex", tmp_path) / "home"
    (databases := home / "databases").mkdir()
    for database in home.glob(".codex/*.sqlite"):
        database.rename(databases / database.name)
    monkeypatch.setenv("CODEX_HOME", str(home / ".codex"))
    monkeypatch.setenv("CODEX_SQLITE_HOME", str(databases))
    before = contents(home)

    copy = shutil.copytree(home / ".codex", tmp_path / "copy/.codex")
    assert succeeded(plan(copy, None)).sessions == []
    its_databases = shutil.copytree(databases, tmp_path / "copy/databases")
    ids = [session.id for session in find_sessions(copy).sessions]
    assert len(succeeded(plan([copy, its_databases], None, *ids)).sessions) == 2
    assert contents(home) == before

    snapshot = succeeded(plan(home / ".codex", archive)).snapshot
    assert find_sessions(databases).sessions == []
    succeeded(plan_restore(home / ".codex", archive, snapshot=snapshot))
    assert contents(home) == before


def test_a_session_that_is_opened_after_the_plan_is_left(tmp_path, archive):
    root = small_store("claude-code", tmp_path) / "home/.claude"
    opened, other = (session.id for session in find_sessions(root).sessions)
    planned = plan(root, archive)
    note = f'{{"pid": {os.getpid()}, "sessionId": "{opened}", "startedAt": {time.time() * 1000}}}'
    (root / "sessions").mkdir(exist_ok=True)
    (root / "sessions/1.json").write_text(note)
    outcome = succeeded(planned)
    assert (outcome.sessions, [left.name for left in outcome.left]) == ([other], [opened])


def test_restoring_an_old_session_warns_that_its_agent_will_delete_it(tmp_path, archive):
    root = small_store("claude-code", tmp_path) / "home/.claude"
    old, recent = root.glob("projects/*/*.jsonl")
    os.utime(old, (time.time() - timedelta(days=40).total_seconds(),) * 2)
    os.utime(recent)
    snapshot = succeeded(plan(root, archive)).snapshot
    (warning,) = succeeded(plan_restore(root, archive, snapshot=snapshot)).warnings
    assert "cleanupPeriodDays (30)" in warning and str(old) in warning

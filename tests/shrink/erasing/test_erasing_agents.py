"""Erasing from the small stores that the real coding agents wrote."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.coding_agents import small_store
from support.erasing import assert_gone, erase, files_with, said_in

from agentfootprint import Selection
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import FilePart

pytestmark = pytest.mark.slow

MARKER = "planted 4711 for erasure"


def plant(session):
    """Put the marker in the session's largest file or, with none, in one of its rows."""
    if files := [part for part in session.parts if isinstance(part, FilePart)]:
        path = max(files, key=lambda part: part.bytes).path
        path.write_text(path.read_text().rstrip()[:-1] + f', "note": "{MARKER}"}}\n')
        return
    with closing(sqlite3.connect(session.parts[0].database)) as db, db:
        change = "UPDATE part SET data = json_set(data, '$.note', ?) WHERE session_id = ?"
        db.execute(change, (MARKER, session.id))


def sizes(home):
    return {session.id: session.bytes for session in find_sessions(home).sessions}


@pytest.mark.parametrize(
    "name", ["codex-branches", "claude-code", "gemini-cli-terminal", "opencode", "opencode-1.1.34"]
)
def test_a_session_leaves_no_trace_and_the_others_are_unchanged(name, tmp_path):
    home = small_store(name, tmp_path) / "home"
    sessions = find_sessions(home).sessions
    going = next(s for s in reversed(sessions) if not any(s.id in o.needs for o in sessions))
    plant(going)
    said, before = said_in(home), sizes(home)
    assert files_with(home, MARKER)

    receipt = erase(home, Selection(going.id))
    assert receipt.sessions == [going.id]
    assert {left.name for left in receipt.left} <= before.keys(), "only a fork may remain"
    assert_gone(home, MARKER)
    ids = (going.id, *going.includes)
    assert said_in(home) == {key: each for key, each in said.items() if not key.startswith(ids)}
    assert sizes(home) == {key: size for key, size in before.items() if key != going.id}

    assert erase(home, Selection(list(before))).left == []
    assert [path for path in files_with(home, *before) if "plugins" not in path.parts] == []


@pytest.mark.parametrize("name", ["codex", "claude-code", "gemini-cli", "opencode"])
def test_a_fork_that_was_not_chosen_is_named(name, tmp_path):
    home = small_store(name, tmp_path) / "home"
    one, other = sorted(find_sessions(home).sessions, key=lambda each: len(each.needs))
    receipt = erase(home, Selection(one.id))
    assert not receipt.complete
    assert any(other.id in f"{left.name} {left.why}" for left in receipt.left)


def test_a_compressed_rollout_is_erased(tmp_path):
    home = small_store("codex", tmp_path) / "home"
    for rollout in list(home.rglob("rollout-*.jsonl")):
        rollout.with_suffix(".jsonl.zst").write_bytes(zstd.compress(rollout.read_bytes()))
        rollout.unlink()
    receipt = erase(home, Selection(list(sizes(home))))
    assert len(receipt.sessions) == 2
    assert not list(home.rglob("rollout-*"))


def test_pasted_text_goes_with_the_last_session_that_has_it(tmp_path):
    root = small_store("claude-code", tmp_path) / "home/.claude"
    one, other = sizes(root)
    (root / "paste-cache").mkdir()
    with (root / "history.jsonl").open("w") as history:
        for session, name in [(one, "a" * 16), (one, "b" * 16), (other, "b" * 16)]:
            (root / f"paste-cache/{name}.txt").write_text("pasted")
            pasted = {"1": {"id": 1, "type": "text", "contentHash": name}}
            history.write(json.dumps({"sessionId": session, "pastedContents": pasted}) + "\n")
    erase(root, Selection(one))
    assert [path.stem for path in root.glob("paste-cache/*")] == ["b" * 16]


def test_a_log_that_is_open_is_named_and_later_cleared(tmp_path):
    root = small_store("opencode", tmp_path) / "home/.local/share/opencode"
    log, (one, other) = root / "log/opencode.log", sizes(root)
    staying = [line for line in log.read_text().splitlines() if one not in line]
    with log.open("a"):
        assert str(log) in {left.name for left in erase(root, Selection(one)).left}
    erase(root, Selection(one))
    assert log.read_text().splitlines() == staying and other in log.read_text()

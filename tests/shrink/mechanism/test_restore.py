"""Putting sessions back."""

import shutil
import sys

import pytest
from support.langgraph_graphs import chat, stock, talk
from support.prunable import (
    add_session,
    append_line,
    contents,
    execute,
    numbers,
    plan,
    prune,
    reasons,
    restore,
    rollout,
    select,
    uid,
)

from agentfootprint import DamageError, UsageError, list_sessions, plan_restore
from agentfootprint.shrink.keeping.keeper import Keeper
from agentfootprint.shrink.keeping.manifest import KeptSession

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="It needs links.")


def threads(path, *names, rounds=3):
    with stock(path) as saver:
        for name in names:
            talk(chat(saver), rounds, name)
    return path


def test_a_snapshot_comes_back_exactly_and_only_once(home, archive):
    before = contents(home)
    snapshot = prune(home, select(days=30), archive).snapshot
    assert numbers(each.id for each in list_sessions(home).sessions) == [6]
    assert [path.name for path in (home / "generated_images").iterdir()] == [uid(6)]
    pruned = contents(home)
    assert numbers(plan_restore(home, archive, snapshot=snapshot).sessions) == [1, 2, 3, 4]
    assert contents(home) == pruned
    assert numbers(restore(home, archive, snapshot=snapshot).sessions) == [1, 2, 3, 4]
    again = restore(home, archive, snapshot=snapshot)
    assert (again.sessions, again.failures, contents(home)) == ([], [], before)


def test_a_fork_brings_what_it_needs_from_other_snapshots_beside_newer_data(home, archive):
    sizes = {each.id: each.bytes for each in list_sessions(home).sessions}
    prune(home, select(3), archive)
    prune(home, select(days=30), archive)
    add_session(home, 7, 0)
    assert numbers(restore(home, archive, 3).sessions) == [1, 2, 3]
    now = {each.id: each.bytes for each in list_sessions(home).sessions}
    assert numbers(now) == [1, 2, 3, 6, 7]
    assert all(now[uid(number)] == sizes[uid(number)] for number in (1, 2, 3, 6))
    lines = (home / "history.jsonl").read_text().splitlines()
    assert [int(line[16:24], 16) for line in lines] == [1, 2, 3, 6, 1, 6, 7]


def test_a_parent_that_has_been_continued_serves_its_fork(home, archive):
    prune(home, select(days=45), archive)
    restore(home, archive, 1)
    append_line(home, 1, "more")
    outcome = restore(home, archive, 2)
    assert (numbers(outcome.sessions), outcome.failures) == ([2], [])


def test_a_parent_that_is_nowhere_is_named(home, archive):
    prune(home, select(3), archive)
    prune(home, select(2))
    assert f"needs {uid(2)}" in restore(home, archive, 3).warnings[0]


@pytest.mark.parametrize(
    "move_on",
    [
        lambda home: rollout(home, 4).write_text('{"payload": {}}\n'),
        lambda home: append_line(home, 4, "new"),
        lambda home: execute(
            home / "thread_history_1.sqlite", "INSERT INTO thread_items VALUES (?, 1, '')", uid(4)
        ),
    ],
    ids=["file", "line", "row"],
)
def test_a_session_that_has_moved_on_since_the_plan_is_refused(home, archive, move_on):
    prune(home, select(4), archive)
    planned = plan_restore(home, archive, [uid(4)])
    move_on(home)
    before, outcome = contents(home), planned.apply()
    assert "moved on" in reasons(outcome)[4]
    assert outcome.failures
    assert contents(home) == before


def test_a_store_may_have_been_moved(home, archive, tmp_path):
    before = contents(home)
    prune(home, select(days=30), archive)
    (tmp_path / "new").mkdir()
    moved = home.rename(tmp_path / "new" / ".codex")
    assert restore(moved, archive, snapshot="latest").failures == []
    assert contents(moved) == before
    assert not home.exists()


def test_a_database_may_have_been_renamed_or_be_named_by_its_folder(tmp_path, archive):
    (tmp_path / "data").mkdir()
    database = threads(tmp_path / "data" / "a.sqlite", "x", "y", "z")
    before = contents(database)
    prune(database, select("x"), archive)
    prune(database.parent, select("y"), archive)
    copy = shutil.copy(database, tmp_path / "b.sqlite")
    assert restore(database.parent, archive, "x").sessions == ["x"]
    assert restore(database, archive, "y").sessions == ["y"]
    assert sorted(restore(copy, archive, "x", "y").sessions) == ["x", "y"]
    assert contents(database) == contents(copy) == before


def test_an_id_that_two_databases_have_is_ambiguous(tmp_path, archive):
    (tmp_path / "data").mkdir()
    first, _ = (threads(tmp_path / "data" / name, "x") for name in ("a.sqlite", "b.sqlite"))
    with pytest.raises(UsageError, match=r"in each of .*a\.sqlite and .*b\.sqlite"):
        plan(first.parent, select("x"))
    before = contents(first)
    prune(first.parent, select(days=0), archive)
    with pytest.raises(UsageError, match="from each of"):
        restore(first.parent, archive, "x")
    assert restore(first, archive, "x").sessions == ["x"]
    assert contents(first) == before


@pytest.mark.parametrize("by", ["session", "snapshot"])
def test_several_trims_are_undone_together(tmp_path, archive, by):
    database = threads(tmp_path / "a.sqlite", "x")
    before = contents(database)
    first = prune(database, select(), archive, keep_checkpoints=5).snapshot
    assert prune(database, select(), archive, keep_checkpoints=1).sessions == ["x"]
    restore(database, archive, "x") if by == "session" else restore(
        database, archive, snapshot=first
    )
    assert contents(database) == before


def test_what_is_not_in_the_archive_is_refused(home, archive):
    with pytest.raises(UsageError):
        restore(home, archive, 3)
    snapshot = prune(home, select(3), archive).snapshot
    with pytest.raises(UsageError, match="has no session"):
        restore(home, archive, 4)
    with pytest.raises(UsageError, match="has no session"):
        restore(home, archive, 4, snapshot=snapshot)
    with pytest.raises(UsageError, match="Say what to restore"):
        restore(home, archive)


@posix_only
def test_a_link_goes_and_comes_back_as_itself(home, archive, tmp_path):
    (tmp_path / "precious").write_text("mine")
    (home / "generated_images" / uid(3) / "link").symlink_to(tmp_path / "precious")
    before = contents(home)
    assert numbers(prune(home, select(3), archive).sessions) == [3]
    restore(home, archive, 3)
    assert (contents(home), (tmp_path / "precious").read_text()) == (before, "mine")


def write_snapshot(archive, store, *pieces):
    """A snapshot with file pieces of any names. Each is (name, content, whether it is a link)."""
    access = {"mode": 0o644, "owner": 0, "group": 0}
    common = {"place": "", "mtime_ns": 0, "access": access, "folders": []}
    with Keeper(archive, "prune", str(store)) as keeper:
        written = [
            keeper.write(uid(9), "files", name, common | {"is_link": is_link}, [content])
            for name, content, is_link in pieces
        ]
        keeper.add(KeptSession(id=uid(9), tool="codex", pieces=written))
        keeper.commit()


@pytest.mark.parametrize("name", ["../stray", "sessions/../../stray", "{outside}/stray", "a\0b"])
def test_a_name_that_leads_out_of_the_store_is_refused(home, archive, tmp_path, name):
    write_snapshot(archive, home, (name.format(outside=tmp_path), b"x", False))
    with pytest.raises(DamageError, match="nothing is written there"):
        restore(home, archive, 9)
    assert not (tmp_path / "stray").exists()


@posix_only
def test_a_restored_link_does_not_lead_a_later_file_out_of_the_store(home, archive, tmp_path):
    write_snapshot(archive, home, ("door", bytes(tmp_path), True), ("door/stray", b"x", False))
    assert "leads outside" in reasons(restore(home, archive, 9))[9]
    assert not (tmp_path / "stray").exists()

"""Erasing from archives. A marker is looked for in every pack, once it is decompressed."""

import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from datetime import timedelta

import pytest
from support import erasing
from support.archives import flip, make_store, noise, packs_by_size
from support.erasable_archives import MARKER, erase, fill, marked_home, objects_with, planned
from support.paths import CHECKOUT
from support.prunable import (
    add_session,
    contents,
    execute,
    numbers,
    prune,
    restore,
    rollout,
    select,
    uid,
)

from agentfootprint import Archive, plan_slim

slow = pytest.mark.slow


@pytest.fixture
def home(tmp_path):
    return marked_home(tmp_path)


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def without_session_two(home):
    copy = shutil.copytree(home, home.parent / "expected" / home.name)
    prune(copy, select(2))
    return without_index_time(contents(copy))


def without_index_time(found):
    return found | {"history.jsonl": found["history.jsonl"][:2]}


def described(archive):
    return [(s.time, s.host, s.sources, s.only_copy, s.partial) for s in archive.list().snapshots]


@pytest.mark.parametrize("kind", ["local", pytest.param("encrypted bucket", marks=slow)])
def test_a_session_leaves_every_snapshot_and_the_others_restore(kind, home, archive, request):
    if kind != "local":
        request.getfixturevalue("s3")
        archive = Archive(f"s3://bucket/{uuid.uuid4().hex}", "secret")
    expected, (added, pruned) = without_session_two(home), fill(archive, home)
    before, plan = described(archive), planned(archive, select(2))
    assert len(objects_with(archive, MARKER)) == 2

    effect = plan.apply(lambda *_: None)

    assert (effect.sessions, effect.left, effect.failures) == ([uid(2)], [], [])
    assert effect.erased == plan.preview().erased
    assert bool(effect.out_of_reach) == (kind != "local")
    assert objects_with(archive, MARKER, uid(2)) == []
    assert archive.verify().ok
    assert described(archive) == before
    assert archive.restore(added, home.parent / "out").snapshot != added
    assert without_index_time(contents(home.parent / "out" / home.name)) == expected
    assert numbers(restore(home, archive, snapshot=pruned).sessions) == [1, 3]
    assert without_index_time(contents(home)) == expected


def test_a_snapshot_with_nothing_else_goes_and_one_without_it_keeps_its_id(home, archive):
    archive.add(rollout(home, 2))
    prune(home, select(2), archive)
    other = archive.add(make_store(home.parent / "other", a=noise(0))).snapshot
    assert erase(archive, select(2)).left == []
    assert [each.id for each in archive.list().snapshots] == [other]
    assert objects_with(archive, MARKER, uid(2)) == []


def test_a_pack_whose_old_edition_outlived_a_kill_is_purged(home, archive, tmp_path):
    prune(home, select(1, 2, 3), archive)
    old = {pack: pack.read_bytes() for pack in packs_by_size(tmp_path / "archive")}
    erase(archive, select(2))
    for pack, data in old.items():
        pack.write_bytes(data)
    assert erase(archive, select(2)).failures == []
    assert objects_with(archive, MARKER) == []


def test_a_session_that_an_archived_fork_needs_stays(home, archive):
    prune(home, select(3), archive)
    prune(home, select(1), archive)
    effect = erase(archive, select(1))
    assert effect.sessions == []
    assert [(left.name, uid(3) in left.why) for left in effect.left] == [(uid(1), True)]


@slow
def test_an_old_copy_of_an_active_session_is_not_idle(tmp_path, archive):
    home = tmp_path / ".codex"
    for number in (1, 2):
        add_session(home, number, 90, size=100)
    archive.add(home)
    rollout(home, 1).touch()
    archive.add(home)
    assert erase(archive, select(days=30)).sessions == [uid(2)]


@slow
def test_a_snapshot_that_is_added_after_the_plan_is_erased_too(home, archive):
    archive.add(home)
    plan = planned(archive, select(2))
    archive.add(home)
    plan.apply(lambda *_: None)
    assert objects_with(archive, MARKER) == []


@slow
def test_links_neither_lead_to_the_live_store_nor_lose_another_sessions_file(home, archive):
    pictures = [home / "generated_images" / uid(number) / "picture.png" for number in (2, 3)]
    pictures[1].unlink()
    pictures[1].hardlink_to(pictures[0])
    (home / "latest").symlink_to(rollout(home, 2))
    (home / "archived_sessions").symlink_to(home / "sessions")
    added, live = archive.add(home).snapshot, contents(home)
    assert erase(archive, select(2)).left == []
    assert contents(home) == live
    assert objects_with(archive, MARKER, uid(2)) == []
    assert archive.restore(added, home.parent / "out").ok
    out = home.parent / "out" / home.name
    assert (out / pictures[1].relative_to(home)).read_text() == "picture"
    assert (out / "archived_sessions").is_symlink()


@slow
def test_rows_that_were_deleted_before_the_snapshot_leave_its_free_pages(home, archive):
    prune(home, select(2))
    with closing(sqlite3.connect(home / "state_5.sqlite", isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("INSERT INTO threads VALUES (?, '', 0, '', ?)", (uid(2), MARKER * 999))
        database.execute("DELETE FROM threads WHERE id = ?", (uid(2),))
    archive.add(home)
    assert objects_with(archive, MARKER)
    erase(archive, select(2), ids=frozenset([uid(2)]))
    assert objects_with(archive, MARKER) == []


@slow
def test_the_receipt_of_a_store_and_its_archive_is_complete(home, archive):
    # The search would take random bytes for encrypted ones.
    execute(home / "thread_history_1.sqlite", "UPDATE thread_items SET item = 'text'")
    archive.add(home)
    receipt = erasing.erase([home, archive], select(where={"title": MARKER}))
    assert (receipt.sessions, receipt.complete, len(receipt.checked)) == ([uid(2)], True, 2)
    assert objects_with(archive, MARKER, uid(2)) == []


@slow
def test_a_slims_original_is_rewritten_and_is_no_longer_undone(home, archive):
    database = home / "state_5.sqlite"
    execute(database, "CREATE TABLE waste AS SELECT zeroblob(3000000)")
    execute(database, "DROP TABLE waste")
    slimmed = plan_slim(home, archive=archive, quiet_for=timedelta()).apply().snapshot
    assert objects_with(archive, MARKER)
    assert erase(archive, select(2)).left == []
    assert objects_with(archive, MARKER, uid(2)) == []
    assert archive.restore(slimmed, home.parent / "out").ok
    old = home.parent / "out" / "files" / database.name
    assert execute(old, "SELECT id FROM threads ORDER BY id") == [(uid(1),), (uid(3),)]


@slow
def test_another_databases_thread_of_the_same_name_stays(tmp_path, archive):
    from support.langgraph_graphs import chat, stock, talk

    folder = make_store(tmp_path / "stores")
    for name in "ab":
        with stock(folder / f"{name}.sqlite") as saver:
            talk(chat(saver), 1, "1")
    execute(folder / "b.sqlite", "CREATE TABLE waste AS SELECT randomblob(50000)")
    execute(folder / "b.sqlite", "DROP TABLE waste")
    added, other = archive.add(folder).snapshot, (folder / "b.sqlite").read_bytes()
    for _ in range(2):
        erase(archive, select("1"), stores=frozenset([str(folder / "a.sqlite")]))
    archive.restore(added, tmp_path / "out")
    assert execute(tmp_path / "out/stores/a.sqlite", "SELECT * FROM checkpoints") == []
    assert (tmp_path / "out/stores/b.sqlite").read_bytes() == other


@slow
def test_a_pack_that_repair_set_aside_is_named_until_nothing_needs_it(home, archive, tmp_path):
    damaged = archive.add(make_store(tmp_path / "other", a=noise(0, 200_000))).snapshot
    flip(packs_by_size(tmp_path / "archive")[-1], 0.5)
    fill(archive, home)
    assert not archive.repair().ok
    [pack] = (tmp_path / "archive" / "damaged").iterdir()
    plan = planned(archive, select(2))
    for effect in (plan.preview(), plan.apply(lambda *_: None)):
        assert (effect.sessions, effect.failures) == ([uid(2)], [])
        assert str(pack) in [left.name for left in effect.left]
        assert f"archive forget {tmp_path / 'archive'} {damaged}" in effect.left[0].why
    archive.forget(damaged)
    assert erase(archive, select(2)).left == []
    assert not pack.exists()


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks, and mounts a file system.")
@pytest.mark.parametrize(("scenario", "least"), [("kill", 15), ("full_disk", 1)])
def test_the_same_command_finishes_after_a_mishap(scenario, least, tmp_path):
    prefix = ["unshare", "--map-root-user", "--mount"] if scenario == "full_disk" else []
    if prefix and subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("This system allows no mount namespace.")
    program = [sys.executable, "-m", "support.erasable_archives"]
    command = [*prefix, *program, scenario, tmp_path, "7"]
    done = subprocess.run(command, cwd=CHECKOUT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= least

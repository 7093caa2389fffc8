import json
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.archives import describe_tree, make_store, noise, size_of
from support.scans import scan_here

from agentfootprint import Archive, read_history
from agentfootprint.archive.chunks.packs import Packs
from agentfootprint.archive.format import paging
from agentfootprint.cli.main import run


@pytest.mark.parametrize(
    "name",
    ["known", *(pytest.param(name, marks=pytest.mark.slow) for name in ("public", "stores"))],
)
def test_everything_comes_back_identical(name, request, tmp_path):
    source, archive = request.getfixturevalue(name), Archive(tmp_path / "repo")
    before = describe_tree(source)
    added = archive.add(source, level=3)
    assert (added.warnings, added.left_out, added.logical_copies) == ([], [], [])
    assert archive.restore("latest", tmp_path / "out").ok
    assert describe_tree(tmp_path / "out" / source.name) == before == describe_tree(source)


def test_a_checkpoint_store_shrinks_150_times(stores, tmp_path):
    Archive(tmp_path).add(stores / "file-qa/langgraph", level=19)
    assert size_of(tmp_path) * 150 < size_of(stores / "file-qa/langgraph")


@pytest.mark.parametrize(
    ("megabytes", "repeats", "level", "expected"),
    [(1, False, None, 9), (17, False, None, 3), (17, True, None, 9), (17, False, 1, 1)],
)
def test_only_large_data_that_hardly_repeats_gets_the_fast_level(
    tmp_path, megabytes, repeats, level, expected
):
    rng, size = random.Random(0), megabytes << 20
    if repeats:  # No two chunks are equal, so all of it reaches the compressor.
        line = rng.randbytes(500)
        data = b"".join(b"%12d" % number + line for number in range(size // 512))
    else:
        data = rng.randbytes(size)
    archive = Archive(tmp_path / "repo")
    archive.add(make_store(tmp_path / "store", data=data), level=level)
    packs = Packs(archive._open())
    largest = max(map(packs.header, packs.sizes), key=lambda header: len(header.ids))
    assert (int(largest.lengths.sum()), largest.level) == (size, expected)
    assert archive.restore("latest", tmp_path / "out").ok
    assert (tmp_path / "out/store/data").read_bytes() == data


def test_holes_modes_and_empty_things(known, tmp_path):
    store = make_store(tmp_path / "store", empty=b"", secret=b"x")
    (store / "secret").chmod(0o400)
    (store / "nothing").mkdir(mode=0o500)
    archive = Archive(tmp_path / "repo")
    archive.add([store, known / "sparse_file/store/reserved.bin"])
    archive.restore("latest", tmp_path / "out")
    assert describe_tree(tmp_path / "out/store") == describe_tree(store)
    assert (tmp_path / "out/reserved.bin").stat().st_blocks == 0


def test_only_what_is_new_is_stored(tmp_path):
    store, archive = (
        make_store(tmp_path / "store", log=noise(0, 20_000_000)),
        Archive(tmp_path / "r"),
    )
    archive.add(store)
    assert archive.add(store).stored_bytes == 0
    with (store / "log").open("ab") as log:
        log.write(noise(1, 500_000))
    assert 500_000 < archive.add(store).stored_bytes < 540_000


def test_one_file_needs_only_its_own_packs(tmp_path):
    archive, store = Archive(tmp_path / "repo"), make_store(tmp_path / "store", old=noise(0))
    archive.add(store)
    old_packs = list((tmp_path / "repo/packs").iterdir())
    archive.add(make_store(store, new=noise(1)))
    for pack in old_packs:
        pack.unlink()
    assert archive.restore("latest", tmp_path / "out", "store/new").ok
    assert [path.read_bytes() for path in (tmp_path / "out/store").iterdir()] == [noise(1)]


@given(
    st.sampled_from([512 << n for n in range(8)]),
    st.lists(st.integers(0, 200_000), max_size=4),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=8),
    st.floats(0, 1),
    st.integers(0, 3),
)
def test_the_split_is_undone_for_any_page_size_and_any_damage(size, cells, flips, kept, skipped):
    db = apsw.Connection(":memory:")
    db.execute(f"PRAGMA page_size={size}; CREATE TABLE t (x)")
    db.executemany("INSERT INTO t VALUES (?)", [(noise(n, n),) for n in cells])
    image = bytearray(db.serialize("main"))
    assert paging.page_size(image) == size
    if max(cells, default=0) > 3 * size:
        assert paging.split(bytes(image), size, 0)[1]
    for where, byte in flips:  # At the start of a page, where the pointers are.
        image[int(where * (len(image) // size - 1)) * size + 3] = byte
    data = bytes(image[skipped * size : round(kept * len(image))])
    stored, chains = paging.split(data, size, skipped * size)
    assert paging.join(stored, size, skipped * size, chains) == data


WRITER = """
import sqlite3, sys, time
db = sqlite3.connect(sys.argv[1])
db.executescript(f"PRAGMA journal_mode={sys.argv[2]}; CREATE TABLE a (x); CREATE TABLE z (x)")
with db:
    db.execute("CREATE TABLE bulk AS SELECT randomblob(40000000)")
print(flush=True)
while True:
    with db:
        db.execute("INSERT INTO a VALUES (1)")
        db.execute("INSERT INTO z VALUES (1)")
    time.sleep(0.005)
"""


@pytest.mark.slow
@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_database_being_written_is_a_consistent_logical_copy(tmp_path, journal):
    store, archive = make_store(tmp_path / "store"), Archive(tmp_path / "repo")
    command = [sys.executable, "-c", WRITER, store / "live.db", journal]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            added = archive.add(store, level=1, remove_source=True)
            assert writer.poll() is None
        finally:
            writer.kill()
    assert (added.logical_copies, added.removed) == ([str(store / "live.db")], [])
    assert archive.restore("latest", tmp_path / "out").logical_copies == ["store/live.db"]
    with closing(sqlite3.connect(tmp_path / "out/store/live.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        a, z = db.execute("SELECT count(*) FROM a UNION ALL SELECT count(*) FROM z")
        assert a == z


def test_a_scan_of_an_archive_says_how_to_see_inside(tmp_path, capsys):
    Archive(tmp_path / "repo").add(make_store(tmp_path / "store", a=b"a"))
    for name, is_told in (("repo", True), ("store", False)):
        assert run(["scan", str(tmp_path / name)]) == 0
        assert ("--snapshot" in capsys.readouterr().err) == is_told


@pytest.mark.parametrize(
    "name", ["current/langgraph-killed-5", "current/agno-25", "file-qa/autogen"]
)
def test_scan_and_history_read_a_snapshot(stores, tmp_path, name, capsys):
    archive = Archive(tmp_path)
    archive.add(stores / name)
    assert run(["scan", str(tmp_path), "--snapshot", "latest", "--json"]) == 0
    stored, direct = json.loads(capsys.readouterr().out), scan_here(stores / name)
    assert stored["bytes"]["total"] == direct.bytes.total
    assert stored["duplication"]["content"] == direct.duplication.content
    (found,), (expected,) = (
        read_history(s).conversations for s in (archive.snapshot(), stores / name)
    )
    assert found.messages == expected.messages


def test_names_like_a_sidecars_are_not_lost(tmp_path):
    files = {"notes": b"1", ".-wal": b"2", "-wal": b"3", ".env": b"4", ".env-journal": b"5"}
    store = make_store(tmp_path / "store", **files)
    folder = make_store(store / "notes-journal", monday=b"6")
    archive = Archive(tmp_path / "repo")
    assert archive.add([store / "notes", folder]).files == 2
    added = archive.add(store)
    assert [note.path for note in added.left_out] == [f"{store}/.env", f"{store}/.env-journal"]
    assert added.files == 4
    assert archive.add(store / ".env").snapshot is None

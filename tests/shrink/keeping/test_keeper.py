"""Writing sessions into a snapshot, finding it again, and what the archive's verbs make of it."""

import pytest
from support.archives import flip, make_store, noise, packs_by_size, restored

from agentfootprint import Archive, DamageError, FootprintError, UsageError
from agentfootprint.archive.format.snapshot import SEGMENT_BYTES
from agentfootprint.archive.storage.backends import LocalBackend
from agentfootprint.archive.storage.repository import Repository
from agentfootprint.shrink.keeping.catalog import archived_sessions, is_archive
from agentfootprint.shrink.keeping.keeper import Keeper
from agentfootprint.shrink.keeping.kept import find_kept, open_kept
from agentfootprint.shrink.keeping.manifest import KeptSession


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


@pytest.fixture
def archive(repo):
    return Archive(repo)


def add_session(keeper, session_id, blocks, trim=False):
    piece = keeper.write(session_id, "files", "log", {}, blocks)
    keeper.add(KeptSession(id=session_id, tool="t", bytes=piece.bytes, trim=trim, pieces=[piece]))


def keep(archive, contents, store="/store", trim=False):
    with Keeper(archive, "prune", store) as keeper:
        for session_id, content in contents.items():
            add_session(keeper, session_id, [content], trim)
        return keeper.commit().id


def contents_of(kept):
    return {each.id: b"".join(kept.read(each.pieces[0])) for each in kept.sessions}


def test_sessions_of_any_name_come_back_and_restore_as_files(archive, repo, tmp_path):
    names = ["", ".", "..", "../x", "a/b", "a_b", "NUL", "caf\udce9", "\0", "x" * 500, "a."]
    contents = {name: noise(index, index * 100) for index, name in enumerate(names)}
    snapshot = keep(archive, contents)
    assert contents_of(open_kept(Archive(repo), snapshot)) == contents
    assert archive.verify().ok
    files = restored(archive, snapshot, tmp_path / "out")
    del files["manifest.jsonl"]
    assert sorted(files.values()) == sorted(contents.values())
    assert (tmp_path / "out/sessions").stat().st_mode & 0o077 == 0


def test_blocks_of_any_size_are_cut_into_whole_segments(archive):
    blocks = [b"a", b"", b"b" * (SEGMENT_BYTES - 1), b"c" * (SEGMENT_BYTES + 5), b"d"]
    with Keeper(archive, "prune", "/store") as keeper:
        add_session(keeper, "s", blocks)
        assert contents_of(keeper.commit()) == {"s": b"".join(blocks)}


def test_content_is_stored_once(archive, repo):
    keep(archive, {"a": noise(1, 200_000), "b": noise(1, 200_000)})
    keep(archive, {"c": noise(1, 200_000)})
    assert archive.list().stored_bytes < 210_000


def test_an_encrypted_archive_shows_nothing_of_a_session(repo):
    keep(Archive(repo, "password"), {"telltale": noise(1)})
    stored = b"".join(path.read_bytes() for path in repo.rglob("*") if path.is_file())
    assert noise(1)[5000:5032] not in stored
    assert contents_of(open_kept(Archive(repo, "password"), "latest")) == {"telltale": noise(1)}


@pytest.mark.slow
def test_an_archive_in_a_bucket(s3):
    assert not is_archive("s3://bucket/kept")
    keep(Archive("s3://bucket/kept"), {"a": noise(1)})
    assert is_archive("s3://bucket/kept")
    assert contents_of(open_kept(Archive("s3://bucket/kept"), "latest")) == {"a": noise(1)}


def test_a_store_is_named_without_its_password(archive):
    keep(archive, {"a": b"1"}, store="postgresql://me:hunter2@db/app")
    (kept,) = find_kept(archive, "postgresql://me:hunter2@db/app")
    assert "hunter2" not in kept.store + str(archive.list())


def test_a_stream_that_fails_leaves_only_its_own_session_out(archive):
    def failing():
        yield noise(1)
        raise OSError("gone")

    with Keeper(archive, "prune", "/store") as keeper:
        keeper.write("a", "files", "first", {}, [b"whole"])
        with pytest.raises(OSError, match="gone"):
            keeper.write("a", "files", "second", {}, failing())
        add_session(keeper, "b", [noise(1)])
        assert contents_of(keeper.commit()) == {"b": noise(1)}
    assert archive.list().snapshots[0].files == 2


def test_a_lease_is_held_while_writing_and_nothing_stays_without_a_commit(archive, repo):
    with Keeper(archive, "prune", "/store") as keeper:
        add_session(keeper, "a", [b"1"])
        (lease,) = (repo / "leases").iterdir()
        lease.unlink()
        with pytest.raises(FootprintError, match="lease on the archive was lost"):
            keeper.commit()
    assert not archive.list().snapshots


@pytest.mark.parametrize("spoiled", ["packs", "snapshots"])
def test_a_disk_that_stores_something_else_is_found_out(archive, monkeypatch, spoiled):
    put = LocalBackend.put

    def faulty_put(backend, name, data):
        put(backend, name, data)
        if name.startswith(spoiled):
            flip(backend.root / name, 0.7)

    monkeypatch.setattr(LocalBackend, "put", faulty_put)
    with pytest.raises(FootprintError, match="nothing was removed"):
        keep(archive, {"a": noise(1)})
    assert not list(find_kept(archive))


def test_finding_a_stores_prunes_reads_no_pack_of_other_snapshots(archive, tmp_path, monkeypatch):
    archive.add(make_store(tmp_path / "files", a=noise(1)))
    keep(archive, {"other": noise(2)}, store="/other")
    others = set(LocalBackend(tmp_path / "repo").list("packs"))
    ids = [keep(archive, {"a": noise(seed)}) for seed in (3, 4)]
    read, names = Repository.read, set()
    monkeypatch.setattr(
        Repository, "read", lambda self, name, *rest: names.add(name) or read(self, name, *rest)
    )
    assert [kept.id for kept in find_kept(archive, "/store")] == ids[::-1]
    assert names and names.isdisjoint(others)


def test_a_users_copy_of_a_manifest_is_only_a_file(archive, tmp_path):
    snapshot = keep(archive, {"a": b"1"})
    archive.restore(snapshot, tmp_path / "out")
    copy = archive.add(tmp_path / "out/sessions", remove_source=False).snapshot
    assert "sessions/manifest.jsonl" in [entry.path for entry in archive.ls(copy).entries]
    assert [kept.id for kept in find_kept(archive)] == [snapshot]
    assert open_kept(archive, "latest").id == snapshot
    with pytest.raises(UsageError, match="holds files, not pruned sessions"):
        open_kept(archive, copy)


def test_forget_spares_prunes_and_does_not_take_one_for_a_backup(archive, tmp_path):
    store = make_store(tmp_path / "store", a=b"1")
    archive.add(store)
    first, _ = (keep(archive, {name: noise(name)}, store=str(store)) for name in "ab")
    forgotten = archive.forget(keep_last=1)
    assert (forgotten.forgotten, forgotten.only_copies) == ([], [first])
    archive.prune()
    assert contents_of(open_kept(archive, first)) == {"a": noise("a")}
    assert [info.made_by for info in archive.list().snapshots] == ["add", "prune", "prune"]


def test_damage_is_named_and_repair_saves_the_rest(archive, repo):
    snapshot = keep(archive, {"a": noise(1, 400_000), "b": noise(2, 400_000)})
    flip(packs_by_size(repo)[-1], 0.2)
    with pytest.raises(DamageError, match=rf"manifest in snapshot {snapshot}.*archive repair"):
        archived_sessions(archive)
    warnings = []
    assert archived_sessions(archive, warnings) == [] and snapshot in warnings[0]
    assert [each.path for each in archive.repair().damaged_files] == ["sessions/00001-a/00001-log"]
    kept = open_kept(archive, snapshot)
    assert b"".join(kept.read(kept.sessions[1].pieces[0])) == noise(2, 400_000)
    with pytest.raises(DamageError, match="00001-a"):
        list(kept.read(kept.sessions[0].pieces[0]))


def test_each_session_is_listed_once_and_its_trims_apart(archive):
    trims = [keep(archive, {"a": content}, trim=True) for content in (b"12", b"12", b"345")]
    first_use = keep(archive, {"a": b"123456789", "b": b"1"})
    with Keeper(archive, "prune", "/store") as keeper:
        pieces = [keeper.write("a", "files", name, {}, [b"123"]) for name in ("log", "more")]
        keeper.add(KeptSession(id="a", tool="t", bytes=6, pieces=pieces))
        keeper.commit()
    remainder = keep(archive, {"a": b"123"})
    listed = archived_sessions(archive)
    assert [(each.id, each.trim, each.bytes, each.snapshot, each.earlier) for each in listed] == [
        ("a", False, 6, remainder, [first_use]),
        ("a", True, 5, trims[2], [trims[1]]),
        ("b", False, 1, first_use, []),
    ]


def test_only_a_repository_is_an_archive(archive, repo, tmp_path):
    assert not is_archive(repo) and not list(find_kept(archive))
    with pytest.raises(UsageError, match="no archive"):
        archived_sessions(archive)
    keep(archive, {})
    assert is_archive(repo)
    assert not is_archive(make_store(tmp_path / "tool", config=b"{}"))
    assert not is_archive(tmp_path / "tool/config")
    assert not is_archive("postgresql://db/app")

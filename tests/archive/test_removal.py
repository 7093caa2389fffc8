import json
import shutil
from datetime import timedelta

import pytest
from archive_support import age, make_store, noise, restored

from agentfootprint import Archive, FootprintError
from agentfootprint.archive.backends import LocalBackend
from agentfootprint.cli.main import run


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_only_quiet_closed_and_stored_files_are_removed(tmp_path, capsys):
    files = {name: noise(name) for name in ("old", "open", "recent", "auth.json")}
    store = make_store(tmp_path / "store", **files)
    age(store / "old", store / "open", store / "auth.json")
    command = ["archive", "add", str(tmp_path / "repo"), str(store), "--remove-source", "--json"]
    with (store / "open").open():
        assert run([*command, "--dry-run"]) == 0
        assert json.loads(capsys.readouterr().out)["removed"] == [str(store / "old")]
        assert (names(store), names(tmp_path)) == (sorted(files), ["store"])
        assert run(command) == 0
    added = json.loads(capsys.readouterr().out)
    assert names(store) == ["auth.json", "open", "recent"]
    assert [note["reason"] for note in added["kept"]] == ["it is open", "it was written recently"]
    assert added["left_out"] == [{"path": str(store / "auth.json"), "reason": "a credential file"}]
    del files["auth.json"]
    assert restored(Archive(tmp_path / "repo"), "latest", tmp_path / "out") == files


def test_a_database_is_aged_and_removed_with_its_log(stores, tmp_path):
    store = shutil.copytree(stores / "current/langgraph-killed-5", tmp_path / "store")
    archive, month = Archive(tmp_path / "repo"), timedelta(days=30)
    age(*store.iterdir())
    age(store / "checkpoints.sqlite-wal", days=1)
    assert archive.add(store, older_than=month, remove_source=True).snapshot is None
    age(store / "checkpoints.sqlite-wal")
    assert len(archive.add(store, older_than=month, remove_source=True).removed) == 3
    assert names(store) == []


@pytest.mark.parametrize("mishap", ["the source changes", "the copy rots"])
def test_a_source_stays_if_anything_happens_after_it_was_read(tmp_path, monkeypatch, mishap):
    store, put = make_store(tmp_path / "store", log=noise(0)), LocalBackend.put
    age(store / "log")

    def put_then_mishap(backend, name, data):
        put(backend, name, data)
        if name.startswith("snapshots") and mishap == "the source changes":
            (store / "log").write_bytes(noise(1))
            age(store / "log")
        elif name.startswith("snapshots"):
            max((tmp_path / "repo/packs").iterdir(), key=lambda p: p.stat().st_size).write_text("x")

    monkeypatch.setattr(LocalBackend, "put", put_then_mishap)
    added = Archive(tmp_path / "repo").add(store, remove_source=True)
    assert (names(store), added.removed) == (["log"], [])
    assert added.kept or added.warnings


def test_forget_keeps_an_only_copy_unless_told_in_so_many_words(tmp_path):
    archive, store = Archive(tmp_path / "repo"), make_store(tmp_path / "store", a=noise(0))
    only = archive.add(store, remove_source=True, quiet_for=timedelta(0)).snapshot
    middle, last = (archive.add(make_store(store, a=noise(n))).snapshot for n in (1, 2))
    assert archive.forget(keep_within=timedelta(days=1)).forgotten == []
    assert archive.forget(keep_bytes=70_000, forget_only_copies=True, dry_run=True).forgotten == [
        only
    ]
    result = archive.forget(keep_last=1)
    assert (result.forgotten, result.only_copies) == ([middle], [only])
    assert [(info.id, info.only_copy) for info in archive.list().snapshots] == [
        (only, True),
        (last, False),
    ]
    assert archive.forget(only).forgotten == [only]
    with pytest.raises(FootprintError, match="Either name snapshots"):
        archive.forget()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("add repo missing", "does not exist"),
        ("add store store/a", "inside the repository"),
        ("add . ../elsewhere", "does not exist"),
        ("add repo store --older-than 3m", "not a duration"),
        ("list repo", "no archive"),
    ],
)
def test_mistakes_are_explained(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(make_store(tmp_path / "store", a=b"a").parent)
    assert run(["archive", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert names(tmp_path) == ["store"]

"""Searching archives, and the stores whose rows are not what they seem."""

import json
from contextlib import closing
from datetime import timedelta

import apsw
import obstore
import pytest
from support.archives import flip, packs_by_size
from support.langgraph_graphs import chat, stock
from support.langgraph_pruning import Pruner
from support.prunable import append_line, codex_home, prune, select, uid

from agentfootprint import Archive, PasswordError, find, plan_slim
from agentfootprint.checkpointer import CompactSaver


def here(store, text="Zoë"):
    return find(store, text=text, isolate=False, jobs=1)


def whose(found):
    return {(match.session, match.table): match.count for match in found.matches}


def converse(saver):
    for thread, words in {"hers": "I am Zoë. " * 40, "other": "I am not."}.items():
        for _ in range(2):
            chat(saver).invoke(
                {"messages": [("user", words)]}, {"configurable": {"thread_id": thread}}
            )


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "log.jsonl").write_text(json.dumps({"session_id": "a", "t": "Zoë"}))
    return tmp_path / "store"


@pytest.mark.slow
def test_every_snapshot_is_searched(store, tmp_path):
    archive = Archive(tmp_path / "repo", "secret")
    first, second = archive.add(store).snapshot, archive.add(store).snapshot
    (store / "log.jsonl").write_text("Zoë, Zoë")
    third = archive.add(store).snapshot
    found = here(archive)
    assert found.complete
    assert {match.snapshot: (match.session, match.count) for match in found.matches} == {
        first: ("a", 1),
        second: ("a", 1),
        third: (None, 2),
    }
    assert here(archive.snapshot(second)).count == 1
    with pytest.raises(PasswordError):
        here(tmp_path / "repo")
    assert [each.place for each in here(tmp_path).unsearched] == [f"{tmp_path}/repo"]


def test_forgotten_content_is_found_until_it_is_deleted(store, tmp_path):
    archive = Archive(tmp_path / "repo")
    first = archive.add(store).snapshot
    (store / "log.jsonl").write_text("Nobody")
    archive.add(store)
    archive.forget(first)
    assert [(match.area, match.count) for match in here(archive).matches] == [("remnant", 1)]
    archive.prune()
    assert (here(archive).matches, here(archive).complete) == ([], True)


def test_damage_is_named_and_a_pack_set_aside_is_searched(store, tmp_path):
    archive = Archive(tmp_path / "repo")
    archive.add(store)
    for pack in packs_by_size(tmp_path / "repo"):
        flip(pack, 1)
    assert not here(archive).complete
    archive.repair()
    found = here(archive)
    assert "set_aside" in {match.area for match in found.matches}
    assert not found.complete


@pytest.mark.slow
def test_pruned_files_keep_their_session_and_name(tmp_path):
    home, archive = codex_home(tmp_path / "home", size=100), Archive(tmp_path / "repo")
    append_line(home, 6, "Zoë")
    (before,) = here(home).matches
    prune(home, select(6), archive)
    (after,) = here([home, archive]).matches
    assert (after.session, after.file, after.count) == (uid(6), before.file, 1)


@pytest.mark.slow
def test_compact_rows_count_as_stock_rows_do_wherever_they_are_kept(tmp_path):
    with stock(tmp_path / "stock.db") as saver:
        converse(saver)
    with CompactSaver.from_conn_string(str(tmp_path / "compact.db")) as saver:
        converse(saver)
    expected = {key: n for key, n in whose(here(tmp_path / "stock.db")).items() if key[0]}
    assert set(expected) == {("hers", "checkpoints"), ("hers", "writes")}
    for name in ("stock", "compact"):
        assert expected.items() <= whose(here(tmp_path / f"{name}.db")).items()
        pruner = Pruner(tmp_path / f"{name}.db", tmp_path / name)
        pruner.prune(sessions=["hers"])
        assert whose(here(pruner.archive)) == expected


def test_a_piece_that_no_checkpoint_uses_is_searched(tmp_path):
    with CompactSaver.from_conn_string(str(tmp_path / "compact.db")) as saver:
        converse(saver)
    with closing(apsw.Connection(str(tmp_path / "compact.db"))) as db:
        db.execute("DELETE FROM compact_checkpoints; DELETE FROM compact_writes; VACUUM")
    assert set(whose(here(tmp_path / "compact.db"))) == {(None, "compact_content")}


@pytest.mark.slow
def test_the_database_that_a_slim_kept_is_searched(tmp_path):
    with closing(apsw.Connection(str(tmp_path / "state.db"))) as db:
        db.execute("CREATE TABLE t (session_id, body)")
        db.execute("INSERT INTO t VALUES ('a', 'Zoë'), ('b', zeroblob(3e6))")
        db.execute("DELETE FROM t WHERE rowid = 2")
    archive = Archive(tmp_path / "repo")
    plan_slim(tmp_path / "state.db", archive=archive, quiet_for=timedelta()).apply()
    assert [(m.file, m.session, m.count) for m in here(archive).matches] == [("state.db", "a", 1)]


@pytest.mark.slow
def test_a_server_is_searched(postgres):
    with CompactSaver.from_conn_string(postgres) as saver:
        converse(saver)
    found = here(postgres)
    assert found.complete
    assert set(whose(found)) == {("hers", "checkpoints"), ("hers", "writes")}


@pytest.mark.slow
def test_a_bucket_and_an_archive_in_it_are_searched_by_workers(s3, store):
    objects = obstore.store.from_url("s3://bucket/logs", client_options={"allow_http": True})
    objects.put("log.jsonl", (store / "log.jsonl").read_bytes())
    snapshot = Archive("s3://bucket/repo").add(store).snapshot
    found = find(["s3://bucket/logs", "s3://bucket/repo"], text="Zoë", jobs=1)
    assert [(match.place, match.session) for match in found.matches] == [
        ("s3://bucket/logs/log.jsonl", "a"),
        (f"s3://bucket/repo, snapshot {snapshot}, store/log.jsonl", "a"),
    ]

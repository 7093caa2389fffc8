"""Erasing LangGraph's threads and namespaces, the search afterwards, and the receipt."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from langchain_core.messages import HumanMessage
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from langgraph.store.sqlite.base import VECTOR_MIGRATIONS
from support.erasing import assert_gone, erase, files_with, planned, said_in
from support.langgraph_graphs import chat, stock, talk, text, thread

from agentfootprint import Archive, Selection, UsageError, find, list_sessions, plan_prune
from agentfootprint.checkpointer import CompactSaver
from agentfootprint.cli.main import run

ALICE = Selection(where={"user": "alice"})
SAID = text("a0", 400)
"""What was first asked in thread a. All threads get the same answer."""
MARKER = SAID[:40]
NOISE = random.Random(0).randbytes(9000)


def converse(saver):
    for name, user in {"a": "alice", "b": "bob"}.items():
        talk(chat(saver), 2, name, metadata={"user": user})


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "a.sqlite"
    with stock(path) as saver:
        converse(saver)
    return path


@pytest.fixture
def store(specimen, tmp_path):
    (tmp_path / "store").mkdir()
    return shutil.copy(specimen, tmp_path / "store/a.sqlite")


@pytest.mark.parametrize("open_saver", [stock, CompactSaver.from_conn_string])
@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_a_thread_is_gone_and_the_other_goes_on(open_saver, kind, tmp_path, request):
    place = tmp_path / "a.sqlite" if kind == "sqlite" else request.getfixturevalue("postgres")
    with open_saver(place) as saver:
        converse(saver)
    said = said_in(place)
    assert find(place, text=MARKER, isolate=False).matches

    receipt = erase(place, ALICE)
    assert (receipt.sessions, receipt.left, receipt.complete) == (["a"], [], True)
    assert [(each.how, each.matches) for each in receipt.checked] == [
        ("0 ids and 3 samples of content", 0)
    ]
    assert ("dead tuples" in str(receipt.out_of_reach)) == (kind == "postgres")
    assert_gone(place, MARKER, "alice")
    assert said_in(place) == {"b": said["b"]}
    with open_saver(place) as saver:
        assert len(talk(chat(saver), 1, "b", first=2)["messages"]) == 6


@pytest.mark.parametrize("open_saver", [stock, CompactSaver.from_conn_string])
def test_only_what_no_session_owns_has_to_be_readable(open_saver, tmp_path):
    with open_saver(tmp_path / "a.sqlite") as saver:
        converse(saver)
        graph = chat(saver)
        sealed = HumanMessage("", additional_kwargs={"sealed": NOISE})
        graph.update_state(thread("b"), {"messages": [sealed]})
    (tmp_path / "sealed.bin").write_bytes(NOISE)
    receipt = erase(tmp_path, ALICE)
    assert [left.name for left in receipt.left] == [str(tmp_path / "sealed.bin")]
    assert "belongs to what stays" in receipt.out_of_reach[-1]


NAMESPACES = [("memories", "alice"), ("a", "notes"), ("memories", "alice2"), ("malice",), ("b",)]


def remember(memory):
    memory.setup()
    for namespace in NAMESPACES:
        memory.put(namespace, "key", {"fact": f"the fact of {'+'.join(namespace)}!"})


@pytest.mark.parametrize(
    ("selection", "named", "going"),
    [
        (ALICE, None, ["a.notes", "memories.alice"]),
        (Selection(where={"user": "alice"}, idle=timedelta()), None, ["a.notes"]),
        (ALICE, (), []),
        (Selection(), ["memories"], ["memories.alice", "memories.alice2"]),
    ],
)
def test_namespaces_go_by_whole_components(selection, named, going, store):
    memories = store.with_name("memories.sqlite")
    with SqliteStore.from_conn_string(str(memories)) as memory:
        remember(memory)
    plan = planned([store, memories], selection, namespaces=named)
    assert plan.preview().namespaces == going
    receipt = plan.apply()
    assert (receipt.namespaces, receipt.complete) == (going, True)
    assert receipt.sessions == ([] if selection.is_empty else ["a"])
    for namespace in NAMESPACES:
        is_there = bool(files_with(memories, f"of {'+'.join(namespace)}!"))
        assert is_there == (".".join(namespace) not in going)


def test_vectors_go_with_their_namespace(tmp_path):
    with SqliteStore.from_conn_string(str(tmp_path / "m.sqlite")) as memory:
        remember(memory)
        # Its own table, filled here since not every Python can load the extension that it wants.
        memory.conn.executescript(f"""{"".join(VECTOR_MIGRATIONS)}
            INSERT INTO store_vectors (prefix, key, field_name)
            SELECT prefix, key, '$' FROM store""")
    receipt = erase(tmp_path / "m.sqlite", ALICE)
    assert [(each.place.split()[-1], each.count) for each in receipt.erased] == [
        ("store_vectors", 1),
        ("store", 1),
    ]
    assert files_with(tmp_path, "memories.alicekey") == []


@pytest.mark.slow
def test_namespaces_go_from_postgres(postgres):
    with PostgresStore.from_conn_string(postgres) as memory:
        remember(memory)
        assert erase(postgres, ALICE).namespaces == ["memories.alice"]
        assert set(memory.list_namespaces()) == set(NAMESPACES[1:])


def test_a_selection_in_the_live_store_reaches_the_archive(store, tmp_path):
    archive = Archive(tmp_path / "archive")
    plan_prune(store, archive=archive, keep_checkpoints=1, grace=timedelta()).apply()
    assert find(archive, text=MARKER, isolate=False).matches
    receipt = erase([store, tmp_path / "archive"], ALICE)
    assert (receipt.left, len(receipt.checked)) == ([], 2)
    assert_gone(Archive(tmp_path / "archive"), MARKER)
    assert find(Archive(tmp_path / "archive"), text=text("b0", 400), isolate=False).matches


def test_a_session_that_only_the_archive_has_takes_its_namespace(store, tmp_path):
    archive, at_once = Archive(tmp_path / "archive"), timedelta()
    plan_prune(store, ALICE, archive=archive, quiet_for=at_once, grace=at_once).apply()
    with SqliteStore.from_conn_string(str(store)) as memory:
        remember(memory)
    receipt = erase([store, archive], ALICE)
    assert (receipt.sessions, receipt.namespaces) == (["a"], ["a.notes", "memories.alice"])
    assert receipt.complete


def test_an_id_goes_from_several_databases_only_if_each_is_named(store):
    other = shutil.copy(store, store.with_name("b.sqlite"))
    with pytest.raises(UsageError, match="Name each store"):
        planned(store.parent, Selection("a"))
    assert erase([store, other], Selection("a")).complete
    assert_gone(store.parent, MARKER)


def test_a_copy_that_no_rule_covers_is_named_until_it_is_gone(store, tmp_path):
    (store.parent / "export.txt").write_text(f"She asked: {SAID}")
    (store.parent / "shared.txt").write_text(text("answer"))  # Thread b owns that too.
    options = {"receipt": tmp_path / "receipt.json"}
    for _ in range(2):
        receipt = erase(store.parent, ALICE, **options)
        assert [left.name for left in receipt.left] == [str(store.parent / "export.txt")]
        assert (receipt.sessions, receipt.complete) == (["a"], False)
    (store.parent / "export.txt").unlink()
    assert erase(store.parent, ALICE, **options).complete


def test_what_an_earlier_delete_left_is_scrubbed(store):
    with closing(sqlite3.connect(store)) as db:
        db.executescript("""PRAGMA secure_delete = 0; CREATE VIRTUAL TABLE r USING rtree(i, x, y);
            DELETE FROM checkpoints WHERE thread_id = 'a';
            DELETE FROM writes WHERE thread_id = 'a'""")
    assert files_with(store, MARKER)
    receipt = erase(store, Selection("a"))
    assert "There is no session a" in receipt.warnings[0]
    assert_gone(store, MARKER)


def test_the_command_writes_a_receipt_without_the_content(store, tmp_path, capsys):
    words = [
        "erase",
        str(store),
        "--where=user=alice",
        "--json",
        f"--receipt={tmp_path / 'r.json'}",
    ]
    before = store.read_bytes()
    assert run([*words, "--quiet-for=0", "--dry-run"]) == 0
    assert json.loads(capsys.readouterr().out)["sessions"] == ["a"]
    assert store.read_bytes() == before and not (tmp_path / "r.json").exists()

    assert run([*words, "--yes"]) == 3
    assert "recently" in json.loads(capsys.readouterr().out)["left"][0]["why"]

    assert run([*words, "--quiet-for=0", "--yes"]) == 0
    written = (tmp_path / "r.json").read_text()
    receipt = json.loads(written)
    assert receipt == json.loads(capsys.readouterr().out)
    assert receipt["complete"] and receipt["started"] < receipt["finished"]
    assert SAID[:16] not in written and text("answer")[:16] not in written


@pytest.mark.parametrize("name", ["no/folder.json", "store/a.sqlite", "store", "r" * 250])
def test_nothing_is_erased_if_the_receipt_cannot_be_written(name, store, tmp_path):
    words = ["erase", str(store), "--session=a", "--quiet-for=0", "--yes"]
    assert run([*words, f"--receipt={tmp_path / name}"]) != 0
    assert len(list_sessions(store).sessions) == 2


@pytest.mark.parametrize("options", [{}, {"selection": ALICE, "credentials": True}])
def test_it_must_be_told_one_thing_to_erase(options, store):
    with pytest.raises(UsageError, match="Say what goes"):
        planned(store, **options)

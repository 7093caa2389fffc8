"""Pruning and restoring the threads of the real LangGraph, beside a twin that is never pruned."""

import shutil
from datetime import datetime, timedelta

import pytest
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres.shallow import ShallowPostgresSaver
from support.langgraph_desk import at, checkpoint_ids, desk, opened, resume, say, seen
from support.langgraph_graphs import encrypting, everything, is_postgres, query, stock
from support.langgraph_pruning import Pruner

from agentfootprint import read_history
from agentfootprint.frameworks.sessions.catalog import find_sessions

pytestmark = pytest.mark.slow
CUSTOMER = {"name": "Acme"}


def begin(graph, thread, *steps, durability="sync", **metadata):
    say(graph, at(thread, **metadata), durability=durability, customer=CUSTOMER)
    for step in steps:
        say(graph, at(thread, **metadata), step, durability)


def saved(place, serde=None):
    with stock(place, serde) as saver:
        return everything(saver)


def namespaces(place):
    rows = query(place, "SELECT DISTINCT checkpoint_ns FROM checkpoints")
    return sorted("|".join(part.split(":")[0] for part in name.split("|")) for (name,) in rows)


@pytest.mark.parametrize("encrypted", [False, True], ids=["clear", "encrypted"])
def test_kept_trimmed_and_restored_threads_all_resume(place, pruner, encrypted):
    serde, twin = encrypting() if encrypted else None, desk(InMemorySaver())
    with opened(place, serde) as graph:
        for each in (graph, twin):
            begin(each, "kept", "scatter", "remember", "note", tenant="other")
            begin(each, "gone", "remember", "note", tenant="acme")
    before = saved(place, serde)

    removal = pruner.prune(where={"tenant": "acme"})
    trim = pruner.prune(keep=1)
    assert (removal.sessions, trim.left) == (["gone"], [])
    roots = "SELECT thread_id FROM checkpoints WHERE checkpoint_ns = ''"
    assert query(place, roots) == [("kept",)]
    with opened(place, serde) as graph:
        assert say(graph, at("kept"), "remember") == say(twin, at("kept"), "remember")

    pruner.restore(sessions=["gone"])
    pruner.restore(snapshot=trim.snapshot)
    assert before.items() <= saved(place, serde).items()
    with opened(place, serde) as graph:
        for thread in ("gone", "kept"):
            assert say(graph, at(thread), "remember") == say(twin, at(thread), "remember")


def test_a_thread_has_its_newest_time_and_the_applications_metadata(place):
    with opened(place, encrypting(), snapshot_every=3) as graph:
        begin(graph, "t", tenant="old", seats=3)
        say(graph, at("t", tenant="acme"))
        newest = datetime.fromisoformat(graph.get_state(at("t")).created_at)
    (session,) = find_sessions(place).sessions
    assert (session.tool, session.id) == ("langgraph", "t")
    assert session.metadata == {"tenant": "acme", "seats": "3"}
    assert session.last == pytest.approx(newest.timestamp(), abs=1)


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize(
    ("step", "subgraphs"), [("ask", []), ("nested", ["nested", "nested|review"])]
)
def test_a_waiting_thread_keeps_what_it_resumes_from(place, pruner, step, subgraphs, durability):
    twin = desk(InMemorySaver())
    with opened(place) as graph:
        for each in (graph, twin):
            begin(each, "t", "nested", durability=durability)
            resume(each, at("t"), durability)
            say(each, at("t"), step, durability)
    assert namespaces(place) == sorted(["", "nested", "nested|review", *subgraphs])
    pruner.prune(keep=1)
    assert namespaces(place) == ["", *subgraphs]
    while twin.get_state(at("t")).interrupts:
        with opened(place) as graph:
            assert resume(graph, at("t"), durability) == resume(twin, at("t"), durability)
        pruner.prune(keep=1)
    assert query(place, "SELECT checkpoint_ns FROM checkpoints") == [("",)]


def test_a_branch_that_waits_outlives_a_newer_fork(place, pruner):
    with opened(place) as graph:
        begin(graph, "t")
        base = checkpoint_ids(graph, "t")[-1]
        say(graph, at("t"), "ask")
        waiting = checkpoint_ids(graph, "t")[-1]
        say(graph, at("t", base))
        newest, before = checkpoint_ids(graph, "t")[-1], seen(graph, at("t", waiting))
    pruner.prune(keep=1)
    with opened(place) as graph:
        assert checkpoint_ids(graph, "t") == [waiting, newest]
        assert seen(graph, at("t", waiting)) == before


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_delta_threads_of_every_length_keep_back_to_their_snapshots(place, pruner, durability):
    twin, needed = desk(InMemorySaver(), snapshot_every=5), {}
    with opened(place, snapshot_every=5) as graph:
        for length in range(8):
            for each in (graph, twin):
                begin(each, str(length), *["answer"] * length, durability=durability)
            needed[str(length)] = back_to_a_value(graph, str(length))
    pruner.prune(keep=1)
    with opened(place, snapshot_every=5) as graph:
        for thread, ids in needed.items():
            assert checkpoint_ids(graph, thread) == ids
            assert say(graph, at(thread)) == say(twin, at(thread))


def back_to_a_value(graph, thread):
    """The ids from the last checkpoint in which the saver finds messages, or else all of them."""
    ids = checkpoint_ids(graph, thread)
    values = (graph.checkpointer.get(at(thread, id_))["channel_values"] for id_ in ids)
    return ids[max((n for n, each in enumerate(values) if "messages" in each), default=0) :]


def test_an_encrypted_delta_thread_is_trimmed_only_where_its_snapshots_show(place, pruner):
    twin = desk(InMemorySaver(), snapshot_every=3)
    with opened(place, encrypting(), snapshot_every=3) as graph:
        for each in (graph, twin):
            begin(each, "t", *["answer"] * 4)
    before = saved(place, encrypting())
    outcome = pruner.prune(keep=1)
    if is_postgres(place):
        assert len(saved(place, encrypting())) < len(before)
    else:
        assert "encrypted" in outcome.left[0].why
        assert saved(place, encrypting()) == before
    with opened(place, encrypting(), snapshot_every=3) as graph:
        assert say(graph, at("t")) == say(twin, at("t"))


def test_a_thread_that_stopped_using_a_delta_channel_is_still_replayed(place, pruner):
    with opened(place, notes_every=100) as graph:
        begin(graph, "t", "note", "note")
    with opened(place) as graph:
        say(graph, at("t"))
        before = seen(graph, at("t"))
    pruner.prune(keep=1)
    with opened(place) as graph:
        assert seen(graph, at("t")) == before
        assert len(before[0]["notes"]) == 2


def test_writes_that_committed_before_their_checkpoint_stay(place, pruner):
    with opened(place) as graph:
        begin(graph, "t", "note")
        early = at("t", str(uuid6()))
        graph.checkpointer.put_writes(early, [("notes", ["early"])], "task")
    pruner.prune(keep=1)
    table = "checkpoint_writes" if is_postgres(place) else "writes"
    assert query(place, f"SELECT task_id FROM {table}") == [("task",)]


def test_only_the_blobs_that_a_kept_checkpoint_names_stay(postgres, tmp_path):
    with opened(postgres) as graph:
        begin(graph, "t", "note", "note")
    Pruner(postgres, tmp_path / "archive").prune(keep=1)
    channels = query(postgres, "SELECT channel FROM checkpoint_blobs ORDER BY 1")
    assert channels == [("customer",), ("messages",), ("notes",), ("request",)]


@pytest.mark.filterwarnings("ignore:ShallowPostgresSaver")
def test_a_shallow_savers_threads_go_whole_and_have_nothing_to_trim(postgres, tmp_path):
    pruner, twin = Pruner(postgres, tmp_path / "archive"), desk(InMemorySaver())
    with ShallowPostgresSaver.from_conn_string(postgres) as saver:
        saver.setup()
        for each in (desk(saver), twin):
            begin(each, "t", "note")
        assert pruner.prune(keep=1).sessions == []
        assert pruner.prune(idle=timedelta(0)).sessions == ["t"]
        assert query(postgres, "SELECT * FROM checkpoints") == []
        pruner.restore(sessions=["t"])
        assert say(desk(saver), at("t")) == say(twin, at("t"))


def conversations(store):
    return sorted(map(repr, (each.messages for each in read_history(store).conversations)))


@pytest.mark.parametrize("name", ["delta-49", "three-threads", "killed-5"])
def test_the_shared_stores_read_the_same_when_trimmed(stores, tmp_path, name):
    store = shutil.copytree(stores / f"current/langgraph-{name}", tmp_path / "store")
    before = conversations(store)
    outcome = Pruner(store, tmp_path / "archive").prune(keep=1)
    assert outcome.after < outcome.before
    assert conversations(store) == before


def test_public_stores_of_older_releases_load_the_same_when_trimmed(public, tmp_path):
    store = shutil.copytree(public / "langgraph-sqlite", tmp_path / "store")
    files = sorted({session.home for session in find_sessions(store).sessions})
    before = {file: saved(file) for file in files}
    Pruner(store, tmp_path / "archive").prune(keep=2)
    assert files
    for file in files:
        assert saved(file).items() < before[file].items()

"""`sessions`, `prune` and `restore` on a real MongoDB server, filled by LangGraph's own saver."""

import json
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import bson
import pytest
from bson.raw_bson import RawBSONDocument
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.mongodb import MongoDBSaver
from langgraph.types import Command
from support.langgraph_graphs import chat, encrypting, stock, talk, text, thread, workflow
from support.langgraph_pruning import Pruner
from support.mongo_server import PASSWORD, opened

from agentfootprint import Selection, UsageError, list_sessions, plan_prune, plan_restore
from agentfootprint.cli.main import run
from agentfootprint.shrink.finding.api import find
from agentfootprint.shrink.history.read import read_history
from agentfootprint.shrink.holders.documents.database import Documents

pytestmark = pytest.mark.slow

AT_ONCE = {"quiet_for": timedelta(0), "grace": timedelta(0)}


@pytest.fixture
def db(mongo):
    with opened(mongo) as database:
        yield database


@pytest.fixture
def saver(db):
    return MongoDBSaver(db.client, db.name)


@pytest.fixture
def pruner(mongo, tmp_path):
    return Pruner(mongo, tmp_path / "pruned")


def stored(db, **chosen):
    """The bytes of every document."""
    raw = db.with_options(codec_options=bson.CodecOptions(RawBSONDocument))
    names = db.list_collection_names()
    return {(name, bytes(each.raw)) for name in names for each in raw[name].find(chosen)}


def messages(graph, name="t"):
    return [each.id for each in graph.get_state(thread(name)).values.get("messages", [])]


def planned(pruner, *sessions, **options):
    options = {"archive": pruner.archive, **AT_ONCE, **options}
    return plan_prune(pruner.store, Selection(sessions=sessions), **options)


def reasons(outcome):
    return {each.name: each.why for each in outcome.left}


def test_each_selection_takes_its_threads_and_every_byte_comes_back(db, saver, pruner):
    graph = chat(saver)
    for name in ("old", "$b", "c", "d", "é/1"):
        talk(graph, 2, name, metadata={"tenant": "acme" if name == "c" else "other"})
    db.orders.insert_one({"thread_id": "old", "metadata": {}})
    before, listed = stored(db), list_sessions(pruner.store).sessions
    (old,) = (each for each in listed if each.id == "old")
    own = [raw for name, raw in stored(db, thread_id="old") if name != "orders"]
    assert (old.bytes, old.metadata["tenant"]) == (sum(map(len, own)), "other")

    assert pruner.prune(where={"tenant": "acme"}).sessions == ["c"]
    assert pruner.prune(idle=timedelta(days=1)).sessions == []
    assert pruner.prune(max_size=round(old.bytes * 3.5)).sessions == ["old"]
    assert pruner.prune(sessions=["$b"]).sessions == ["$b"]
    assert (pruner.ids(), messages(graph, "c")) == (["d", "é/1"], [])
    assert len(pruner.prune(idle=timedelta(microseconds=1)).sessions) == 2
    assert [name for name, _ in stored(db)] == ["orders"]
    assert list_sessions(pruner.store).sessions == []

    (conversation,) = read_history(pruner.archive, session="c").conversations
    assert len(conversation.messages) == 4
    assert {each.session for each in find(pruner.archive, text=text("c1", 400)).matches} == {"c"}
    pruner.restore(sessions=[each.id for each in listed])
    assert stored(db) == before
    assert len(talk(graph, 1, "old", first=2)["messages"]) == 6


@pytest.mark.parametrize("snapshot_every", [None, 3, 1000])
def test_a_trim_keeps_what_it_keeps_in_sqlite(db, saver, pruner, tmp_path, snapshot_every):
    def steps(graph):
        history = graph.get_state_history(thread())
        return [(each.metadata["step"], each.values) for each in history]

    graph = chat(saver, snapshot_every)
    talk(graph, 5)
    before, whole = stored(db), steps(graph)
    with stock(tmp_path / "peer.sqlite") as peer:
        talk(chat(peer, snapshot_every), 5)
    Pruner(tmp_path / "peer.sqlite", tmp_path / "peer").prune(keep=2)

    outcome = pruner.prune(keep=2)

    with stock(tmp_path / "peer.sqlite") as peer:
        assert len(steps(graph)) == len(steps(chat(peer, snapshot_every)))
    assert steps(graph) == whole[: len(steps(graph))]
    assert (stored(db) < before) == bool(outcome.sessions) == (snapshot_every != 1000)
    assert len(talk(graph, 1, first=5)["messages"]) == 12
    if outcome.snapshot:
        pruner.restore(snapshot=outcome.snapshot)
    assert stored(db) > before


def test_a_trimmed_thread_resumes_inside_its_subgraph(saver, pruner):
    graph = workflow(saver)
    graph.invoke({"plan": ["work", "parallel", "work", "work", "nested", "work"]}, thread())
    deltas = graph.get_state(thread()).values["deltas"]

    assert pruner.prune(keep=1).sessions == ["t"]

    state = graph.invoke(Command(resume="yes"), thread())
    assert (state["note"][1], state["deltas"][:-1]) == ("yes", deltas)


def test_an_encrypted_delta_thread_is_not_trimmed(db, pruner):
    saver = MongoDBSaver(db.client, db.name, serde=encrypting())
    talk(chat(saver, 2), 3, "delta")
    talk(chat(saver), 3, "plain")

    outcome = pruner.prune(keep=1)

    assert outcome.sessions == ["plain"]
    assert "encrypted" in reasons(outcome)["delta"]
    assert len(messages(chat(saver), "plain")) == 6


def test_collections_may_have_any_names_but_an_id_in_two_pairs_stays(db, pruner):
    first = chat(MongoDBSaver(db.client, db.name, "states", "a_log"))
    second = chat(MongoDBSaver(db.client, db.name, "more states", "more.log"))
    for graph, name in ((first, "one"), (first, "both"), (second, "both"), (second, "two")):
        talk(graph, 1, name)
    db.audit.insert_one(
        {"thread_id": "alike", "checkpoint_ns": "", "checkpoint_id": "1", "metadata": {}}
    )
    before = stored(db)

    outcome = pruner.prune(sessions=["one", "two", "both", "alike"])

    assert sorted(outcome.sessions) == ["one", "two"]
    assert "may be several sessions" in reasons(outcome)["both"]
    assert "not the tool's own" in reasons(outcome)["alike"]
    pruner.restore(snapshot=outcome.snapshot)
    assert stored(db) == before


def test_a_collation_does_not_widen_a_prune(db, saver, pruner):
    talk(chat(saver), 1, "t")
    talk(chat(saver), 1, "T")
    documents = list(db.checkpoints.find())
    db.checkpoints.drop()
    db.create_collection("checkpoints", collation={"locale": "en", "strength": 1})
    db.checkpoints.insert_many(documents)
    before = stored(db)

    assert "no index" in planned(pruner, "t").preview().notes[0]
    pruner.prune(sessions=["t"])
    assert {each["thread_id"] for each in db.checkpoints.find()} == {"T"}
    pruner.restore(sessions=["t"])
    assert stored(db) == before


def test_a_document_of_the_largest_size_goes_and_comes_back(db, saver, pruner):
    talk(chat(saver), 2)
    head = db.checkpoints.find_one(sort=[("checkpoint_id", -1)]) | {"odd": bson.DatetimeMS(1 << 62)}
    head["more"] = bytes((16 << 20) - len(bson.encode(head | {"more": b""})))
    db.checkpoints.replace_one({"_id": head["_id"]}, head)
    before = stored(db)

    assert pruner.prune(sessions=["t"]).sessions == ["t"]
    pruner.restore(sessions=["t"])

    assert stored(db) == before


def test_a_thread_that_changed_since_the_plan_is_left(db, saver, pruner):
    graph = chat(saver)
    for name in ("continued", "rewritten", "quiet"):
        talk(graph, 1, name)
    plan = planned(pruner, "continued", "rewritten", "quiet")
    talk(graph, 1, "continued", first=1)
    db.checkpoint_writes.update_one({"thread_id": "rewritten"}, {"$inc": {"idx": 50}})
    expected = stored(db) - stored(db, thread_id="quiet")

    outcome = plan.apply()

    assert (outcome.sessions, outcome.failures) == (["quiet"], [])
    assert stored(db) == expected


def test_a_change_in_the_moment_of_deleting_is_not_lost(db, saver, pruner, monkeypatch):
    talk(chat(saver), 2)
    delete, expected = Documents.delete, []

    def change_and_delete(documents, table, sessions):
        if not expected:
            db.checkpoint_writes.update_one({}, {"$inc": {"idx": 50}})
            expected.append(stored(db))
        return delete(documents, table, sessions)

    monkeypatch.setattr(Documents, "delete", change_and_delete)
    outcome = pruner.prune(sessions=["t"])

    assert (outcome.sessions, outcome.put_back) == ([], ["t"])
    assert [stored(db)] == expected


def _having_read(graph, saver, request, config=None):
    """Start a run that has read its thread, and give a function that lets it write and end."""
    has_read, may_write = threading.Event(), threading.Event()

    def held(method):
        def write(*arguments):
            has_read.set()
            may_write.wait(60)
            return method(*arguments)

        return write

    saver.put, saver.put_writes = held(saver.put), held(saver.put_writes)
    runner = threading.Thread(target=graph.invoke, args=(request, config or thread()))
    runner.start()
    assert has_read.wait(60)
    return lambda: (may_write.set(), runner.join())


@pytest.mark.parametrize("mended_by", ["the grace period", "the next prune", "restore", "nothing"])
def test_a_run_that_had_read_its_thread_gets_it_back(saver, pruner, mended_by):
    graph = chat(saver, 1000)
    talk(graph, 3)
    finish = _having_read(graph, saver, {"messages": [HumanMessage("late", id="late")]})

    if mended_by == "nothing":
        plan = planned(pruner, "t", archive=None)
        outcome = plan.apply(lambda step, *_: step == "Checking" and finish())
        assert "cannot be put back" in outcome.failures[0]
        return
    if mended_by == "the grace period":
        assert pruner.prune(sessions=["t"], during_grace=finish).put_back == ["t"]
    else:
        pruner.prune(sessions=["t"])
        finish()
        assert len(messages(graph)) == 2
        if mended_by == "restore":
            pruner.restore(sessions=["t"])
        else:
            assert pruner.prune(idle=timedelta(days=1)).put_back == ["t"]

    assert len(messages(graph)) == 8


def test_a_run_that_saves_only_writes_gets_its_thread_back(saver, pruner):
    graph = workflow(saver)
    graph.invoke({"plan": ["ask"]}, thread())
    finish = _having_read(graph, saver, Command(resume="one"))
    pruner.prune(sessions=["t"])
    finish()

    assert pruner.prune(idle=timedelta(days=1)).put_back == ["t"]

    assert graph.invoke(Command(resume="two"), thread())["log"] == ["one", "two"]


def test_a_fork_from_a_checkpoint_that_a_trim_took_gets_it_back(saver, pruner):
    graph = chat(saver, 3)
    talk(graph, 5)
    early = next(each for each in graph.get_state_history(thread()) if each.metadata["step"] == 1)
    request = {"messages": [HumanMessage("fork", id="fork")]}
    finish = _having_read(graph, saver, request, early.config)

    assert pruner.prune(keep=1, during_grace=finish).put_back == ["t"]

    assert messages(graph) == ["q0", "a1", "fork", "a3"]


def test_a_new_conversation_under_the_id_is_not_mixed_with_the_old(db, saver, pruner):
    graph = chat(saver)
    talk(graph, 2)
    outcome = pruner.prune(sessions=["t"], during_grace=lambda: talk(graph, 1, first=7))
    new = stored(db)

    restored = plan_restore(pruner.store, pruner.archive, ["t"]).apply()

    assert (outcome.put_back, stored(db)) == ([], new)
    assert "moved on" in restored.failures[0]


def test_the_application_talks_on_through_a_prune_and_a_trim(saver, pruner):
    graph, stop, turns = chat(saver, 4), threading.Event(), []
    old = [f"old{number}" for number in range(6)]
    for name in old:
        talk(graph, 1, name)

    def converse():
        while not stop.is_set() or len(turns) < 3:
            turns.append(len(talk(graph, 1, "live", first=len(turns))["messages"]))
            time.sleep(0.02)

    writer = threading.Thread(target=converse)
    writer.start()
    try:
        assert sorted(pruner.prune(sessions=old).sessions) == old
        pruner.prune(keep=1)
    finally:
        stop.set()
        writer.join()

    assert turns == list(range(2, len(messages(graph, "live")) + 1, 2))
    assert len(turns) >= 3


def _killed_after(writes, *arguments):
    command = [sys.executable, "-m", "support.mongo_kills", str(writes), *map(str, arguments)]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, check=False
    )
    assert result.returncode == -signal.SIGKILL, result.stderr


@pytest.mark.parametrize("rule", ["--where=tenant=acme", "--keep-checkpoints=1"])
def test_after_a_kill_the_same_command_finishes_the_job(db, saver, pruner, tmp_path, rule):
    graph, is_trim = chat(saver, 2), "keep" in rule
    talk(graph, 3, metadata={"tenant": "acme"})
    before, said = stored(db), messages(graph)
    common = [pruner.store, "--archive", str(tmp_path / "pruned"), "--no-policy"]
    prune = ["prune", *common, rule, "--quiet-for=0s", "--grace=0s", "--yes"]

    _killed_after(1, *prune)
    assert messages(graph) == (said if is_trim else [])
    halfway = stored(db)
    assert run(prune) == 0
    assert stored(db) < halfway < before
    assert messages(graph) == (said if is_trim else [])
    kept = {"$in": db.checkpoints.distinct("checkpoint_id")}
    assert stored(db) == stored(db, checkpoint_id=kept)

    if not is_trim:
        _killed_after(3, "restore", *common, "--session=t")
        assert stored(db) < before
    pruner.restore(sessions=["t"])
    assert stored(db) == before


def test_a_delete_that_the_server_broke_off_is_undone(db, saver, pruner):
    talk(chat(saver, 1000), 2)
    before = stored(db)
    pruner.prune(sessions=["t"])
    pruner.restore(sessions=["t"])
    db.checkpoints.delete_one({"parent_checkpoint_id": None})

    assert pruner.prune(sessions=["t"]).put_back == ["t"]
    assert stored(db) == before


def test_a_user_who_may_only_read_changes_nothing(db, saver, pruner, tmp_path, capsys):
    talk(chat(saver), 1)
    db.command("createUser", "reader", pwd=PASSWORD, roles=["read"])
    url = pruner.store.replace("agent:", "reader:").partition("?")[0]
    before, archive = stored(db), tmp_path / "pruned"
    flags = ["--session=t", "--quiet-for=0s", f"--archive={archive}", "--yes", "--no-policy"]

    assert run(["sessions", url, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sessions"][0]["id"] == "t"
    assert run(["prune", url, *flags]) == 3

    said = "".join(capsys.readouterr())
    assert "not authorized" in said
    assert PASSWORD not in said
    assert not find(pruner.archive, text=PASSWORD).matches
    assert stored(db) == before


def test_a_restore_warns_of_a_ttl_index(db, pruner, caplog):
    talk(chat(MongoDBSaver(db.client, db.name, ttl=3600)), 1)
    pruner.prune(sessions=["t"])

    pruner.restore(sessions=["t"])

    assert "checkpoints has a TTL index" in caplog.text


def test_an_archive_goes_back_only_into_its_kind_of_store(saver, pruner, tmp_path):
    talk(chat(saver), 1)
    pruner.prune(sessions=["t"])
    with stock(tmp_path / "other.sqlite"):
        pass

    with pytest.raises(UsageError, match="another kind of store"):
        plan_restore(tmp_path / "other.sqlite", pruner.archive, ["t"])

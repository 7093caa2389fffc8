"""Real LangGraph reads the same after the rows that no checkpoint refers to have gone."""

from datetime import timedelta

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base.id import uuid6
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from support.langgraph_graphs import (
    chat,
    encrypting,
    everything,
    is_postgres,
    query,
    stock,
    talk,
    thread,
    workflow,
)
from support.prunable import contents
from support.slimmable_databases import planned, undo, why_left

from agentfootprint import Archive

pytestmark = pytest.mark.slow


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    is_server = request.param == "postgres"
    return request.getfixturevalue("postgres") if is_server else tmp_path / "a.sqlite"


def writes_of(place):
    return "checkpoint_writes" if is_postgres(place) else "writes"


def rows_of(place, name):
    tables = [writes_of(place), *["checkpoint_blobs"] * is_postgres(place)]
    return [
        query(place, f"SELECT count(*) FROM {t} WHERE thread_id = ?", name)[0][0] for t in tables
    ]


def delete_by_hand(place, name, keep):
    """What people do about a store that grows: they delete from `checkpoints` alone."""
    newest = f"""SELECT checkpoint_id FROM checkpoints WHERE thread_id = ?
                 ORDER BY checkpoint_id DESC LIMIT {keep}"""
    older = f"thread_id = ? AND checkpoint_id NOT IN ({newest})"
    query(place, f"DELETE FROM checkpoints WHERE {older}", name, name)


def next_request(saver, name):
    """What a model would be sent on the next turn. The turn is run on a branch of its own."""
    sent = []

    def answer(state):
        sent.append(state["messages"])
        return {"messages": [AIMessage("fine")]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(saver)
    graph.invoke({"messages": [HumanMessage("and now?", id="next")]}, thread(name))
    return sent[0]


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_it_resumes_and_lists_as_before(place, tmp_path, is_encrypted):
    serde, archive = encrypting() if is_encrypted else None, Archive(tmp_path / "archive")
    with stock(place, serde) as saver:
        messages = talk(chat(saver), 3, "cut")["messages"]
        talk(chat(saver), 1, "gone")
        talk(chat(saver), 1, "whole")
    delete_by_hand(place, "cut", keep=2)
    delete_by_hand(place, "gone", keep=0)
    with stock(place, serde) as saver:
        listed = everything(saver)
    before, rows = contents(place), {name: rows_of(place, name) for name in ("cut", "whole")}

    assert planned(place, quiet_for=timedelta(hours=1)).preview().sessions == []
    outcome = planned(place, archive).apply()
    assert (outcome.sessions, outcome.left, outcome.failures) == (["cut", "gone"], [], [])
    assert all(now < then for now, then in zip(rows_of(place, "cut"), rows["cut"], strict=True))
    assert (any(rows_of(place, "gone")), rows_of(place, "whole")) == (False, rows["whole"])
    assert planned(place).changed == []

    assert undo(place, archive).failures == []
    assert contents(place) == before
    planned(place).apply()
    with stock(place, serde) as saver:
        assert everything(saver) == listed
        assert next_request(saver, "cut") == [*messages, HumanMessage("and now?", id="next")]


def test_a_subgraph_that_waits_on_an_interrupt_loses_nothing(place):
    with stock(place) as saver:
        plan = {"plan": ["scatter", "nested"]}
        workflow(saver).invoke(plan, thread("t"), durability="exit")
        listed = everything(saver)
    planned(place).apply()
    with stock(place) as saver:
        assert everything(saver) == listed
        state = workflow(saver).invoke(Command(resume="yes"), thread("t"))
    assert (state["deltas"], state["note"][1]) == ([0, 1, 2], "yes")


def test_the_writes_of_a_delta_channel_stay_even_without_their_checkpoints(place):
    with stock(place) as saver:
        talk(chat(saver, snapshot_every=100), 3, "delta")
    delete_by_hand(place, "delta", keep=2)
    rows = rows_of(place, "delta")
    assert planned(place).apply().sessions == []
    assert rows_of(place, "delta") == rows


def test_a_write_whose_checkpoint_has_yet_to_commit_stays(place):
    with stock(place) as saver:
        early = {"thread_id": "new", "checkpoint_ns": "", "checkpoint_id": str(uuid6())}
        saver.put_writes({"configurable": early}, [("messages", "hello")], "task")
    assert planned(place, quiet_for=timedelta(minutes=5)).apply().sessions == []
    assert planned(place).preview().sessions == ["new"]


def test_the_sends_that_a_checkpoint_takes_from_its_missing_parent_stay(place):
    with stock(place) as saver:
        talk(chat(saver), 1, "old")
        parent = saver.get_tuple(thread("old")).parent_config
        saver.put_writes(parent, [("__pregel_tasks", "send")], "task")
    delete_by_hand(place, "old", keep=1)
    planned(place).apply()
    assert query(place, f"SELECT channel FROM {writes_of(place)}") == [("__pregel_tasks",)]


def test_a_thread_that_a_server_takes_up_after_the_plan_is_left(postgres, tmp_path):
    with stock(postgres) as saver:
        for name in "ab":
            talk(chat(saver), 2, name)
            delete_by_hand(postgres, name, keep=1)
        slim = planned(postgres, archive := Archive(tmp_path / "archive"))
        talk(chat(saver), 1, "a", first=2)
    before, rows = contents(postgres), rows_of(postgres, "a")
    outcome = slim.apply()
    assert (outcome.sessions, rows_of(postgres, "a")) == (["b"], rows)
    assert "Session a was left" in outcome.notes[0]
    undo(postgres, archive)
    assert contents(postgres) == before


def test_blobs_alone_are_as_old_as_their_transaction(postgres):
    with stock(postgres) as saver:
        for name in ("earlier", "active", "later"):
            talk(chat(saver), 1, name)
    for table in ("checkpoints", "checkpoint_writes"):
        query(postgres, f"DELETE FROM {table} WHERE thread_id <> 'active'")
    assert planned(postgres, quiet_for=timedelta(hours=1)).preview().sessions == ["earlier"]


@pytest.mark.filterwarnings("ignore:ShallowPostgresSaver")
def test_a_shallow_saver_is_left(postgres):
    from langgraph.checkpoint.postgres import ShallowPostgresSaver

    with ShallowPostgresSaver.from_conn_string(postgres) as saver:
        saver.setup()
        talk(chat(saver), 2)
    before = contents(postgres)
    assert "shallow" in why_left(planned(postgres).apply())
    assert contents(postgres) == before

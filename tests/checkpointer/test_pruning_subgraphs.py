"""`CompactSaver.prune` on threads that call subgraphs."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from support.langgraph_graphs import compact, count, stock, thread, workflow

from agentfootprint.checkpointer.threads import finished_calls


class State(TypedDict, total=False):
    ask: bool
    visits: Annotated[list, operator.add]


def line(*nodes, checkpointer=None):
    graph = StateGraph(State).add_sequence([(f"n{at}", node) for at, node in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile(checkpointer)


def caller(saver):
    """It calls a subgraph that remembers, and then one within another that may ask."""
    lasting = line(lambda state: {"visits": [1]}, checkpointer=True)
    asking = line(lambda state: {"ask": state["ask"] and interrupt("sure?")})
    return line(lasting, line(line(lambda state: {}), asking), checkpointer=saver)


def kept(saver):
    """Each checkpoint's graph and step, without the tasks' ids."""
    found = []
    for each in saver.list(None):
        namespace = each.config["configurable"]["checkpoint_ns"]
        graph = [part.partition(":")[0] for part in namespace.split("|")]
        found.append((graph, each.metadata["step"], len(each.pending_writes)))
    return sorted(found)


@pytest.mark.slow
@pytest.mark.parametrize(("durability", "waits"), [("sync", 0), ("sync", 1), ("exit", 1)])
def test_it_keeps_what_the_stock_saver_keeps(new, durability, waits):
    def prune_and_go_on(saver):
        graph = caller(saver)
        for ask in (False, False, bool(waits)):
            graph.invoke({"ask": ask}, thread(), durability=durability)
        before = kept(saver)
        saver.prune(["t"])
        after = kept(saver)
        assert len(after) < len(before)
        return after, graph.invoke(Command(resume=True) if waits else {"ask": False}, thread())

    with compact(new("postgres")) as ours, stock(new("postgres")) as theirs:
        assert prune_and_go_on(ours) == prune_and_go_on(theirs)


def test_finished_calls_leave_nothing(new):
    place = new("sqlite")
    with compact(place) as saver:
        graph = line(line(lambda state: {}), checkpointer=saver)
        for _ in range(3):
            graph.invoke({"ask": False}, thread())
        call = next(each for each in saver.list(None) if each.metadata["parents"]).config
        unsaved = {"configurable": call["configurable"] | {"checkpoint_id": "unsaved"}}
        saver.put_writes(unsaved, [("ask", True)], "task")
        saver.prune(["t"])
    assert (count(place, "checkpoints"), count(place, "writes")) == (1, 0)


def test_a_waiting_call_goes_on_beside_a_delta_channel(new):
    with compact(new("sqlite")) as saver:
        graph = workflow(saver)
        graph.invoke({"plan": ["work", "nested", "nested", "work"]}, thread())
        graph.invoke(Command(resume="first"), thread())
        saver.prune(["t"])
        assert [graph for graph, _, _ in kept(saver)].count(["nested"]) == 1
        state = graph.invoke(Command(resume="second"), thread())
    assert (state["deltas"], state["note"][1]) == (["work0", "work1"], "second")


@pytest.mark.parametrize("metadata", [None, {}, {"parents": []}, {"parents": {"": "unsaved"}}])
def test_a_call_from_an_unknown_checkpoint_stays(metadata):
    calls = {"a:1": metadata, "b:2": {"parents": {"": "old"}}}
    assert finished_calls(calls, {"old", "new"}, {"new"}) == {"b:2"}

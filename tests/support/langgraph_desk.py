"""A real LangGraph application that uses all that a trim could break, and a way to drive it."""

import functools
import operator
import threading
from contextlib import contextmanager
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from support.langgraph_graphs import extend, stock


class Draft(TypedDict, total=False):
    draft: list


class Memory(TypedDict, total=False):
    visits: Annotated[list, operator.add]


def desk(saver, snapshot_every=None, notes_every=None):
    """Its `step` says what to do before it answers. Its model's request is kept in `request`.

    `snapshot_every` makes a DeltaChannel of `messages`, and `notes_every` one of `notes`.
    """

    def channel(every):
        reducer = DeltaChannel(extend, snapshot_frequency=every) if every else operator.add
        return Annotated[list, reducer]

    class State(TypedDict, total=False):
        messages: channel(snapshot_every)
        notes: channel(notes_every)
        customer: dict  # It is written once, so on PostgreSQL its only blob is an old one.
        step: str
        request: list

    reviewing = StateGraph(Draft)
    reviewing.add_node("write", lambda state: {"draft": [*state["draft"], "written"]})
    reviewing.add_node("confirm", lambda state: {"draft": [*state["draft"], interrupt("inner")]})
    review = reviewing.add_edge(START, "write").add_edge("write", "confirm").compile()
    around = StateGraph(Draft).add_node("review", review).add_edge(START, "review").compile()
    counting = StateGraph(Memory).add_node("count", lambda state: {"visits": ["visit"]})
    memory = counting.add_edge(START, "count").compile(checkpointer=True)

    def answer(state):
        request = [state.get("customer"), state["messages"], state["notes"]]
        return {"messages": [f"answer {len(state['messages'])}"], "request": request}

    def route(state):
        if state["step"] == "scatter":
            return [Send("piece", number) for number in range(2)]
        # A sibling that has finished leaves pending writes while the other waits.
        return ["ask", "note"] if state["step"] == "ask" else state["step"]

    steps = {
        "note": lambda state: {"notes": [f"note {len(state['messages'])}"]},
        "piece": lambda number: {"notes": [number]},
        "ask": lambda state: {"messages": [interrupt("first"), interrupt("second")]},
        "nested": lambda state: {"notes": around.invoke({"draft": ["begun"]})["draft"]},
        "remember": lambda state: {"notes": [len(memory.invoke({"visits": []})["visits"])]},
    }
    graph = StateGraph(State).add_node(answer).add_conditional_edges(START, route)
    for name, step in steps.items():
        graph.add_node(name, step).add_edge(name, "answer")
    return graph.compile(saver)


def at(thread, checkpoint_id=None, **metadata):
    place = {"checkpoint_ns": "", "checkpoint_id": checkpoint_id} if checkpoint_id else {}
    return {"configurable": {"thread_id": thread, **place}, "metadata": metadata}


def say(graph, config, step="answer", durability="sync", **values):
    question = {"messages": [f"please {step}"], "step": step, **values}
    return _outcome(graph.invoke(question, config, durability=durability))


def resume(graph, config, durability="sync"):
    return _outcome(graph.invoke(Command(resume="yes"), config, durability=durability))


def _outcome(state):
    return state | {"__interrupt__": [each.value for each in state.get("__interrupt__", ())]}


def seen(graph, config):
    """What the application reads at a checkpoint, less the ids, which differ from run to run."""
    state = graph.get_state(config)
    return state.values, state.next, [each.value for each in state.interrupts]


def checkpoint_ids(graph, thread):
    """Those of the outermost graph, oldest first."""
    found = graph.checkpointer.list({"configurable": {"thread_id": thread, "checkpoint_ns": ""}})
    return sorted(each.checkpoint["id"] for each in found)


@contextmanager
def opened(place, serde=None, **channels):
    """The desk on a stock saver. Close it before this process opens a SQLite file otherwise."""
    with stock(place, serde) as saver:
        yield desk(saver, **channels)


def run_with_a_gap(pipe, place, channels, act):
    """Call `act` with the desk. Between its reading and its first write, wait for the pipe."""
    gate = threading.Lock()

    def held_up(write):
        @functools.wraps(write)
        def held(*arguments, **options):
            with gate:
                if not pipe.closed:
                    pipe.send("has read")
                    pipe.recv()
                    pipe.close()
            return write(*arguments, **options)

        return held

    with opened(place, **channels) as graph:
        saver = graph.checkpointer
        saver.put, saver.put_writes = held_up(saver.put), held_up(saver.put_writes)
        return act(graph)

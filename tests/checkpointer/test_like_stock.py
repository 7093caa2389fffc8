"""CompactSaver does what LangGraph's savers do."""

import asyncio
import itertools
import random
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from support.checkpoint_keys import KEY
from support.langgraph_graphs import (
    chat,
    compact,
    encrypting,
    everything,
    stock,
    talk,
    text,
    thread,
    workflow,
)
from support.langgraph_service import exit_code, serde_for, start_migrating

from agentfootprint.checkpointer import CompactSaver

STEPS = ("work", "parallel", "scatter", "ask", "nested")
NOTES = (
    None,
    0,
    "",
    text(1, 90_000),
    b"\0\xff" * 900,
    {"a": [1.5, {"b": text(2)}]},
    list(range(700)),
)


def outline(history):
    """Ids and times differ between two runs, so a checkpoint is known by its position."""
    at = {state.config["configurable"]["checkpoint_id"]: n for n, state in enumerate(history)}
    return [
        (
            state.values,
            state.next,
            at.get((state.parent_config or thread())["configurable"].get("checkpoint_id")),
            [state.metadata[name] for name in ("source", "step")],
            [(t.name, t.result, [i.value for i in t.interrupts]) for t in state.tasks],
        )
        for state in history
    ]


def random_run(saver, seed, between_steps=lambda: None):
    graph, random_, seen = workflow(saver), random.Random(seed), []
    for _ in range(9):
        between_steps()
        config = thread(f"{seed}{random_.choice('aab')}")
        history = list(graph.get_state_history(config))
        action = (
            random_.choice(["start", "resume", "resume", "fork", "edit"]) if history else "start"
        )
        if action == "resume" and history[0].interrupts:
            given = Command(resume=text(random_.random(), 300))
        elif action == "fork":
            given, config = None, random_.choice(history).config
        elif action == "edit":
            edit = {"plan": ["work"], "deltas": ["edit"], "note": random_.choice(NOTES)}
            given, config = None, graph.update_state(random_.choice(history).config, edit, "work")
        else:
            given = {"plan": random_.choices(STEPS, k=3), "note": random_.choice(NOTES)}
        result = graph.invoke(given, config)
        result.pop("__interrupt__", None)
        config = thread(config["configurable"]["thread_id"])
        inner = [
            task.state.values
            for task in graph.get_state(config, subgraphs=True).tasks
            if task.state
        ]
        seen.append((action, result, inner, outline(list(graph.get_state_history(config)))))
    return seen


@pytest.mark.slow
def test_random_runs_give_the_stock_savers_states_and_history(new, kind):
    actions, nested = set(), 0
    with stock(new(kind)) as theirs, compact(new(kind)) as ours:
        for seed in range(8):
            expected = random_run(theirs, seed)
            assert random_run(ours, seed) == expected, f"seed {seed}"
            actions.update(step[0] for step in expected)
            nested += sum(bool(step[2]) for step in expected)
    assert actions == {"start", "resume", "fork", "edit"}
    assert nested


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "key"), [("sqlite", KEY), ("postgres", None)], ids=["keyed sqlite", "postgres"]
)
def test_so_do_runs_whose_threads_are_converted_there_and_back_between_steps(new, kind, key):
    place, homes = new(kind), itertools.cycle(["compact", None, "stock"])

    def convert():
        if home := next(homes):
            assert exit_code(start_migrating(place, key, "--to", home)) == 0

    with (
        stock(new(kind)) as theirs,
        stock(place, serde_for(key)) as returned,
        CompactSaver(place, serde=serde_for(key), adopt=True, key=key) as ours,
    ):
        assert random_run(ours, 1, convert) == random_run(theirs, 1)
        assert everything(returned) == everything(ours) != {}


def test_a_transcript_channel_is_refused_as_the_stock_saver_refuses_it(new, kind):
    class State(TypedDict):
        messages: Annotated[list, TranscriptChannel(list)]

    def refusal(saver):
        graph = StateGraph(State).add_node("echo", lambda state: state).add_edge(START, "echo")
        with pytest.raises(Exception, match=r"(?i)transcript") as caught:
            graph.compile(saver).invoke({"messages": ["hello"]}, thread())
        return caught.type

    with stock(new(kind)) as theirs, compact(new(kind)) as ours:
        assert refusal(ours) is refusal(theirs)


def test_one_instance_serves_sync_and_async_graphs(place):
    async def converse():
        async with compact(place) as saver:
            await saver.setup()
            graph = chat(saver, snapshot_every=2)
            question = {"messages": ["hello"]}
            await asyncio.gather(*(graph.ainvoke(question, thread(str(n))) for n in range(8)))
            history = [state async for state in graph.aget_state_history(thread("3"))]
            return history, list(graph.get_state_history(thread("3")))

    asynchronous, synchronous = asyncio.run(converse())
    assert asynchronous == synchronous
    assert len(synchronous[0].values["messages"]) == 2


@pytest.mark.parametrize(
    "note",
    [datetime(2026, 1, 1, tzinfo=UTC), Decimal("1.10"), {1, 2}, "\0'%s?;--", text(3, 5_000_000)],
    ids=lambda note: type(note).__name__,
)
def test_any_state_and_any_thread_name(place, note):
    config = thread("'; DROP TABLE compact_holds; -- \\ %s ? é")
    with compact(place) as saver:
        workflow(saver).invoke({"plan": ["work"], "note": note}, config)
    with compact(place) as saver:
        assert workflow(saver).get_state(config).values["note"] == note


def test_list_filters_as_the_stock_saver_does(new, kind):
    def answers(saver):
        talk(chat(saver), 3, metadata={"user": "ada", "n": 1})
        talk(chat(saver), 2, "other", metadata={"user": "bo"})
        middle = list(saver.list(thread()))[4].config
        calls = [
            (None, {}),
            (None, {"filter": {"user": "bo"}}),
            (thread(), {"filter": {"source": "loop", "n": 1}, "limit": 4}),
            (thread(), {"before": middle}),
            (middle, {}),
            (thread("nobody"), {}),
        ]
        return [[t.metadata for t in saver.list(config, **options)] for config, options in calls]

    with stock(new(kind)) as theirs, compact(new(kind)) as ours:
        assert answers(ours) == answers(theirs)


def test_an_encrypting_serialiser_works_and_its_key_is_needed(new, kind):
    place = new(kind)
    with stock(new(kind), encrypting()) as theirs, compact(place, encrypting()) as ours:
        assert random_run(ours, 1) == random_run(theirs, 1)
        talk(chat(ours), 2)
    with compact(place) as keyless, pytest.raises(NotImplementedError, match="aes"):
        keyless.get_tuple(thread())


def test_a_pickling_serialiser_works(place):
    with compact(place, JsonPlusSerializer(pickle_fallback=True)) as saver:
        workflow(saver).invoke({"plan": ["work"], "note": range(3)}, thread())
        assert workflow(saver).get_state(thread()).values["note"] == range(3)

"""A real run that reads its thread before a prune, and first writes after it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from support.langgraph_desk import (
    at,
    checkpoint_ids,
    desk,
    opened,
    resume,
    run_with_a_gap,
    say,
    seen,
)
from support.langgraph_graphs import is_postgres

pytestmark = pytest.mark.slow
DELTA = {"snapshot_every": 5}


@pytest.fixture(scope="module")
def application():
    """Another process, since two copies of SQLite in one would not see each other's locks."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def start(application, place):
    """Starts a run, and returns once that has read, with a function that lets it finish."""
    ours, theirs = multiprocessing.Pipe()

    def start_run(act, channels):
        run = application.submit(run_with_a_gap, theirs, place, channels, act)
        assert ours.poll(120), run.exception(0)

        def finish():
            ours.send("go on")
            return run.result(120)

        return finish

    yield start_run
    ours.send("the test is over")


def converse(place, channels, last="answer"):
    """Hold one conversation in the store and on a twin. Gives the twin."""
    twin = desk(InMemorySaver(), **channels)
    with opened(place, **channels) as graph:
        for each in (graph, twin):
            say(each, at("t"), customer={"name": "Acme"})
            for step in ["answer"] * 3 + [last]:
                say(each, at("t"), step)
            say(each, at("idle"))
    return twin


def is_like(twin, place, channels):
    with opened(place, **channels) as graph:
        return seen(graph, at("t")) == seen(twin, at("t"))


RUNS = {
    "plain": ({}, "answer", partial(say, config=at("t"))),
    "delta": (DELTA, "answer", partial(say, config=at("t"))),
    "saved at exit": (DELTA, "answer", partial(say, config=at("t"), durability="exit")),
    "interrupted again": ({}, "ask", partial(resume, config=at("t"))),
}


@pytest.mark.parametrize("run", RUNS)
def test_a_run_that_writes_within_the_grace_period_loses_nothing(place, pruner, start, run):
    channels, last, act = RUNS[run]
    twin = converse(place, channels, last)
    outcome = pruner.prune(sessions=["t", "idle"], during_grace=start(act, channels))
    act(twin)
    assert (outcome.put_back, pruner.ids()) == (["t"], ["t"])
    assert is_like(twin, place, channels)


@pytest.mark.parametrize("run", RUNS)
def test_the_next_prune_mends_what_a_slower_run_wrote(place, pruner, start, run):
    channels, last, act = RUNS[run]
    twin = converse(place, channels, last)
    finish = start(act, channels)
    pruner.prune(sessions=["t"])
    assert finish() == act(twin)
    # Only a checkpoint that holds all its values, as on SQLite, comes to no harm meanwhile.
    assert is_like(twin, place, channels) == (run == "plain" and not is_postgres(place))
    if run != "plain" and not is_postgres(place):  # The next one may name the folder, not the file.
        pruner.store = Path(place).parent
    assert pruner.prune(sessions=["idle"]).put_back == ["t"]
    assert is_like(twin, place, channels)
    with opened(place, **channels) as graph:
        assert say(graph, at("t")) == say(twin, at("t"))


@pytest.mark.parametrize("when", ["in the grace period", "at the next prune"])
def test_a_fork_from_a_trimmed_checkpoint_gets_it_back(place, pruner, start, when):
    twin = converse(place, DELTA)
    with opened(place, **DELTA) as graph:
        finish = start(partial(say, config=at("t", checkpoint_ids(graph, "t")[2])), DELTA)
    say(twin, at("t", checkpoint_ids(twin, "t")[2]))
    if when == "in the grace period":
        outcome = pruner.prune(sessions=["t"], keep=1, during_grace=finish)
    else:
        pruner.prune(sessions=["t"], keep=1)
        finish()
        assert not is_like(twin, place, DELTA)
        outcome = pruner.prune(sessions=["idle"])
    assert outcome.put_back == ["t"]
    assert is_like(twin, place, DELTA)


def test_a_run_on_a_kept_checkpoint_needs_nothing_back(place, pruner, start):
    twin = converse(place, DELTA)
    act = partial(say, config=at("t"))
    outcome = pruner.prune(sessions=["t"], keep=1, during_grace=start(act, DELTA))
    act(twin)
    assert (outcome.sessions, outcome.put_back) == (["t"], [])
    assert is_like(twin, place, DELTA)


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_new_conversation_under_a_removed_id_is_left_alone(place, pruner, durability):
    converse(place, DELTA)
    pruner.prune(sessions=["t"])
    twin = desk(InMemorySaver(), **DELTA)
    with opened(place, **DELTA) as graph:
        for each in (graph, twin):
            say(each, at("t"), durability=durability)
    assert pruner.prune(sessions=["idle"]).put_back == []
    assert is_like(twin, place, DELTA)

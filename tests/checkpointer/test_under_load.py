"""No turn is lost, doubled or answered from a stale state while a service changes under it."""

import signal

import pytest
from support.checkpoint_keys import KEY
from support.langgraph_graphs import chat, everything, query, stock, talk
from support.langgraph_service import USERS, Service, exit_code, serde_for, start_migrating
from support.pgbouncer import through
from support.postgres_replica import replicated

from agentfootprint.checkpointer import CompactSaver

pytestmark = pytest.mark.slow

IDLE_THREADS = 12


def threads_in(place, table):
    return {name for (name,) in query(place, f"SELECT DISTINCT thread_id FROM {table}")}


def idle_part(saver):
    return {
        key: kept for key, kept in everything(saver).items() if "idle" in dict(key)["thread_id"]
    }


@pytest.mark.parametrize(
    ("kind", "is_pooled", "key"),
    [("sqlite", False, None), ("postgres", False, None), ("postgres", True, KEY)],
    ids=["sqlite", "postgres", "keyed behind PgBouncer"],
)
def test_a_cut_over_and_the_way_back_lose_no_turn(request, place, kind, is_pooled, key):
    with stock(place, serde_for(key)) as saver:
        graph = chat(saver)
        for number in range(IDLE_THREADS):
            talk(graph, 1, f"{number % USERS}-idle-{number}")  # They sort among the users' threads.
        idle = idle_part(saver)
    # The stock saver prepares its statements, so it cannot go through PgBouncer.
    ours = through(place, request.getfixturevalue("pgbouncer_server")) if is_pooled else place
    lent = "async pool" if kind == "postgres" else "address"
    adopting = {"adopt": True, "key": key, "place": ours}

    with Service(place) as service:
        old, forgotten = service.start(key=key), service.start(key=key)
        service.carry_on()

        # A rolling deploy, in which a new process crashes.
        crashing = service.start("address", **adopting)
        service.carry_on()
        new = [service.start(lent, is_async=True, **adopting)]
        service.kill(crashing)
        service.carry_on()
        service.retire(old)
        new += [service.start("address", **adopting), service.start("address", **adopting)]
        assert forgotten.errors == []

        # The conversion is killed part of the way, and so is a process of the service.
        assert exit_code(start_migrating(ours, key, killed_at=8)) == -signal.SIGKILL
        assert threads_in(place, "checkpoints")
        assert threads_in(place, "compact_checkpoints")
        service.kill(new[-1])
        service.carry_on(*new[:-1])
        # It reports a thread as left if the old process has begun one during its last pass.
        assert exit_code(start_migrating(ours, key)) in (0, 3)

        # An old process that nobody stopped is refused the converted threads, and loses none.
        service.wait_until(lambda: forgotten.errors)
        service.retire(forgotten)
        assert [error for error in forgotten.errors if "CompactSaver" not in error] == []
        assert exit_code(start_migrating(ours, key)) == 0
        service.carry_on()
        assert threads_in(place, "checkpoints") == set()

        # The way back, and a rolling deploy of the stock saver.
        assert exit_code(start_migrating(ours, key, "--to", "stock")) == 0
        returned = service.start(key=key)
        service.carry_on()
        with stock(place, serde_for(key)) as saver:
            service.finish(saver)
            assert idle_part(saver) == idle
    assert threads_in(place, "compact_checkpoints") == set()
    assert [error for each in (old, crashing, *new, returned) for error in each.errors] == []


def test_the_promotion_of_a_replica_loses_no_turn_and_fails_none(postgres_programs):
    with replicated() as pair, Service(pair.url) as service:
        processes = [
            service.start("address"),
            service.start("address", is_async=True),
            service.start("pool"),
            service.start("async pool", is_async=True),
        ]
        service.carry_on()
        pair.fail_over()
        service.carry_on()
        with CompactSaver(pair.url) as saver:
            service.finish(saver)
    assert [error for process in processes for error in process.errors] == []

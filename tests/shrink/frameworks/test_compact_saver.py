"""Sessions, prune and restore on CompactSaver's databases, with real LangGraph graphs."""

import itertools
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import HumanMessage
from langgraph.types import Command
from support.langgraph_graphs import (
    chat,
    compact,
    count,
    encrypting,
    everything,
    is_postgres,
    query,
    stock,
    talk,
    text,
    thread,
    workflow,
)
from support.postgres_server import DATABASE_KINDS, new_database
from support.pruning import ids_in, new_archive, plan, prune, restore

from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.sessions.catalog import find_sessions

pytestmark = pytest.mark.slow  # Each runs graphs, and plans several times.

TABLES = ("checkpoints", "writes", "content", "holds")
WITHOUT_LANGGRAPH = """
import runpy, sys
sys.modules["langgraph"] = sys.modules["langchain_core"] = None
runpy.run_module("agentfootprint", run_name="__main__")"""


@pytest.fixture(params=DATABASE_KINDS)
def place(request, tmp_path):
    if request.param == "postgres":
        return new_database(request.getfixturevalue("postgres_server"))
    return str(tmp_path / "checkpoints.sqlite")


@pytest.fixture
def archive(tmp_path):
    return new_archive(tmp_path)


def rows(place):
    return {table: sorted(query(place, f"SELECT * FROM compact_{table}")) for table in TABLES}


def messages(saver, name, snapshot_every=None):
    return chat(saver, snapshot_every).get_state(thread(name)).values["messages"]


def prune_elsewhere(place, tmp_path, *options):
    """Prune from another process, as one must while this one has the database open."""
    command = [sys.executable, "-c", WITHOUT_LANGGRAPH, "prune", place, "--yes", "--json", *options]
    command += ["--archive", str(tmp_path / "archive"), "--quiet-for=0s", "--grace=0s"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode in (0, 3), run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("snapshot_every", [None, 3])
def test_a_threads_copy_in_the_archive_stands_alone(place, archive, snapshot_every):
    with compact(place) as saver:
        talk(chat(saver, snapshot_every), 4, "origin", metadata={"tenant": "acme"})
        saver.copy_thread("origin", "fork")
        talk(chat(saver, snapshot_every), 1, "fork", first=4, metadata={"tenant": "other"})
        before = {name: messages(saver, name, snapshot_every) for name in ("origin", "fork")}
    stored = rows(place)
    tenants = {each.id: each.metadata["tenant"] for each in find_sessions(place).sessions}
    assert tenants == {"origin": "acme", "fork": "other"}

    assert prune(place, archive, "origin").sessions == ["origin"]
    assert rows(place)["content"] == stored["content"]
    with compact(place) as saver:
        assert messages(saver, "fork", snapshot_every) == before["fork"]
    prune(place, archive, "fork")
    assert [count(place, table) for table in TABLES] == [0] * len(TABLES)

    restore(place, archive, "origin")
    with compact(place) as saver:
        assert messages(saver, "origin", snapshot_every) == before["origin"]
    restore(place, archive, "fork")
    assert rows(place) == stored


def test_a_thread_that_has_moved_on_is_not_overwritten(place, archive):
    with compact(place) as saver:
        talk(chat(saver), 2)
    prune(place, archive, "t")
    with compact(place) as saver:
        talk(chat(saver), 1, first=7)
    stored = rows(place)
    outcome = restore(place, archive, "t")
    assert (outcome.sessions, len(outcome.left), rows(place)) == ([], 1, stored)


def test_content_that_is_now_stored_in_other_pieces_is_held(place, archive, monkeypatch):
    with compact(place) as saver:
        before = talk(chat(saver), 3)["messages"]
    prune(place, archive, "t")
    monkeypatch.setattr("agentfootprint.checkpointer.splitter.Piece.parts", lambda p: [p.content])
    with compact(place) as saver:
        chat(saver).update_state(thread("other"), {"messages": before})
    restore(place, archive, "t")
    unheld = "SELECT 1 FROM compact_content WHERE digest NOT IN (SELECT digest FROM compact_holds)"
    assert query(place, unheld) == []
    with compact(place) as saver:
        saver.delete_thread("other")
        assert messages(saver, "t") == before


def converse(saver):
    talk(chat(saver), 3, "plain")
    talk(chat(saver, 4), 5, "delta")
    workflow(saver).invoke({"plan": ["work", "parallel", "nested"]}, thread("waiting"))


def outline(saver):
    """What is kept of each thread, in terms that two runs of one conversation share."""
    kept = []
    for found in saver.list(None):
        key = found.config["configurable"]
        graph = key["checkpoint_ns"].partition(":")[0]
        kept.append((key["thread_id"], graph, found.metadata["step"], len(found.pending_writes)))
    return sorted(kept)


def test_a_trim_keeps_what_it_would_in_the_stock_tables_and_can_be_undone(place, archive, tmp_path):
    # The stock tables that likewise keep each checkpoint as one value.
    stock_place = tmp_path / "stock.sqlite"
    with compact(place) as saver, stock(stock_place) as stock_saver:
        converse(saver)
        converse(stock_saver)
        before = messages(saver, "plain"), messages(saver, "delta", 4)
    stored = rows(place)
    prune(stock_place, None, keep_checkpoints=2)
    trimmed = prune(place, archive, keep_checkpoints=2).sessions
    assert {"delta", "plain"} <= set(trimmed)
    with compact(place) as saver, stock(stock_place) as stock_saver:
        assert outline(saver) == outline(stock_saver)
        assert (messages(saver, "plain"), messages(saver, "delta", 4)) == before
    assert count(place, "content") < len(stored["content"])

    restore(place, archive, *trimmed)
    assert rows(place) == stored


def test_trims_come_back_beside_newer_turns(place, archive):
    with compact(place) as saver:
        talk(chat(saver), 2)
    prune(place, archive, keep_checkpoints=1)
    with compact(place) as saver:
        talk(chat(saver), 2, first=2)
    prune(place, archive, keep_checkpoints=2)
    restore(place, archive, "t")
    with compact(place) as saver:
        history = list(saver.list(thread()))
    assert len(history) == 12
    assert [each.parent_config for each in history] == [*(e.config for e in history[1:]), None]


def test_an_interrupted_thread_goes_on_after_a_trim(place, archive):
    with compact(place) as saver:
        workflow(saver).invoke({"plan": ["work"] * 4 + ["nested", "work"]}, thread())
    assert prune(place, archive, keep_checkpoints=1).sessions == ["t"]
    with compact(place) as saver:
        state = workflow(saver).invoke(Command(resume="yes"), thread())
    assert (state["deltas"], state["note"][1]) == ([f"work{n}" for n in range(5)], "yes")


def test_encrypted_threads_need_no_key(place, archive):
    with compact(place, encrypting()) as saver:
        talk(chat(saver), 2)
        before = everything(saver)
    prune(place, archive, keep_checkpoints=1)
    assert count(place, "checkpoints") == 1
    restore(place, archive, "t")
    with compact(place, encrypting()) as saver:
        assert everything(saver) == before


def test_a_thread_that_is_written_after_the_plan_is_left(place, archive):
    with compact(place) as saver:
        talk(chat(saver), 1)
    planned = plan(place, archive, "t")
    with compact(place) as saver:
        talk(chat(saver), 1, first=1)
    outcome = planned.apply()
    assert (outcome.sessions, len(outcome.left), count(place, "checkpoints")) == ([], 1, 6)


@pytest.mark.parametrize(("chosen", "keep"), [(["a"], None), (["a", "fork"], None), ([], 1)])
def test_bytes_and_estimate_count_shared_content_once(place, chosen, keep):
    with compact(place) as saver:
        for name, turn in itertools.product("ab", range(12)):
            said = HumanMessage(text(f"{name}{turn}", 60_000), id=f"q{turn % 3}")
            chat(saver).invoke({"messages": [said]}, thread(name))
        saver.copy_thread("a", "fork")
    ((content,),) = query(place, "SELECT sum(length(body)) FROM compact_content")
    sizes = {session.id: session.bytes for session in find_sessions(place).sessions}
    assert content < sum(sizes.values()) < 1.2 * content and sizes["a"] < 0.6 * sizes["b"]

    before = packed_size(place)
    planned = plan(place, None, *chosen, keep_checkpoints=keep)
    outcome = planned.apply()
    freed = before - packed_size(place) if is_postgres(place) else outcome.before - outcome.after
    # Each table and index shrinks by whole pages, which shows when little is freed.
    assert planned.frees + planned.reusable == pytest.approx(freed, rel=0.1, abs=5 * 8192)


def packed_size(place):
    """The size of a server's tables without their free space."""
    if not is_postgres(place):
        return None
    tables = [f"compact_{table}" for table in TABLES]
    query(place, f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
    return sum(query(place, "SELECT pg_total_relation_size(?)", name)[0][0] for name in tables)


def test_a_newer_format_is_refused(place, archive):
    with compact(place) as saver:
        talk(chat(saver), 1)
    query(place, "UPDATE compact_format SET version = 3")
    with pytest.raises(FootprintError, match="checkpoint format 3"):
        prune(place, archive, "t")
    assert count(place, "checkpoints") == 3


def test_a_running_saver_stays_right(place, tmp_path):
    """Its threads say what the removed ones said, so it counts on the very pieces that go."""
    stop = threading.Event()
    with compact(place) as saver, ThreadPoolExecutor() as pool:
        graph = chat(saver)
        said = {name: talk(graph, 2, name)["messages"] for name in map(str, range(12))}

        def repeat():
            number = 0
            while not stop.wait(0.005):
                expected = said[str(number % len(said))]
                graph.update_state(thread("live"), {"messages": expected})
                assert messages(saver, "live") == expected
                saver.delete_thread("live")
                number += 1
            return number

        running = pool.submit(repeat)
        try:
            outcome = prune_elsewhere(place, tmp_path, *(f"--session={name}" for name in said))
        finally:
            stop.set()
        assert running.result() > 1 and sorted(outcome["sessions"]) == sorted(said)
        assert count(place, "content") == 0
        assert talk(graph, 2, "0")["messages"] == said["0"] == messages(saver, "0")


def test_a_thread_that_reappears_without_its_beginning_gets_it_back(place, tmp_path):
    with compact(place) as saver:
        graph = chat(saver, 100)
        talk(graph, 10)
        talk(graph, 1, "other")
        read_history = saver.get_delta_channel_history

        def read_and_lose_the_thread(**arguments):
            del saver.get_delta_channel_history
            history = read_history(**arguments)
            assert prune_elsewhere(place, tmp_path, "--session=t")["sessions"] == ["t"]
            return history

        saver.get_delta_channel_history = read_and_lose_the_thread
        whole = talk(graph, 1, first=10)["messages"]
        assert (len(whole), len(messages(saver, "t", 100))) == (22, 2)
        prune_elsewhere(place, tmp_path, "--session=other")
        assert messages(saver, "t", 100) == whole
    assert ids_in(place) == ["t"]

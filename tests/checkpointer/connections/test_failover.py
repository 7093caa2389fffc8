"""Lost replies, lost servers, and servers that stop taking writes."""

import asyncio
import itertools
import threading
from contextlib import closing, contextmanager

import psycopg
import pytest
from langchain_core.messages import HumanMessage
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from support.langgraph_graphs import chat, count, everything, query, talk, thread
from support.postgres_proxy import PostgresProxy
from support.postgres_replica import replicated
from support.postgres_server import PASSWORD, through

from agentfootprint import FootprintError
from agentfootprint.checkpointer import CompactSaver
from agentfootprint.checkpointer.databases import retrying
from agentfootprint.checkpointer.databases.opening import open_given

pytestmark = pytest.mark.slow

CHECKPOINT_METADATA = b'"source"'.hex().encode()

ONE = [("SELECT 1", ())]


@contextmanager
def turns(kind, url):
    """Gives a function that takes a turn, and returns how many messages the thread then has."""

    async def open_pool():
        pool = AsyncConnectionPool(url, min_size=2, open=False)
        await pool.open(wait=True)
        return pool

    def take_turn():
        question = {"messages": [HumanMessage("hello")]}
        if "async" in kind:
            return len(runner.run(graph.ainvoke(question, thread()))["messages"])
        return len(graph.invoke(question, thread())["messages"])

    with asyncio.Runner() as runner:
        given = url
        if kind == "async pool":
            given = runner.run(open_pool())
        elif kind == "pool":
            given = ConnectionPool(url, min_size=2, open=True)
            given.wait()
        with closing(CompactSaver(given)) as saver:
            graph = chat(saver)
            yield take_turn
        if kind == "async pool":
            runner.run(given.close())
        elif kind == "pool":
            given.close()


@pytest.mark.parametrize("kind", ["url", "async url", "pool", "async pool"])
def test_a_write_whose_reply_is_lost_is_stored_once(postgres, kind):
    with PostgresProxy(postgres) as proxy, turns(kind, proxy.url) as take_turn:
        assert take_turn() == 2
        rows_of_a_turn = count(postgres, "checkpoints"), count(postgres, "writes")
        # A prepared statement does not name its table, so each row is known by a value of its own.
        for turn, value in enumerate([CHECKPOINT_METADATA, b"'messages'"], 2):
            proxy.drop_next_reply(to=value)
            assert take_turn() == 2 * turn
        assert proxy.dropped_replies == 2
    rows = count(postgres, "checkpoints"), count(postgres, "writes")
    assert rows == tuple(3 * each for each in rows_of_a_turn)
    with CompactSaver(postgres) as saver:
        assert len(everything(saver)) == rows[0]


def test_every_method_outlives_a_lost_reply(postgres):
    with PostgresProxy(postgres) as proxy, closing(CompactSaver(proxy.url)) as saver:
        uses = [
            saver.setup,
            lambda: talk(chat(saver, snapshot_every=5), 2),
            lambda: saver.copy_thread("t", "copy"),
            lambda: saver.copy_thread("t", "gone"),
            lambda: saver.delete_thread("gone"),
            lambda: saver.delete_for_runs(["none"]),
            lambda: saver.prune(["t"]),
            lambda: saver.get_delta_channel_history(config=thread(), channels=["messages"]),
            lambda: list(saver.list(None)),
        ]
        for use in uses:
            proxy.drop_next_reply(to=b"COMMIT")
            use()
        assert proxy.dropped_replies >= len(uses) - 1  # A turn may need no COMMIT of its own.
        assert {found.config["configurable"]["thread_id"] for found in saver.list(None)} == {
            "t",
            "copy",
        }
        assert len(talk(chat(saver, snapshot_every=5), 1, "copy", 2)["messages"]) == 6


@pytest.mark.parametrize("kind", ["url", "pool", "async pool"])
def test_connections_that_take_no_writes_are_replaced(postgres, kind):
    CompactSaver(postgres).__enter__().close()
    name, server = postgres.rpartition("/")[2], postgres.rpartition("/")[0] + "/postgres"
    query(server, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    with turns(kind, postgres) as take_turn:
        lift = f"ALTER DATABASE {name} RESET default_transaction_read_only"
        threading.Timer(0.3, query, [server, lift]).start()  # Open sessions stay read-only.
        assert take_turn() == 2


def test_attempts_are_spaced_out_and_come_to_an_end(postgres, monkeypatch):
    with PostgresProxy(postgres) as proxy, closing(open_given(proxy.url)) as database:
        database.run("read", ONE)
        proxy.point_at(None)
        proxy.cut()
        monkeypatch.setattr(retrying, "RECONNECT_SECONDS", 0.5)
        with pytest.raises(FootprintError, match=r"Gave up after 0.5 s .* last failure") as got:
            database.run("read", ONE)
        assert PASSWORD not in str(got.value)
        assert 2 < proxy.connections <= 8
        proxy.point_at(postgres)
        assert database.run("read", ONE) == [[(1,)]]


def test_pauses_double_up_to_a_limit(postgres):
    with ConnectionPool(postgres, min_size=3) as pool:
        attempts = retrying.Attempts(open_given(pool)._connections)
    pauses = [attempts.pause_after(psycopg.errors.AdminShutdown()) for _ in range(12)]
    assert pauses[:3] == [0] * 3  # One for each connection that may be stale.
    assert all(0 < shorter <= longer for shorter, longer in itertools.pairwise(pauses[3:9]))
    assert all(1 <= pause <= 2 for pause in pauses[9:])


def test_a_saver_follows_the_primary_and_never_falls_back_to_a_replica(monkeypatch):
    where = [("SELECT pg_is_in_recovery()", ())]
    with (
        replicated() as pair,
        PostgresProxy(through(pair.url, pair.primary)) as proxy,
        CompactSaver(through(pair.url, pair.replica, pair.primary)) as saver,
    ):
        talk(chat(saver), 1)
        with CompactSaver(through(pair.url, pair.replica, pair.replica)) as reader:
            assert everything(reader) == everything(saver)

        with closing(open_given(proxy.url)) as behind_one_name, monkeypatch.context() as patch:
            assert behind_one_name.run("read", where) == [[(False,)]]
            proxy.point_at(pair.replica)
            proxy.cut()
            patch.setattr(retrying, "RECONNECT_SECONDS", 0.2)
            with pytest.raises(FootprintError, match="now a replica"):
                behind_one_name.run("read", where)

        pair.kill_primary()
        threading.Timer(0.3, pair.promote).start()
        assert len(talk(chat(saver), 1, first=1)["messages"]) == 4

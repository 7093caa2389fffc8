"""The saver on the caller's pool or connection, on its own pool, and behind PgBouncer."""

import asyncio
import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from langchain_core.messages import HumanMessage
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from support.langgraph_graphs import chat, everything, query, stock, talk, thread
from support.manual import blocks
from support.paths import CHECKOUT
from support.postgres_proxy import PostgresProxy
from support.postgres_server import PASSWORD, new_database, through

from agentfootprint import FootprintError
from agentfootprint.checkpointer import CompactSaver
from agentfootprint.checkpointer.databases import lent, own_pool
from agentfootprint.checkpointer.databases.opening import open_given
from agentfootprint.cli.main import run

pytestmark = pytest.mark.slow

AS_FOR_STOCK = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": 0}
SESSION = """SELECT current_setting('lock_timeout'), current_setting('transaction_isolation'),
    (SELECT count(*) FROM pg_prepared_statements), pg_backend_pid(),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""


async def aturn(graph, name):
    state = await graph.ainvoke({"messages": [HumanMessage("hello")]}, thread(name))
    return len(state["messages"])


def stored_threads(url):
    rows = query(url, "SELECT DISTINCT thread_id FROM compact_checkpoints")
    return {name for (name,) in rows}


@pytest.mark.parametrize("options", [{}, AS_FOR_STOCK], ids=["defaults", "as for stock"])
def test_a_connection_is_used_and_left_as_it_was(postgres, options):
    def state():
        but_ours = SESSION.replace("_statements", "_statements WHERE name !~ '^agentfootprint_'")
        session = connection.execute(but_ours, prepare=False).fetchall()
        connection.rollback()
        return session, connection.autocommit, connection.row_factory, connection.prepare_threshold

    with psycopg.connect(postgres, **options) as connection:
        before = state()
        with CompactSaver(connection) as saver:
            talk(chat(saver), 2)
            saver.copy_thread("t", "u")
            assert asyncio.run(aturn(chat(saver), "u")) == 6
            saver.delete_thread("t")
            assert stored_threads(postgres) == {"u"}  # Committed, since another session sees it.
        assert state() == before


def prepared_on(connection):
    ours = "SELECT name FROM pg_prepared_statements WHERE name LIKE 'agentfootprint%'"
    return len(connection.execute(ours, prepare=False).fetchall())


@pytest.mark.parametrize("threshold", [5, None])
def test_statements_are_prepared_once_unless_the_connection_forbids_it(postgres, threshold):
    with psycopg.connect(postgres, autocommit=True, prepare_threshold=threshold) as connection:
        graph = chat(CompactSaver(connection))
        talk(graph, 4)
        assert bool(prepared_on(connection)) == (threshold is not None)
        talk(graph, 10, "u")
        assert prepared_on(connection) < 20  # Over fifty scripts were sent.


def test_a_connection_that_drops_its_prepared_statements_goes_on_without(postgres):
    with psycopg.connect(postgres, autocommit=True) as connection:
        graph = chat(CompactSaver(connection))
        talk(graph, 2)
        assert prepared_on(connection)
        connection.execute("DISCARD ALL")
        assert asyncio.run(aturn(graph, "t")) == 6
        assert prepared_on(connection) == 0


def test_nothing_is_prepared_behind_a_pooler(postgres, pgbouncer_server):
    with psycopg.connect(through(postgres, pgbouncer_server), autocommit=True) as connection:
        talk(chat(CompactSaver(connection)), 3)
        assert prepared_on(connection) == 0


def test_a_pool_of_one_serves_many_threads_and_stays_open(postgres):
    with ConnectionPool(postgres, min_size=1, kwargs=AS_FOR_STOCK) as pool:
        with CompactSaver(pool) as saver, ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda name: talk(chat(saver), 1, name), "abcd"))
        assert stored_threads(postgres) == set("abcd")
        with pool.connection() as connection:
            assert connection.execute("SELECT 1 AS one").fetchall() == [{"one": 1}]
        assert pool.get_stats()["connections_num"] == 1
        with pytest.raises(FootprintError, match="is closed"):
            saver.get_tuple(thread("a"))


@pytest.mark.parametrize("kind", ["pool", "connection"])
def test_async_pools_and_connections(postgres, kind):
    async def main():
        if kind == "pool":
            given = AsyncConnectionPool(postgres, min_size=2, open=False)
        else:
            given = await psycopg.AsyncConnection.connect(postgres, **AS_FOR_STOCK)
        async with given:
            saver = CompactSaver(given)
            await saver.setup()
            assert stored_threads(postgres) == set()
            graph = chat(saver)
            assert await asyncio.gather(*(aturn(graph, name) for name in "abcd")) == [2] * 4
            await saver.acopy_thread("a", "e")
            await saver.adelete_thread("a")
            await saver.aprune(["b"])
            assert len([found async for found in saver.alist(thread("b"))]) == 1
            assert len((await asyncio.to_thread(talk, graph, 1, "e", 5))["messages"]) == 4
            with pytest.raises(FootprintError, match="aget_state"):
                graph.get_state(thread("e"))
            saver.close()
            assert not given.closed

    asyncio.run(main())
    assert stored_threads(postgres) == set("bcde")


def test_a_transaction_of_the_applications_is_neither_joined_nor_ended(postgres, monkeypatch):
    monkeypatch.setattr(lent, "BUSY_WAIT_SECONDS", 0.05)
    with psycopg.connect(postgres) as connection, CompactSaver(connection) as saver:
        connection.execute("CREATE TABLE orders (n INTEGER)")
        with pytest.raises(FootprintError, match="Commit it first"):
            saver.get_tuple(thread())
        assert query(postgres, "SELECT to_regclass('orders')") == [(None,)]
        connection.commit()
        assert talk(chat(saver), 1)["messages"]
        assert query(postgres, "SELECT count(*) FROM orders") == [(0,)]


def test_what_cannot_work_fails_at_once_and_shows_no_password(postgres):
    with psycopg.connect(postgres) as connection:
        on_closed_connection = CompactSaver(connection)
        with pytest.raises(TypeError, match="not a Cursor"):
            CompactSaver(connection.cursor())
    savers = {
        "authentication failed": CompactSaver(postgres.replace(PASSWORD, f"{PASSWORD}-2")),
        "not open yet": CompactSaver(ConnectionPool(postgres, open=False)),
        "connection is closed": on_closed_connection,
    }
    for cause, saver in savers.items():
        with pytest.raises(FootprintError, match=f"Cannot use postgresql://agent@.*{cause}") as got:
            saver.setup()
        assert PASSWORD not in str(got.value)


def test_a_busy_loop_shares_a_bounded_pool_and_survives_cancelling(postgres):
    nap = [("SELECT pg_sleep(0.05)", ())]

    async def main():
        tasks = [asyncio.create_task(database.arun("read", nap)) for _ in range(60)]
        await tasks[30]
        for task in tasks[31:50]:
            task.cancel()
        assert database.run("read", [("SELECT 1", ())]) == [[(1,)]]  # On the loop's own thread.
        await asyncio.gather(*tasks[50:])

    with PostgresProxy(postgres) as proxy, closing(open_given(proxy.url)) as database:
        asyncio.run(main())
        assert 1 < proxy.connections <= own_pool.MOST_CONNECTIONS


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_makes_connections_of_its_own(postgres):
    session = [("SELECT pg_backend_pid()", ())]
    with closing(open_given(postgres)) as database:
        parents = asyncio.run(database.arun("read", session))

        def work():
            assert asyncio.run(database.arun("read", session)) != parents
            database.close()

        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
        assert worker.exitcode == 0
        assert database.run("read", session) == parents


def test_savers_leave_nothing_in_pgbouncers_sessions(postgres, pgbouncer_server):
    url = through(postgres, pgbouncer_server)
    with ConnectionPool(url, min_size=2, kwargs=AS_FOR_STOCK) as pool:
        graphs = [chat(CompactSaver(url)), chat(CompactSaver(pool))] * 4
        with ThreadPoolExecutor(8) as threads:
            states = list(threads.map(talk, graphs, [2] * 8, "abcdefgh"))
        graphs[0].checkpointer.close()
    assert [len(state["messages"]) for state in states] == [4] * 8
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        sessions = {connection.execute(SESSION).fetchone() for _ in range(10)}
    assert {(*each[:3], each[4]) for each in sessions} == {("0", "read committed", 0, 0)}


def test_commands_work_through_pgbouncer(postgres_server, pgbouncer_server, capsys):
    source, target = new_database(postgres_server), new_database(postgres_server)
    with stock(source) as saver:
        for name in "abcdefg":  # psycopg would prepare a query at its sixth use.
            talk(chat(saver), 1, name)
        expected = everything(saver)
    source, target = through(source, pgbouncer_server), through(target, pgbouncer_server)

    def command(*arguments):
        assert run([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    command("migrate", source, target)
    with CompactSaver(target) as saver:
        assert everything(saver) == expected
    command("scan", target, "--jobs", "1")
    command("prune", target, "--session", "a", "--no-archive", "--yes", "--quiet-for", "0s")
    assert {each["id"] for each in command("sessions", target)["sessions"]} == set("bcdefg")
    with psycopg.connect(target, autocommit=True, prepare_threshold=None) as connection:
        assert {connection.execute(SESSION).fetchone()[2] for _ in range(10)} == {0}


def test_the_manuals_example(postgres, capsys):
    (example,) = blocks(CHECKOUT / "docs/tasks/checkpointer-postgres.md", "python")
    exec(example, {"DATABASE_URL": postgres})
    assert capsys.readouterr().out == "None\n"
    assert stored_threads(postgres) == set()

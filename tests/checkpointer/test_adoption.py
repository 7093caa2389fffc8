"""CompactSaver on an adopted database, beside LangGraph's own saver as the old process."""

import asyncio
import json
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import ShallowPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command
from support.langgraph_graphs import (
    chat,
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
from support.manual import blocks
from support.paths import CHECKOUT
from support.postgres_proxy import PostgresProxy

from agentfootprint.checkpointer import CompactSaver
from agentfootprint.checkpointer.databases import adopting
from agentfootprint.checkpointer.databases.connection_strings import locate
from agentfootprint.checkpointer.databases.opening import open_database
from agentfootprint.checkpointer.migration.layout import CompactLayout
from agentfootprint.checkpointer.migration.stock import StockSqliteLayout
from agentfootprint.checkpointer.migration.stock_postgres import StockPostgresLayout
from agentfootprint.core.errors import DamageError, FootprintError, UsageError
from agentfootprint.sources.compact.homes import home_of, row_tables, stock_tables

KEY = bytes(range(32))


@pytest.fixture
def old(place):
    with stock(place) as saver:
        yield saver


@pytest.fixture
def ours(place, old):
    with CompactSaver(place, adopt=True) as saver:
        yield saver


@contextmanager
def transaction(place, access):
    with closing(open_database(locate(place))) as database, database.transaction(access) as sql:
        yield sql


def send_new_threads(place, home):
    with transaction(place, "remove") as sql:
        adopting.send_new_threads(sql, home)


def home(place, name="t"):
    with transaction(place, "read") as sql:
        return home_of(sql, name)


def move(place, name="t", before_commit=lambda: None):
    """Moves a thread to its other home, as a migration does."""
    with transaction(place, "add") as sql, adopting.moving(sql, name):
        layouts = [(StockPostgresLayout if sql.is_postgres else StockSqliteLayout)(sql)]
        layouts.insert(home_of(sql, name) == "stock", CompactLayout(sql))
        source, target = layouts
        for key in source.keys(name):
            if checkpoint := source.checkpoint(key):  # Writes may be saved before it is.
                target.add_checkpoint(checkpoint)
            target.add_writes(key, source.writes(key))
        is_compact = isinstance(source, CompactLayout)
        for table in row_tables("compact", is_postgres=False) if is_compact else stock_tables(sql):
            sql.run(f"DELETE FROM {table} WHERE thread_id = ?", name)
        before_commit()


def ids(saver, name="t", snapshot_every=None):
    state = chat(saver, snapshot_every).get_state(thread(name))
    return [message.id for message in state.values.get("messages", [])]


def ids_after(rounds):
    return [each for turn in range(rounds) for each in (f"q{turn}", f"a{2 * turn + 1}")]


def stock_rows(place):
    """Every stock row, with its columns by name."""
    with transaction(place, "read") as sql:
        return {
            table: sorted(
                sql.rows(f"SELECT {', '.join(sorted(sql.columns(table)))} FROM {table}"), key=repr
            )
            for table in stock_tables(sql)
        }


def run_workflow(saver, name="t"):
    """Leaves a thread with sends, deltas, a finished subgraph call and one that is waiting."""
    graph = workflow(saver)
    plan = ["scatter", "nested", "parallel", "nested"]
    graph.invoke({"plan": plan, "note": 1.5}, thread(name), durability="sync")
    graph.invoke(Command(resume="yes"), thread(name), durability="sync")


def test_a_stock_thread_gets_the_very_rows_that_the_stock_saver_writes(new, kind):
    theirs, mine = new(kind), new(kind)
    with stock(mine):
        pass
    with stock(theirs) as original, CompactSaver(mine, adopt=True) as adopter:
        for method in ("put", "put_writes"):
            both = SimpleNamespace(theirs=getattr(original, method), mine=getattr(adopter, method))

            def write_twice(config, values, *rest, task_path="", both=both):
                rest += (task_path,) if task_path else ()
                both.mine(config, values, *rest)
                return both.theirs(config, values, *rest)

            setattr(original, method, write_twice)
        run_workflow(original)
        assert stock_rows(mine) == stock_rows(theirs)
        assert count(mine, "checkpoints") == 0
        listed = list(original.list(None))
        assert len(listed) > 10
        assert list(adopter.list(None)) == listed
        for found in listed:
            asked = {"config": found.config, "channels": ["deltas", "note", "plan", "unknown"]}
            expected = original.get_delta_channel_history(**asked)
            assert adopter.get_delta_channel_history(**asked) == expected


@pytest.mark.parametrize("snapshot_every", [None, 3])
def test_old_and_new_processes_take_turns_there_and_back(place, old, ours, snapshot_every):
    savers = [old, ours, old, move, ours, move, ours, old]
    rounds = 0
    for saver in savers:
        if saver is move:
            move(place)
        else:
            talk(chat(saver, snapshot_every), 1, first=rounds)
            rounds += 1
        assert ids(ours, "t", snapshot_every) == ids_after(rounds)
    assert ids(old, "t", snapshot_every) == ids_after(6)


def test_a_thread_may_move_between_any_two_calls_of_an_async_run(place, old, ours):
    talk(chat(old, 2), 1)
    one_at_a_time = asyncio.Lock()
    for method in ("aput", "aput_writes", "aget_tuple", "aget_delta_channel_history"):
        call = getattr(ours, method)

        async def move_first(*values, call=call, **named):
            async with one_at_a_time:
                move(place)
                return await call(*values, **named)

        setattr(ours, method, move_first)
    state = asyncio.run(chat(ours, 2).ainvoke({"messages": []}, thread()))
    assert [message.id for message in state["messages"]] == ["q0", "a1", "a2"]
    assert ids(ours, "t", 2) == ["q0", "a1", "a2"]


def test_new_threads_go_where_the_database_says_at_the_moment_of_writing(place, old, ours):
    config = {"configurable": {"thread_id": "", "checkpoint_ns": ""}}
    for name, setting in enumerate(["stock", "compact", "stock"]):
        config["configurable"]["thread_id"] = str(name)
        assert ours.get_tuple(config) is None
        send_new_threads(place, setting)
        ours.put(config, empty_checkpoint(), {}, {})
        assert home(place, str(name)) == setting


def test_a_forgotten_old_process_cannot_fork_a_converted_thread(place, old, ours):
    talk(chat(old), 1)
    send_new_threads(place, "compact")
    move(place)
    with pytest.raises((sqlite3.Error, psycopg.Error), match="--in-place --to stock"):
        talk(chat(old), 1, first=1)
    assert not any(stock_rows(place).values())
    assert ids(ours) == ids_after(1)
    talk(chat(old), 1, "started by the old process")
    talk(chat(ours), 1, "started by the old process", first=1)
    assert ids(old, "started by the old process") == ids_after(2)


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
@pytest.mark.slow
def test_writes_that_meet_a_move_wait_and_then_follow_it_or_fail(new, isolation):
    place = new("postgres")
    with stock(place) as old, CompactSaver(place, adopt=True) as ours, ThreadPoolExecutor() as pool:
        talk(chat(old), 1)
        talk(chat(old), 1, "bystander")
        old.conn.execute(f"SET default_transaction_isolation = '{isolation}'")
        latest, writes = ours.get_tuple(thread()).config, {}

        def write_meanwhile():
            talk(chat(ours), 1, "bystander", first=1)
            for name, saver in {"old": old, "ours": ours}.items():
                writes[name] = pool.submit(saver.put_writes, latest, [("note", name)], name)
            waiting = """SELECT count(*) FROM pg_stat_activity
                         WHERE wait_event = 'advisory' AND datname = current_database()"""
            deadline = time.monotonic() + 30
            while query(place, waiting) != [(2,)]:
                assert time.monotonic() < deadline
                time.sleep(0.01)

        move(place, before_commit=write_meanwhile)
        writes["ours"].result()
        assert isinstance(writes["old"].exception(), psycopg.Error)
        assert home(place) == "compact"
        assert ours.get_tuple(thread()).pending_writes == [("ours", "note", "ours")]


@pytest.mark.slow
def test_the_stock_savers_role_needs_no_rights_to_the_compact_tables(new):
    place = new("postgres")
    role = f"old_{place.rpartition('/')[2].partition('?')[0]}"
    with stock(place) as old:
        query(place, f'CREATE ROLE "{role}"')
        query(place, f'GRANT ALL ON ALL TABLES IN SCHEMA public TO "{role}"')
        with CompactSaver(place, adopt=True) as ours:
            old.conn.execute(f'SET ROLE "{role}"')
            talk(chat(old), 1)
            assert ids(ours) == ids_after(1)


def test_a_listing_merges_both_homes_and_survives_moves(place, old, ours):
    for turn in range(2):
        for name in "ab":
            talk(chat(old), 1, name, first=turn)
    searches = [{}, {"limit": 4}, {"filter": {"source": "input"}, "limit": 3}]
    expected = [[found.config for found in old.list(None, **search)] for search in searches]
    move(place, "a")
    assert [[found.config for found in ours.list(None, **each)] for each in searches] == expected
    listing = ours.list(None, before=expected[0][0])
    first = next(listing)
    move(place, "a")
    move(place, "b")
    assert [found.config for found in (first, *listing)] == expected[0][1:]


def test_a_stock_thread_is_pruned_as_a_compact_one_is(place, old, ours):
    run_workflow(old, "stock")
    ours.copy_thread("stock", "compact")
    move(place, "compact")
    before = workflow(old).get_state(thread("stock")).values
    rows_before = sum(map(len, stock_rows(place).values()))
    ours.prune(["stock", "compact"])

    def kept(name):
        return [(each.checkpoint["id"], not each.parent_config) for each in ours.list(thread(name))]

    assert kept("stock") == kept("compact")
    assert sum(map(len, stock_rows(place).values())) < rows_before
    assert workflow(old).get_state(thread("stock")).values == before
    resumed = workflow(old).invoke(Command(resume="again"), thread("stock"))
    assert resumed == workflow(ours).invoke(Command(resume="again"), thread("compact"))


@pytest.mark.slow
def test_pruning_leaves_the_rows_that_the_stock_saver_leaves(new):
    place = new("postgres")
    with stock(place) as old, CompactSaver(place, adopt=True) as ours:
        talk(chat(old), 3, "theirs")
        ours.copy_thread("theirs", "ours")
        old.prune(["theirs"])
        ours.prune(["ours"])
    for rows in stock_rows(place).values():
        theirs = [repr(row).replace("'theirs'", "'ours'") for row in rows if "theirs" in row]
        assert sorted(theirs) == sorted(repr(row) for row in rows if "ours" in row)


def test_deleting_reaches_both_homes(place, old, ours):
    for name in "abcd":
        talk(chat(old), 1, name)
    move(place, "a")
    move(place, "b")
    ours.delete_thread("a")
    ours.delete_thread("c")
    assert [home(place, name) for name in "abcd"] == [None, "compact", None, "stock"]
    ours.prune(["b", "d"], strategy="delete")
    assert not any(stock_rows(place).values())
    assert count(place, "content") == count(place, "checkpoints") == 0


def test_runs_are_deleted_in_both_homes_or_in_neither(place, old, ours):
    for name, snapshot_every in {"stock": None, "compact": None, "delta": 50}.items():
        for turn in range(2):
            run = "needed" if snapshot_every and not turn else f"run{turn}"
            talk(chat(old, snapshot_every), 1, name, first=turn, metadata={"run_id": run})
    move(place, "compact")
    before = everything(ours)
    with pytest.raises(UsageError, match="rebuilds a DeltaChannel"):
        ours.delete_for_runs(["run0", "needed"])
    assert everything(ours) == before
    ours.delete_for_runs(["run0"])
    assert {found.metadata["run_id"] for found in ours.list(None)} == {"run1", "needed"}
    assert ids(old, "stock") == ids(ours, "compact") == ids_after(2)


@pytest.mark.parametrize("destination", ["stock", "compact"])
def test_a_copy_goes_where_new_threads_go(place, old, ours, destination):
    talk(chat(old, 3), 2, "stock")
    ours.copy_thread("stock", "compact")
    move(place, "compact")
    send_new_threads(place, destination)
    for source in ("stock", "compact"):
        for _ in range(2):
            ours.copy_thread(source, f"{source} copy")
        assert home(place, f"{source} copy") == destination
        assert ids(ours, f"{source} copy", 3) == ids_after(2)


@pytest.mark.slow
def test_adopt_is_needed_until_new_threads_are_compact(place, old):
    talk(chat(old), 1)
    with pytest.raises(UsageError, match="adopt=True"), CompactSaver(place):
        pass
    with CompactSaver(place, adopt=True):
        assert query(place, "SELECT version FROM compact_format") == [(2,)]
    with pytest.raises(UsageError, match="adopt=True"), CompactSaver(place):
        pass
    send_new_threads(place, "compact")
    with CompactSaver(place) as saver:
        assert ids(saver) == ids_after(1)


def test_an_empty_database_is_simply_compact(place):
    with CompactSaver(place, adopt=True) as saver:
        talk(chat(saver), 1)
    assert query(place, "SELECT version FROM compact_format") == [(1,)]
    assert count(place, "checkpoints") == 3


def test_several_processes_may_adopt_at_once(place, old):
    talk(chat(old), 1)

    def start(_):
        with CompactSaver(place, adopt=True) as saver:
            return ids(saver)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == [ids_after(1)] * 4


def test_a_thread_in_both_sets_of_tables_stops_the_adoption(place):
    with CompactSaver(place) as saver:
        talk(chat(saver), 1)
    with stock(place) as old:
        talk(chat(old), 1)
    with pytest.raises(DamageError, match="'t' has rows in both"), CompactSaver(place, adopt=True):
        pass
    assert query(place, "SELECT version FROM compact_format") == [(1,)]


def test_stock_tables_that_were_dropped_are_named_and_then_guarded_again(place, old, ours):
    talk(chat(old), 1)
    move(place)
    for table in [*stock_rows(place), *["checkpoint_migrations"] * is_postgres(place)]:
        query(place, f"DROP TABLE {table}")
    with pytest.raises(UsageError, match=r"setup\(\)"), CompactSaver(place, adopt=True):
        pass
    refused = pytest.raises((sqlite3.Error, psycopg.Error), match="lives in the compact tables")
    with stock(place) as again, CompactSaver(place, adopt=True), refused:
        talk(chat(again), 1)


def test_tables_from_before_task_paths_are_adopted(place, old):
    talk(chat(old), 1)
    _, writes = row_tables("stock", is_postgres=is_postgres(place))
    query(place, f"ALTER TABLE {writes} DROP COLUMN task_path")
    with CompactSaver(place, adopt=True) as saver:
        talk(chat(saver), 1, first=1)
        assert ids(saver) == ids_after(2)


@pytest.mark.slow
def test_an_old_formats_pending_sends_are_read_and_survive_a_prune(new):
    place = new("postgres")
    with stock(place) as old, CompactSaver(place, adopt=True) as ours:
        config = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
        for _ in range(3):
            checkpoint = empty_checkpoint() | {"v": 3, "channel_versions": {"x": "1"}}
            config = old.put(config, checkpoint, {}, {})
            old.put_writes(config, [("__pregel_tasks", "b"), ("__pregel_tasks", "a")], "task")
        expected = old.get_tuple(thread())
        assert expected.checkpoint["channel_values"] == {"__pregel_tasks": ["b", "a"]}
        ours.prune(["t"])
        assert ours.get_tuple(thread()) == old.get_tuple(thread()) == expected
        assert len(list(old.list(None))) == 2


@pytest.mark.slow
def test_a_delta_history_is_followed_past_one_page(new):
    place = new("postgres")
    with stock(place) as old, CompactSaver(place, adopt=True) as ours:
        config = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
        for step in range(260):
            config = old.put(config, empty_checkpoint(), {}, {})
            old.put_writes(config, [("log", step)], "task")
        history = ours.get_delta_channel_history(config=config, channels=["log"])
        assert [value for _, _, value in history["log"]["writes"]] == list(range(259))


def test_with_a_key_stock_threads_keep_the_serialisers_encryption(place):
    serde = encrypting()
    with stock(place, serde) as old, CompactSaver(place, adopt=True, key=KEY, serde=serde) as ours:
        talk(chat(ours), 1)
        talk(chat(old), 1, first=1)
        send_new_threads(place, "compact")
        talk(chat(ours), 1, "keyed")
        ours.copy_thread("t", "copy")
        assert ids(ours) == ids(ours, "copy") == ids_after(2)
        assert ids(ours, "keyed") == ids_after(1)
        with pytest.raises(UsageError, match="encrypted with the saver's key"):
            ours.copy_thread("keyed", "t")
    assert text("answer")[:40] not in json.dumps(stock_rows(place), default=repr)
    with pytest.raises(FootprintError, match="key"), CompactSaver(place, adopt=True):
        pass


def test_a_refused_async_sqlite_saver_keeps_no_lock(new):
    """That saver does not roll back after an error, so the trigger must."""
    place = new("sqlite")

    async def write_to_a_converted_thread():
        async with AsyncSqliteSaver.from_conn_string(place) as old:
            await chat(old).ainvoke({"messages": []}, thread())
            with CompactSaver(place, adopt=True):
                move(place)
            with pytest.raises(sqlite3.Error, match="lives in the compact tables"):
                await chat(old).ainvoke({"messages": []}, thread())
            return old.conn.in_transaction

    assert not asyncio.run(write_to_a_converted_thread())


@pytest.mark.slow
def test_a_shallow_savers_database_is_refused_unchanged(new):
    place = new("postgres")
    with pytest.deprecated_call(), ShallowPostgresSaver.from_conn_string(place) as old:
        old.setup()
    with pytest.raises(UsageError, match="ShallowPostgresSaver"), CompactSaver(place, adopt=True):
        pass
    assert query(place, "SELECT to_regclass('compact_format')") == [(None,)]


@pytest.mark.slow
def test_a_stock_thread_takes_one_round_trip_for_each_call(new):
    place = new("postgres")
    with stock(place) as old:
        talk(chat(old), 1)
    with PostgresProxy(place) as proxy, psycopg.connect(proxy.url) as connection:
        ours = CompactSaver(connection, adopt=True)
        ours.setup()
        before = proxy.round_trips
        config = ours.put(ours.get_tuple(thread()).config, empty_checkpoint(), {}, {})
        ours.put_writes(config, [("a", 1), ("b", [2])], "task")
        assert proxy.round_trips - before == 3


@pytest.mark.slow
def test_the_manuals_sql_leaves_a_plain_stock_database(place, old):
    talk(chat(old), 1)
    with CompactSaver(place, adopt=True):
        pass
    (script,) = blocks(CHECKOUT / "docs/tasks/checkpointer-adoption.md", "sql")
    _, for_postgres, for_sqlite, for_both = re.split(r"--.*\n", script)
    for statement in ((for_postgres if is_postgres(place) else for_sqlite) + for_both).splitlines():
        query(place, statement)
    talk(chat(old), 1, first=1)
    with pytest.raises(UsageError, match="was left unchanged"), CompactSaver(place):
        pass

"""Transactions that go to the database as one message."""

import asyncio
from contextlib import closing

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.postgres_proxy import PostgresProxy

from agentfootprint import FootprintError
from agentfootprint.checkpointer.databases.database import RetryableError
from agentfootprint.checkpointer.databases.opening import open_given

TABLE = ("CREATE TABLE notes (n INTEGER NOT NULL)", ())
ADD, ALL = "INSERT INTO notes VALUES (?)", "SELECT n FROM notes ORDER BY n"


def test_each_statement_gives_its_rows_and_a_broken_guard_undoes_all(place):
    with closing(open_given(place)) as database:
        chosen = ("SELECT n FROM notes WHERE n IN ?", [[2, 3]])
        script = [TABLE, (ADD, [1]), (ADD, [2]), chosen]
        assert database.run("add", script) == [[], [], [], [(2,)]]
        with pytest.raises(RetryableError):
            database.run("add", [(ADD, [3]), (ADD, [None])])
        assert asyncio.run(database.arun("read", [(ALL, ())])) == [[(1,), (2,)]]


@pytest.mark.slow
def test_a_script_is_one_round_trip_and_needs_no_thread_on_a_loop(postgres, monkeypatch):
    with PostgresProxy(postgres) as proxy, closing(open_given(proxy.url)) as database:
        database.run("remove", [TABLE])
        before = proxy.round_trips
        database.run("add", [(ADD, [1]), (ADD, [2])])
        monkeypatch.delattr(asyncio.BaseEventLoop, "run_in_executor")
        for _ in range(2):  # A new loop uses the same connection.
            assert asyncio.run(database.arun("read", [(ALL, ())])) == [[(1,), (2,)]]
        assert (proxy.round_trips - before, proxy.connections) == (3, 1)


@pytest.mark.slow
@pytest.mark.parametrize("standard_strings", ["on", "off"])
def test_values_stay_values(postgres, standard_strings):
    texts = st.text(st.sampled_from("'\"\\?%;{},-$\n é𝄞"))
    values = st.one_of(
        texts,
        st.binary(),
        st.none(),
        st.integers(-(2**63), 2**63 - 1),
        st.lists(st.binary(), min_size=1),
    )
    options = f"-c standard_conforming_strings={standard_strings}"
    with psycopg.connect(postgres, options=options) as connection:
        database = open_given(connection)

        @given(values, st.lists(texts))
        @settings(max_examples=60)
        def check(value, names):
            script = [("SELECT ?, ?::text[] -- a comment", [value, names])]
            assert database.run("read", script) == [[(value, names)]]

        check()
        with pytest.raises(FootprintError, match="NUL"):
            database.run("read", [("SELECT ?", ["a\0b"])])


@pytest.mark.slow
def test_a_long_transaction_is_sent_in_parts_and_is_still_one(postgres):
    rows = [(bytes([n % 256]) * 600,) for n in range(2100)]
    with closing(open_given(postgres)) as database:
        database.run("remove", [("CREATE TABLE blobs (body BYTEA)", ())])
        with pytest.raises(ZeroDivisionError), database.transaction("add") as sql:
            sql.run_many("INSERT INTO blobs VALUES (?)", rows)
            assert sorted(sql.stream("SELECT body FROM blobs")) == sorted(rows)
            raise ZeroDivisionError
        assert database.run("read", [("SELECT count(*) FROM blobs", ())]) == [[(0,)]]


def test_what_was_built_on_one_transactions_sql_serves_in_the_next(place):
    with closing(open_given(place)) as database:
        with database.transaction("remove") as kept:
            kept.run(TABLE[0])
        with database.transaction("add"):
            kept.run_many(ADD, [(1,), (2,)])
        assert database.run("read", [(ALL, ())]) == [[(1,), (2,)]]

"""Drawing a sample from a real PostgreSQL database."""

import time
from collections import Counter
from random import Random

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from msgspec.structs import replace
from support.postgres_proxy import PostgresProxy
from support.postgres_server import new_database
from support.scans import scan_here

from agentfootprint.checkpointer import CompactSaver
from agentfootprint.core.executors.workers import Workers
from agentfootprint.measure.counters.tally import Tally
from agentfootprint.measure.engine import long_scan
from agentfootprint.measure.engine.server_task import ServerTask
from agentfootprint.measure.sampling.plan import SampleSettings
from agentfootprint.measure.scan import measure
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.records import Limits
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.postgres import snapshot
from agentfootprint.sources.stores import open_stores

TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
BUDGET = 3_000_000


def settings(*by):
    return ScanSettings(now=time.time(), by=by or ("table",), top=10, level=1)


def sampled(url, *by, budget=BUDGET, seed=0):
    return ServerTask.plan(server_at(url), None).sampled(settings(*by), budget, seed)


def estimate(drawn, figure):
    return sum(draw.weight * figure(tally) for draw, tally in drawn)


def converse(saver, turns_by_thread):
    random = Random(0)
    builder = StateGraph(MessagesState).add_node(
        "model", lambda _: {"messages": [("ai", random.randbytes(800).hex())]}
    )
    graph = builder.add_edge(START, "model").compile(saver)
    for thread, turns in turns_by_thread.items():
        for _ in range(turns):
            graph.invoke({"messages": ["more"]}, {"configurable": {"thread_id": thread}})


@pytest.fixture(scope="module")
def threads(postgres_server):
    """150 short threads and 150 longer ones, of 20 MB in all."""
    url = new_database(postgres_server)
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        converse(saver, {"short": 1, "long": 6})
    with psycopg.connect(url) as db:
        for table in TABLES:
            names = [column.name for column in db.execute(f"TABLE {table} LIMIT 0").description]
            db.execute(
                f"""INSERT INTO {table} SELECT thread_id || copy, {", ".join(names[1:])}
                    FROM generate_series(2, 150) copy, {table}"""
            )
    return url


def test_whole_threads_are_drawn_and_their_weights_add_up_to_the_store(threads):
    whole = Tally(settings().fingerprints)
    ServerTask.plan(server_at(threads), None).run(whole, settings("age"))

    frame, drawn = sampled(threads, "age")

    assert frame.pages == whole.pages
    by_chance = [(draw, tally) for draw, tally in drawn if draw.picks]
    for draw, _ in by_chance:
        assert draw.is_whole
        assert set(draw.rows) == set(TABLES)
        assert len({row.session for rows in draw.rows.values() for row in rows}) == 1
    assert sum(tally.record_bytes.total() for _, tally in drawn) < whole.record_bytes.total() / 4
    found = estimate(drawn, lambda tally: tally.record_bytes.total())
    assert found == pytest.approx(whole.record_bytes.total(), rel=0.1)
    # Blobs have no time of their own, and are dated as in a full scan.
    assert all(cell.is_dated for _, tally in by_chance for cell in tally.cells)


def test_a_database_that_was_never_vacuumed_is_not_taken_for_a_small_one(threads):
    assert ServerTask.plan(server_at(threads), None).size < 1_000_000
    assert ServerTask.measured(server_at(threads)).size > 15_000_000


def test_a_long_full_scan_says_so_before_its_one_task_ends(threads, monkeypatch, caplog):
    monkeypatch.setattr(long_scan, "_PACE_SECONDS", 1e-9)
    monkeypatch.setattr(long_scan, "_LONG_SECONDS", 1e-9)
    ServerTask.plan(server_at(threads), None).run(Tally(settings().fingerprints), settings())
    assert caplog.text.count("scan --sample") == 1


def test_a_thread_costs_a_few_round_trips(threads):
    with PostgresProxy(threads) as proxy:
        _, drawn = sampled(proxy.url)
    assert proxy.round_trips < 150 + 8 * len(drawn)


def test_a_seed_repeats_its_sample(threads):
    first, again, other = (
        [draw for draw, _ in sampled(threads, budget=20_000, seed=seed)[1]] for seed in (1, 1, 2)
    )
    assert first == again != other


def test_one_long_thread_is_read_in_runs_that_show_the_full_scans_finding(postgres):
    with PostgresSaver.from_conn_string(postgres) as saver:
        saver.setup()
        converse(saver, {"long": 35})
    workers, sample = Workers(1, isolate=False), SampleSettings(0, budget=1_500_000)

    found = measure(open_stores([postgres]), settings(), workers, sample=sample)

    full = scan_here(postgres)
    first, truth = found.findings[0], full.findings[0]
    assert (first.kind, first.place) == ("history-resaved", truth.place)
    assert first.interval.low <= truth.bytes <= first.interval.high
    assert found.bytes.total == full.bytes.total


def test_one_huge_row_among_many_small_ones_is_always_found(postgres):
    huge = Random(0).randbytes(600_000)
    with psycopg.connect(postgres) as db:
        db.execute("""CREATE TABLE "odd ""%s name" AS
                      SELECT n, md5(n::text)::bytea AS body FROM generate_series(1, 100000) n""")
        db.execute('INSERT INTO "odd ""%%s name" VALUES (0, %b)', [huge])

    _, drawn = sampled(postgres, budget=600_000)
    certain = [tally.record_bytes.total() for draw, tally in drawn if draw.weight == 1]
    assert certain == [len(huge) + 4]
    rows = estimate(drawn, lambda tally: tally.records.total())
    assert rows == pytest.approx(100_001, rel=0.15)


def test_the_budget_is_of_decompressed_bytes_and_an_oversized_row_stays_on_the_server(postgres):
    with psycopg.connect(postgres) as db:
        db.execute("""CREATE TABLE texts AS
                      SELECT repeat(md5(n::text), 300) AS body FROM generate_series(1, 1000) n""")
        db.execute("INSERT INTO texts VALUES (%s)", [Random(0).randbytes(100_000).hex()])
    chosen = replace(settings(), limits=Limits(record_bytes=100_000))

    _, drawn = ServerTask.plan(server_at(postgres), None).sampled(chosen, 500_000, 0)

    assert 400_000 < sum(tally.record_bytes.total() for _, tally in drawn) < 1_100_000
    assert estimate(drawn, lambda tally: tally.gaps.bytes.total()) == 200_000


def test_sessions_without_an_index_cost_no_pass_over_the_table(postgres):
    with psycopg.connect(postgres) as db:
        db.execute("""CREATE TABLE turns AS SELECT n / 50 AS session_id, repeat('x', 1500) AS said
                      FROM generate_series(1, 4000) n""")
    with server_at(postgres).connect() as view:
        (table,) = view.measure_tables()
        survey = view.survey(table, "session_id", 500, 0)
        assert survey.share < 0.5
        assert view.rows_of_session(table, "session_id", "7", 100) is None
    with psycopg.connect(postgres) as db:
        db.execute("CREATE INDEX ON turns (session_id)")
    with server_at(postgres).connect() as view:
        (table,) = view.measure_tables()
        assert len(view.rows_of_session(table, "session_id", "7", 100)) == 50


def test_a_writer_goes_on_and_a_locked_table_is_named(postgres, monkeypatch):
    monkeypatch.setattr(snapshot, "LOCK_WAIT_SECONDS", 0.2)
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute("CREATE TABLE open AS SELECT 'text' AS body; CREATE TABLE shut AS TABLE open")
        with server_at(postgres).connect() as view:
            table = view.measure_tables()[0]
            rows = view.survey(table, None, 10, 0).rows
            db.execute("SET lock_timeout = 200; UPDATE open SET body = 'changed'")
            (batch,) = view.read_stubs(table, rows, settings().limits)
            assert batch.values == [{"body": b"text"}]
        with db.transaction():
            db.execute("LOCK shut")
            frame, drawn = sampled(postgres)
    assert [gap.table for gap in frame.gaps.counts] == ["shut"]
    assert estimate(drawn, lambda tally: tally.records.total()) == 1


def test_shared_content_counts_for_the_sessions_that_a_full_scan_names(postgres):
    with CompactSaver.from_conn_string(postgres) as saver:
        converse(saver, {"one": 2, "two": 1})
    whole = Tally(settings().fingerprints)
    ServerTask.plan(server_at(postgres), None).run(whole, settings("session"))

    _, ((_, tally),) = sampled(postgres, "session")

    assert +tally.cells == +Counter(whole.cells)
    assert {"one", "two"} <= {cell.session for cell in tally.cells if "content" in cell.table}

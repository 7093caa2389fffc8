"""`prune` on LangGraph's PostgreSQL tables, under load: `uv run benchmarks/prune_postgres.py`.

The stock saver writes the threads, of which every other one is 60 days old. Each run has a fresh
copy of that store, and 20 writers that hold conversations in it. In the runs with an archive, some
of them resume an old thread. The store for the memory figure has each thread ten times over.
Needs a PostgreSQL server program and 3 GB of temporary space.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch
from uuid import uuid4

import psycopg
from timing import peak_memory, report

from agentfootprint.bench.trials.database import create_database, throwaway_server

os.environ["LANGSMITH_TRACING"] = "false"

WRITERS, TURNS, THINKING_SECONDS = 20, 4, 0.5
WARM_SECONDS, USUAL_SECONDS = 1, 3
TABLES = ("checkpoint_writes", "checkpoint_blobs", "checkpoints")
IDLE_THREADS = """SELECT thread_id FROM checkpoints GROUP BY 1
                  HAVING max((checkpoint->>'ts')::timestamptz) < now() - interval '30 days'"""
SPAWN = multiprocessing.get_context("spawn")


@contextmanager
def chat(url, random):
    """A graph on the stock saver, whose answers are up to 4 kB of text that never repeats."""
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import START, MessagesState, StateGraph

    def model(state):
        return {"messages": [("ai", random.randbytes(random.randrange(100, 2000)).hex(" ", 4))]}

    with PostgresSaver.from_conn_string(url) as saver:
        yield StateGraph(MessagesState).add_node(model).add_edge(START, "model").compile(saver)


def config(thread):
    return {"configurable": {"thread_id": thread}, "metadata": {"tenant": thread[-1]}}


def name_of(number):
    return f"thread-{number:06}"


def write_threads(url, numbers):
    """A thread's age is in its checkpoints' ids, so the clock is set back for the old ones."""
    from langgraph.checkpoint.base import id as checkpoint_ids

    random, clock = Random(numbers.start), time.time_ns
    with chat(url, random) as graph:
        for number in numbers:
            shift = 60 * 86_400 * 10**9 if number % 2 else 0
            with (
                patch("time.time_ns", lambda shift=shift: clock() - shift),
                patch.object(checkpoint_ids, "_last_v6_timestamp", None),
            ):
                for turn in range(random.randint(1, 2 * TURNS - 1)):
                    graph.invoke({"messages": [("user", f"Q{turn}")]}, config(name_of(number)))


def make_store(server, threads):
    url = create_database(server, "original")
    with chat(url, None) as graph:
        graph.checkpointer.setup()
    parts = [range(start, min(start + 50, threads)) for start in range(0, threads, 50)]
    with ProcessPoolExecutor(mp_context=SPAWN) as pool:
        list(pool.map(partial(write_threads, url), parts))
    with psycopg.connect(url, autocommit=True) as db:
        older = """jsonb_set(checkpoint, '{ts}',
                             to_jsonb((checkpoint->>'ts')::timestamptz - interval '60 days'))"""
        old = [name_of(number) for number in range(1, threads, 2)]
        db.execute(f"UPDATE checkpoints SET checkpoint = {older} WHERE thread_id = ANY(%s)", [old])
        db.execute("VACUUM FULL checkpoints")
        db.execute("VACUUM ANALYZE")
    return old


@contextmanager
def copy_of_store(server):
    name = f"copy_{uuid4().hex}"
    with psycopg.connect(server, dbname="postgres", autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} TEMPLATE original")
        db.execute("CHECKPOINT")
        yield f"{server.rstrip('/').removesuffix('/postgres')}/{name}"
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@dataclass
class Load:
    """What some writers saw."""

    writes: list = field(default_factory=list)
    """When each `put` or `put_writes` began, and how long it took."""
    turns: int = 0
    failed: int = 0
    lost: int = 0

    def during(self, start, end):
        return [seconds for began, seconds in self.writes if start <= began < end]


def converse(url, resumable, ready, stop, number):
    """One writer. At the end, it reads back every turn that it was told had been saved."""
    random, load, saved = Random(number), Load(), {}

    def timed(method):
        def call(*arguments, task_path=None):
            began = time.time()
            result = method(*arguments, *([] if task_path is None else [task_path]))
            load.writes.append((began, time.time() - began))
            return result

        return call

    with chat(url, random) as graph:
        saver = graph.checkpointer
        saver.put, saver.put_writes = timed(saver.put), timed(saver.put_writes)
        own, thread = resumable[number::WRITERS], uuid4().hex
        ready.wait()
        while not stop.wait(random.expovariate(1 / THINKING_SECONDS)):
            if random.random() < 1 / TURNS:
                thread = own.pop() if own and random.random() < 0.2 else uuid4().hex
            question = uuid4().hex
            try:
                graph.invoke({"messages": [("user", question)]}, config(thread))
                saved.setdefault(thread, set()).add(question)
            except psycopg.Error:
                load.failed += 1
            load.turns += 1
        for thread, questions in saved.items():
            messages = graph.get_state(config(thread)).values.get("messages", [])
            load.lost += len(questions - {message.content for message in messages})
    return load


def run_writers(url, resumable, ready, stop, results):
    import langgraph.checkpoint.postgres  # noqa: F401 - before the threads, which would each wait

    with ThreadPoolExecutor(WRITERS) as pool:
        results.put(list(pool.map(partial(converse, url, resumable, ready, stop), range(WRITERS))))


@contextmanager
def writers_at_work(url, resumable=()):
    """Gives a `Load`, which is filled in at the end."""
    ready, stop, results, load = SPAWN.Barrier(WRITERS + 1), SPAWN.Event(), SPAWN.Queue(), Load()
    arguments = (url, list(resumable), ready, stop, results)
    SPAWN.Process(target=run_writers, args=arguments, daemon=True).start()
    ready.wait(120)
    time.sleep(WARM_SECONDS)
    yield load
    stop.set()
    for each in results.get(timeout=120):
        load.writes += each.writes
        load.turns += each.turns
        load.failed += each.failed
        load.lost += each.lost


def prune_here(url, archive):
    """Prune, and print when the work began, the grace period began, and all had ended."""
    import agentfootprint.shrink.holders.postgres  # noqa: F401 - imports count as process start
    from agentfootprint import Archive, Selection, plan_prune
    from agentfootprint.frameworks.recognise import profiles

    profiles()
    steps, began = {}, time.time()
    idle = Selection(idle=timedelta(days=30))
    plan = plan_prune(url, idle, archive=Archive(archive) if archive else None)
    outcome = plan.apply(lambda step, *_: steps.setdefault(step, time.time()))
    assert not outcome.failures, outcome.failures
    ended = time.time()
    print(json.dumps([began, steps.get("Looking again", ended), ended, len(outcome.sessions)]))


def compare_under_load(server, old, archive_in, repeats):
    """The median seconds of the prune's own work."""
    print(f"{'With an archive' if archive_in else 'With --no-archive'}, median of {repeats}")
    usual, during, times, loads = [], [], [], []
    for repeat in range(repeats):
        archive = str(archive_in / f"archive-{repeat}") if archive_in else ""
        with copy_of_store(server) as url, writers_at_work(url, old if archive else ()) as load:
            calm = time.time()
            time.sleep(USUAL_SECONDS)
            started = time.time()
            output = subprocess.check_output([sys.executable, __file__, "--prune", url, archive])
        began, waiting, ended, removed = json.loads(output)
        assert removed == len(old) or archive  # A thread that has been resumed stays.
        usual += load.during(calm, started)
        during += load.during(began, waiting)
        times.append((began - started, waiting - began, ended - waiting, removed))
        loads.append(load)
    start, work, grace, removed = map(statistics.median, zip(*times, strict=True))
    print(f"    {removed:.0f} threads in {work:.2f} s, from listing to the last check")
    print(f"    apart from that, {start:.2f} s of process start and {grace:.2f} s of grace period")
    for name, writes in (("before", usual), ("during", during)):
        print(f"    p99 of the {len(writes):,} writes {name} it: {p99(writes) * 1000:.1f} ms")
    turns = sum(load.turns for load in loads)
    report(f"failed turns, of {turns:,}", sum(load.failed for load in loads), most=0)
    report("lost turns", sum(load.lost for load in loads), most=0)
    report("the writers' p99 over its usual value", p99(during) / p99(usual), most=2)
    return work


def p99(values):
    return statistics.quantiles(values, n=100, method="inclusive")[-1]


def delete_by_hand(server, old, repeats):
    """The median seconds to find the idle threads, and to connect and delete them."""
    times = []
    for _ in range(repeats):
        with copy_of_store(server) as url, writers_at_work(url):
            started = time.perf_counter()
            with psycopg.connect(url) as db:
                connected = time.perf_counter()
                idle = [thread for (thread,) in db.execute(IDLE_THREADS)]
                finding = time.perf_counter() - connected
                for table in TABLES:
                    db.execute(f"DELETE FROM {table} WHERE thread_id = ANY(%s)", [idle])
            times.append((finding, time.perf_counter() - started - finding))
        assert sorted(idle) == old
    return map(statistics.median, zip(*times, strict=True))


def prune_command(url, *options):
    return [sys.executable, "-m", "agentfootprint", "prune", url, "--idle", "30d", *options]


def packed_size(url):
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"VACUUM FULL {', '.join(TABLES)}")
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(db.execute(query).fetchone()[0])


def check_dry_run(server):
    """A server's files do not shrink, so the truth is what VACUUM FULL gives back afterwards."""
    with copy_of_store(server) as url:
        before = packed_size(url)
        run = partial(subprocess.check_output, stderr=subprocess.DEVNULL)
        foreseen = json.loads(run(prune_command(url, "--no-archive", "--dry-run", "--json")))
        run(prune_command(url, "--no-archive", "--yes"))
        freed = before - packed_size(url)
    print(f"Of {before:,} bytes, {freed:,} were freed, and --dry-run said {foreseen['reusable']:,}")
    report("the dry run's error", abs(foreseen["reusable"] / freed - 1), most=0.1)


def watch_memory(server, threads, scratch):
    with copy_of_store(server) as url:
        with psycopg.connect(url, autocommit=True) as db:
            for table in TABLES:
                columns = db.execute(f"SELECT * FROM {table} LIMIT 0").description
                cells = ", ".join(column.name for column in columns)
                cells = cells.replace("thread_id", "thread_id || '-' || copy")
                copies = f"{table}, generate_series(1, 9) AS copy"
                db.execute(f"INSERT INTO {table} SELECT {cells} FROM {copies}")
            db.execute("ANALYZE")
        options = ("--archive", scratch / "large", "--grace", "0", "--yes")
        peak = peak_memory(prune_command(url, *options))
    report(f"peak MB at {10 * threads:,} threads, with an archive", peak / 1e6, most=300)


def main():
    parts = ("time", "archive", "dry-run", "memory")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--threads", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--prune", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.prune:
        prune_here(*arguments.prune)
        return
    threads, repeats = arguments.threads, arguments.repeats
    with tempfile.TemporaryDirectory() as folder, throwaway_server(os.urandom(8).hex()) as server:
        print(f"{threads:,} threads, {WRITERS} writers; load {os.getloadavg()[0]:.1f}", flush=True)
        old = make_store(server, threads)
        if "time" in arguments.only:
            work = compare_under_load(server, old, None, repeats)
            finding, deleting = delete_by_hand(server, old, repeats)
            print(f"    By hand, {finding:.2f} s to find them and {deleting:.2f} s to delete them")
            report("our time over that of the DELETE alone", work / deleting, most=3)
            report(
                "our time over that of finding and deleting", work / (finding + deleting), most=3
            )
        if "archive" in arguments.only:
            compare_under_load(server, old, Path(folder), repeats)
        if "dry-run" in arguments.only:
            check_dry_run(server)
        if "memory" in arguments.only:
            watch_memory(server, threads, Path(folder))


if __name__ == "__main__":
    main()

"""CompactSaver in a service on PostgreSQL: `uv run benchmarks/checkpointer_service.py`.

It times a turn (a question, a tool call, the tool's 2 kB result and an answer) beside the stock
saver and DeltaChannel, and a cold read of a long thread. Every message is new text, so that no
saver gains from conversations that repeat each other. The savers take each round in turn, in an
order that rotates, so a change in the machine's load falls on all alike.
"""

import argparse
import asyncio
import gc
import itertools
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from checkpointer import Delta, Plain, size_of
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from timing import report

from agentfootprint.bench.trials.database import create_database, throwaway_server
from agentfootprint.checkpointer import CompactSaver

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.postgres_proxy import PostgresProxy

SAVERS = {
    "stock": "PostgresSaver or AsyncPostgresSaver, on the application's pool",
    "delta": "the same, with a DeltaChannel",
    "compact": "CompactSaver(pool)",
    "own-pool": "CompactSaver(url)",
    "keyed": "CompactSaver(pool, key=...)",
}
POOL = {
    "min_size": 20,
    "kwargs": {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row},
}
KEY = bytes(range(32))
LONG_ROUNDS, COLD_READS = 200, 5
# A forked process has the parent's imports and nothing of what other children have cached.
FORK = multiprocessing.get_context("fork")

_letters = Random(0)
WORDS = [
    "".join(_letters.choices("etaoinshrdlucmfwyp", k=_letters.randint(2, 9))) for _ in range(5000)
]
FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(seed, size):
    """Made-up words with the frequencies of real ones, so it compresses about as prose does."""
    return " ".join(Random(seed).choices(WORDS, cum_weights=FREQUENCIES, k=size // 4))[:size]


def agent(kind, saver):
    def model(state):
        last = state["messages"][-1]
        if last.type == "tool":
            return {"messages": [AIMessage(prose(last.content, 300))]}
        call = {"name": "search", "args": {"query": last.content[:40]}, "id": os.urandom(12).hex()}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    def tools(state):
        (call,) = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(prose(str(call["args"]), 2000), tool_call_id=call["id"])]}

    graph = StateGraph(Delta if kind == "delta" else Plain).add_node(model).add_node(tools)
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", lambda s: "tools" if s["messages"][-1].tool_calls else END)
    return graph.compile(checkpointer=saver)


def config_of(thread):
    return {"configurable": {"thread_id": str(thread)}}


def question(thread, round_):
    return {"messages": [("user", prose(f"{thread} {round_}", 200))]}


def open_agent(stack, kind, url):
    if kind == "own-pool":
        return agent(kind, stack.enter_context(CompactSaver(url)))
    pool = stack.enter_context(ConnectionPool(url, open=False, **POOL))
    pool.wait()
    if kind in ("stock", "delta"):
        saver = PostgresSaver(pool)
        saver.setup()
        return agent(kind, saver)
    return agent(kind, stack.enter_context(CompactSaver(pool, **options_of(kind))))


async def open_async_agent(stack, kind, url):
    if kind == "own-pool":
        return agent(kind, await stack.enter_async_context(CompactSaver(url)))
    pool = await stack.enter_async_context(AsyncConnectionPool(url, open=False, **POOL))
    await pool.wait()
    if kind in ("stock", "delta"):
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        return agent(kind, saver)
    return agent(kind, await stack.enter_async_context(CompactSaver(pool, **options_of(kind))))


def options_of(kind):
    return {"key": KEY} if kind == "keyed" else {}


@dataclass
class Turns:
    """What one saver's turns took."""

    seconds: list[float] = field(default_factory=list)
    processor_seconds: float = 0

    def percentile(self, rank):
        return statistics.quantiles(self.seconds, n=100, method="inclusive")[rank - 1]


def waves(kinds, at_once, turns, rounds):
    """Each saver with the threads that take a round together. Round 0 only warms the savers up."""
    batches = max(1, turns // (at_once * rounds))
    steps = [(-1, 0), *itertools.product(range(batches), range(1, rounds + 1))]
    for number, (batch, round_) in enumerate(steps):
        threads = range(batch * at_once, (batch + 1) * at_once)
        first = number % len(kinds)
        for kind in kinds[first:] + kinds[:first]:
            yield kind, threads, round_


def record(taken, round_, seconds, processor_started):
    if round_:
        taken.seconds += seconds
        taken.processor_seconds += time.process_time() - processor_started


def check_length(state, round_):
    assert len(state["messages"]) == 4 * max(round_, 1), "The saver lost or repeated a message."


def play_sync(urls, at_once, turns, rounds):
    def turn(graph, thread, round_):
        given, started = question(thread, round_), time.perf_counter()
        check_length(graph.invoke(given, config_of(thread)), round_)
        return time.perf_counter() - started

    taken = {kind: Turns() for kind in urls}
    with ExitStack() as stack, ThreadPoolExecutor(at_once) as workers:
        graphs = {kind: open_agent(stack, kind, url) for kind, url in urls.items()}
        for kind, threads, round_ in waves(list(urls), at_once, turns, rounds):
            started = time.process_time()
            running = [workers.submit(turn, graphs[kind], thread, round_) for thread in threads]
            record(taken[kind], round_, [each.result() for each in running], started)
    return taken


def play_async(urls, at_once, turns, rounds):
    async def turn(graph, thread, round_):
        given, started = question(thread, round_), time.perf_counter()
        check_length(await graph.ainvoke(given, config_of(thread)), round_)
        return time.perf_counter() - started

    async def play():
        taken = {kind: Turns() for kind in urls}
        async with AsyncExitStack() as stack:
            graphs = {kind: await open_async_agent(stack, kind, url) for kind, url in urls.items()}
            for kind, threads, round_ in waves(list(urls), at_once, turns, rounds):
                started = time.process_time()
                running = [turn(graphs[kind], thread, round_) for thread in threads]
                record(taken[kind], round_, await asyncio.gather(*running), started)
        return taken

    return asyncio.run(play())


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, FORK) as process:
        return process.submit(function, *arguments).result()


@contextmanager
def at_a_distance(server, milliseconds):
    """The server's URL, behind a delay. The proxy has a process, and so a GIL, of its own."""
    if not milliseconds:
        yield server
        return
    ours, theirs = FORK.Pipe()

    def serve():
        with PostgresProxy(server, round_trip_seconds=milliseconds / 1000) as running:
            theirs.send(running.url)
            theirs.recv()

    process = FORK.Process(target=serve, daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def new_databases(server, kinds):
    names = {kind: f"db_{os.urandom(8).hex()}" for kind in kinds}
    for name in names.values():
        create_database(server, name)
    return names


def report_sizes(sizes):
    if {"compact", "delta"} <= sizes.keys():
        report("compact's bytes over DeltaChannel's", sizes["compact"] / sizes["delta"], most=1)
    if {"compact", "keyed"} <= sizes.keys():
        report("keyed bytes over plain compact's", sizes["keyed"] / sizes["compact"], most=1.2)


def compare_turns(server, options, mode, delay, at_once):
    names = new_databases(server, options.savers)
    turns = options.turns or (60 if at_once == 1 else 300)
    with at_a_distance(server, delay) as far:
        urls = {kind: f"{far}/{name}" for kind, name in names.items()}
        play = play_sync if mode == "sync" else play_async
        taken = in_new_process(play, urls, at_once, turns, options.rounds)
    sizes = {kind: size_of(f"{server}/{name}") for kind, name in names.items()}
    count = len(taken[options.savers[0]].seconds)
    load = os.getloadavg()[0]
    print(f"\n{mode}, {delay:g} ms, {at_once} at once: {count} turns; load {load:.1f}")
    print(f"    {'':<10}{'bytes':>12}{'p50 ms':>10}{'p99 ms':>10}{'CPU ms':>10}")
    for kind, each in taken.items():
        times = (each.percentile(50), each.percentile(99), each.processor_seconds / count)
        print(f"    {kind:<10}{sizes[kind]:>12,}" + "".join(f"{t * 1000:>10.1f}" for t in times))
    for kind, rank in itertools.product(("compact", "own-pool", "keyed"), (50, 99)):
        if {kind, "stock"} <= taken.keys():
            ratio = taken[kind].percentile(rank) / taken["stock"].percentile(rank)
            report(f"{kind}'s p{rank} over stock's", ratio, most=1)
    report_sizes(sizes)


def write_long_thread(kind, url):
    with ExitStack() as stack:
        graph = open_agent(stack, kind, url)
        for round_ in range(LONG_ROUNDS):
            graph.invoke(question("long", round_), config_of("long"))


def read_long_thread(kind, url):
    """The seconds that a new process takes to get the state, once it has connected."""
    with ExitStack() as stack:
        if kind in ("stock", "delta"):
            saver = stack.enter_context(PostgresSaver.from_conn_string(url))
        else:
            saver = stack.enter_context(CompactSaver(url, **options_of(kind)))
        graph, started = agent(kind, saver), time.perf_counter()
        check_length(graph.get_state(config_of("long")).values, LONG_ROUNDS)
        return time.perf_counter() - started


def compare_cold_reads(server, options):
    names = new_databases(server, [kind for kind in options.savers if kind != "own-pool"])
    urls = {kind: f"{server}/{name}" for kind, name in names.items()}
    with ProcessPoolExecutor(mp_context=FORK) as writers:
        list(writers.map(write_long_thread, urls, urls.values()))
    sizes = {kind: size_of(url) for kind, url in urls.items()}
    reads = {kind: {delay: [] for delay in options.delays} for kind in names}
    for delay in options.delays:
        with at_a_distance(server, delay) as far:
            for _, (kind, name) in itertools.product(range(COLD_READS), names.items()):
                reads[kind][delay].append(in_new_process(read_long_thread, kind, f"{far}/{name}"))
    print(f"\nA cold read of a {LONG_ROUNDS}-round thread: ms, median of {COLD_READS}")
    print(f"    {'':<10}{'bytes':>12}" + "".join(f"{f'at {d:g} ms':>10}" for d in options.delays))
    for kind, by_delay in reads.items():
        medians = (statistics.median(seconds) * 1000 for seconds in by_delay.values())
        print(f"    {kind:<10}{sizes[kind]:>12,}" + "".join(f"{ms:>10.1f}" for ms in medians))
    report_sizes(sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    several = {"nargs": "+", "help": "default: %(default)s"}
    parser.add_argument("--only", choices=("turns", "cold"))
    parser.add_argument("--savers", choices=SAVERS, default=list(SAVERS), **several)
    parser.add_argument("--modes", choices=("sync", "async"), default=["sync", "async"], **several)
    parser.add_argument("--delays", type=float, metavar="MS", default=[0, 5], **several)
    parser.add_argument("--at-once", type=int, metavar="THREADS", default=[1, 50], **several)
    parser.add_argument("--rounds", type=int, default=6, help="the length of each conversation")
    parser.add_argument("--turns", type=int, help="for each saver; default: 60 alone, else 300")
    options = parser.parse_args()
    for kind in options.savers:
        print(f"{kind:<10}{SAVERS[kind]}")
    gc.freeze()  # A full collection of the imports would land on one saver's p99 by chance.
    with throwaway_server(os.urandom(8).hex(), ["max_connections=300"]) as server:
        if options.only != "cold":
            for case in itertools.product(options.modes, options.delays, options.at_once):
                compare_turns(server, options, *case)
        if options.only != "turns":
            compare_cold_reads(server, options)


if __name__ == "__main__":
    main()

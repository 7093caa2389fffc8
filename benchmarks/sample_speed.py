"""`scan --sample` on 10 GB of JSONL, SQLite and PostgreSQL: `uv run benchmarks/sample_speed.py`.

Each store is built, measured and deleted in turn, so it needs room for one. To be built quickly,
a store is a small one many times over, with new session ids. LangGraph's own savers write the two
small databases. For the cold run, the store's files are dropped from the operating system's cache.
The memory is that of all the scan's processes, without the database server's.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random

import psycopg
from timing import peak_memory, report, seconds
from transcripts import write_transcript

from agentfootprint.bench.trials.database import create_database, throwaway_server
from agentfootprint.core.units import format_bytes, parse_bytes

os.environ["LANGSMITH_TRACING"] = "false"

SCAN = [sys.executable, "-m", "agentfootprint", "scan", "--sample"]
TURNS_OF_THREADS = (2, 3, 5, 8, 12, 20, 30)


@contextmanager
def jsonl(folder, size):
    """Each builder yields what to scan, and the folder that holds its files."""
    lines = write_transcript(folder / "store.jsonl", min(size, 20_000_000)).read_bytes()
    with (folder / "store.jsonl").open("ab") as file:
        for copy in range(1, size // len(lines) + 1):
            file.write(lines.replace(b'"sessionId": "', b'"sessionId": "%d-' % copy))
    yield folder / "store.jsonl", folder


@contextmanager
def sqlite(folder, size):
    from langgraph.checkpoint.sqlite import SqliteSaver

    path = folder / "store.sqlite"
    with SqliteSaver.from_conn_string(str(path)) as saver:
        hold_conversations(saver)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        multiply(db, ("checkpoints", "writes"), lambda: path.stat().st_size < size)
        db.execute("PRAGMA journal_mode = WAL")
    yield path, folder


@contextmanager
def postgres(_, size):
    from langgraph.checkpoint.postgres import PostgresSaver

    tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    with throwaway_server("benchmark", ["autovacuum=off"]) as server:
        url = create_database(server, "store")
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
            hold_conversations(saver)
        with psycopg.connect(url, autocommit=True) as db:
            for table in tables:  # They are read as any others are, and written twice as fast.
                db.execute(f"ALTER TABLE {table} SET UNLOGGED")
            measuring = "SELECT sum(pg_total_relation_size(name)) FROM unnest(%s::text[]) name"
            multiply(db, tables, lambda: db.execute(measuring, [list(tables)]).fetchone()[0] < size)
            db.execute("ANALYZE")
            db.execute("CHECKPOINT")
            (data,) = db.execute("SHOW data_directory").fetchone()
        yield url, Path(data)


def hold_conversations(saver):
    from langgraph.graph import START, MessagesState, StateGraph

    random = Random(0)

    def model(_):
        return {"messages": [("ai", random.randbytes(random.randrange(200, 3000)).hex(" ", 4))]}

    graph = StateGraph(MessagesState).add_node(model).add_edge(START, "model").compile(saver)
    for thread, turns in enumerate(TURNS_OF_THREADS):
        for turn in range(turns):
            settings = {"configurable": {"thread_id": f"thread-{thread}"}}
            graph.invoke({"messages": [("user", f"Question {turn}")]}, settings)


def multiply(db, tables, is_too_small):
    """Add copies of all threads, under new ids. The SQL suits both databases."""
    others = {}
    for table in tables:
        db.execute(f"CREATE TEMPORARY TABLE first_{table} AS SELECT * FROM {table}")
        columns = [column[0] for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
        others[table] = ", ".join(name for name in columns if name != "thread_id")
    copy = 0
    while is_too_small():
        copy += 1
        for table, columns in others.items():
            db.execute(
                f"""INSERT INTO {table} (thread_id, {columns})
                    SELECT '{copy}-' || thread_id, {columns} FROM first_{table}"""
            )


def drop_from_cache(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(kind, store, folder):
    command = [*SCAN, store]
    drop_from_cache(folder)
    cold, warm = seconds(command), seconds([*command, "--seed", "1"])
    result = json.loads(subprocess.check_output([*command, "--json"]))
    if result["sample"] is None:
        sys.exit(f"{kind} was read whole, so there is no sample to time. Give a larger --size.")
    first = result["findings"][0]["kind"] if result["findings"] else "none"
    total, read = format_bytes(result["bytes"]["total"]), format_bytes(result["sample"]["bytes"])
    print(f"{kind}: {total}, of which {read} was read. First finding: {first}")
    report("seconds, from a cold cache", cold, most=10)
    report("seconds, again with another seed", warm, most=10)
    report("memory of all processes, MB", peak_memory(command) / 1e6, most=300)


BUILDERS = {"jsonl": jsonl, "sqlite": sqlite, "postgres": postgres}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=parse_bytes, default="10GB", help="of each store")
    parser.add_argument("--stores", nargs="+", choices=BUILDERS, default=list(BUILDERS))
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time the product, not the compiler.
    for name in options.stores:
        with (
            tempfile.TemporaryDirectory() as scratch,
            BUILDERS[name](Path(scratch), options.size) as built,
        ):
            measure(name, *built)

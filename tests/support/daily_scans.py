"""Real scans of a store that grows, saved as if one had been made each day."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from agentfootprint import scan

FIRST_NIGHT = datetime(2026, 3, 1, 2, tzinfo=UTC).timestamp()


def save_scan(store, folder, day, **options):
    """Scan `store`, and date the result to day `day` of March 2026."""
    footprint = scan(store, **{"quick": True, "isolate": False} | options)
    footprint.parameters["time"] = FIRST_NIGHT + (day - 1) * 86_400
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"{day:03}.json").write_bytes(msgspec.json.encode(footprint))


def resize(file, size):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_bytes(b"x" * size)


def live_a_day(store, day, leak_rows=0):
    """A day of a service with quiet weekends: rows in two tables, and a log of the day's own."""
    chance = random.Random(day)
    load = (0.2 if day % 7 < 2 else 1) * chance.uniform(0.85, 1.15)
    resize(Path(store, f"logs/2026-03-{day:02}.log"), int(30_000 * load))
    with closing(sqlite3.connect(Path(store, "agent.db"))) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        for table, rows in (("messages", 100 * load), ("traces", 10 * load + leak_rows)):
            database.execute(f"CREATE TABLE IF NOT EXISTS {table} (body)")
            bodies = [(chance.randbytes(450).hex(),) for _ in range(int(rows))]
            database.executemany(f"INSERT INTO {table} VALUES (?)", bodies)


def month(store, folder, leak_from=None):
    """30 daily scans. From day `leak_from` on, the small table gains 60 kB a day more."""
    for day in range(1, 31):
        live_a_day(store, day, 60 if leak_from and day >= leak_from else 0)
        save_scan(store, folder, day)

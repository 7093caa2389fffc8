"""Real LangGraph threads that were last used some days ago."""

import time
from unittest.mock import patch

from langgraph.checkpoint.base import id as checkpoint_ids

from support.langgraph_graphs import chat, stock, talk


def write_threads(place, days_idle, metadata=None, rounds=2):
    """A thread for each name in `days_idle`. Its age is in its checkpoints' ids."""
    real_time = time.time_ns
    with stock(place) as saver:
        graph = chat(saver)
        for name, days in days_idle.items():
            shift = int(days * 86_400e9)
            with (
                patch("time.time_ns", lambda shift=shift: real_time() - shift),
                patch.object(checkpoint_ids, "_last_v6_timestamp", None),
            ):
                talk(graph, rounds, name, metadata=metadata or {})
    return place


def write_example(place):
    """The store of docs/tasks/prune.md: twelve threads of two tenants, up to 110 days old."""
    for number in range(12):
        tenant = "globex" if number % 3 else "acme"
        days, rounds = 10 * number + 0.5, 3 + number * 7 % 10
        write_threads(place, {f"chat-{number}": days}, {"tenant": tenant}, rounds)

"""LangGraph's own conformance suite passes in every mode."""

import asyncio
from typing import NamedTuple

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from support.checkpoint_keys import KEY
from support.langgraph_graphs import count, query, stock
from support.pgbouncer import through
from support.saver_modes import opened

from agentfootprint.checkpointer import CompactSaver
from agentfootprint.cli.main import run


class Mode(NamedTuple):
    kind: str
    connection: str = "address"
    pgbouncer: bool = False
    keyed: bool = False
    adopted: str = ""
    """In a stock database that is adopted, the tables to which new threads go."""

    def __str__(self):
        flags = [name for name in ("pgbouncer", "keyed") if getattr(self, name)]
        return "-".join(filter(None, [self.kind, self.connection, *flags, self.adopted]))


MODES = [
    Mode("sqlite"),
    Mode("sqlite", keyed=True),
    Mode("sqlite", adopted="stock"),
    Mode("sqlite", adopted="compact"),
    Mode("postgres"),
    Mode("postgres", "pool"),
    Mode("postgres", "async pool"),
    Mode("postgres", "connection"),
    Mode("postgres", "async connection"),
    Mode("postgres", pgbouncer=True),
    Mode("postgres", keyed=True),
    Mode("postgres", adopted="stock"),
    Mode("postgres", adopted="compact"),
    Mode("postgres", "pool", pgbouncer=True, adopted="stock"),
    Mode("postgres", "async pool", pgbouncer=True, keyed=True, adopted="compact"),
]


@pytest.mark.parametrize(
    "mode",
    [MODES[0], *(pytest.param(mode, marks=pytest.mark.slow) for mode in MODES[1:])],
    ids=str,
)
def test_the_whole_conformance_suite_passes(request, monkeypatch, new, mode):
    place = address = new(mode.kind)
    options = {"adopt": bool(mode.adopted), "key": KEY if mode.keyed else None}
    if mode.pgbouncer:
        address = through(place, request.getfixturevalue("pgbouncer_server"))
    if mode.keyed:
        monkeypatch.setenv("AGENTFOOTPRINT_CHECKPOINT_KEY", KEY.hex())
    if mode.adopted:
        with stock(place), CompactSaver(address, **options):
            pass
    if mode.adopted == "compact":
        assert run(["migrate", address, "--in-place", "--yes"]) == 0
    homes = set()

    @checkpointer_test(name="CompactSaver")
    async def factory():
        async with opened(address, mode.connection, **options) as saver:
            yield saver
            if count(place, "checkpoints"):
                homes.add("compact")
            if mode.adopted and query(place, "SELECT 1 FROM checkpoints LIMIT 1"):
                homes.add("stock")
            # Each part of the suite expects an empty database.
            left = {found.config["configurable"]["thread_id"] async for found in saver.alist(None)}
            for thread_id in left:
                await saver.adelete_thread(thread_id)

    results = asyncio.run(validate(factory)).results
    assert {"prune", "copy_thread", "delete_for_runs"} < results.keys()
    assert {name: result.failures for name, result in results.items() if not result.passed} == {}
    assert sum(result.tests_passed for result in results.values()) >= 81
    assert homes == {mode.adopted or "compact"}

"""One round trip for a write and one for a read, and no harm from what a saver remembers."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.types import INTERRUPT
from support.langgraph_graphs import chat, count, query, talk, text, thread
from support.postgres_proxy import PostgresProxy

from agentfootprint.checkpointer import CompactSaver, splitter
from agentfootprint.checkpointer.one_trip import writing
from agentfootprint.checkpointer.one_trip.memory import Memory
from agentfootprint.core.errors import DamageError
from agentfootprint.sources.compact.records import CheckpointKey

slow = pytest.mark.slow


@pytest.fixture
def url(new):
    return new("postgres")


@pytest.fixture
def watched(url):
    """Opens a saver on one connection, so that no trip is a pool's, with the proxy that counts."""

    @contextmanager
    def open_saver(**options):
        with (
            PostgresProxy(url) as proxy,
            psycopg.connect(proxy.url, autocommit=True) as connection,
            CompactSaver(connection, **options) as saver,
        ):
            yield saver, proxy

    return open_saver


@contextmanager
def trips(proxy, expected):
    before = proxy.round_trips
    yield
    assert proxy.round_trips - before == expected


def holding(items):
    return empty_checkpoint() | {"channel_values": {"items": list(items)}}


def put(saver, config, items):
    return saver.put(config, holding(items), {}, {})


def latest(saver, name="t"):
    found = saver.get_tuple(thread(name))
    return found and found.checkpoint["channel_values"]["items"]


def as_stored(url, name="t"):
    """The latest items, from a saver that remembers nothing."""
    with CompactSaver(url) as saver:
        return latest(saver, name)


def texts(number, first=0):
    return [text(seed, 400) for seed in range(first, first + number)]


@slow
@pytest.mark.parametrize("key", [None, bytes(32)], ids=["plain", "keyed"])
def test_a_turn_takes_one_trip_for_each_call(watched, key):
    with watched(key=key) as (saver, proxy):
        graph = chat(saver)
        for turn in range(4):
            with trips(proxy, 1 + 3 + 2):  # A read, three checkpoints, and two tasks' writes.
                state = talk(graph, 1, first=turn)
    assert len(state["messages"]) == 8


@slow
def test_async_calls_take_one_trip_each(url):
    async def run(proxy):
        connection = await psycopg.AsyncConnection.connect(proxy.url, autocommit=True)
        async with connection, CompactSaver(connection) as saver:
            with trips(proxy, 4):
                config = await saver.aput(thread(), holding(texts(30)), {}, {})
                await saver.aput_writes(config, [("items", texts(1, 30))], "task")
                await saver.aput(config, holding(texts(31)), {}, {})
                found = await saver.aget_tuple(config)
            assert found.pending_writes == [("task", "items", texts(1, 30))]

    with PostgresProxy(url) as proxy:
        asyncio.run(run(proxy))
    assert as_stored(url) == texts(31)


@slow
def test_a_long_thread_is_read_cold_in_one_trip_and_then_sends_only_what_is_new(url, watched):
    items = texts(800)
    with CompactSaver(url) as saver:
        config = put(saver, thread(), items)
    with watched() as (saver, proxy), trips(proxy, 2):
        assert latest(saver) == items
        before = proxy.bytes_sent
        edited = [*items[:300], "changed", *items[301:], text("new")]
        put(saver, config, edited)
        assert proxy.bytes_sent - before < 400 * 800 / 10
    assert as_stored(url) == edited


@slow
def test_a_warm_read_fetches_only_what_it_lacks(url):
    with CompactSaver(url) as saver, CompactSaver(url) as other:
        config = put(saver, thread(), texts(100))
        latest(other)
        old = [digest for (digest,) in query(url, "SELECT digest FROM compact_content")]
        put(other, config, texts(140))
        query(url, "UPDATE compact_content SET body = '' WHERE digest = ANY(?)", old)
        assert latest(saver) == texts(140)
    with pytest.raises(DamageError):
        as_stored(url)


@slow
def test_two_processes_take_turns_at_one_trip_a_call(watched):
    with watched() as first, watched() as second:
        for turn in range(6):
            saver, proxy = (first, second)[turn % 2]
            with trips(proxy, 6):
                state = talk(chat(saver), 1, first=turn)
            assert [each.id for each in state["messages"][::2]] == [
                f"q{number}" for number in range(turn + 1)
            ]


@slow
@pytest.mark.parametrize("strategy", ["delete", "keep_latest"])
def test_pieces_that_another_process_removed_are_stored_again(url, strategy):
    with CompactSaver(url) as saver, CompactSaver(url) as other:
        config = put(saver, put(saver, thread(), texts(50)), ["short"])
        other.prune(["t"], strategy=strategy)
        assert count(url, "content") == 0
        put(saver, config, texts(51))
    assert as_stored(url) == texts(51)
    newest = "SELECT parent_writes FROM compact_checkpoints ORDER BY checkpoint_id DESC LIMIT 1"
    assert query(url, newest) == [(None if strategy == "delete" else 0,)]


@slow
def test_a_piece_that_only_another_thread_still_holds_is_held_again(url):
    with CompactSaver(url) as saver, CompactSaver(url) as other:
        put(saver, thread(), texts(50))
        other.copy_thread("t", "copy")
        other.delete_thread("t")
        put(saver, thread(), texts(50))
        other.delete_thread("copy")
    assert as_stored(url) == texts(50)


@slow
def test_a_parent_is_never_said_to_have_more_writes_than_it_has(url):
    with CompactSaver(url) as saver:
        config = put(saver, thread(), [])
        saver.put_writes(config, [("a", 1), ("b", 2)], "task")
        saver.put_writes(config, [("a", 1), ("b", 2)], "task")
        config = put(saver, config, [])
        saver.put_writes(config, [("a", 1), ("b", 2)], "task")
        query(url, "DELETE FROM compact_writes WHERE idx = 1")
        put(saver, config, [])
    counts = query(url, "SELECT parent_writes FROM compact_checkpoints ORDER BY checkpoint_id")
    assert counts == [(None,), (2,), (1,)]


@slow
def test_content_that_was_cut_otherwise_is_held_as_it_is_stored(url, monkeypatch):
    with CompactSaver(url) as saver:
        with monkeypatch.context() as patch:
            patch.setattr(splitter, "_LARGEST_LEAF", 10**9)
            put(saver, thread("whole"), [text(1, 90_000), text(2, 90_000)])
        stored = count(url, "content")
        put(saver, thread(), [text(1, 90_000), text(2, 90_000)])
        assert count(url, "content") == stored
        saver.delete_thread("whole")
    assert as_stored(url) == [text(1, 90_000), text(2, 90_000)]


@slow
def test_a_write_past_the_limit_of_a_script_asks_first(url, watched, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_BYTES", 20_000)
    with watched() as (saver, proxy):
        put(saver, thread("first"), texts(400))
        before = proxy.bytes_sent
        put(saver, thread(), texts(400))
        assert proxy.bytes_sent - before < 400 * 400
    assert as_stored(url) == texts(400)


@slow
def test_writes_with_one_key_end_as_if_stored_one_by_one(url):
    with CompactSaver(url) as saver:
        config = put(saver, thread("it's ? 100%"), [])
        saver.put_writes(config, [(INTERRUPT, "first"), (INTERRUPT, "last")], "replacing")
        saver.put_writes(config, [(INTERRUPT, "first"), (INTERRUPT, "last"), ("a", 1)], "keeping")
        saver.put_writes(config, [], "idle")
        assert saver.get_tuple(config).pending_writes == [
            ("keeping", INTERRUPT, "first"),
            ("keeping", "a", 1),
            ("replacing", INTERRUPT, "last"),
        ]


@slow
def test_history_takes_a_trip_a_checkpoint_and_deltas_a_few_a_page(watched):
    with watched() as (saver, proxy):
        talk(chat(saver, snapshot_every=1000), 12)
        with trips(proxy, 2 + 36):
            assert len(list(saver.list(thread()))) == 36
        before = proxy.round_trips
        history = saver.get_delta_channel_history(config=thread(), channels=["messages"])
        assert len(history["messages"]["writes"]) == 24
        assert proxy.round_trips - before <= 16


@slow
def test_savers_that_write_prune_and_delete_at_random_agree(url):
    chance, expected = random.Random(0), {"t": None, "u": None}
    with CompactSaver(url) as first, CompactSaver(url) as second:
        configs = {name: thread(name) for name in expected}
        for _ in range(80):
            saver, name = chance.choice([first, second]), chance.choice(list(expected))
            match chance.choice(["put", "put", "put", "read", "read", "prune", "delete"]):
                case "put":
                    expected[name] = texts(chance.randrange(40), chance.randrange(10))
                    configs[name] = put(saver, configs[name], expected[name])
                case "read":
                    assert latest(saver, name) == expected[name]
                case "prune":
                    saver.prune([name])
                case "delete":
                    saver.delete_thread(name)
                    expected[name] = None
            cold = next(saver.list(thread(name), limit=1), None)  # A listing starts afresh.
            assert (cold and cold.checkpoint["channel_values"]["items"]) == expected[name]
        first.prune(list(expected), strategy="delete")
    assert count(url, "content") == count(url, "holds") == 0


@slow
def test_threads_that_store_and_delete_the_same_content_at_once_lose_none(url):
    def converse(name):
        config = thread(name)
        for length in range(4, 40, 4):
            config = put(saver, config, texts(length))
            (listed,) = other.list(thread(name), limit=1)
            assert listed.checkpoint["channel_values"]["items"] == texts(length)
            if length % 12 == 0:
                other.delete_thread(name)

    with CompactSaver(url) as saver, CompactSaver(url) as other, ThreadPoolExecutor(6) as workers:
        list(workers.map(converse, "abcdef"))
    assert count(url, "content") == count(url, "holds") == 0


def remember(memory, name, size, namespace=""):
    def note(remembered):
        remembered.note_held([b"digest"])
        remembered.note_checkpoint(CheckpointKey(name, namespace, "1"), {b"digest": bytes(size)})

    memory.update(name, note)


def test_memory_keeps_the_threads_that_were_used_last_within_its_limit():
    memory = Memory(1_000_000)
    for number in range(100):
        remember(memory, "busy", 100_000)
        remember(memory, str(number), 100_000)
        assert memory.size <= 1_000_000
    kept = [name for name in ["busy", *map(str, range(100))] if memory.of(name).contents("")]
    assert kept == ["busy", *map(str, range(92, 100))]
    for name in kept:
        memory.forget(name)
    assert memory.size == 0


def test_a_huge_thread_keeps_its_digests_and_pushes_no_other_out():
    memory = Memory(1_000_000)
    remember(memory, "small", 100)
    remember(memory, "huge", 2_000_000)
    assert memory.of("small").contents("")
    assert memory.of("huge").held
    assert not memory.of("huge").contents("")


def test_finished_subgraphs_do_not_pile_up_in_memory():
    memory, sizes = Memory(), []
    for number in range(600):
        remember(memory, "t", 1000, namespace=f"call:{number}")
        sizes.append(memory.size)
    assert sizes[-1] == sizes[300]

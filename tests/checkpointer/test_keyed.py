import asyncio

import pytest
from langgraph.types import Command
from support.checkpoint_keys import KEY, OTHER_KEY, cells, keyed, langgraph_aes, readable
from support.langgraph_graphs import (
    chat,
    compact,
    count,
    everything,
    query,
    talk,
    thread,
    workflow,
)

from agentfootprint.core.errors import DamageError, UsageError

PLAN = {"plan": ["work", "scatter", "nested"], "note": "a short note"}


def fill(saver):
    talk(chat(saver), 2, "chat", metadata={"team": "billing"})
    workflow(saver).invoke(PLAN, thread())


def test_no_value_is_readable_and_all_come_back(new, kind):
    plain, secret = new(kind), new(kind)
    with compact(plain) as first, keyed(secret) as second:
        fill(first)
        fill(second)
        written = everything(second)
    assert len(readable(plain, "a short note")) == 5
    assert readable(secret, "a short note", "billing") == ["billing"]
    assert not any(KEY in cell or KEY.hex().encode() in cell for cell in cells(secret))
    with compact(plain) as first, keyed(secret) as second:
        assert everything(second) == written
        assert len(list(second.list(None, filter={"team": "billing"}))) == 6
        ends = [workflow(each).invoke(Command(resume="yes"), thread()) for each in (first, second)]
        assert ends[0] == ends[1]


def test_async_writes_are_encrypted_too(place):
    async def run():
        async with keyed(place) as saver:
            return await workflow(saver).ainvoke({"plan": ["work"]}, thread())

    assert asyncio.run(run())["log"]
    assert readable(place) == []


def test_only_an_encrypted_database_has_version_2(new, kind):
    for key, version in ((None, 1), (KEY, 2)):
        with keyed(place := new(kind), key):
            assert query(place, "SELECT version FROM compact_format") == [(version,)]


@pytest.mark.parametrize(
    ("made_with", "opened_with", "cause"),
    [
        (KEY, None, "no key was given"),
        (KEY, OTHER_KEY, "another key"),
        (None, KEY, "not encrypted"),
    ],
    ids=["missing", "wrong", "needless"],
)
def test_any_other_key_is_refused_before_anything_is_written(place, made_with, opened_with, cause):
    with keyed(place, made_with) as saver:
        talk(chat(saver), 1)
    before = sorted(cells(place))
    saver = keyed(place, opened_with)
    for use in (lambda: talk(chat(saver), 1, "new"), lambda: saver.delete_thread("t")):
        with pytest.raises(UsageError, match=cause):
            use()
    saver.close()
    assert sorted(cells(place)) == before


@pytest.mark.parametrize("serde", [None, langgraph_aes])
def test_content_is_shared_as_it_is_without_a_key(new, serde):
    plain, secret = new("sqlite"), new("sqlite")
    with compact(plain) as first, keyed(secret, serde=serde and serde()) as second:
        for saver in (first, second):
            talk(chat(saver), 6, "one")
            talk(chat(saver), 2, "two")
    assert count(secret, "content") == count(plain, "content") > 0
    assert sum(map(len, cells(secret))) < 1.2 * sum(map(len, cells(plain)))
    with keyed(secret) as saver:  # LangGraph's key was never used, so it is not needed.
        assert len(chat(saver).get_state(thread("one")).values["messages"]) == 12


def test_threads_are_copied_pruned_and_deleted(place):
    with keyed(place) as saver:
        graph = chat(saver, snapshot_every=3)
        state = talk(graph, 4)
        saver.copy_thread("t", "copy")
        saver.delete_thread("t")
        saver.prune(["copy"])
        assert graph.get_state(thread("copy")).values == state
        assert readable(place) == []
        saver.delete_thread("copy")
    assert count(place, "content") == 0


def test_pieces_that_have_changed_places_are_damage(new):
    with keyed(place := new("sqlite")) as saver:
        talk(chat(saver), 2)
    leaves = "FROM compact_content WHERE length(refs) = 0"
    query(place, f"UPDATE compact_content SET body = (SELECT min(body) {leaves}) WHERE refs = x''")
    with keyed(place) as saver, pytest.raises(DamageError):
        everything(saver)


def test_a_database_that_has_lost_its_settings_is_not_taken_for_plain(new):
    with keyed(place := new("sqlite")) as saver:
        talk(chat(saver), 1)
    for loss in ("DELETE FROM compact_settings", "DROP TABLE compact_settings"):
        query(place, loss)
        with pytest.raises(DamageError, match="compact_settings"), compact(place):
            pass

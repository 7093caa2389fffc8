"""The commands on a database that CompactSaver has encrypted, with its key and without."""

import random

import pytest
from langchain_core.messages import HumanMessage
from support.erasing import erase, said_in
from support.langgraph_graphs import chat, count, everything, query, talk, text, thread
from support.made_up_keys import made_up_keys
from support.postgres_server import DATABASE_KINDS, new_database
from support.pruning import ids_in, new_archive, prune, restore

from agentfootprint import FootprintError, Selection, find, read_history, scan
from agentfootprint.checkpointer import CompactSaver

pytestmark = pytest.mark.slow

KEY, OTHER_KEY = bytes(range(32)), bytes(32)
VARIABLE = "AGENTFOOTPRINT_CHECKPOINT_KEY"
SAID = text("plain0", 400)[:40]


on_both = pytest.mark.parametrize("kind", DATABASE_KINDS)


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def place(kind, request, tmp_path, monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    place = str(tmp_path / "checkpoints.sqlite")
    if kind == "postgres":
        place = new_database(request.getfixturevalue("postgres_server"))
    with CompactSaver(place, key=KEY) as saver:
        talk(chat(saver), 2, "plain", metadata={"tenant": "acme-of-leeds"})
        talk(chat(saver, 2), 3, "delta")
    return place


def contents(place):
    with CompactSaver(place, key=KEY) as saver:
        return everything(saver)


def sessions_with(store, sought):
    found = find(store, text=sought, isolate=False)
    return {match.session for match in found.matches}, [gap.why for gap in found.unsearched]


@on_both
def test_values_are_read_with_the_key_and_never_passed_over_without(place, monkeypatch):
    for value, why in (None, "is not set"), (OTHER_KEY.hex(), "another key"), ("", "64 hex"):
        if value is not None:
            monkeypatch.setenv(VARIABLE, value)
        sessions, (gap,) = sessions_with(place, SAID)
        assert not sessions and why in gap and VARIABLE in gap
    assert sessions_with(place, "acme-of-leeds")[0] == {"plain"}
    history = read_history(place, isolate=False)
    assert not history.conversations and VARIABLE in repr(history)
    assert {"plain", "delta", "(shared)"} <= {
        row.name for row in scan(place, by=["session"], isolate=False).breakdown
    }

    monkeypatch.setenv(VARIABLE, KEY.hex())
    assert sessions_with(place, SAID) == ({"plain"}, [])
    assert {name: len(said) for name, said in said_in(place).items()} == {"plain": 4, "delta": 6}
    assert find(place, credentials=True, isolate=False).matches == []


def test_only_trimming_a_delta_channel_needs_the_key(place, tmp_path, monkeypatch):
    archive, before = new_archive(tmp_path), contents(place)
    outcome = prune(place, archive, keep_checkpoints=1)
    assert outcome.sessions == ["plain"] and VARIABLE in outcome.left[0].why
    with monkeypatch.context() as patch:
        patch.setenv(VARIABLE, KEY.hex())
        assert prune(place, archive, keep_checkpoints=1).sessions == ["delta"]
    assert restore(place, archive, "plain", "delta").failures == []
    assert contents(place) == before


@on_both
def test_archived_threads_stay_encrypted(place, tmp_path, monkeypatch):
    archive, before = new_archive(tmp_path), contents(place)
    prune(place, archive, "plain", "delta")
    assert count(place, "content") == 0
    sessions, gaps = sessions_with(archive, SAID)
    assert not sessions and all(VARIABLE in gap for gap in gaps) and gaps

    assert restore(place, archive, "plain", "delta").failures == []
    assert contents(place) == before
    monkeypatch.setenv(VARIABLE, KEY.hex())
    assert sessions_with(archive, SAID) == ({"plain"}, [])
    assert len(said_in(archive)["delta"]) == 6


@pytest.mark.parametrize(
    ("was", "now"),
    [(KEY, None), (None, KEY), (KEY, OTHER_KEY)],
    ids=["to plain", "to keyed", "rekeyed"],
)
def test_a_thread_is_not_restored_under_another_key(tmp_path, was, now):
    archive, old, new = new_archive(tmp_path), tmp_path / "old.db", tmp_path / "new.db"
    for place, key, name in (old, was, "t"), (new, now, "other"):
        with CompactSaver(place, key=key) as saver:
            talk(chat(saver), 1, name)
    prune(old, archive, "t")
    with pytest.raises(FootprintError, match="the key it had"):
        restore(new, archive, "t")
    assert ids_in(new) == ["other"]


def test_a_thread_is_erased_without_the_key(place):
    receipt = erase(place, Selection(where={"tenant": "acme-of-leeds"}))
    assert (receipt.sessions, receipt.left, ids_in(place)) == (["plain"], [], ["delta"])


def test_credentials_are_replaced_with_the_key_and_stay_encrypted(place, monkeypatch):
    secret = made_up_keys(random.Random(1))[0]
    with CompactSaver(place, key=KEY) as saver:
        said = HumanMessage(f"{text('before')} {secret} {text('after')}")
        chat(saver).invoke({"messages": [said]}, thread("plain"))
    before = contents(place)
    assert any(VARIABLE in left.why for left in erase(place, credentials=True).left)
    assert contents(place) == before

    monkeypatch.setenv(VARIABLE, KEY.hex())
    assert erase(place, credentials=True).left == []
    after = contents(place)
    assert secret in repr(before) and secret not in repr(after) and after.keys() == before.keys()
    assert {body[0] for (body,) in query(place, "SELECT body FROM compact_content")} == {0xC1}

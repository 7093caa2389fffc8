"""`migrate --in-place`, on databases that real savers wrote and go on using."""

import json
import shutil
from pathlib import Path

import pytest
from langgraph.types import Command
from support.files import digest_tree
from support.langgraph_graphs import (
    chat,
    compact,
    count,
    encrypting,
    everything,
    query,
    stock,
    talk,
    thread,
    workflow,
)
from support.postgres_proxy import PostgresProxy
from support.postgres_server import PASSWORD, through

from agentfootprint import FootprintError
from agentfootprint.checkpointer import CompactSaver
from agentfootprint.checkpointer.migration.in_place import to_compact
from agentfootprint.checkpointer.migration.in_place.plan import plan_in_place
from agentfootprint.checkpointer.migration.in_place.run import convert
from agentfootprint.checkpointer.migration.stock import StockLayout
from agentfootprint.cli.main import run as command


def adopted(place, **options):
    return CompactSaver.from_conn_string(place, adopt=True, **options)


def in_place(place, to="compact", **options):
    return convert(plan_in_place(place, to), **options)


def stock_threads(place):
    return {name for (name,) in query(place, "SELECT thread_id FROM checkpoints")}


@pytest.fixture
def original(place):
    """Fills `place` with the stock threads "a" and "b"."""
    with stock(place) as saver:
        talk(chat(saver), 2, "a")
        talk(chat(saver), 1, "b")
        return everything(saver)


@pytest.fixture
def before_the_switch(monkeypatch):
    """Has something happen once, after a thread is prepared and before it is locked."""

    def arrange(event):
        prepare, events = to_compact._Move._prepare, [event]

        def prepare_and_wait(self):
            prepare(self)
            if events:
                events.pop()()

        monkeypatch.setattr(to_compact._Move, "_prepare", prepare_and_wait)

    return arrange


def test_there_and_back_with_a_paused_run(place, capsys):
    with stock(place) as saver:
        talk(chat(saver, snapshot_every=2), 3, "")
        workflow(saver).invoke({"plan": ["work", "scatter", "nested", "work"]}, thread())
        original = everything(saver)
    assert command(["migrate", place, "--in-place", "--yes", "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert (result["threads"], result["checkpoints"], result["left"]) == (2, len(original), [])
    assert PASSWORD not in printed.out + printed.err
    assert not stock_threads(place)
    with adopted(place) as saver:
        assert everything(saver) == original
    assert command(["migrate", place, "--in-place", "--yes", "--to", "stock"]) == 0
    assert [count(place, table) for table in ("checkpoints", "content", "holds")] == [0, 0, 0]
    with stock(place) as saver:
        assert everything(saver) == original
        assert workflow(saver).invoke(Command(resume="yes"), thread())["plan"] == []


@pytest.mark.parametrize("rounds", [1, 2])
def test_turns_taken_during_the_copy_are_kept(
    place, original, before_the_switch, monkeypatch, rounds
):
    monkeypatch.setattr(to_compact, "_MOST_KEYS_UNDER_LOCK", 5)  # One round is within it.
    monkeypatch.setattr(to_compact, "BATCH_BYTES", 3000)  # Several batches, and a spool on disk.
    with stock(place) as saver:

        def go_on():
            talk(chat(saver), rounds, "a", first=2)
            original.update(everything(saver))

        before_the_switch(go_on)
        assert in_place(place).checkpoints == len(original) == 9 + 3 * rounds
    with adopted(place) as saver:
        assert everything(saver) == original


def test_a_write_that_is_replaced_during_the_copy_is_kept(place, original, before_the_switch):
    with stock(place) as saver:
        latest = saver.get_tuple(thread("a")).config
        saver.put_writes(latest, [("__error__", "first")], "task")
        before_the_switch(lambda: saver.put_writes(latest, [("__error__", "again")], "task"))
        in_place(place)
    with adopted(place) as saver:
        assert saver.get_tuple(latest).pending_writes == [("task", "__error__", "again")]


def test_a_thread_that_is_deleted_during_the_copy_leaves_nothing(
    place, original, before_the_switch
):
    with stock(place) as saver:
        saver.delete_thread("b")
        before_the_switch(lambda: saver.delete_thread("a"))
        assert in_place(place).threads == 0
    assert count(place, "checkpoints") == count(place, "content") == 0


def test_two_runs_at_once_convert_each_thread_once(place, original, before_the_switch):
    before_the_switch(lambda: in_place(place))
    assert in_place(place).threads == 0
    with adopted(place) as saver:
        assert everything(saver) == original


def test_pieces_that_are_released_during_the_copy_are_stored_again(
    place, original, before_the_switch
):
    before_the_switch(
        lambda: [query(place, f"DELETE FROM compact_{t}") for t in ("holds", "content")]
    )
    assert in_place(place).threads == 2
    with adopted(place) as saver:
        assert everything(saver) == original


def test_a_run_in_the_other_direction_stops_this_one(place, original, before_the_switch):
    before_the_switch(lambda: in_place(place, "stock"))
    with pytest.raises(FootprintError, match="Another migrate"):
        in_place(place)
    with stock(place) as saver:
        assert everything(saver) == original


def test_a_stopped_run_is_finished_by_the_next(place, original):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_place(place, progress=interrupt)
    assert stock_threads(place) == {"b"}
    with adopted(place) as saver:
        assert everything(saver) == original
        assert [in_place(place).threads, in_place(place).threads] == [1, 0]
        assert everything(saver) == original


def test_an_old_process_that_keeps_starting_threads_is_named(new):
    with stock(place := new("sqlite")) as saver:
        talk(chat(saver), 1, "9")
        result = in_place(place, progress=lambda done, _: talk(chat(saver), 1, str(9 - done)))
    (left,) = result.left
    assert {left.name} == stock_threads(place) and "LangGraph's own saver" in left.why


def test_the_plan_warns_that_ciphertext_does_not_shrink(new):
    with stock(place := new("sqlite"), encrypting()) as saver:
        talk(chat(saver), 1)
    assert "will not shrink" in plan_in_place(place).forecast.warnings[0]


def test_a_malformed_stock_row_keeps_only_its_own_thread_back(new):
    with stock(place := new("sqlite")) as saver:
        talk(chat(saver), 1, "a")
        talk(chat(saver), 1, "b")
    query(place, "UPDATE checkpoints SET metadata = ? WHERE thread_id = 'a'", b'{"run_id"')
    (left,) = in_place(place).left
    assert "one of its rows cannot be converted" in left.why and stock_threads(place) == {"a"}


def test_a_damaged_thread_is_left_and_the_others_move(place, original):
    in_place(place)
    query(place, "UPDATE compact_writes SET channel = 'other' WHERE thread_id = 'a'")
    (left,) = in_place(place, "stock").left
    assert left.name == "a" and "damaged" in left.why and stock_threads(place) == {"b"}


@pytest.mark.slow
def test_through_pgbouncer_and_with_a_commit_whose_reply_is_lost(
    postgres, pgbouncer_server, before_the_switch
):
    with stock(postgres) as saver:
        talk(chat(saver), 2)
        original = everything(saver)
    with PostgresProxy(through(postgres, pgbouncer_server)) as proxy:
        before_the_switch(lambda: proxy.drop_next_reply(to=b"COMMIT"))
        assert in_place(proxy.url).threads == 1
        assert not stock_threads(postgres)
        assert command(["migrate", proxy.url, "--in-place", "--yes", "--to", "stock"]) == 0
    with stock(postgres) as saver:
        assert everything(saver) == original


def test_a_bad_copy_never_replaces_a_thread(place, original, monkeypatch):
    draft, add = to_compact.writer.draft_writes, StockLayout.add_writes

    def garbled(key, writes):
        return [each._replace(channel="x") if key.thread_id == "a" else each for each in writes]

    with monkeypatch.context() as patch:
        patch.setattr(
            to_compact.writer, "draft_writes", lambda k, w, codec: draft(k, garbled(k, w), codec)
        )
        (left,) = in_place(place).left
    assert left.name == "a" and "differs" in left.why and stock_threads(place) == {"a"}
    assert query(place, "SELECT DISTINCT thread_id FROM compact_holds") == [("b",)]
    in_place(place)
    monkeypatch.setattr(StockLayout, "add_writes", lambda self, k, w: add(self, k, garbled(k, w)))
    assert command(["migrate", place, "--in-place", "--yes", "--to", "stock"]) == 3
    assert stock_threads(place) == {"b"}
    with adopted(place) as saver:
        assert everything(saver) == original


def test_a_database_that_was_always_compact_goes_to_the_stock_saver(place):
    with compact(place) as saver:
        talk(chat(saver), 2)
        original = everything(saver)
    assert "No saver has adopted" in in_place(place, "stock").warnings[0]
    with stock(place) as saver:
        assert everything(saver) == original


def test_a_keyed_database_needs_its_key(new, monkeypatch, capsys):
    with stock(place := new("sqlite")) as saver:
        question = talk(chat(saver), 2)["messages"][0].content.encode()
        original = everything(saver)
    with adopted(place, key=bytes(range(32))):
        pass
    assert command(["migrate", place, "--in-place", "--yes"]) == 2
    assert "no key was given" in " ".join(capsys.readouterr().err.split())
    assert question in Path(place).read_bytes()
    monkeypatch.setenv("AGENTFOOTPRINT_CHECKPOINT_KEY", bytes(range(32)).hex())
    assert command(["migrate", place, "--in-place", "--yes"]) == 0
    assert not any(question in file.read_bytes() for file in Path(place).parent.iterdir())
    with adopted(place, key=bytes(range(32))) as saver:
        assert everything(saver) == original


@pytest.mark.slow
def test_the_space_comes_back(place, capsys):
    with stock(place) as saver:
        talk(chat(saver), 45)
    assert command(["migrate", place, "--in-place", "--yes", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["after"] < result["before"] / 2


def test_nothing_changes_without_consent_or_after_a_mistake(stores, tmp_path, capsys):
    folder = shutil.copytree(stores / "current/langgraph-killed-5", tmp_path / "store")
    store, before = str(next(folder.glob("*.sqlite"))), digest_tree(folder)
    assert command(["migrate", store, "--in-place", "--dry-run", "--json"]) == 0
    forecast = json.loads(capsys.readouterr().out)
    assert (forecast["dry_run"], forecast["threads"], forecast["after"]) == (True, 1, None)
    for arguments, cause in {
        (store, "--in-place"): "Add --yes",
        (store,): "Name a target",
        (store, f"{store}2", "--in-place"): "name no target",
        (store, f"{store}2", "--dry-run"): "goes with --in-place",
        (store, "--in-place", "--yes", "--to", "stock"): "stock database already",
        (f"{store}2", "--in-place", "--yes"): "missing",
    }.items():
        assert command(["migrate", *arguments]) == 2
        assert cause in " ".join(capsys.readouterr().err.split())
    assert digest_tree(folder) == before

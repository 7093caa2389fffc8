"""The commands on an adopted database, whose threads are partly stock and partly compact."""

import random

import pytest
from langchain_core.messages import HumanMessage
from support.erasing import assert_gone, erase, said_in
from support.langgraph_graphs import chat, count, everything, query, stock, talk, text, thread
from support.made_up_keys import made_up_keys
from support.pgbouncer import through
from support.postgres_server import DATABASE_KINDS, new_database
from support.pruning import ids_in, new_archive, plan, prune, restore

from agentfootprint import Selection, find, scan
from agentfootprint.checkpointer import CompactSaver
from agentfootprint.checkpointer.migration.in_place import run
from agentfootprint.checkpointer.migration.in_place.plan import plan_in_place

pytestmark = pytest.mark.slow

SECRET = made_up_keys(random.Random(1))[0]


def convert(place, to):
    assert run.convert(plan_in_place(place, to)).left == []


def converse(place, name):
    with stock(place) as saver:
        graph = chat(saver, 2)
        graph.invoke({"messages": [HumanMessage(f"Use {SECRET} here", id="key")]}, thread(name))
        talk(graph, 2, name)


def mixed(place):
    """The thread "moved" is compact. An old process then began "stayed" in the stock tables."""
    converse(place, "moved")
    convert(place, "compact")
    converse(place, "stayed")
    return place


@pytest.fixture(params=DATABASE_KINDS)
def place(request, tmp_path):
    if request.param == "postgres":
        return mixed(new_database(request.getfixturevalue("postgres_server")))
    return mixed(str(tmp_path / "checkpoints.sqlite"))


@pytest.fixture
def archive(tmp_path):
    return new_archive(tmp_path)


def contents(place):
    with CompactSaver(place, adopt=True) as saver:
        return everything(saver)


def use_every_command(place, archive):
    both, before = ["moved", "stayed"], contents(place)
    assert ids_in(place) == both
    assert {name: len(said) for name, said in said_in(place).items()} == dict.fromkeys(both, 6)
    by_session = scan(place, by=["session"], isolate=False).breakdown
    assert set(both) <= {row.name for row in by_session}
    assert {match.session for match in find(place, text=SECRET, isolate=False).matches} >= set(both)

    assert sorted(prune(place, archive, keep_checkpoints=1).sessions) == both
    assert restore(place, archive, *both).failures == []
    assert sorted(prune(place, archive, *both).sessions) == both
    assert contents(place) == {}
    assert restore(place, archive, *both).failures == []
    assert contents(place) == before

    assert erase(place, credentials=True).left == []
    assert SECRET not in repr(contents(place))
    for name in both:
        assert erase(place, Selection([name])).left == []
        assert_gone(place, text(f"{name}0", 400)[:40])


def test_every_command_sees_both_kinds_of_thread(tmp_path, archive):
    use_every_command(mixed(str(tmp_path / "checkpoints.sqlite")), archive)


def test_every_command_works_through_pgbouncer(postgres_server, pgbouncer_server, archive):
    use_every_command(through(mixed(new_database(postgres_server)), pgbouncer_server), archive)


def test_a_thread_that_is_converted_after_the_plan_is_left(place, archive):
    before, planned = contents(place), plan(place, archive, "stayed")
    convert(place, "compact")
    outcome = planned.apply()
    assert (outcome.sessions, len(outcome.left), contents(place)) == ([], 1, before)


@pytest.mark.parametrize(
    ("name", "there", "back"), [("stayed", "compact", "stock"), ("moved", "stock", "compact")]
)
def test_a_trim_comes_back_only_to_the_tables_that_it_left(place, archive, name, there, back):
    before = contents(place)
    prune(place, archive, name, keep_checkpoints=1)
    convert(place, there)
    (left,) = restore(place, archive, name).left
    assert "migrate --in-place" in left.why
    convert(place, back)
    assert restore(place, archive, name).sessions == [name]
    assert contents(place) == before


def test_a_compact_thread_comes_back_after_the_way_back(place, archive, caplog):
    before = contents(place)
    prune(place, archive, "moved")
    convert(place, "stock")
    assert restore(place, archive, "moved").sessions == ["moved"]
    assert contents(place) == before and "--to stock" in caplog.text


def test_pieces_that_a_stopped_conversion_left_go_with_their_thread(place, archive):
    before = contents(place)

    def leave_pieces():
        query(place, "INSERT INTO compact_holds SELECT digest, 'stayed' FROM compact_content")

    leave_pieces()
    assert prune(place, archive, "stayed", keep_checkpoints=1).sessions == ["stayed"]
    assert restore(place, archive, "stayed").sessions == ["stayed"]
    assert prune(place, archive, "stayed").sessions == ["stayed"]
    assert restore(place, archive, "stayed").sessions == ["stayed"]
    assert contents(place) == before
    leave_pieces()
    assert erase(place, Selection(["moved", "stayed"])).left == []
    assert (ids_in(place), count(place, "content")) == ([], 0)


def test_a_thread_that_reappears_in_the_other_tables_can_be_mended(postgres_server, archive):
    """A run read it from the stock tables, a prune took it, and the run wrote a "new" thread."""
    place = mixed(new_database(postgres_server))
    with CompactSaver(place, adopt=True) as saver:
        graph = chat(saver, 100)
        with stock(place) as old:
            talk(chat(old, 100), 3)
        read_history = saver.get_delta_channel_history

        def read_and_lose_the_thread(**arguments):
            del saver.get_delta_channel_history
            history = read_history(**arguments)
            prune(place, archive, "t")
            return history

        saver.get_delta_channel_history = read_and_lose_the_thread
        whole = talk(graph, 1, first=3)["messages"]
        assert len(graph.get_state(thread()).values["messages"]) == 2
        (failure,) = plan(place, archive, "moved").apply().failures
        assert "--in-place --to stock" in failure
        convert(place, "stock")
        assert restore(place, archive, "t").sessions == ["t"]
        assert graph.get_state(thread()).values["messages"] == whole

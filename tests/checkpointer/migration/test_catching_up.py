"""A second `migrate` between two databases, after the source or the target has been used."""

from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from support.langgraph_graphs import chat, compact, everything, stock, talk, thread

from agentfootprint import UsageError
from agentfootprint.checkpointer.migration import run
from agentfootprint.checkpointer.migration.run import migrate


def fail(saver, message):
    """Run the thread "flaky", or retry it, until its node fails with this message."""

    def node(state):
        raise ConnectionError(message)

    graph = StateGraph(TypedDict("State", {"n": int})).add_node(node).add_edge(START, "node")
    is_retry = saver.get_tuple(thread("flaky"))
    with pytest.raises(ConnectionError):
        graph.compile(saver).invoke(None if is_retry else {"n": 1}, thread("flaky"))


@pytest.fixture
def source(place):
    with stock(place) as saver:
        fail(saver, "first")
        talk(chat(saver), 1, "gone")
        talk(chat(saver), 2, "talk")
    return place


def assert_same(source, target):
    with stock(source) as theirs, compact(target) as ours:
        assert repr(sorted(everything(ours).items())).count("second") == 1
        assert everything(ours) == everything(theirs)


def test_a_finished_migration_catches_up(source, new):
    first = migrate(source, target := new("sqlite"))
    with stock(source) as saver:
        fail(saver, "second")
        talk(chat(saver), 1, "talk", first=2)
        talk(chat(saver), 1, "newcomer")
    assert 0 < migrate(source, target).copied < first.copied
    assert_same(source, target)


def test_an_interrupted_one_follows_a_retry_and_a_deletion(source, new, monkeypatch):
    def interrupt(done, total):
        if done >= total // 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "_COMMIT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        migrate(source, target := new("sqlite"), progress=interrupt)
    with stock(source) as saver:
        fail(saver, "second")
        saver.delete_thread("gone")
    result = migrate(source, target)
    assert result.copied < result.checkpoints
    assert_same(source, target)


def test_a_finished_target_that_was_used_is_left_alone(source, new):
    migrate(source, target := new("sqlite"))
    with stock(source) as theirs, compact(target) as ours:
        talk(chat(theirs), 2, "newcomer")
        talk(chat(ours), 1, "talk", first=2)
        before = everything(ours)
        with pytest.raises(UsageError, match=r"the source has no checkpoint .* of thread 'talk'"):
            migrate(source, target)
        assert everything(ours) == before

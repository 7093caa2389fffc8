"""Any order of chat, fork, interrupt, prune and restore, beside a twin that is never pruned."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from langgraph.checkpoint.memory import InMemorySaver
from support.langgraph_desk import at, checkpoint_ids, desk, opened, resume, say, seen
from support.langgraph_pruning import Pruner
from support.postgres_server import new_database

from agentfootprint.frameworks.langgraph import keeping

pytestmark = pytest.mark.slow
THREAD = "t"
STEPS = st.sampled_from(["answer", "note", "scatter", "remember"])
DURABILITIES = st.sampled_from(["sync", "async", "exit"])
CHANNELS = st.fixed_dictionaries(
    {
        "snapshot_every": st.sampled_from([3, 4, 1, None]),
        "notes_every": st.sampled_from([None, None, 2]),
    }
)


class Thread(RuleBasedStateMachine):
    def __init__(self, folder, place):
        super().__init__()
        self.place = place or folder / "threads.sqlite"
        self.pruner = Pruner(self.place, folder / "archive")
        self.twin_ids = {}
        """For each checkpoint that the store ever had, the twin's."""
        self.removals = []
        """Each prune's snapshot, with the checkpoints that it took."""
        self.present = []

    @initialize(channels=CHANNELS, turns=st.integers(0, 5))
    def begin(self, channels, turns):
        self.channels, self.twin = channels, desk(InMemorySaver(), **channels)
        self.on_both(lambda graph, config: say(graph, config, customer={"name": "Acme"}))
        for _ in range(turns):
            self.on_both(say)

    def on_both(self, act, start=None):
        """Do the same to the store and to the twin, and pair the checkpoints that this adds."""
        with opened(self.place, **self.channels) as graph:
            actual = act(graph, at(THREAD, start))
            self.present = checkpoint_ids(graph, THREAD)
        assert actual == act(self.twin, at(THREAD, self.twin_ids.get(start))), "a run differs"
        new = [id_ for id_ in self.present if id_ not in self.twin_ids]
        new_in_twin = checkpoint_ids(self.twin, THREAD)[len(self.twin_ids) :]
        self.twin_ids.update(zip(new, new_in_twin, strict=True))

    def compare_all(self):
        with opened(self.place, **self.channels) as graph:
            self.present = checkpoint_ids(graph, THREAD)
            for id_ in self.present:
                expected = seen(self.twin, at(THREAD, self.twin_ids[id_]))
                assert seen(graph, at(THREAD, id_)) == expected, "a checkpoint differs"

    @precondition(lambda self: self.present)
    @rule(step=STEPS, durability=DURABILITIES)
    def chat(self, step, durability):
        self.on_both(lambda graph, config: say(graph, config, step, durability))

    @precondition(lambda self: self.present)
    @rule(step=st.sampled_from(["ask", "nested"]), durability=DURABILITIES)
    def interrupt(self, step, durability):
        self.on_both(lambda graph, config: say(graph, config, step, durability))

    @precondition(lambda self: self.present and self.twin.get_state(at(THREAD)).interrupts)
    @rule(durability=DURABILITIES)
    def answer_the_interrupt(self, durability):
        self.on_both(lambda graph, config: resume(graph, config, durability))

    @precondition(lambda self: self.present)
    @rule(back=st.integers(0, 12), by_editing=st.booleans())
    def fork(self, back, by_editing):
        def edit(graph, config):
            return seen(graph, graph.update_state(config, {"messages": ["edit"]}, "answer"))

        self.on_both(edit if by_editing else say, self.present[-1 - back % len(self.present)])

    @precondition(lambda self: self.present)
    @rule(keep=st.sampled_from([1, 2, 4, None]))
    def prune(self, keep):
        before = self.present
        outcome = self.pruner.prune(sessions=[THREAD], keep=keep)
        assert (outcome.left, outcome.put_back) == ([], [])
        self.compare_all()
        assert self.present[-keep:] == before[-keep:] if keep else not self.present
        if outcome.snapshot:
            self.removals.append((outcome.snapshot, set(before) - set(self.present)))

    @precondition(lambda self: self.removals)
    @rule()
    def restore(self):
        snapshot, taken = self.removals.pop()
        expected = taken.union(self.present)
        self.pruner.restore(snapshot=snapshot)
        self.compare_all()
        assert set(self.present) >= expected


def explore(tmp_path, new_place, examples):
    run_state_machine_as_test(
        lambda: Thread(Path(tempfile.mkdtemp(dir=tmp_path)), new_place()),
        settings=settings(
            max_examples=examples,
            stateful_step_count=14,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_on_sqlite(tmp_path):
    explore(tmp_path, lambda: None, examples=14)


def test_on_postgres(tmp_path, postgres_server):
    explore(tmp_path, lambda: new_database(postgres_server), examples=7)


def test_the_machine_notices_a_trim_that_ignores_delta_channels(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "_delta_channels", lambda checkpoints: set())
    with pytest.raises(AssertionError, match="a checkpoint differs"):
        explore(tmp_path, lambda: None, examples=25)

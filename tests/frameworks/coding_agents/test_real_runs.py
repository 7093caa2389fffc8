"""The four real coding agents, each run offline against the scripted model."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from support.agent_waste import older_rollout, plant_waste, records_of, roll_back, slim
from support.coding_agents import AGENTS, run_agent, small_store
from support.erasing import erase, files_with

from agentfootprint import Archive, Selection, list_sessions, plan_prune, plan_restore
from agentfootprint.bench.tasks.suites import make_tasks

pytestmark = pytest.mark.slow

# docs/reference/coding-agents.md names what an agent with less than 3 does not keep.
RECONSTRUCTABILITY = {
    "codex": {"file-qa": 3, "fork-compact": 2},
    "claude-code": {"file-qa": 3, "fork-compact": 3},
    "gemini-cli": {"file-qa": 3, "fork-compact": 2},
    "opencode": {"file-qa": 2, "fork-compact": 2},
}


@pytest.fixture(scope="module", params=AGENTS)
def agent(request):
    return request.param


@pytest.fixture(scope="module", params=["fork-compact", "file-qa"])
def run(request, agent, tmp_path_factory):
    (task,) = make_tasks(request.param, 1, seed=0)
    return run_agent(agent, task, tmp_path_factory.mktemp(agent))


def test_it_answers_every_question_and_calls_no_other_host(run):
    result = run.result
    assert (result.mistakes, result.correct) == ({}, len(run.spec.task.questions))
    assert (result.network, result.refused_hosts) == ("endpoint-only", [])


def test_its_store_is_verified_against_its_requests(run):
    found = run.result.footprint.reconstructability
    assert found.verified
    assert found.score == RECONSTRUCTABILITY[run.result.framework][run.result.suite], found


def test_a_bare_scan_sees_its_store_and_names_the_parts(run, tmp_path):
    command = [sys.executable, "-m", "agentfootprint", "scan", "--json", "--jobs=1"]
    variables = {"HOME": str(run.home), "PATH": os.defpath}
    scanned = json.loads(subprocess.check_output(command, env=variables, cwd=tmp_path))
    seen = scanned["bytes"]["total"]
    assert 0.99 <= seen / run.result.footprint.bytes.total <= 1.01
    assert 1 - scanned["channels"]["other"] / seen >= 0.8


@pytest.fixture(scope="module")
def unpruned_turn(run):
    return run.next_turn()


def test_its_session_goes_on_in_a_copy_of_its_home(run, unpruned_turn):
    turn = unpruned_turn
    last_question = run.spec.task.questions[-1]
    assert last_question.answer in turn.answer
    assert last_question.question in json.dumps(turn.request["messages"])


def prune(home, session, archive):
    planned = plan_prune(home, Selection(session), archive=archive, quiet_for=timedelta())
    outcome = planned.apply()
    assert outcome.failures == []
    assert planned.frees == pytest.approx(outcome.before - outcome.after, rel=0.1)
    return outcome


def assert_sessions(run, home, expected):
    assert {session.id for session in list_sessions(home).sessions} == expected
    if run.result.framework != "claude-code":
        assert run.listed_sessions(home) == expected


# It is the fixture's first parameter too, so pytest runs this test while that run is at hand.
@pytest.mark.parametrize("run", ["fork-compact"], indirect=True)
def test_it_sends_the_same_requests_after_a_prune_and_a_restore(run, unpruned_turn, tmp_path):
    home = shutil.copytree(run.home, tmp_path / "home", symlinks=True)
    archive = Archive(tmp_path / "archive")
    fork = run.session
    (parent,) = {session.id for session in list_sessions(home).sessions} - {fork}
    unpruned = {fork: unpruned_turn.request, parent: run.next_turn(session=parent).request}
    removed, kept = parent, fork
    if run.result.framework == "codex":  # The others' forks are whole copies.
        (left,) = prune(home, parent, archive).left
        assert left.why == f"session {fork} stays, and needs it"
        removed, kept = fork, parent

    assert prune(home, removed, archive).sessions == [removed]
    assert_sessions(run, home, {kept})
    assert run.next_turn(home, kept).request == unpruned[kept]

    newer = run.new_session(home)
    restored = plan_restore(newer.home, archive, removed).apply()
    assert (restored.sessions, restored.failures, restored.warnings) == ([removed], [], [])
    assert_sessions(run, newer.home, {parent, fork, newer.session})
    assert run.next_turn(newer.home, removed).request == unpruned[removed]

    # These runs have real logs and WALs. A fork that is a whole copy shares turns with its parent.
    receipt = erase(newer.home, Selection([removed, newer.session]))
    assert sorted(receipt.sessions) == sorted([removed, newer.session])
    assert {left.name for left in receipt.left} <= {kept}
    assert [
        path for path in files_with(newer.home, newer.session) if "plugins" not in path.parts
    ] == []
    assert run.next_turn(newer.home, kept).request == unpruned[kept]


RULES_USED = {
    "claude-code": {"claude-code-results", "claude-code-progress", "claude-code-logs"},
    "codex": {"codex-compactions", "codex-logs", "codex-log-files"},
    "gemini-cli": set(),
    "opencode": {"opencode-superseded-events", "opencode-output-events", "opencode-display-text"},
}


def add_older_codex_session(home, scratch):
    """Add one that Codex wrote in its legacy mode, with its last compaction rolled back."""
    source = older_rollout(small_store("codex-compactions", scratch))
    roll_back(source, 1)
    shutil.copy(source, next(home.rglob("rollout-*")).parent)
    return records_of(source)[0]["payload"]["id"]


@pytest.mark.parametrize("run", ["fork-compact"], indirect=True)
def test_it_sends_the_same_requests_after_a_slim(run, unpruned_turn, tmp_path):
    agent, home = run.result.framework, shutil.copytree(run.home, tmp_path / "home", symlinks=True)
    sessions = {session.id for session in list_sessions(home).sessions}
    expected = {run.session: unpruned_turn.request}
    plant_waste(agent, home, run.session)
    if agent == "codex":
        older = add_older_codex_session(home, tmp_path / "older")
        expected[older] = run.next_turn(home, older).request

    outcome = slim(home)
    assert {rule.name for rule in outcome.rules if agent in rule.name} == RULES_USED[agent]
    if not RULES_USED[agent]:
        assert outcome.changed == []
        return
    assert {each: run.next_turn(home, each).request for each in expected} == expected
    assert {session.id for session in list_sessions(home).sessions} == sessions | expected.keys()
    if agent != "claude-code":
        assert run.listed_sessions(home) == sessions  # The older one did not come from `exec`.

"""The four real coding agents, each run offline against the scripted model."""

import json
import os
import subprocess
import sys

import pytest
from support.coding_agents import AGENTS, run_agent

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


@pytest.fixture(scope="module", params=["file-qa", "fork-compact"])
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


def test_its_session_goes_on_in_a_copy_of_its_home(run):
    turn = run.next_turn()
    last_question = run.spec.task.questions[-1]
    assert last_question.answer in turn.answer
    assert last_question.question in json.dumps(turn.request["messages"])

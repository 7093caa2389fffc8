"""Conversations that the real LangGraph.js holds on its savers."""

import json
import os
import shutil
import subprocess
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from support.langgraph_graphs import query
from support.langgraph_pruning import Pruner
from support.scans import scan_here

from agentfootprint import plan_slim, read_history
from agentfootprint.frameworks.history.messages import Message, ToolCall

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}


@pytest.fixture(scope="module")
def run_script(tmp_path_factory):
    """A function that runs one of the scripts in this folder, and gives the JSON that it prints."""
    node, npm = shutil.which("node"), shutil.which("npm")
    if not (node and npm):
        pytest.skip("Node.js and npm are not installed.")
    folder = shutil.copytree(HERE, tmp_path_factory.mktemp("javascript") / "project")
    # Where no binary can be fetched, SQLite is compiled: unoptimised, and with Node's own headers.
    headers = str(Path(node).resolve().parents[1])
    building = {**os.environ, "CFLAGS": "-O0", "CXXFLAGS": "-O0", "npm_config_nodedir": headers}
    install = [npm, "install", "--no-audit", "--no-fund", "--no-update-notifier"]
    subprocess.run(install, cwd=folder, env=building, check=True, timeout=1200)

    def run(script, *arguments):
        variables = {"HOME": str(folder), "LANGSMITH_TRACING": "false"}
        command = [node, folder / script, *arguments]
        return json.loads(subprocess.check_output(command, env=variables, timeout=300))

    return run


@pytest.fixture
def converse(run_script):
    """A function that writes a store, and gives the messages that LangGraph.js loads from it."""
    return partial(run_script, "write_conversation.mjs")


def as_message(loaded):
    calls = tuple(ToolCall(call["id"], call["name"], call["args"]) for call in loaded["calls"])
    return Message(ROLES[loaded["type"]], loaded["text"], calls, loaded["answers"])


@pytest.mark.parametrize("channel", ["plain", "delta"])
def test_history_gives_what_langgraph_js_loads(converse, tmp_path, channel):
    loaded = converse(tmp_path / "chat.sqlite", channel)
    history = read_history(tmp_path, isolate=False)
    (conversation,) = history.conversations
    assert len(loaded) == 45
    assert conversation.messages == list(map(as_message, loaded))
    assert (conversation.session, conversation.whole, history.warnings) == ("chat", True, [])


def test_a_scan_names_the_messages_that_are_saved_again(converse, tmp_path):
    converse(tmp_path / "chat.sqlite")
    first = scan_here(tmp_path).findings[0]
    assert (first.kind, first.tool) == ("history-resaved", "langgraph")
    assert first.place.endswith("channel_values.messages")
    assert "LangGraph.js" in first.remedy


@pytest.mark.parametrize("saver", ["sqlite", "postgres"])
def test_kept_trimmed_and_restored_threads_all_resume(run_script, request, tmp_path, saver):
    place = request.getfixturevalue("postgres") if saver == "postgres" else tmp_path / "js.sqlite"
    threads = {"plain": 3, "gone": 2, "gone-delta": 3, "waiting": 1}
    threads |= {f"delta{length}": length for length in range(2, 7)}
    past, future = [], [f"{thread}:answer" for thread in threads]
    for thread, length in threads.items():
        past += [f"{thread}:begin", *[f"{thread}:answer"] * length]
    past += ["plain:nested", "plain:resume", "waiting:nested"]
    future.insert(0, "waiting:resume")
    expected = run_script("take_turns.mjs", tmp_path / "twin.sqlite", *past, *future)[len(past) :]
    run_script("take_turns.mjs", place, *past)

    pruner = Pruner(place, tmp_path / "archive")
    pruner.prune(sessions=["gone", "gone-delta"])
    assert pruner.prune(keep=1).left == []
    counts = dict(query(place, "SELECT thread_id, count(*) FROM checkpoints GROUP BY 1"))
    assert (counts.pop("plain"), counts.pop("waiting")) == (1, 2)
    assert counts.keys() == {f"delta{length}" for length in range(2, 7)}
    assert 1 < max(counts.values()) <= 8  # Five updates come to at most eight checkpoints.
    pruner.restore(sessions=["gone", "gone-delta"])
    assert run_script("take_turns.mjs", place, *future) == expected


@pytest.mark.parametrize("saver", ["sqlite", "postgres"])
def test_a_slimmed_thread_resumes(run_script, request, tmp_path, saver):
    place = request.getfixturevalue("postgres") if saver == "postgres" else tmp_path / "js.sqlite"
    past = ["plain:begin", "plain:answer", "plain:answer", "delta:begin", "delta:answer"]
    future = ["plain:answer", "delta:answer"]
    expected = run_script("take_turns.mjs", tmp_path / "twin.sqlite", *past, *future)[len(past) :]
    run_script("take_turns.mjs", place, *past)
    of_thread = "FROM checkpoints WHERE thread_id = 'plain'"
    query(place, f"DELETE {of_thread} AND checkpoint_id < (SELECT max(checkpoint_id) {of_thread})")

    outcome = plan_slim(place, archive=None, quiet_for=timedelta(0)).apply()
    assert (outcome.sessions, outcome.left) == (["plain"], [])
    assert run_script("take_turns.mjs", place, *future) == expected

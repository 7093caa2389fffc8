"""Whole studies: every suite, repeats, and taking up one that was stopped."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path
from statistics import fmean, stdev

import psutil
import pytest

from agentfootprint.bench.intervals import interval
from agentfootprint.bench.tasks.suites import SUITES

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "adapter"
AGENT = shlex.join([sys.executable, str(EXAMPLE / "agent.py")])
OWN_TASK = f"--task-dir={EXAMPLE / 'task'}"


def read_results(workbench):
    return json.loads((workbench.out / "results.json").read_bytes())


def trials_of(result, suite):
    return [trial for trial in result["trials"] if trial["suite"] == suite]


@pytest.fixture(scope="module")
def study(shared_workbench):
    prices = ("--price-input=2", "--price-output=10")
    run = shared_workbench.bench(
        "--adapter", AGENT, "--suite=all", "--horizons=2,4,8", OWN_TASK, *prices
    )
    assert run.returncode == 0, run.stderr
    return read_results(shared_workbench) | {"screen": run.stdout}


def test_the_example_adapter_alone_passes_every_suite(study):
    played = {trial["suite"] for trial in study["trials"]}
    assert played == {*SUITES, "task-dir"} - {"fork-compact"}  # That is for coding agents.
    for trial in study["trials"]:
        assert (trial["framework"], trial["correct"]) == ("adapter", trial["questions"])
        assert trial["cost"] == (2 * trial["input_tokens"] + 10 * trial["output_tokens"]) / 1e6 > 0


def test_an_append_only_store_grows_linearly_and_resumes(study):
    growth = study["growth"]["adapter"]
    assert [growth["alpha"], *growth["local_slopes"]] == pytest.approx([1, 1, 1], abs=0.01)
    assert {row["resumes"] for row in study["summary"]} == {True}
    for heading in ("Tokens", "Cost", "Resumes", "Local slopes", "observed byte", "artifact"):
        assert heading in study["screen"]


def test_a_fixed_trace_is_three_reads_in_one_turn_or_three(study):
    calls = {trial["case"]: trial["model_calls"] for trial in trials_of(study, "fixed-trace")}
    assert calls == {"batched": 2, "one-a-turn": 4}
    for row in study["summary"]:
        if row["suite"] in ("fixed-trace", "shared-store"):
            assert 1 < row["bytes_per_observed_byte"] < 1.05


def test_each_conversation_adds_its_own_file_to_a_shared_store(study):
    (trial,) = trials_of(study, "shared-store")
    files = sorted(Path(trial["store"], "home").glob("*.jsonl"))
    assert len(files) == 10
    assert trial["marginal_bytes"] == [file.stat().st_size for file in files]


def test_a_shared_session_is_ten_batched_traces_in_one_conversation(study):
    (trial,) = trials_of(study, "shared-session")
    (file,) = Path(trial["store"], "home").glob("*.jsonl")
    assert (len(trial["marginal_bytes"]), sum(trial["marginal_bytes"])) == (10, file.stat().st_size)
    assert (trial["model_calls"], trial["resumed"]) == (20, None)


@pytest.mark.parametrize(("suite", "name"), [("write", "summary.txt"), ("edit", "ledger.txt")])
def test_residue_is_all_but_the_delivered_file(study, suite, name):
    (trial,) = trials_of(study, suite)
    (row,) = (row for row in study["summary"] if row["suite"] == suite)
    artifact = Path(trial["store"], "workspace", name).stat().st_size
    residue = Path(trial["store"], "home", "conversation.jsonl").stat().st_size
    assert row["residue_over_artifact"] == residue / artifact


def test_an_agent_that_keeps_nothing_does_not_resume_and_has_no_exponent(workbench):
    suites = ("--suite=resume", "--suite=long-horizon", "--horizons=1,2")
    run = workbench.bench("--adapter", f"FOOTPRINT_ABLATION=1 {AGENT}", *suites, "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, trials_of(result, "resume")[0]["resumed"]) == (0, False)
    growth = result["growth"]["adapter"]
    assert (growth["alpha"], growth["unavailable"]) == (None, "nothing was retained")


def test_checkpoints_grow_faster_than_a_message_log(workbench):
    frameworks = ("--framework=langgraph", "--framework=openai-agents")
    run = workbench.bench(*frameworks, "--suite=long-horizon", "--horizons=8,16", "--json")
    growth = json.loads(run.stdout)["growth"]
    assert growth["langgraph"]["alpha"] >= 1.8
    assert growth["openai-agents"]["alpha"] <= 1.3


@pytest.mark.parametrize(("count", "quantile"), [(2, 12.706), (9, 2.306), (31, 2.042)])
def test_intervals_are_students(count, quantile):
    values = range(count)
    low, high = interval(values)
    assert (low + high) / 2 == pytest.approx(fmean(values))
    assert (high - low) / 2 == pytest.approx(quantile * stdev(values) / count**0.5, rel=0.003)


# Each run is noted beside this script. The second says that it has begun, and then hangs.
STALLING = """
import json, os, pathlib, signal, sys
if sys.argv[1] == "run":
    option = lambda name: pathlib.Path(sys.argv[sys.argv.index(name) + 1])
    runs = pathlib.Path(__file__).with_name("runs")
    with runs.open("a") as file:
        print(os.getpid(), file=file)
    count = len(runs.read_text().split())
    if count == 2:
        runs.with_name("begun").write_text("now")
        signal.pause()
    (option("--home") / "store").write_text("x" * 1000 * count)
    option("--out").write_text(json.dumps(dict.fromkeys("012", "?")))
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_the_same_command_finishes_only_what_is_missing(workbench, stop):
    script, runs, begun = (workbench.folder / name for name in ("stalling.py", "runs", "begun"))
    script.write_text(STALLING)
    os.mkfifo(begun)
    adapter = shlex.join([sys.executable, str(script)])
    command = ("--adapter", adapter, OWN_TASK, "--repeats=3", "--jobs=1")
    with workbench.start(*command) as process:
        begun.read_text()
        hung = psutil.Process(int(runs.read_text().split()[1]))
        os.killpg(process.pid, stop)
        process.communicate()

    run = workbench.bench(*command)
    result = read_results(workbench)
    assert "1 of 3 trials are already done" in run.stderr
    assert [t["footprint"]["bytes"]["total"] for t in result["trials"]] == [1000, 3000, 4000]
    assert result["summary"][0]["bytes_interval"] == list(interval([1000, 3000, 4000]))
    assert not hung.is_running() or hung.status() == psutil.STATUS_ZOMBIE


def test_a_result_outlives_its_store_but_not_a_change_to_the_trial(workbench):
    script = workbench.folder / "agent.py"
    script.write_text((EXAMPLE / "agent.py").read_text())

    def is_kept(*options):
        adapter = shlex.join([sys.executable, "agent.py"])
        run = workbench.bench("--adapter", adapter, "--suite=data", "--drop-stores", *options)
        assert run.returncode == 0, run.stderr
        return "already done" in run.stderr

    assert not is_kept()
    (trial,) = read_results(workbench)["trials"]
    assert trial["store"] is None
    assert trial["footprint"]["bytes"]["total"] > 0
    assert not list(workbench.out.rglob("*.jsonl"))
    assert is_kept()
    assert not is_kept("--rerun")
    script.write_text(script.read_text() + "# Edited.\n")
    assert not is_kept()
    assert not is_kept("--seed=1")

"""`report A B C`, and the statistics of repeats and of unlike tasks."""

import copy
import csv
import json

import msgspec
import pytest
from support.paths import GOLDEN

from agentfootprint.bench.intervals import paired_ratios
from agentfootprint.bench.results import BenchResult, TrialResult
from agentfootprint.bench.summary import find_spreads, summarise
from agentfootprint.cli.main import run
from agentfootprint.results.cases import pareto_front, rows_by_case
from agentfootprint.results.merge import merge_results
from agentfootprint.results.saved import load_results

RELEASED = json.loads((GOLDEN / "results-1/results.json").read_text())


def trial(framework, size=None, **changes):
    """A real file-QA trial, with some of its fields changed."""
    found = copy.deepcopy(next(t for t in RELEASED["trials"] if t["framework"] == framework))
    if size is not None:
        found["footprint"]["bytes"]["total"] = size
    return msgspec.convert(found | changes, TrialResult)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, *trials):
        result = msgspec.convert(RELEASED | {"growth": {}}, BenchResult)
        result.trials, result.model, result.seed = list(trials), trials[0].model, trials[0].seed
        result.summary = summarise(trials, dict.fromkeys(t.framework for t in trials))
        result.spreads = find_spreads(result.summary, trials)
        (tmp_path / name).write_bytes(msgspec.json.encode(result))
        return (tmp_path / name).relative_to(tmp_path)

    return write


@pytest.fixture
def report(capsys):
    def call(*paths, code=0, form="--markdown"):
        assert run(["report", *map(str, paths), form, "-"]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return call


def test_released_results_that_are_split_merge_into_what_they_were(tmp_path):
    names = ("langgraph", "openai-agents", "smolagents")
    for name in names:
        part = RELEASED | {
            key: [each for each in RELEASED[key] if each["framework"] == name]
            for key in ("trials", "summary")
        }
        part["growth"] = {name: RELEASED["growth"][name]}
        (tmp_path / name).write_text(json.dumps(part))
    merged = merge_results([tmp_path / name for name in names])
    whole = load_results(GOLDEN / "results-1")
    assert rows_by_case(merged) == rows_by_case(whole)
    assert (merged.growth, merged.spreads, merged.cautions) == (whole.growth, whole.spreads, [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 7}, "The seeds differ: a has 0; b has 7."),
        ({"model": "gpt"}, "The models differ: a has scripted; b has gpt."),
        ({"temperature": 0.5}, "The temperatures on file-qa differ"),
        ({"task": "task-01"}, "The tasks of file-qa differ: a has task-00; b has task-01."),
        ({"questions": 9}, "The numbers of questions in task-00 differ"),
        ({"suite": "write"}, "b ran write, and shares no task or framework"),
    ],
)
def test_what_is_not_comparable_is_refused_with_the_reason(save, report, change, reason):
    first, second = save("a", trial("langgraph")), save("b", trial("openai-agents", **change))
    assert reason in report(first, second, code=2)


def test_a_task_of_your_own_is_matched_by_its_contents_where_they_are_recorded(save, report):
    def own(source, framework, task_hash):
        return save(source, trial(framework, suite="task-dir", provenance={"task_hash": task_hash}))

    first = own("a", "langgraph", "11")
    assert "Warning" not in report(first, own("same", "openai-agents", "11"))
    assert "matched by their names" in report(first, own("older", "openai-agents", None))
    refusal = report(first, own("edited", "openai-agents", "22"), code=2)
    assert "The contents of task-00 differ: a has the hash 11; edited has the hash 22." in refusal


def test_another_platform_is_a_warning(save, report):
    paths = save("a", trial("langgraph")), save("b", trial("openai-agents", platform="macOS"))
    assert "**Warning:** The platforms differ" in report(*paths)


def test_a_rerun_is_a_repeat_a_copy_is_not_and_other_pins_get_their_own_row(save, report):
    paths = (
        save("a", trial("langgraph")),
        save("copy", trial("langgraph")),
        save("rerun", trial("langgraph", seconds=99)),
        save("newer", trial("langgraph", requirements=["langgraph==9"])),
    )
    rows = csv.DictReader(report(*paths, form="--csv").splitlines())
    assert [(row["framework"], row["repeat"]) for row in rows] == [
        ("langgraph (a)", "0"),
        ("langgraph (a)", "1"),
        ("langgraph (newer)", "0"),
    ]


def test_scripted_repeats_that_agree_get_no_interval(save, report):
    path = save("a", trial("langgraph"), trial("langgraph", repeat=1))
    assert load_results(path).summary[0].bytes_interval is None
    text = report(path)
    assert "| langgraph | cannot differ |" in text
    assert "±0" not in text


def test_real_repeats_get_a_standard_deviation(save, report):
    repeats = [trial("langgraph", n * 1000, model="gpt", repeat=n) for n in (1, 3, 5)]
    text = report(save("a", *repeats))
    assert "| langgraph | 2.00 kB | ±4.97 kB |" in text
    assert "cannot differ" not in text


def test_unlike_tasks_are_ranked_by_paired_ratios_and_not_by_the_largest(save, report):
    sizes = {"langgraph": (8000, 2000, 50_000_000), "openai-agents": (1000, 1000, 100_000_000)}
    trials = [
        trial(name, size, suite="task-dir", task=task)
        for name, own in sizes.items()
        for task, size in zip("abc", own, strict=True)
    ]
    path = save("a", *trials)
    result = load_results(path)
    assert [row.bytes_interval for row in result.summary] == [None, None]
    assert (result.spreads[0].largest, result.spreads[0].ratio) == ("langgraph", pytest.approx(2))
    text = report(path)
    assert "langgraph stores 2.0× as much as openai-agents" in text
    assert "Depending on the task:** from 0.5× to 8.0×." in text
    assert "0.50× to 8.00×" in text
    assert "| c | openai-agents | 100 MB |" in text
    assert "±" not in text
    assert "33.3 MB" not in text


def test_disk_use_stands_beside_retained_bytes_and_what_else_is_kept_beside_r(save, report):
    measured = trial("langgraph", written_bytes=9_000_000, peak_bytes=7_000_000, setup_bytes=0)
    score = msgspec.structs.replace(
        measured.footprint.reconstructability,
        system_prompts_kept=True,
        tool_schemas_kept=False,
        last_reply_kept=True,
    )
    measured.footprint = msgspec.structs.replace(measured.footprint, reconstructability=score)
    text = report(save("a", measured, trial("openai-agents")))
    assert "| langgraph | 5.51 MB | 9.00 MB | 7.00 MB | 0 B |" in text
    assert "| openai-agents | 344 kB | – | – | – |" in text
    assert "| langgraph | 3 | yes | no | yes |" in text
    assert "| openai-agents | 3 | – | – | – |" in text


def test_a_ratio_takes_only_the_tasks_that_both_finished():
    ratios = paired_ratios({"x": {"a": 4, "b": 900, "c": 5}, "y": {"a": 2, "c": 0}, "z": {"d": 1}})
    assert {name: ratio.ratios for name, ratio in ratios.items()} == {"y": [1], "x": [2]}


def test_the_pareto_front_leaves_out_what_is_larger_for_the_same_score():
    front = pareto_front(rows_by_case(load_results(GOLDEN / "results-1"))[0])
    assert [row.framework for row in front] == ["smolagents", "openai-agents"]

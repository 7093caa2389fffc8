"""A sample's figures are never shown as if they were exact."""

import pytest
from msgspec.structs import replace
from rich.console import Console
from support.files import write_jsonl
from support.scans import scan_here

from agentfootprint.cli.main import run
from agentfootprint.measure.footprint import Interval, Sample
from agentfootprint.report.output import save_page
from agentfootprint.report.terminal.scan import render_scan


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("estimates") / "log.jsonl"
    write_jsonl(path, [{"n": n, "rules": "Always be kind. " * 100} for n in range(200)])
    return path


@pytest.fixture(scope="module")
def estimate(store):
    exact = scan_here(store, by="path")
    (first, *rest), (finding, *_) = exact.breakdown, exact.findings
    return replace(
        exact,
        breakdown=[replace(first, bytes=300_000, interval=Interval(250_000, 320_000)), *rest],
        findings=[replace(finding, bytes=200_000, interval=Interval(150_000, 210_000))],
        sample=Sample(7, 40, 50_000, {"records": Interval(180, 220)}, notes=["It is a sample."]),
    )


def shown(footprint, **options):
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        console.print(render_scan(footprint, **options))
    return capture.get()


@pytest.mark.parametrize("form", ["screen", "details", "page"])
def test_every_form_gives_the_intervals(estimate, form, tmp_path):
    if form == "page":
        save_page(estimate, tmp_path / "page.html")
        text = (tmp_path / "page.html").read_text()
    else:
        text = shown(estimate, brief=form == "screen")
    for said in ("(sampled)", "seed 7", "~200 kB", "150 kB to 210 kB", "~300 kB", "It is a sample"):
        assert said in text
    assert "250 kB to 320 kB" in text
    assert len(text.splitlines()) < 25 if form == "screen" else "180 to 220" in text


def test_a_sample_without_waste_is_not_called_healthy_or_quick(estimate):
    text = shown(replace(estimate, findings=[], healthy=None, records=None))
    assert "No waste was found in the sample" in text


def test_a_small_store_is_read_whole(store, capsys):
    assert run(["scan", str(store), "--sample", "--jobs=1"]) == 0
    assert "~" not in capsys.readouterr().out


def test_a_seed_needs_a_sample(store, capsys):
    assert run(["scan", str(store), "--seed=3"]) == 2
    assert "--sample" in capsys.readouterr().err

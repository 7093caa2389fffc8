"""The alert rules and the dashboard in examples/monitoring, against promtool and real gauges."""

import json
import re
import shutil
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.daily_scans import resize, save_scan
from support.old_threads import write_threads
from support.paths import CHECKOUT

from agentfootprint.cli.main import run

pytestmark = pytest.mark.slow

EXAMPLES = CHECKOUT / "examples/monitoring"


def promtool(*words, text=None):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    done = subprocess.run(["promtool", *words], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def gauges(tmp_path_factory):
    """What `report` writes for a store that has begun to leak."""
    folder = tmp_path_factory.mktemp("monitoring")
    resize(folder / "store/agent.log", 0)
    write_threads(folder / "store/threads.sqlite", {"a": 40}, {"tenant": "acme"}, rounds=12)
    for day in range(1, 10):
        (folder / "store/agent.log").write_text("line\n" * 20_000 * (day == 9))
        by = ["table", "tenant", "idle"]
        save_scan(folder / "store", folder / "scans", day, quick=False, by=by)
    file = folder / "agent.prom"
    assert run(["report", f"{folder}/scans", "--forecast", "1GB", "--prometheus", str(file)]) == 0
    return file.read_text("utf-8")


def dashboard_queries():
    panels = json.loads((EXAMPLES / "dashboard.json").read_text("utf-8"))["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def test_each_rule_fires_when_it_should():
    promtool("check", "rules", EXAMPLES / "alerts.yml")
    promtool("test", "rules", EXAMPLES / "alerts.test.yml")


def test_promtool_accepts_the_gauges(gauges):
    promtool("check", "metrics", text=gauges)


def test_the_rules_use_only_gauges_that_are_written(gauges):
    used = set(re.findall(r"agentfootprint_\w+", (EXAMPLES / "alerts.yml").read_text("utf-8")))
    assert used
    assert used <= {family.name for family in text_string_to_metric_families(gauges)}


def test_each_query_of_the_dashboard_finds_data_in_real_gauges(gauges, tmp_path):
    lines = [line.rpartition(" ") for line in gauges.splitlines() if not line.startswith("#")]
    source = re.search(r'source="(.*?)"', gauges)[1]
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": value} for series, _, value in lines],
        "promql_expr_test": [
            {
                "expr": f"count({query.replace('$source', source)}) > bool 0",
                "exp_samples": [{"labels": "{}", "value": 1}],
            }
            for query in dashboard_queries()
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")

"""Databases that LangGraph.js's own savers wrote, which CompactSaver would not serve."""

import json
from pathlib import Path

import pytest
from support.langgraph_graphs import chat, query, stock, talk
from support.postgres_server import load_dump
from support.scans import scan_here

from agentfootprint.checkpointer.migration.run import migrate
from agentfootprint.cli.main import run
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.langgraph.javascript import is_from_javascript

WRITTEN = Path(__file__).parent / "javascript"


@pytest.fixture
def javascript(place, kind, tmp_path):
    if kind == "sqlite":
        Path(place).write_bytes(zstd.decompress((WRITTEN / "checkpoints.sqlite.zst").read_bytes()))
    else:
        dump = tmp_path / "dump.sql"
        dump.write_bytes(zstd.decompress((WRITTEN / "dump.sql.zst").read_bytes()))
        load_dump(place, dump)
    return place


def test_a_scan_does_not_advise_migrate(javascript):
    findings = scan_here(javascript).findings
    (resaved,) = [finding for finding in findings if finding.kind == "history-resaved"]
    assert "LangGraph.js" in resaved.remedy
    assert resaved.command.startswith("agentfootprint prune ")
    assert "migrate" not in str(findings)


def test_migrate_warns_that_only_python_reads_the_result(javascript, new, capsys):
    assert run(["migrate", javascript, new("sqlite"), "--json"]) == 0
    (warning,) = json.loads(capsys.readouterr().out)["warnings"]
    assert "only Python reads the result" in warning


def test_one_javascript_thread_among_pythons_is_enough(javascript, kind, new):
    if kind == "postgres":  # The two libraries number their migrations differently.
        query(javascript, "DELETE FROM checkpoint_migrations")
    with stock(javascript) as saver:
        talk(chat(saver), 2, "a")
    assert "only Python" in migrate(javascript, new("sqlite")).warnings[0]
    assert "migrate" not in str(scan_here(javascript).findings)


def test_pythons_checkpoints_bring_no_warning(place, new):
    with stock(place) as saver:
        talk(chat(saver), 1)
    assert migrate(place, new("sqlite")).warnings == []


def test_a_javascript_time_in_pythons_state_does_not_mislead():
    state = {"v": 1, "ts": "2025-01-01T00:00:00.000Z"}
    checkpoint = {"v": 1, "ts": "2025-01-01T00:00:00.000000+00:00", "channel_values": state}
    assert not is_from_javascript(json.dumps(checkpoint).encode())
    assert is_from_javascript(json.dumps(state).encode())

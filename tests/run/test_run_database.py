"""`run --watch` on a real PostgreSQL server."""

import json
from pathlib import Path

import psycopg
import pytest
from support.postgres_server import PASSWORD, program

from agentfootprint import scan, take_baseline
from agentfootprint.cli.main import run

FILL = "SELECT md5(n::text) AS text FROM generate_series(1, 5000) n"


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def size(url, table):
    return execute(url, f"SELECT pg_total_relation_size('{table}')")


def test_growth_is_measured_and_breaks_a_budget(run_here, postgres):
    execute(postgres, f"CREATE TABLE other AS {FILL}; CREATE TABLE log AS {FILL}")
    before = size(postgres, "log")
    writes = f"INSERT INTO log {FILL}; CREATE TABLE new AS {FILL}"
    agent = (str(program("psql")), "-Xq", postgres, "-c", writes)
    ran = run_here(f"--watch={postgres}", f"--watch={postgres}", "--", *agent)

    log, new = size(postgres, "log"), size(postgres, "new")
    footprint = ran.result["footprint"]
    assert (ran.code, footprint["complete"], PASSWORD in ran.said) == (0, True, False)
    assert footprint["bytes"]["total"] == log + new
    assert footprint["bytes"]["added"] == log - before + new
    (database,) = footprint["databases"]
    assert {t["name"]: t["added"] for t in database["tables"]} == {"log": log - before, "new": new}
    assert {"path": database["name"], "kind": "watch", "exists": True} in ran.result["watched"]

    Path("results.json").write_text(json.dumps(ran.result))
    check = ["check", "--results=results.json", "--max-bytes"]
    assert [run([*check, str(limit)]) for limit in (log + new - 1, log + new)] == [1, 0]


@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("SELECT count(*) FROM log", False),
        ("VACUUM FREEZE ANALYZE log", False),
        ("UPDATE log SET text = 'other' WHERE text = md5('1')", True),
        ("DELETE FROM log WHERE text = md5('1')", True),
        (f"BEGIN; INSERT INTO log {FILL}; ROLLBACK", True),
    ],
)
def test_a_table_counts_only_if_it_was_written_to(postgres, statement, counts):
    execute(postgres, f"CREATE TABLE log AS {FILL}")
    baseline = take_baseline(postgres)
    execute(postgres, statement)
    footprint = scan(postgres, baseline=baseline, isolate=False)
    assert footprint.bytes.total == counts * size(postgres, "log")
    assert (footprint.reconstructability.score > 0) == counts


def test_what_cannot_be_watched_is_refused_before_the_command_runs(run_here, postgres):
    execute(postgres, "CREATE TABLE private (n int)")
    execute(postgres, f"CREATE ROLE watcher LOGIN PASSWORD '{PASSWORD}'")
    for watched, code, cause in (
        (f"{postgres}_absent", 4, "does not exist"),
        (postgres.replace("agent:", "watcher:"), 4, "permission denied"),
        (postgres.replace("postgresql", "oracle"), 2, "a local path or a database's URL"),
        (postgres.replace("://", ":/"), 2, "lost a slash"),
        ("", 2, "empty"),
    ):
        ran = run_here("--watch", watched, "--", "touch", "ran")
        assert (ran.code, cause in ran.said, PASSWORD in ran.said) == (code, True, False)
    assert not Path("ran").exists()

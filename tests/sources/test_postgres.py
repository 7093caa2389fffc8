import json

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from support.known_stores import make_document
from support.postgres_server import PASSWORD, free_port, load_dump
from support.scans import scan_here

from agentfootprint.cli.main import run

DOCUMENT = make_document(2048, "postgres")


def fill(url, threads):
    builder = StateGraph(MessagesState).add_node("read", lambda _: {"messages": [("ai", DOCUMENT)]})
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        graph = builder.add_edge(START, "read").compile(saver)
        for thread, rounds in threads.items():
            for _ in range(rounds):
                graph.invoke({"messages": ["again"]}, {"configurable": {"thread_id": thread}})


def test_a_store_that_postgres_saver_wrote(postgres, tmp_path):
    fill(postgres, {"long": 30, "short": 2})
    (tmp_path / "document").write_text(DOCUMENT)
    with psycopg.connect(postgres) as db:
        blob_bytes, stored, on_disk = db.execute("""
            SELECT sum(length(blob)), sum(pg_column_size(blob)),
                   pg_total_relation_size('checkpoint_blobs') FROM checkpoint_blobs""").fetchone()

    found = scan_here(postgres, inputs=tmp_path, by=["session"])

    # Round n saves n - 1 copies, then n, and writes one.
    assert found.echo.mean == sum(2 * n for rounds in (30, 2) for n in range(1, rounds + 1))
    (database,) = found.databases
    blobs = next(table for table in database.tables if table.name == "checkpoint_blobs")
    assert blobs.on_disk == on_disk
    assert blobs.logical == pytest.approx(blob_bytes, rel=0.02)
    assert blobs.stored == pytest.approx(stored, rel=0.1)
    assert blobs.logical > 3 * blobs.stored
    assert found.bytes.total == database.on_disk == sum(row.bytes for row in found.breakdown)
    assert "long" in [row.name for row in found.breakdown[:2]]
    assert (found.tools, found.findings[0].kind) == (["langgraph"], "history-resaved")
    assert found.duplication.raw is None
    assert scan_here(postgres, quick=True).bytes.total == found.bytes.total


def test_the_shared_dump(postgres, stores):
    load_dump(postgres, stores / "current/langgraph-postgres-dump-25/dump.sql")
    assert scan_here(postgres, inputs=stores / "tasks/long-horizon-25/corpus").echo.mean == 1275


def test_odd_names_a_refused_table_and_bloat(postgres):
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute(f"""
            CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
            CREATE TABLE hidden AS SELECT 'text' AS body;
            CREATE TABLE "50% ""odd"" {{}}" AS
                SELECT n, repeat('x', 500) AS "a%s", now() FROM generate_series(1, 9000) n;
            DELETE FROM "50% ""odd"" {{}}" WHERE n > 3;
            GRANT SELECT ON "50% ""odd"" {{}}" TO reader""")
    found = scan_here(postgres.replace("agent:", "reader:"))
    assert (found.complete, found.records) == (False, 3)
    assert "table hidden: permission denied" in found.warnings[0]
    assert found.databases[0].logical is None
    assert "VACUUM FULL" in found.findings[0].remedy


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda url: url, 0),
        (lambda url: url.replace("postgresql:", "postgresql+psycopg:"), 0),
        (lambda url: url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}", 0),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}x"), 4),
        (lambda url: url.replace(PASSWORD, f"x@{PASSWORD}"), 2),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}/x"), 2),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}%zz"), 2),
        (lambda url: url.replace("postgresql", "oracle"), 2),
        (lambda url: f"host=127.0.0.1 password={PASSWORD}", 2),
        (lambda url: f"postgres://agent:{PASSWORD}@127.0.0.1:{free_port()}/x", 4),
    ],
)
def test_the_password_is_never_shown(postgres, change, code, capsys):
    assert run(["scan", change(postgres), "--json"]) == code
    out, err = capsys.readouterr()
    assert PASSWORD not in out + err
    assert json.loads(out)["sources"][0].startswith("postgresql://agent@") if code == 0 else err

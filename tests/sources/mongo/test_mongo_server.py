"""A real MongoDB server, filled by LangGraph's own saver, and what its tools save of it."""

import json
import socket
import subprocess
import sys
import time

import bson
import pytest
from langchain_core.messages import HumanMessage
from pymongo.errors import DocumentTooLarge
from support.langgraph_graphs import chat, stock, talk, text, thread
from support.mongo_server import PASSWORD, new_database, opened, program, saver_at
from support.scans import scan_here

from agentfootprint import find, read_history, take_baseline
from agentfootprint.cli.main import run
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors.workers import Workers
from agentfootprint.measure.sampling.plan import SampleSettings
from agentfootprint.measure.scan import DEFAULT_BY, measure
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.records import Batch, Limits
from agentfootprint.sources.servers.kinds import server_at
from agentfootprint.sources.servers.mongo import stubs
from agentfootprint.sources.stores import open_stores


def have_talks(saver):
    talk(chat(saver), 8, "plain")
    talk(chat(saver, snapshot_every=3), 7, "delta")


def conversations(store):
    history = read_history(store, isolate=False)
    assert (history.complete, history.warnings) == (True, [])
    return sorted((each.tool, each.session, each.messages) for each in history.conversations)


def tool(name, url, *options):
    subprocess.run([program(name), "--quiet", f"--uri={url}", *options], check=True)


@pytest.fixture(scope="module")
def talks(mongo_server):
    url = new_database(mongo_server)
    with saver_at(url) as saver:
        have_talks(saver)
    with opened(url) as db:
        db.client.admin.command("fsync")  # As the server would within a minute.
    return url


@pytest.fixture(scope="module")
def in_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("same") / "checkpoints.sqlite"
    with stock(path) as saver:
        # MongoDB's saver counts versions. SQLite's own are long strings, which would be content.
        saver.get_next_version = lambda current, _: (current or 0) + 1
        have_talks(saver)
    assert [len(messages) for *_, messages in conversations(path)] == [14, 16]
    return path


def assert_like_sqlite(store, in_sqlite):
    assert conversations(store) == conversations(in_sqlite)
    ours, theirs = scan_here(store), scan_here(in_sqlite)
    assert (ours.complete, ours.records) == (True, theirs.records)
    assert ours.duplication.content == pytest.approx(theirs.duplication.content, rel=0.01)
    assert ours.findings[0].kind == theirs.findings[0].kind == "history-resaved"
    searches = (find(each, text=text("plain3", 400), isolate=False) for each in (store, in_sqlite))
    here, there = ({(m.session, m.count) for m in each.matches} for each in searches)
    assert here == there != set()
    return ours


def test_a_talk_is_the_same_as_in_sqlite(talks, in_sqlite):
    footprint = assert_like_sqlite(talks, in_sqlite)
    with opened(talks) as db:
        sizes = db.command("dbStats")
    (database,) = footprint.databases
    assert (database.logical, database.rows) == (sizes["dataSize"], sizes["objects"])
    assert footprint.bytes.total == sizes["totalSize"]
    assert "--keep-checkpoints" in footprint.findings[0].command
    assert "CompactSaver" not in str(footprint.findings)


@pytest.mark.parametrize("options", ["--out={}", "--gzip --out={}", "--gzip --archive={}"])
def test_a_dump_is_the_same_as_in_sqlite(talks, in_sqlite, tmp_path, options):
    tool("mongodump", talks, *options.format(tmp_path / "dump").split())
    for described in tmp_path.rglob("*.json*"):  # They are records too, and hold no talk.
        described.unlink()
    assert_like_sqlite(tmp_path / "dump", in_sqlite)


def test_an_archive_that_was_cut_is_never_taken_for_whole(talks, tmp_path):
    path = tmp_path / "archive"
    tool("mongodump", talks, f"--archive={path}")
    data = path.read_bytes()
    end_of_a_section = data.index(b"\xff" * 4, data.index(b"msgpack")) + 4
    for length in (len(data), len(data) - 4, len(data) // 2, end_of_a_section, 50):
        path.write_bytes(data[:length])
        assert read_history(path, isolate=False).complete == (length == len(data))


@pytest.mark.parametrize(
    "options", ["--jsonFormat=canonical", "--jsonArray", "--pretty", "--jsonArray --pretty"]
)
def test_history_reads_exports(talks, in_sqlite, tmp_path, options):
    def export(name):
        path = tmp_path / f"{name}.json"
        tool("mongoexport", talks, f"--collection={name}", f"--out={path}", *options.split())
        return path

    (warning,) = read_history(export("checkpoints"), isolate=False).warnings
    assert "collection of writes" in warning
    export("checkpoint_writes")
    assert conversations(tmp_path) == conversations(in_sqlite)


def test_sessions_and_check(talks, capsys):
    assert run(["sessions", talks, "--json"]) == 0
    listed = {each["id"]: each["bytes"] for each in json.loads(capsys.readouterr().out)["sessions"]}
    with opened(talks) as db:
        documents = [*db.checkpoints.find(), *db.checkpoint_writes.find()]
    assert listed == {
        name: sum(len(bson.encode(each)) for each in documents if each["thread_id"] == name)
        for name in ("plain", "delta")
    }
    total = scan_here(talks).bytes.total
    assert [run(["check", talks, f"--max-bytes={most}"]) for most in (total - 1, total)] == [1, 0]


def test_a_thread_is_reported_before_the_server_refuses_it(mongo):
    def say(size):
        graph.invoke(
            {"messages": [HumanMessage("word " * (size // 5))]}, thread(), durability="exit"
        )
        return [each for each in scan_here(mongo).findings if each.kind == "near-size-limit"]

    with saver_at(mongo) as saver:
        graph = chat(saver)
        assert say(5_000_000) == []
        (finding,) = say(5_000_000)
        assert "largest document is 10" in finding.evidence
        assert "MongoDB refuses one of over 16.8 MB" in finding.evidence
        with pytest.raises(DocumentTooLarge):
            say(8_000_000)


def test_run_watches_a_database_that_the_command_creates(run_here, mongo):
    fill = "[{'text': os.urandom(1000).hex()} for _ in range(500)]"
    agent = "import os, sys, pymongo; db = pymongo.MongoClient(sys.argv[1]).get_default_database()"
    agent += f"; db.log.insert_many({fill})"
    ran = run_here(f"--watch={mongo}", "--", sys.executable, "-c", agent, mongo)
    sizes = ran.result["footprint"]["bytes"]
    assert (ran.code, PASSWORD in ran.said) == (0, False)
    assert sizes["total"] == sizes["added"] > 500_000  # Its file was still empty when it ended.


def test_a_collection_counts_only_if_it_was_written_to(mongo):
    with opened(mongo) as db:
        for name in ("read", "updated", "emptied"):
            db[name].insert_one({"text": "before"})
        baseline = take_baseline(mongo)
        db.read.find_one()
        db.updated.update_one({}, {"$set": {"text": "behind"}})
        db.emptied.delete_one({})
    (database,) = scan_here(mongo, baseline=baseline).databases
    assert [table.name for table in database.tables] == ["emptied", "updated"]


def test_a_reader_in_the_middle_of_a_collection_blocks_no_writer(mongo):
    with opened(f"{mongo}&timeoutMS=10000") as db:
        db.log.insert_many({"text": "x" * 30_000} for _ in range(200))
        with server_at(mongo).connect() as view:
            batches = view.read_rows(view.list_tables()[0], Limits(), None)
            assert isinstance(next(batches), Batch)
            assert db.log.update_many({}, {"$set": {"seen": True}}).modified_count == 200
            db.log.drop()  # It needs the collection to itself.
            assert list(batches)[-1].reason == "unreadable"


def test_a_server_that_stops_answering_is_given_up(talks):
    stall = {"failCommands": ["find"], "appName": "stalled"}
    stall |= {"blockConnection": True, "blockTimeMS": 1500}
    with opened(talks) as db:
        db.client.admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=stall)
        try:
            with pytest.raises(FootprintError, match="timed out"):
                scan_here(f"{talks}&appName=stalled&socketTimeoutMS=500")
        finally:
            db.client.admin.command("configureFailPoint", "failCommand", mode="off")


def test_a_server_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mongodb://127.0.0.1:{silent.getsockname()[1]}/app"
        with pytest.raises(FootprintError, match="Cannot use mongodb://127"):
            scan_here(f"{url}?serverSelectionTimeoutMS=50&connectTimeoutMS=50")


@pytest.mark.parametrize(
    ("change", "code", "said"),
    [
        (lambda url: url, 0, "mongodb://agent@127"),
        (lambda url: url.replace(f":{PASSWORD}", ""), 0, "mongodb://agent@127"),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}x"), 4, "Authentication failed"),
        (lambda url: url.partition("?")[0], 4, "authSource=admin"),
        (lambda url: url.replace(f"agent:{PASSWORD}@", ""), 4, "requires authentication"),
        (lambda url: url.replace("/db_", "/typo_"), 4, "no such database"),
        (lambda url: url.partition("/db_")[0], 2, "names no database"),
        (lambda url: f"{url}&tsl=true", 2, "tsl"),
    ],
)
def test_errors_name_the_cause_and_not_the_password(talks, change, code, said, capsys, monkeypatch):
    monkeypatch.setenv("MONGODB_PASSWORD", PASSWORD)
    assert run(["sessions" if code else "scan", change(talks), "--json"]) == code
    printed = "".join(capsys.readouterr())
    assert said in printed
    assert PASSWORD not in printed


def test_a_user_who_may_only_read_is_told_of_recent_writes(mongo, caplog):
    with opened(mongo) as db:
        db.command("createUser", "reader", pwd=PASSWORD, roles=["read"])
        db.command("create", "recent", viewOn="log", pipeline=[])
        db.log.insert_many({"text": text(n)} for n in range(200))
    footprint = scan_here(mongo.replace("agent:", "reader:").partition("?")[0])
    assert (footprint.complete, footprint.records) == (True, 200)
    assert footprint.bytes.total > 200_000
    # The server's own flush, once a minute, may have come first.
    assert "before compression" in caplog.text or footprint.databases[0].stored > 200_000


def test_a_survey_is_seeded_and_its_documents_can_be_read(mongo, monkeypatch):
    with opened(mongo) as db:
        db.log.insert_many({"_id": {"n": n}, "chat": f"c{n % 50}"} for n in range(5000))
        with server_at(mongo).connect() as view:
            (table,) = view.measure_tables()
            first, again, other = (view.survey(table, "chat", 200, seed) for seed in (1, 1, 2))
            assert first == again != other
            assert len(first.rows) / first.share == pytest.approx(5000, rel=0.25)
            (batch,) = view.read_stubs(table, first.rows, Limits())
            assert batch.sizes == [row.size for row in first.rows]
            assert [row["chat"].decode() for row in batch.values] == [r.session for r in first.rows]

            assert view.rows_of_session(table, "chat", "c7", 1000) is None
            db.log.create_index("chat")
            assert len(view.rows_of_session(table, "chat", "c7", 1000)) == 100

            monkeypatch.setattr(stubs, "_MOST_HASHED", 0)
            jumped = view.survey(table, "chat", 200, 1)
            assert len(jumped.rows) / jumped.share == pytest.approx(5000)


def test_a_sample_gives_the_first_finding_and_exact_sizes(talks, mongo):
    with opened(talks) as source, opened(mongo) as db, saver_at(mongo):
        for name in ("checkpoints", "checkpoint_writes"):
            documents = list(source[name].find({"thread_id": "plain"}, {"_id": 0}))
            copies = ({**d, "thread_id": f"t{n}"} for n in range(150) for d in documents)
            # The draw follows the ids, so with these it is the same in every run.
            db[name].insert_many({"_id": at, **copy} for at, copy in enumerate(copies))
        db.client.admin.command("fsync")
    settings = ScanSettings(now=time.time(), by=DEFAULT_BY, top=10, level=1)
    sample = SampleSettings(seed=1, budget=2 << 20)
    estimate = measure(open_stores([mongo]), settings, Workers(1, isolate=False), sample=sample)
    full = scan_here(mongo)
    assert estimate.sample.bytes < full.databases[0].logical / 4
    assert estimate.bytes.total == full.bytes.total
    assert estimate.findings[0].kind == full.findings[0].kind == "history-resaved"
    records = estimate.sample.intervals["records"]
    assert records.low <= full.records <= records.high

"""MySQL as a store: a real MariaDB server, filled by LangGraph's saver for it."""

import json
import socket
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import quote

import pytest
from langgraph.checkpoint.mysql.pymysql import PyMySQLSaver
from support.langgraph_graphs import chat, stock, talk, text, thread
from support.mysql_server import MYSQLD, connect, execute, new_mysql_database, running_mysql
from support.postgres_server import PASSWORD, free_port
from support.scans import scan_here

from agentfootprint.cli.main import run
from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.executors.workers import Workers
from agentfootprint.frameworks.langgraph.times import BLOB_TIME, checkpoint_time
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.measure.conversations.rebuild import read_history
from agentfootprint.measure.sampling.plan import SampleSettings
from agentfootprint.measure.scan import measure
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.baseline import take_baseline
from agentfootprint.sources.records import Limits
from agentfootprint.sources.servers.mysql import snapshot
from agentfootprint.sources.servers.mysql.address import parse_address
from agentfootprint.sources.servers.mysql.server import MySqlServer
from agentfootprint.sources.servers.server import UnreadableTableError
from agentfootprint.sources.stores import open_stores

slow = pytest.mark.slow
NUMBERS = "(WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 900) "
NUMBERS += "SELECT n FROM c) AS numbers"


@pytest.fixture(scope="module")
def server():
    with running_mysql() as url:
        yield url


@pytest.fixture
def mysql(server):
    return new_mysql_database(server)


def converse(saver):
    talk(chat(saver), 25, "long", metadata={"tenant": "acme"})
    talk(chat(saver), 2, "o'dd ? %s 日本")


@pytest.fixture(scope="module")
def talks(server, tmp_path_factory):
    """The same talks in MySQL and in SQLite."""
    url, path = new_mysql_database(server), tmp_path_factory.mktemp("talks") / "talks.db"
    with PyMySQLSaver.from_conn_string(url) as saver:
        saver.setup()
        converse(saver)
    with stock(path) as saver:
        converse(saver)
    return url, path


def printed(capsys, *arguments, code=0):
    assert run([*map(str, arguments), "--json"]) == code
    return json.loads(capsys.readouterr().out)


def messages_of(store):
    history = read_history(store, isolate=False)
    assert not history.warnings
    return {each.session: each.messages for each in history.conversations}


def names(checkpoint, blob):
    versions = json.loads(checkpoint["checkpoint"])["channel_versions"]
    return versions.get(blob["channel"].decode()) == blob["version"].decode()


def add_notes(url):
    execute(
        url,
        "CREATE TABLE notes (id INT PRIMARY KEY, body LONGTEXT)",
        f"INSERT INTO notes SELECT n, repeat('word ', 4000) FROM {NUMBERS}",
    )


@slow
def test_a_talk_reads_as_it_does_in_sqlite(talks, tmp_path):
    url, path = talks
    assert messages_of(url) == messages_of(path)
    assert len(messages_of(url)["long"]) == 50

    (tmp_path / "answer").write_text(text("answer"))
    found = scan_here(url, inputs=tmp_path, by=["session"])
    assert (found.complete, found.tools) == (True, ["langgraph"])
    assert found.findings[0].kind == scan_here(path).findings[0].kind == "history-resaved"
    assert not any(finding.command for finding in found.findings)
    # Round n saves n - 1 copies of the answer, then n, and writes one.
    assert found.echo.mean == sum(2 * n for rounds in (25, 2) for n in range(1, rounds + 1))
    assert found.bytes.total == sum(row.bytes for row in found.breakdown)


@slow
def test_a_talk_repeats_as_it_does_in_sqlite(mysql, tmp_path):
    """Saved once a run, since SQLite's saver alone saves a state again when it has not changed."""
    with PyMySQLSaver.from_conn_string(mysql) as saver, stock(tmp_path / "talk.db") as in_sqlite:
        saver.setup()
        for graph in chat(saver), chat(in_sqlite):
            for turn in range(15):
                graph.invoke({"messages": [text(turn, 400)]}, thread(), durability="exit")
    found, expected = scan_here(mysql), scan_here(tmp_path / "talk.db")
    assert expected.duplication.content > 5
    assert found.duplication.content == pytest.approx(expected.duplication.content, rel=0.02)


@slow
def test_sizes_are_those_of_the_files(talks):
    url, _ = talks
    ((folder,),) = execute(url, "SELECT @@datadir")
    files = Path(folder, url.rpartition("/")[2].replace("-", "@002d")).glob("*.ibd")
    assert scan_here(url, quick=True).bytes.total == sum(file.stat().st_size for file in files)


@slow
def test_blobs_are_dated_by_their_checkpoints(talks):
    with MySqlServer(talks[0]).connect() as view:
        tables = {table.name: table for table in view.list_tables()}
        blobs, checkpoints = (
            [row for batch in view.read_rows(tables[name], Limits(), rule) for row in batch.values]
            for name, rule in (("checkpoint_blobs", BLOB_TIME), ("checkpoints", None))
        )
    for blob in blobs:
        naming = (row for row in checkpoints if names(row, blob))
        assert BLOB_TIME(blob) == min(map(checkpoint_time, naming))


@slow
def test_sessions_find_and_check(talks, capsys):
    url, _ = talks
    sessions = printed(capsys, "sessions", url)["sessions"]
    assert [each["id"] for each in sessions] == ["long", "o'dd ? %s 日本"]
    assert all(each["last"] and each["bytes"] for each in sessions)
    chosen = printed(capsys, "sessions", url, "--where", "tenant=acme")["sessions"]
    assert [each["id"] for each in chosen] == ["long"]

    matches = printed(capsys, "find", url, "--text", text("long3", 400)[:40])["matches"]
    assert {each["session"] for each in matches} == {"long"}
    assert not printed(capsys, "find", url, "--text", "not in any talk", code=1)["matches"]
    assert run(["check", url, "--max-bytes", "1GB"]) == 0
    assert run(["check", url, "--max-bytes", "100kB"]) == 1


@slow
def test_sessions_are_listed_only_if_their_tables_are_understood(mysql):
    execute(
        mysql,
        """CREATE TABLE agent_sessions (
               session_id VARCHAR(50) PRIMARY KEY, created_at TIMESTAMP, updated_at TIMESTAMP)""",
        """CREATE TABLE agent_messages (
               id INT PRIMARY KEY, session_id VARCHAR(50), message_data TEXT,
               created_at TIMESTAMP)""",
        "SET time_zone = '+02:00'",
        "INSERT INTO agent_sessions VALUES ('s', '2025-01-01 02:00', '2025-01-01 02:00')",
        "INSERT INTO agent_messages VALUES (1, 's', '{}', '2025-01-01 02:00')",
    )
    (session,) = find_sessions(mysql).sessions
    assert (session.id, session.last) == ("s", datetime(2025, 1, 1, tzinfo=UTC).timestamp())
    with MySqlServer(mysql).connect() as view, next(view.each_schema())[1] as sql:
        assert sql.rows("SELECT '?%', ?, ?", "it's \\", b"\xff") == [("?%", "it's \\", b"\xff")]

    refers = "FOREIGN KEY (s) REFERENCES agent_sessions (session_id)"
    execute(mysql, f"CREATE TABLE ratings (s VARCHAR(50), {refers})")
    assert "table ratings refers to" in find_sessions(mysql).warnings[0]


@slow
@pytest.mark.parametrize(
    "command", ["prune --idle 1s --no-archive", "slim --no-archive", "erase --session long"]
)
def test_commands_that_change_a_store_refuse(talks, command, capsys):
    name, *flags = command.split()
    assert run([name, talks[0], *flags, "--yes"]) == 2
    said = capsys.readouterr().err
    assert "nothing in mysql://agent@" in said
    assert PASSWORD not in said


@slow
def test_a_delta_channel_is_replayed(mysql, tmp_path):
    with PyMySQLSaver.from_conn_string(mysql) as saver:
        saver.setup()
        talk(chat(saver, snapshot_every=3), 5)
    with stock(tmp_path / "delta.db") as saver:
        talk(chat(saver, snapshot_every=3), 5)
    assert messages_of(mysql) == messages_of(tmp_path / "delta.db")


@slow
def test_run_counts_only_the_tables_that_changed(mysql, run_here):
    execute(
        mysql,
        "CREATE TABLE quiet AS SELECT 'as it was' AS body",
        "CREATE TABLE edited AS SELECT 'before' AS body",
    )
    before = take_baseline(mysql)
    assert scan_here(mysql, baseline=before).bytes.total == 0

    address = parse_address(mysql)
    login = f"host='127.0.0.1', port={address.port}, user='agent', password='{PASSWORD}'"
    program = f"""import pymysql
db = pymysql.connect({login}, database='{address.database}', autocommit=True)
db.query("UPDATE edited SET body = 'after!'")"""
    Path("agent.py").write_text(program)
    done = run_here("--watch", mysql, "--", sys.executable, "agent.py")
    assert done.code == 0
    assert PASSWORD not in done.said
    assert '"edited"' in done.said
    assert '"quiet"' not in done.said


@slow
def test_a_writer_is_not_blocked_and_not_seen(mysql, request):
    add_notes(mysql)
    request.addfinalizer(
        lambda: execute(mysql, "SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    )
    execute(mysql, "SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE")
    with MySqlServer(mysql).connect() as view:
        batches = view.read_rows(view.list_tables()[0], Limits(), None)
        first = next(batches)
        execute(
            mysql,
            "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1",
            "UPDATE notes SET body = 'new' WHERE id IN (1, 900)",
            "INSERT INTO notes VALUES (901, 'new')",
        )
        bodies = [row["body"] for batch in (first, *batches) for row in batch.values]
    assert bodies == [b"word " * 4000] * 900


@slow
def test_a_table_that_a_reader_would_lock_is_left_unread(mysql):
    execute(mysql, "CREATE TABLE old ENGINE=MyISAM AS SELECT 'text' AS body")
    found = scan_here(mysql)
    assert (found.complete, found.records) == (False, 0)
    assert found.bytes.total > 0
    assert "MyISAM, in which a reader may block writers" in found.warnings[0]


@slow
def test_a_locked_table_is_given_up_and_the_others_are_read(mysql, monkeypatch):
    monkeypatch.setattr(snapshot, "LOCK_WAIT_SECONDS", 1)
    execute(mysql, "CREATE TABLE a AS SELECT 'x' AS body", "CREATE TABLE b AS SELECT 'y' AS body")
    with connect(mysql) as holder:
        holder.query("LOCK TABLES a WRITE")
        found = scan_here(mysql)
    assert (found.complete, found.records) == (False, 1)
    assert "table a: another session keeps it locked" in found.warnings[0]


@slow
def test_a_server_that_falls_silent_is_given_up(mysql):
    execute(mysql, "CREATE TABLE a AS SELECT 'x' AS body")
    with connect(mysql) as holder:
        holder.query("LOCK TABLES a WRITE")
        with pytest.raises(FootprintError, match="silent for 1 s"):
            scan_here(f"{mysql}?read_timeout=1")


def test_a_server_that_never_greets_is_given_up(monkeypatch):
    monkeypatch.setattr(snapshot, "CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"mysql://agent@127.0.0.1:{mute.getsockname()[1]}/app"
        with pytest.raises(FootprintError, match="Gave up"), MySqlServer(url).connect():
            pass


@slow
def test_a_lost_connection_is_an_error_and_not_a_short_table(mysql):
    add_notes(mysql)
    others = "SELECT id FROM information_schema.processlist"
    others += " WHERE db = DATABASE() AND id <> connection_id()"
    with pytest.raises(FootprintError, match="Cannot read"), MySqlServer(mysql).connect() as view:
        batches = view.read_rows(view.list_tables()[0], Limits(), None)
        next(batches)
        execute(mysql, f"KILL {max(execute(mysql, others))[0]}")
        list(batches)


@slow
def test_stopping_early_does_not_fetch_the_rest(mysql, monkeypatch):
    add_notes(mysql)
    with MySqlServer(mysql).connect() as view:
        batches = view.read_rows(view.list_tables()[0], Limits(), None)
        next(batches)
        read_packet = Mock(side_effect=EOFError)
        monkeypatch.setattr("pymysql.connections.Connection._read_packet", read_packet)
        batches.close()
    read_packet.assert_not_called()


@slow
def test_odd_names_and_types(mysql):
    execute(
        mysql,
        """CREATE TABLE `50% "odd" ?``é` (
               id INT PRIMARY KEY, `a%s` TEXT CHARACTER SET latin1, price DECIMAL(5, 2),
               at DATETIME, flags BIT(8), twice INT AS (id * 2) VIRTUAL
           ) PARTITION BY HASH (id) PARTITIONS 2""",
        """INSERT INTO `50% "odd" ?``é` (id, `a%s`, price, at, flags)
           VALUES (1, 'café', 1.5, '2025-01-02 03:04:05', 255)""",
        "CREATE VIEW shown AS SELECT 1",
    )
    with MySqlServer(mysql).connect() as view:
        (estimate,) = (table.on_disk for table in view.list_tables())
        (table,) = view.measure_tables()
        (batch,) = view.read_in_order(Limits(), None)
    assert table.on_disk > estimate
    assert batch.values == [
        {
            "id": 1,
            "a%s": "café".encode(),
            "price": b"1.50",
            "at": b"2025-01-02 03:04:05",
            "flags": b"\xff",
        }
    ]


@slow
def test_a_reader_with_few_rights(mysql, caplog, monkeypatch):
    password = "p@ss/wörd"
    execute(
        mysql,
        "CREATE TABLE open AS SELECT 'x' AS body",
        "CREATE TABLE closed AS SELECT 'y' AS body",
        f"CREATE USER reader IDENTIFIED BY '{password}'",
        "GRANT SELECT ON open TO reader",
        "GRANT INSERT ON closed TO reader",
    )
    found = scan_here(mysql.replace(f"agent:{PASSWORD}", f"reader:{quote(password, safe='')}"))
    assert (found.complete, found.records) == (False, 1)
    assert "table closed: SELECT command denied" in found.warnings[0]
    assert "the server's estimates" in caplog.text
    assert "PROCESS" in caplog.text
    monkeypatch.setenv("MYSQL_PWD", password)
    assert scan_here(found.sources[0]).records == 1


@slow
def test_free_pages_are_found_only_where_rows_were_deleted(mysql, talks):
    add_notes(mysql)
    for url in mysql, talks[0]:
        assert "free-pages" not in [each.kind for each in scan_here(url).findings]
    execute(mysql, "DELETE FROM notes WHERE id > 3")
    assert "OPTIMIZE TABLE" in scan_here(mysql).findings[0].remedy


@slow
def test_a_survey_takes_its_share_and_finds_its_rows_again(talks):
    with MySqlServer(talks[0]).connect() as view:
        blobs = next(table for table in view.list_tables() if table.name == "checkpoint_blobs")
        whole = view.survey(blobs, "thread_id", 10_000, 0)
        rows = [row for batch in view.read_rows(blobs, Limits(), None) for row in batch.values]
        assert (whole.share, len(whole.rows)) == (1, len(rows))

        surveys = [view.survey(blobs, "thread_id", 40, seed) for seed in range(20)]
        assert surveys[0] == view.survey(blobs, "thread_id", 40, 0) != surveys[1]
        counts = [len(each.rows) / each.share for each in surveys]
        assert sum(counts) / 20 == pytest.approx(len(rows), rel=0.1)

        stubs = view.rows_of_session(blobs, "thread_id", "o'dd ? %s 日本", 1000)
        read = [row for batch in view.read_stubs(blobs, stubs, Limits()) for row in batch.values]
        assert read == [row for row in rows if row["thread_id"] != b"long"]
        assert sum(stub.size for stub in stubs) == sum(
            len(cell or b"") for row in read for cell in row.values()
        )
        assert view.rows_of_session(blobs, "type", "msgpack", 1000) is None


@slow
def test_a_sampled_scan_has_the_full_scans_total_and_first_finding(mysql):
    with PyMySQLSaver.from_conn_string(mysql) as saver:
        saver.setup()
        talk(chat(saver), 10)
    for table in "checkpoints", "checkpoint_blobs", "checkpoint_writes":
        _, *others = (f"`{row[0]}`" for row in execute(mysql, f"SHOW COLUMNS FROM {table}"))
        copies = f"SELECT n, {', '.join(others)} FROM {table}, {NUMBERS} WHERE n < 50"
        execute(mysql, f"INSERT INTO {table} {copies}")
    settings = ScanSettings(now=time.time(), by=("table",), top=10, level=1)
    sample = SampleSettings(0, budget=8 << 20)
    found = measure(open_stores([mysql]), settings, Workers(1, isolate=False), sample=sample)
    full = scan_here(mysql)
    assert 0 < found.sample.bytes < full.databases[0].logical
    assert found.bytes.total == full.bytes.total
    assert found.findings[0].kind == full.findings[0].kind


@slow
def test_only_a_small_table_is_sampled_without_a_primary_key(mysql):
    add_notes(mysql)
    execute(
        mysql,
        "CREATE TABLE large AS SELECT * FROM notes",
        "CREATE TABLE small AS SELECT id FROM notes",
    )
    with MySqlServer(mysql).connect() as view:
        large, _, small = view.measure_tables()
        (batch,) = view.read_stubs(small, view.survey(small, None, 10, 0).rows[4:6], Limits())
        assert batch.values == [{"id": 5}, {"id": 6}]
        with pytest.raises(UnreadableTableError, match="no primary key"):
            view.survey(large, None, 10, 0)


@slow
@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda url: url, 0),
        (lambda url: url.replace("mysql:", "mariadb+pymysql:") + "?charset=utf8mb4", 0),
        (lambda url: url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}", 0),
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}x"), 4),
        (lambda url: f"{url}x", 4),
        (lambda url: f"{url}?ssl_mode=REQUIRED", 0 if MYSQLD else 4),  # Only MySQL makes a key.
        (lambda url: f"{url}?ssl-mode=verify_identity", 4),
        (lambda url: f"{url}?ssl_ca=absent.pem", 4),
        (lambda url: f"mysql://agent:{PASSWORD}@127.0.0.1:{free_port()}/x", 4),
    ],
)
def test_the_password_is_never_shown(mysql, change, code, capsys):
    assert run(["scan", change(mysql), "--json"]) == code
    out, err = capsys.readouterr()
    assert PASSWORD not in out + err
    assert "://agent@127.0.0.1" in out + err


@pytest.mark.parametrize(
    "rest",
    [
        "agent:x@SECRET@127.0.0.1/app",
        "agent:SECRET/x@127.0.0.1/app",
        "agent:SECRET/app",
        "agent:SECRET@127.0.0.1",
        "agent@127.0.0.1/app?pwd=SECRET",
        "agent@127.0.0.1/app?password=x&SECRET",
        "agent@127.0.0.1/app?read_timeout=0",
        "agent@127.0.0.1/app?ssl_mode=SECRET",
        "agent@[SECRET/app",
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(rest):
    with pytest.raises(UsageError) as refusal:
        parse_address(f"mysql://{rest}")
    assert "SECRET" not in str(refusal.value)

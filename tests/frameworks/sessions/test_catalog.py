"""Listing sessions: the rules' every kind of part, on a made-up tool and on real SQL stores."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from support.postgres_server import load_dump

from agentfootprint.core.errors import UsageError
from agentfootprint.frameworks.langgraph.times import checkpoint_time
from agentfootprint.frameworks.profile import Profile
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.session_rules import Files, Lines, Rows, SessionRules, Via
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.frameworks.sessions.parts import RowsPart
from agentfootprint.frameworks.sessions.rows import condition
from agentfootprint.sources.sql import PostgresSql, Sql

LONG_AGO, LATER = 1_600_000_000, 1_700_000_000

ACME = SessionRules(
    ("talks", "outputs"),
    files=(
        Files(
            re.compile(r"/talks/(?:(?P<part_of>\w+)\+)?(?P<id>\w+)\.jsonl$"),
            needs="base",
            part_of="parent",
            metadata={"cwd": "cwd"},
            header_lines=2,
            mentions=re.compile(rb"outputs/(\w+)/"),
        ),
        Files(re.compile(r"/talks/old-\w+\.json$"), session="info.id"),
        Files(re.compile(r"/outputs/(\w+)/")),
    ),
    rows=(
        Rows("notes", "talk", "acme_*.db", via=Via("turn", "turns")),
        Rows("turns", "talk", "acme_*.db", time="at", metadata={"*": "data.tags"}),
    ),
    lines=(Lines("index.jsonl", "talk", time="at"), Lines("talks/log.json", "talk")),
)

_CHECKPOINT = "checkpoint_ns checkpoint_id"
THREADS = (
    Rows("writes", "thread_id", columns=_CHECKPOINT),
    Rows("checkpoint_writes", "thread_id"),
    Rows("checkpoint_blobs", "thread_id"),
    Rows(
        "checkpoints",
        "thread_id",
        columns=_CHECKPOINT,
        time=checkpoint_time,
        metadata={"*": "metadata"},
    ),
)
SQL_STORES = {
    "current/langgraph-three-threads": THREADS,
    "file-qa/openai-agents": (
        Rows("agent_messages", "session_id"),
        Rows("agent_sessions", "session_id", time="updated_at"),
    ),
    "current/agno-25": (
        Rows("agno_runs", "session_id"),
        Rows("agno_sessions", "session_id", time="updated_at"),
    ),
    "current/google-adk-25": (
        Rows("events", "app_name user_id session_id"),
        Rows("sessions", "app_name user_id id", time="update_time"),
    ),
}


@pytest.fixture
def find(monkeypatch):
    def by_rules(*stores, rules=ACME):
        monkeypatch.setitem(profiles(), "acme", Profile("acme", sessions=rules))
        return find_sessions(*stores, tool="acme")

    return by_rules


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    os.utime(path, (LONG_AGO, LONG_AGO))
    return path


def by_id(catalog):
    assert catalog.warnings == []
    return {session.id: session for session in catalog.sessions}


def make_database(path):
    """A connection that is left open, so that its rows are only in the log."""
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path)
    db.executescript(f"""
        PRAGMA journal_mode = WAL;
        CREATE TABLE turns (id INTEGER PRIMARY KEY, talk, at, data);
        CREATE TABLE notes (turn, "odd ""name"" ?");
        INSERT INTO turns VALUES (1, 'a', {LATER}000, '{{"tags": {{"tenant": "x", "n": 2}}}}'),
                                 (2, 'b', NULL, 'no JSON'), (3, NULL, NULL, NULL);
        INSERT INTO notes VALUES (1, 'éé'), (1, x'00'), (2, NULL), (9, 'of no turn');""")
    return db


def test_a_session_is_its_files_rows_and_lines(tmp_path, find):
    home, elsewhere = tmp_path / "home", tmp_path / "databases"
    own = [
        write(home / "talks/a.jsonl", {}, {"cwd": "/app"}, {"cwd": "past the header"}),
        write(home / "talks/old-1.json", {"info": {"id": "a"}, "messages": ["long" * 20_000]}),
        write(home / "outputs/a/1.txt", "output"),
    ]
    write(home / "talks/b.jsonl", {})
    write(home / "settings.json", {"talk": "a"})
    index = write(home / "index.jsonl", {"talk": "a"}, {"talk": "b"}, {"of": "no"}, {"talk": "a"})
    write(home / "talks/log.json", [{"talk": "a"}, {"talk": "b"}])
    write(elsewhere / "index.jsonl", {"talk": "another tool's"})
    with closing(make_database(elsewhere / "acme_1.db")) as db:
        sessions = by_id(find(home, elsewhere))
        rows = {p.rule.table: p for p in sessions["a"].parts if isinstance(p, RowsPart)}
        notes = rows["notes"]
        query = f"SELECT turn FROM notes WHERE {condition(notes.rule)}"
        assert Sql(db).rows(query, *notes.key) == [(1,), (1,)]
    assert list(sessions) == ["a", "b"]
    session = sessions["a"]
    assert (notes.count, notes.bytes, rows["turns"].count) == (2, len("1éé1\0".encode()), 1)
    sizes = {p.path: p.bytes for p in session.parts if not isinstance(p, RowsPart)}
    assert sizes == {
        **{path: path.stat().st_size for path in own},
        index: 2 * len('{"talk": "a"}\n'),
        home / "talks/log.json": len('{"talk": "a"}'),
    }
    assert (session.last, sessions["b"].last) == (LATER, LONG_AGO)
    assert session.metadata == {"cwd": "/app", "tenant": "x", "n": "2"}


def test_a_log_is_read_and_left_as_it_is(tmp_path, find):
    with closing(make_database(tmp_path / "live/acme_1.db")):
        store = shutil.copytree(tmp_path / "live", tmp_path / "killed")
    before = {path: path.read_bytes() for path in store.iterdir()}
    assert by_id(find(store)).keys() == {"a", "b"}
    assert {path: path.read_bytes() for path in store.iterdir()} == before


def test_subagents_go_with_their_parent_and_forks_need_theirs(tmp_path, find):
    talks = {
        "a": {},
        "a+reverted": {"base": "a"},
        "child": {"parent": "reverted"},
        "grandchild": {"parent": "child", "base": "b"},
        "b": {},
        "fork": {"base": ["child", "gone"]},
        "orphan": {"parent": "gone"},
        "x": {"parent": "y"},
        "y": {"parent": "x"},
    }
    for name, header in talks.items():
        write(tmp_path / f"talks/{name}.jsonl", header)
    catalog = find(tmp_path)
    assert {s.id: (s.includes, s.needs) for s in catalog.sessions} == {
        "a": ({"reverted", "child", "grandchild"}, {"b"}),
        "b": (set(), set()),
        "fork": (set(), {"a", "gone"}),
        "orphan": (set(), set()),
        "x": ({"y"}, set()),
    }
    assert sum(len(session.parts) for session in catalog.sessions) == len(talks)


@pytest.mark.parametrize("at", range(40, 70, 5))
def test_a_mention_is_found_across_blocks(tmp_path, find, monkeypatch, at):
    monkeypatch.setattr("agentfootprint.frameworks.sessions.files._BLOCK", 64)
    write(tmp_path / "talks/a.jsonl", {}, " " * at + "outputs/parent/1.txt outputs/a/2.txt")
    assert by_id(find(tmp_path))["a"].needs == {"parent"}


def test_what_cannot_be_read_is_named(tmp_path, find):
    torn = write(tmp_path / "talks/a.jsonl")
    torn.write_text('{"base": "')
    (tmp_path / "talks/old-1.json").write_text("[]")
    with closing(sqlite3.connect(tmp_path / "acme_2.db")) as db:
        db.execute("CREATE TABLE turns (id, renamed)")
    (tmp_path / "acme_3.db").write_bytes((tmp_path / "acme_2.db").read_bytes()[:4096])
    catalog = find(tmp_path)
    assert [(session.id, session.unreadable) for session in catalog.sessions] == [("a", torn)]
    names = ["acme_2.db: table turns lacks", "acme_3.db", "a.jsonl", "old-1.json"]
    assert all(name in warning for name, warning in zip(names, catalog.warnings, strict=True))


def test_a_header_that_only_describes_leaves_the_needs_known(tmp_path, find):
    rule = replace(ACME.files[0], needs=None, part_of=None)
    write(tmp_path / "talks/a.jsonl").write_text("torn\noutputs/b/1.txt")
    catalog = find(tmp_path, rules=SessionRules(files=(rule,)))
    assert [(session.needs, session.unreadable) for session in catalog.sessions] == [({"b"}, None)]
    assert len(catalog.warnings) == 1


def test_an_index_with_a_damaged_line_is_read_and_named(tmp_path, find):
    (tmp_path / "talks").mkdir()
    (tmp_path / "index.jsonl").write_text('{"talk": "a"}\n\n{"talk": "b\n{"talk": "c"}')
    catalog = find(tmp_path)
    assert {session.id for session in catalog.sessions} == {"a", "c"}
    assert "index.jsonl: it has 1 line with no JSON object" in catalog.warnings[0]


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        find_sessions(tmp_path / "missing")
    with pytest.raises(UsageError, match="session of 'nobody'"):
        find_sessions(tmp_path, tool="nobody")


def test_ids_that_an_application_chose_are_local_to_their_store(tmp_path, find):
    for folder in ("one", "two"):
        write(tmp_path / folder / "outputs/1/x.txt", "")
    assert len(find(tmp_path).sessions) == 1
    homes = [
        session.home for session in find(tmp_path, rules=replace(ACME, local_ids=True)).sessions
    ]
    assert homes == [(tmp_path / folder / "outputs").as_posix() for folder in ("one", "two")]


def assert_parts_are_all_the_rows(catalog, sql):
    counts = {}
    for part in (part for session in catalog.sessions for part in session.parts):
        query = f"SELECT count(*) FROM {part.rule.table} WHERE {condition(part.rule)}"
        assert sql.rows(query, *part.key) == [(part.count,)]
        counts[part.rule.table] = counts.get(part.rule.table, 0) + part.count
    assert len(counts) >= 2 and not catalog.warnings
    for table, count in counts.items():
        assert sql.rows(f"SELECT count(*) FROM {table}") == [(count,)]
    assert all(session.last > LATER for session in catalog.sessions)


@pytest.mark.parametrize("name", SQL_STORES)
def test_the_rules_can_describe_a_frameworks_database(stores, tmp_path, find, name):
    store = shutil.copytree(stores / name, tmp_path / "store")
    catalog = find(store, rules=SessionRules(rows=SQL_STORES[name], local_ids=True))
    (database,) = {session.home for session in catalog.sessions}
    with closing(sqlite3.connect(database)) as db:
        assert_parts_are_all_the_rows(catalog, Sql(db))


def test_threads_on_postgres(postgres, stores, find):
    load_dump(postgres, stores / "current/langgraph-postgres-dump-25/dump.sql")
    catalog = find(postgres, rules=SessionRules(rows=THREADS, local_ids=True))
    (session,) = catalog.sessions
    assert session.home.endswith("#public") and "step" in session.metadata
    with psycopg.connect(postgres) as db:
        assert_parts_are_all_the_rows(catalog, PostgresSql(db))
        (blobs,) = db.execute("SELECT sum(pg_column_size(blob)) FROM checkpoint_blobs").fetchone()
    assert blobs < session.bytes < 2 * blobs


def test_strands_sessions(stores):
    store = stores / "current/strands-25"
    (session,) = find_sessions(store).sessions
    assert (session.tool, session.id) == ("strands", "session-1")
    assert session.bytes == sum(path.stat().st_size for path in store.rglob("*.json"))


def test_a_cline_session_includes_its_subagent(tmp_path):
    """The folder and the columns follow Cline's published source. Cline did not write them."""
    talk = "1700000000000_ab1cd"
    write(tmp_path / f"sessions/{talk}/{talk}.messages.json", {"sessionId": talk})
    (tmp_path / "db").mkdir()
    with closing(sqlite3.connect(tmp_path / "db/sessions.db")) as db:
        db.executescript(f"""
            CREATE TABLE sessions (session_id, parent_session_id, cwd, status_lock, workspace_root,
                                   is_subagent, messages_path);
            INSERT INTO sessions (session_id, parent_session_id, cwd)
            VALUES ('{talk}', NULL, '/app'), ('helper', '{talk}', '/other');""")
    (session,) = find_sessions(tmp_path).sessions
    assert (session.tool, session.id, session.includes) == ("cline", talk, {"helper"})
    assert (len(session.parts), session.metadata) == (3, {"cwd": "/app"})

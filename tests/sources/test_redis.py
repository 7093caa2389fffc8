"""Redis and Valkey, on real servers."""

import json
import socket
import sys
from contextlib import closing

import pytest
from langgraph_checkpoint_plainredis import RedisSaver
from support.langgraph_graphs import chat, stock, talk, text, thread
from support.redis_layouts import as_official_saver, as_valkey_saver
from support.redis_server import PASSWORD, client_of, running_server
from support.scans import scan_here

from agentfootprint.cli.main import run
from agentfootprint.core.errors import FootprintError
from agentfootprint.frameworks.sessions.catalog import find_sessions
from agentfootprint.measure.conversations.rebuild import read_history
from agentfootprint.measure.engine.server_task import ServerTask
from agentfootprint.measure.scan import DEFAULT_BY
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.records import Limits
from agentfootprint.sources.servers.redis.server import RedisServer

pytestmark = pytest.mark.slow

EVICTING = ("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0")


@pytest.fixture(scope="module")
def server():
    with running_server() as url:
        yield url


@pytest.fixture
def client(server):
    with client_of(server) as opened:
        opened.flushall()
        yield opened


def converse(saver):
    talk(chat(saver), 12, "acme:ann", metadata={"tenant": "acme"})
    talk(chat(saver, snapshot_every=4), 7, "delta")


@pytest.fixture(scope="module")
def in_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "talk.db"
    with stock(path) as saver:
        converse(saver)
    return path


def conversations(store):
    history = read_history(store, isolate=False)
    assert (history.complete, history.warnings) == (True, [])
    return sorted((each.session, each.messages) for each in history.conversations)


def printed(capfd, *arguments):
    code = run([*arguments, "--json"])
    out, err = capfd.readouterr()
    assert PASSWORD not in out + err
    return code, json.loads(out or "null")


def batches(url, **limits):
    with RedisServer(url).connect() as view:
        yield from view.read_in_order(Limits(**limits), None)


@pytest.mark.parametrize("layout", [None, as_valkey_saver, as_official_saver])
def test_a_talk_reads_as_it_does_in_sqlite(server, client, in_sqlite, layout):
    if layout is None:
        converse(RedisSaver(client))
    else:
        with stock(in_sqlite) as saver:
            layout(saver, client)
    assert conversations(server) == conversations(in_sqlite)
    assert [len(messages) for _, messages in conversations(server)] == [24, 14]

    found, expected = scan_here(server), scan_here(in_sqlite)
    assert (found.complete, found.tools) == (True, ["langgraph"])
    assert found.findings[0].kind == expected.findings[0].kind == "history-resaved"
    assert not any(finding.command for finding in found.findings)

    memory = {key: client.memory_usage(key, samples=0) for key in client.scan_iter()}
    assert found.bytes.total == sum(memory.values()) == sum(row.bytes for row in found.breakdown)
    sessions = {session.id: session for session in find_sessions(server).sessions}
    assert sessions.keys() == {"acme:ann", "delta"}
    assert sessions["delta"].bytes == sum(size for key, size in memory.items() if b"delta" in key)
    assert sessions["acme:ann"].metadata["tenant"] == "acme"
    assert sessions["delta"].last


@pytest.mark.parametrize("layout", [None, as_valkey_saver, as_official_saver])
def test_content_duplication_is_that_of_sqlite(server, client, tmp_path, layout):
    """With one checkpoint a turn, every saver stores the same copies of each message.

    The messages are long, since each saver's own ids and pointers are content too.
    """
    with stock(tmp_path / "talk.db") as in_file:
        for saver in [in_file] if layout else [in_file, RedisSaver(client)]:
            for turn in range(8):
                question = {"messages": [("user", text(turn, 40_000))]}
                chat(saver).invoke(question, thread(), durability="exit")
        if layout:
            layout(in_file, client)
    expected = scan_here(tmp_path / "talk.db").duplication.content
    assert expected > 4
    assert scan_here(server).duplication.content == pytest.approx(expected, rel=0.02)


def test_find_check_and_prune(server, client, capfd):
    talk(chat(RedisSaver(client)), 2)
    keys = client.dbsize()
    code, found = printed(capfd, "find", server, "--text", text("t1", 400)[:40])
    assert (code, {match["session"] for match in found["matches"]}) == (0, {"t"})
    assert printed(capfd, "check", server, "--max-bytes", "1MB")[0] == 0
    assert printed(capfd, "check", server, "--max-bytes", "1kB")[0] == 1
    assert printed(capfd, "prune", server, "--session", "t", "--no-archive", "--yes")[0] == 2
    assert client.dbsize() == keys


def test_a_run_counts_the_patterns_that_it_changed(server, client, run_here):
    client.mset({"quiet:1": "q" * 50_000, "rewritten:1": "a " * 500})
    code = """import os, redis
redis.from_url(os.environ["STORE"]).mset({"new:1": "new " * 2000, "rewritten:1": "b " * 500})"""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORE", server)
        ran = run_here("--watch", server, "--", sys.executable, "-c", code)
    assert ran.code == 0 and PASSWORD not in ran.said
    (database,) = ran.result["footprint"]["databases"]
    added = {table["name"]: table["added"] for table in database["tables"]}
    assert added == {"new:*": client.memory_usage("new:1"), "rewritten:*": 0}


def test_every_member_of_every_type_is_read_once_and_in_small_steps(server, client):
    members = [b"member %04d \xff" % number + b"." * 70 for number in range(700)]
    with client.pipeline() as writes:
        writes.set(b"string:\xff\n", members[0]).rpush("list:1", *members).sadd("set:1", *members)
        writes.hset("hash:1", mapping=dict(enumerate(members)))
        writes.zadd("zset:1", dict.fromkeys(members, 1.5))
        for member in members:
            writes.xadd("stream:1", {"text": member})
        writes.execute()
    client.config_resetstat()
    values = {each.table: [row["value"] for row in each.values] for each in batches(server)}
    assert values.pop("string:*") == members[:1]
    assert values.pop("list:* (list)") == values.pop("stream:* (stream)") == members
    assert list(map(sorted, values.values())) == [members] * 3

    calls = {name[8:]: each["calls"] for name, each in client.info("commandstats").items()}
    paged = {"lrange", "xrange", "hscan", "sscan", "zscan"}
    assert all(calls[name] >= 5 for name in paged)
    commands = {name.partition("|")[0] for name in calls} - {"auth", "client", "config", "info"}
    assert commands == {"scan", "type", "memory", "pttl", "get", *paged}


def test_a_writer_goes_on_in_the_middle_of_a_reading(server, client):
    client.mset({"a:1": "first", "b:1": "deleted", "b:2": "retyped", "b:3": "old"})
    with closing(batches(server)) as reading:
        next(reading)
        client.delete("b:1", "b:2")
        client.rpush("b:2", "now a list")
        client.set("b:3", "new")
        batch, gap = reading
    assert batch.values == [{"key": b"b:3", "value": b"new"}]
    assert gap.reason == "unreadable" and "WRONGTYPE" in gap.detail


def test_keys_that_never_expire(server, client):
    for number in range(20):
        client.set(f"cache:{number}", text(number), ex=3600)
    client.set("settings", "small")
    assert "keys-never-expire" not in [each.kind for each in scan_here(server).findings]
    client.mset({f"chat:{number}": text(-number) for number in range(20)})
    found = scan_here(server, quick=True)
    (finding,) = [each for each in found.findings if each.kind == "keys-never-expire"]
    lasting = sum(map(client.memory_usage, ["settings", *client.scan_iter("chat:*")]))
    assert (finding.place, found.databases[0].without_expiry) == ("chat:*", lasting)


def test_each_list_of_messages_is_a_conversation(server, client):
    for number in range(2):
        turns = [("user", f"question {number}"), ("assistant", f"answer {number}")]
        messages = [json.dumps({"role": role, "content": said}) for role, said in turns]
        client.rpush(f"agents:session:{number}:messages", *messages)
        client.lpush(f"message_store:{number}", *messages)
    found = conversations(server)
    assert len(found) == 4
    assert all([each.role for each in messages] == ["user", "assistant"] for _, messages in found)


def test_a_savers_key_with_another_value_is_kept_and_reported(server, client):
    client.set("lg:cp:t::1f0a6a2c-7b1e-6c3a-8001-5d2f6f0e9a11", "cut sho")
    assert next(batches(server)).values[0]["other"] == b"cut sho"
    assert "another form" in read_history(server, isolate=False).warnings[0]


def test_a_value_past_the_limit_is_not_fetched(server, client):
    client.set("large", "x" * 5000)
    client.config_resetstat()
    assert next(batches(server, record_bytes=1000)).reason == "limit"
    assert "cmdstat_get" not in client.info("commandstats")


def test_a_survey_reads_no_value_and_cannot_miss_a_giant(server, client):
    client.mset({f"page:{number}": "x" * 100 for number in range(400)} | {"page:7": "x" * 10**6})
    client.config_resetstat()
    with RedisServer(server).connect() as view:
        (table,) = view.list_tables()
        survey = view.survey(table, None, 50, seed=1)
        assert "cmdstat_get" not in client.info("commandstats")
        assert survey == view.survey(table, None, 50, seed=1) != view.survey(table, None, 50, 2)
        assert (len(survey.rows), survey.share) == (50, 50 / 399)
        (batch,) = view.read_stubs(table, survey.largest, Limits())
        assert [row["key"] for row in batch.values] == [b"page:7"]


def test_a_sample_reads_within_threads_and_keeps_sizes_exact(server, client):
    talk(chat(RedisSaver(client)), 3, "T0")
    with client.pipeline() as copies:
        for key in client.scan_iter("*:T0:*"):
            for number in range(1, 80):
                copies.copy(key, key.replace(b":T0:", b":T%d:" % number))
        copies.execute()
    whole = scan_here(server, quick=True).databases[0]
    settings = ScanSettings(now=0, by=DEFAULT_BY, top=10, level=1)
    task = ServerTask.plan(RedisServer(server), None)
    frame, drawn = task.sampled(settings, whole.on_disk // 3, 0)
    assert frame.databases[0].on_disk == whole.on_disk
    by_chance = [draw for draw, _ in drawn if draw.picks]
    assert 1 < len(by_chance) < 40
    for draw in by_chance:
        assert len({row.session for rows in draw.rows.values() for row in rows}) == 1
    records = sum(draw.weight * tally.records.total() for draw, tally in drawn)
    assert records == pytest.approx(scan_here(server).records, rel=0.05)


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_reading_is_no_use_of_a_key_or_else_says_so(program, caplog):
    with running_server(program, *EVICTING) as url, client_of(url) as client:
        client.set("key", "value")
        before = client.object("freq", "key")
        scan_here(url, quick=True)
        assert (client.object("freq", "key"), caplog.text) == (before, "")
        assert scan_here(url).records == 1
        was_touched = client.object("freq", "key") > before
    assert caplog.text.count("NO-TOUCH") == was_touched
    assert not (was_touched and program == "valkey-server")


def test_a_user_who_may_read_only_some_keys(server, client):
    client.mset({"own:1": "mine", "hidden:1": "theirs"})
    rights = ["reset", "on", f">{PASSWORD}", "~own:*", "+@read", "+@connection", "+info"]
    client.execute_command("ACL", "SETUSER", "reader", *rights)
    url = server.replace("//:", "//reader:")
    found = scan_here(url)
    assert (found.complete, found.records) == (False, 1)
    assert "may not read" in found.warnings[0]
    client.execute_command("ACL", "SETUSER", "reader", "-memory")
    with pytest.raises(FootprintError, match="refused MEMORY USAGE"):
        scan_here(url)


def test_passwords_sockets_and_the_wrong_database(server, client, monkeypatch, caplog):
    client.set("key", "value")
    with pytest.raises(FootprintError, match="login was refused") as refusal:
        scan_here(server.replace(PASSWORD, "wrong-horse"))
    assert "horse" not in str(refusal.value)
    monkeypatch.setenv("REDISCLI_AUTH", PASSWORD)
    path = client.config_get("unixsocket")["unixsocket"]
    assert scan_here(f"redis+unix://{path}").records == 1
    assert scan_here(f"{server}/3").bytes.total == 0
    assert "databases with keys: 0" in caplog.text


def test_a_server_that_does_not_answer_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}?socket_timeout=0.2"
        with pytest.raises(FootprintError, match="did not answer in time"):
            scan_here(url)


def test_a_node_of_a_cluster_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        options = ("--cluster-enabled", "yes", "--cluster-port", str(spare.getsockname()[1]))
    with (
        running_server("redis-server", *options) as url,
        pytest.raises(FootprintError, match="one node of a cluster"),
    ):
        scan_here(url)

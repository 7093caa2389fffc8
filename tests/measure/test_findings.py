import base64
import json
import random
import shutil
import sqlite3
import string
import subprocess
from contextlib import closing

import msgspec
import pytest
from support.files import write_jsonl
from support.known_stores import make_document
from support.scans import scan_here
from support.shapes import noise, write_rows
from support.vector_stores import write_chroma, write_lance

from agentfootprint.cli.main import run
from agentfootprint.measure.findings.kinds.table import KINDS

DAY = 86_400


def talk(n, size=1500):
    return make_document(size, str(n))


def kinds(found):
    return [finding.kind for finding in found.findings]


def history_resaved(store):
    messages = [{"role": "user", "content": talk(n)} for n in range(30)]
    write_jsonl(store / "s", [{"messages": messages[:n]} for n in range(30)])


def repeated_media(store):
    image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(30_000)).decode()
    write_jsonl(store / "s", [{"note": talk(n), "x": image * (n % 4 == 0)} for n in range(20)])


def no_retention(store):
    days = range(100)
    write_jsonl(store / "s", [{"timestamp": 1.7e9 + n * DAY, "text": talk(n)} for n in days])


def forked_copies(store):
    for fork in "abc":
        write_jsonl(store / fork, [{"at": f"{fork}{n}", "text": talk(n)} for n in range(20)])


def streaming_updates(store):
    with closing(sqlite3.connect(store / "s")) as db, db:
        db.execute("CREATE TABLE event (id, aggregate_id, seq, type, data)")
        for n in range(60):
            part = {"id": f"prt_{n // 20}", "type": "text", "text": talk(n)}
            data = json.dumps({"sessionID": "ses_1", "part": part}, separators=(",", ":"))
            row = (f"evt_{n}", "ses_1", n, "message.part.updated.1", data)
            db.execute("INSERT INTO event VALUES (?, ?, ?, ?, ?)", row)


def orphans(store):
    write_chroma(store, live=1, deleted=2)


def old_versions(store):
    write_lance(store, "a", "b", "c")


def free_pages(store):
    with closing(sqlite3.connect(store / "s")) as db, db:
        db.execute("CREATE TABLE t (body)")
        db.executemany("INSERT INTO t VALUES (?)", [(talk(n),) for n in range(100)])
        db.execute("DELETE FROM t WHERE rowid > 5")


def large_wal(store):
    with closing(sqlite3.connect(store.parent / "live", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (x); INSERT INTO t VALUES (0)")
        db.executemany("UPDATE t SET x = ?", [(n,) for n in range(100)])
        for suffix in ("", "-wal"):
            (store / f"s{suffix}").write_bytes((store.parent / f"live{suffix}").read_bytes())


def git_snapshots(store):
    git = ["git", f"--git-dir={store}/snapshot"]
    subprocess.run([*git, "init", "-q", "--bare", "--template="], check=True)
    write = [*git, "hash-object", "-w", "--stdin"]
    subprocess.run(write, input=talk(0, 9000).encode(), check=True, capture_output=True)


def runaway_log(store):
    (store / "s").write_text("".join(f"2026-01-01 10:00:00 DEBUG {talk(n)}" for n in range(9)))


def constant_payload(store):
    write_jsonl(store / "s", [{"bundle": talk("same", 9000), "text": talk(n)} for n in range(20)])


def same_value_twice(store):
    write_jsonl(store / "s", [{"shown": talk(n), "raw": {"result": talk(n)}} for n in range(20)])


def near_size_limit(store):
    """The test lowers the limit to 100 kB."""
    write_rows(store / "s", "CREATE TABLE t (body)", [(noise(n, 60_000),) for n in range(3)])


def doubling_list(store):
    calls, records = [], []
    for n in range(8):
        calls = [*calls, *calls, {"input": noise(n, 300)}]
        records.append({"calls": calls})
    write_jsonl(store / "s", records)


def text_resaved(store):
    reply = noise(0, 3000)
    write_jsonl(store / "s", [{"reply": reply[:end]} for end in range(30, 3000, 30)])


def sliding_window(store):
    entries = [{"said": noise(n, 300)} for n in range(80)]
    write_jsonl(store / "s", [{"recent": entries[n : n + 10]} for n in range(0, 70, 2)])


def superseded_versions(store):
    text = noise(0, 50_000)
    versions = [f"{text[:at]} edit {text[at:]}" for at in range(1000, 41_000, 1000)]
    write_jsonl(store / "s", [{"draft": version} for version in versions])


def row_per_token(store):
    reply = noise(0, 10_000)
    rows = [(f"event-{at:030}", reply[at : at + 5]) for at in range(0, len(reply), 5)]
    write_rows(store / "s", "CREATE TABLE t (id UNIQUE, piece)", rows)


def search_indexes(store):
    schema = """CREATE TABLE t (body);
        CREATE VIRTUAL TABLE lookup USING fts5(body, tokenize=trigram);
        CREATE TRIGGER fill AFTER INSERT ON t BEGIN INSERT INTO lookup VALUES (new.body); END"""
    write_rows(store / "s", schema, [(noise(n, 1000),) for n in range(400)])


def large_indexes(store):
    schema = "CREATE TABLE t (a, b); CREATE INDEX x ON t (a, b); CREATE INDEX y ON t (b, a)"
    write_rows(store / "s", schema, [(noise(n, 300), n) for n in range(2000)])


def inline_media(store):
    images = [b"\x89PNG\r\n\x1a\n" + random.Random(n).randbytes(30_000) for n in range(5)]
    write_jsonl(store / "s", [{"x": base64.b64encode(image).decode()} for image in images])


def numbers_as_text(store):
    numbers = random.Random(0)
    write_jsonl(store / "s", [{"v": [numbers.random() for _ in range(256)]} for _ in range(20)])


def bytes_as_text(store):
    write_jsonl(store / "s", [{"x": noise(n, 2000).encode().hex()} for n in range(20)])


def giant_record(store):
    write_jsonl(store / "s", [{"out": noise(n, 2_000_000 if n == 7 else 900)} for n in range(20)])


def largest_part(store):
    write_jsonl(store / "s", [{"n": n, "out": noise(n, 60_000)} for n in range(20)])


def small_files(store):
    for n in range(200):
        write_jsonl(store / f"{n}.json", [{"event": n}])


KEY = "sk-proj-" + "".join(random.Random(0).choices(string.ascii_letters, k=64))


def credentials(store):
    hidden = base64.b64encode(json.dumps({"api_key": KEY}).encode()).decode()
    write_jsonl(store / "s", [{"config": hidden, "text": talk(n)} for n in range(2)])


def opaque(store):
    (store / "s").write_bytes(random.Random(0).randbytes(50_000))


# Only a Redis server can give the kind that is left out. `test_redis.py` has it.
@pytest.mark.parametrize("kind", [kind.name for kind in KINDS if kind.name != "keys-never-expire"])
def test_each_cause_alone_gives_its_finding_alone(kind, tmp_path, monkeypatch):
    if kind == "near-size-limit":
        monkeypatch.setattr(
            "agentfootprint.measure.findings.kinds.exposure._SQLITE_ROW_LIMIT", 100_000
        )
    store = tmp_path / "store"
    store.mkdir()
    globals()[kind.replace("-", "_")](store)
    found = scan_here(store)
    assert kinds(found) == [kind]
    (finding,) = found.findings
    assert finding.evidence and finding.remedy and finding.cost and finding.place
    assert (finding.recoverable or 0) <= finding.bytes <= found.bytes.allocated


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("current/langgraph-50", "history-resaved"),
        ("current/agno-full-history-25", "history-resaved"),
        ("long-horizon/llamaindex-50", "history-resaved"),
        ("current/agent-framework-25", "same-value-twice"),
        ("current/langgraph-encrypted-25", "opaque"),
        ("file-qa/agno", "free-pages"),
    ],
)
def test_real_stores_lead_with_their_cause(stores, name, first):
    assert kinds(scan_here(stores / name))[0] == first


@pytest.mark.parametrize(
    "name",
    [
        "file-qa/openai-agents",
        "long-horizon/openai-agents-200",
        "current/langgraph-delta-49",
        "current/pydantic-ai-25",
        "current/google-adk-25",
        "current/strands-25",
    ],
)
def test_healthy_stores_get_no_finding(stores, name):
    found = scan_here(stores / name)
    assert (kinds(found), found.healthy) == ([], True)


def test_a_key_is_placed_and_counted_but_never_shown(tmp_path, capsys):
    credentials(tmp_path)
    (tmp_path / "auth.json").write_text(json.dumps({"key": KEY}))
    assert run(["scan", str(tmp_path), "--json", "--show-content"]) == 0
    out = capsys.readouterr().out
    assert "2 × OpenAI API key in s, config.api_key" in out
    assert "auth.json," not in out
    assert KEY[8:24] not in out


def test_repeats_show_content_only_when_asked(tmp_path):
    constant_payload(tmp_path)
    size = len(talk("same", 9000).encode())
    found = scan_here(tmp_path)
    (repeat,) = found.repeats
    assert (repeat.copies, repeat.size, repeat.wasted) == (20, size, 19 * size)
    assert [(place.file, place.path, place.count) for place in repeat.places] == [
        ("s", "bundle", 20)
    ]
    assert talk("same")[:4].encode() not in msgspec.json.encode(found)
    assert scan_here(tmp_path, show_content=True).repeats[0].content[:50] == talk("same")[:50]


@pytest.mark.parametrize(
    ("name", "alpha"),
    [("current/langgraph-50", 2), ("long-horizon/llamaindex-50", 2), ("current/google-adk-25", 1)],
)
def test_growth_from_a_stores_own_history(stores, name, alpha):
    assert scan_here(stores / name).growth.alpha == pytest.approx(alpha, abs=0.15)


def test_the_forecast_agrees_with_a_longer_run(stores):
    forecast = scan_here(stores / "current/langgraph-killed-25").growth.forecast["2x"]
    assert forecast == pytest.approx(
        scan_here(stores / "current/langgraph-50").growth.bytes, rel=0.1
    )


def test_blocks_of_a_file_are_not_a_conversation(stores, tmp_path, monkeypatch):
    monkeypatch.setattr("agentfootprint.sources.decode.streams.BATCH_BYTES", 1 << 16)
    monkeypatch.setattr("agentfootprint.sources.decode.lines.BATCH_BYTES", 1 << 16)
    monkeypatch.setattr("agentfootprint.sources.files.blocks.BLOCK", 1 << 16)
    (tmp_path / "s").write_bytes(b"\x01" + random.Random(0).randbytes(2_000_000))
    for store in tmp_path, stores / "current/langgraph-postgres-dump-25":
        found = scan_here(store)
        assert found.records > 16
        assert (found.growth, "growth" in found.unavailable) == (None, True)


def test_a_linear_side_table_does_not_stand_for_a_short_conversation(stores, tmp_path):
    copy = shutil.copy(stores / "current/langgraph-50/checkpoints.sqlite", tmp_path / "s")
    with closing(sqlite3.connect(copy)) as db, db:
        db.execute("DELETE FROM checkpoints WHERE rowid % 20")
    assert scan_here(copy).growth is None


@pytest.mark.parametrize(("resaves", "alpha"), [(False, None), (True, pytest.approx(2, abs=0.2))])
def test_rows_of_no_session_are_a_conversation_only_if_they_resave_one(resaves, alpha, tmp_path):
    messages = [{"text": talk(n)} for n in range(40)]
    with closing(sqlite3.connect(tmp_path / "s")) as db, db:
        db.execute("CREATE TABLE t (body)")
        rows = [(json.dumps(messages[0 if resaves else n : n + 1]),) for n in range(40)]
        db.executemany("INSERT INTO t VALUES (?)", rows)
    growth = scan_here(tmp_path).growth
    assert (growth and growth.alpha) == alpha


@pytest.mark.parametrize("at", [0, 10, 20])
def test_one_undated_record_does_not_make_the_rest_stale(at, tmp_path):
    records = [{"timestamp": 1.7e9 + n, "text": talk(n)} for n in range(20)]
    records.insert(at, {"summary": "A title"})
    found = scan_here(write_jsonl(tmp_path / "s", records), by=["age"])
    assert kinds(found) == []
    assert [share.name for share in found.breakdown] == ["over a year"]

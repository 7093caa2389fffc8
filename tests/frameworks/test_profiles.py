"""Layouts for which there is no real store to hand, hostile values, and the safety of advice."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scans import scan_here

from agentfootprint.frameworks.recognise import profiles, recognise
from agentfootprint.measure.engine import labels
from agentfootprint.measure.findings.kinds.table import KINDS
from agentfootprint.sources.records import Batch

COMPOSER = "0c5f6a52-91b7-4a0e-8f11-2b1f4c7d9e03"
NOON = 1_767_268_800  # 1 January 2026.


def read(records, table=""):
    """The tool, and a function that gives one of the records' labels."""
    tool, layout = recognise(Batch("row" if table else "json", records, [], [], table))

    def label(field):
        if field == "time":
            return labels.record_times(layout.time, records, 0)
        return labels.record_labels(getattr(layout, field), records, "")

    return tool, label


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def test_opencode_events_name_what_they_supersede():
    long = "x" * 100_000
    events = [
        ("message.part.updated.1", {"sessionID": "ses_1", "part": {"id": "prt_1", "text": long}}),
        ("message.part.updated.1", {"part": {"state": {"id": "no", "out": long}, "id": "prt_1"}}),
        ("message.updated.1", {"info": {"id": "msg_1", "time": {"created": NOON * 1000}}}),
        ("session.created.1", {"info": {"id": "ses_1"}}),
        ("message.removed.1", {"messageID": "msg_1"}),
    ]
    key = {"id": b"evt", "aggregate_id": b"ses_1", "seq": 0}
    rows = [{**key, "type": kind.encode(), "data": compact(data)} for kind, data in events]
    tool, label = read(rows, "event")
    assert tool == "opencode"
    assert label("replaces") == ["prt_1", "prt_1", "msg_1", "", ""]
    assert set(label("session")) == {"ses_1"}
    assert label("time")[2] == NOON
    assert read(rows, "orders")[0] == ""


def test_cursor_is_split_by_key_prefix_and_composer(tmp_path):
    keys = [f"bubbleId:{COMPOSER}:b1", f"checkpointId:{COMPOSER}:c1", "agentKv:blob:ab12"]
    keys += [f"composerData:{COMPOSER}", "composer.content.ab12"]
    with closing(sqlite3.connect(tmp_path / "state")) as db, db:
        db.execute("CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)")
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [(k, k * 500) for k in keys])

    def names(by):
        return {row.name for row in scan_here(tmp_path, by=[by]).breakdown if row.name[0] != "("}

    assert scan_here(tmp_path).tools == ["cursor"]
    assert names("type") == {
        "bubbleId",
        "checkpointId",
        "agentKv",
        "composerData",
        "composer.content",
    }
    assert names("session") == {COMPOSER}


def test_gemini_lines():
    message = {"id": "g1", "timestamp": "2026-01-01T12:00:00Z", "type": "gemini"}
    header = {"sessionId": "s", "projectHash": "p", "lastUpdated": message["timestamp"]}
    tool, label = read([header, message, {"$set": {"lastUpdated": message["timestamp"]}}, message])
    assert tool == "gemini-cli"
    assert label("type") == ["session", "gemini", "$set", "gemini"]
    assert label("replaces") == ["", "g1", "", "g1"]
    assert label("time") == [NOON] * 4


@pytest.mark.parametrize(
    ("tool", "table", "columns", "dated"),
    [
        ("codex", "logs", "id ts_nanos level target feedback_log_body thread_id", {"ts": NOON}),
        ("crewai", "checkpoints", "id parent_id branch data", {"created_at": b"20260101T120000"}),
        ("crewai", "memories", "task_description metadata score", {"datetime": b"%d.0" % NOON}),
        ("langgraph", "public.store", "prefix key value created_at", {"updated_at": NOON}),
        ("opencode", "part", "id message_id session_id time_updated data", {"time_created": NOON}),
        ("opencode", "message", "id session_id time_updated data", {"time_created": NOON * 1000}),
    ],
)
def test_tables(tool, table, columns, dated):
    found, label = read([{**dict.fromkeys(columns.split()), **dated}], table)
    assert (found, label("time")) == (tool, [NOON])


def test_cline_messages():
    assert read([[{"ts": NOON * 1000, "type": "say", "say": "text", "text": "hi"}]])[0] == "cline"


KEYS = st.sampled_from(["id", "type", "part", "info", "role", "lastUpdated", "created", "x"])
NEAR_MISSES = [b"message.updated.1", b'{"part":{"id":', b'{"info":[]}', b"bubbleId:", "\ud800"]
NEAR_MISSES += [b'{"x":' + b"[" * 5000, b'{"part":{"id":"\xff"}}', "session_meta", b"nan"]
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | st.sampled_from(NEAR_MISSES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=3,
)


@pytest.mark.parametrize("name", [name for name, found in profiles().items() if found.layouts])
@settings(max_examples=40)
@given(values=st.lists(JUNK, min_size=1, max_size=4))
def test_no_value_makes_a_layout_raise(name, values):
    profile = profiles()[name]
    for layout in profile.layouts:
        keys = [*layout.fields.split(), "blob", "$set", "type"]
        records = [{}, *(dict.fromkeys(keys, value) for value in values)]
        records += [{**record, "type": b"message.updated.1"} for record in records]
        records.append({key: values[index % len(values)] for index, key in enumerate(keys)})
        for field in (layout.session, layout.type, layout.replaces, profile.mark):
            assert all(isinstance(label, str) for label in labels.record_labels(field, records, ""))
        assert all(time > 0 for time in labels.record_times(layout.time, records, 1))
        if layout.check:
            assert all(isinstance(layout.check(record), bool) for record in records)


@pytest.mark.parametrize(
    ("name", "marks"), [("delta-49", {"delta", None}), ("killed-5", {"stepwise", None})]
)
def test_only_delta_channel_stores_are_marked(stores, tmp_path, name, marks):
    copy = shutil.copytree(stores / f"current/langgraph-{name}", tmp_path / "copy")
    with closing(sqlite3.connect(copy / "checkpoints.sqlite")) as db:
        db.row_factory = sqlite3.Row
        rows = [
            dict(row)
            for table in ("checkpoints", "writes")
            for row in db.execute(f"SELECT * FROM {table}")
        ]
    assert set(map(profiles()["langgraph"].mark, rows)) == marks


def test_a_postgres_snapshot_blob_is_marked():
    mark = profiles()["langgraph"].mark
    assert mark({"blob": b"\xc8\x01\x00\x07" + bytes(256)}) == "delta"
    assert mark({"blob": b"\xc8\x01\x07\x05" + bytes(263)}) is None


def test_advice_is_short_and_never_loses_data():
    for profile in profiles().values():
        for key, remedy in profile.remedies.items():
            assert key.partition(":")[0] in {kind.name for kind in KINDS}
            assert remedy.action or remedy.prevention
            assert max(len(remedy.action), len(remedy.prevention)) <= 200
            assert 0 < len(remedy.cost) <= 140
            advice = f"{remedy.action} {remedy.prevention}".lower().replace("never delete", "")
            if re.search("delet|prune|clear_|ttl", f"{advice} {remedy.cost.lower()}"):
                assert "keep a copy" in advice, (profile.name, key)
                assert not key.endswith(":delta")
            for command in (remedy.command, remedy.alternative and remedy.alternative.command):
                if "prune" in (command or ""):
                    assert "--archive" in command and "--yes" not in command
    assert "history-resaved:delta" in profiles()["langgraph"].remedies


def test_every_profile_is_documented():
    manual = (Path(__file__).parents[2] / "docs/reference/profiles.md").read_text(encoding="utf-8")
    assert [name for name in profiles() if f"| `{name}` |" not in manual] == []

"""What only a file's path can tell: that it is a tool's output, or its cache."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from support.scans import scan_here

from agentfootprint.frameworks import caches, recognise
from agentfootprint.frameworks.profile import Layout, Profile

ACME = Profile(
    "acme",
    layouts=(
        Layout("", "artifacts", path=re.compile(r"/\.acme/outputs/")),
        Layout("", "state", path=re.compile(r"/\.acme/index\.db$")),
        Layout("id text", "conversation", path=re.compile(r"/\.acme/")),
    ),
    caches=(".acme-*.so", ".acme/bin"),
)


@pytest.fixture(autouse=True)
def with_acme(monkeypatch):
    monkeypatch.setitem(recognise.profiles(), "acme", ACME)
    remembered = (recognise._layouts, recognise._path_layouts, recognise._fitting, caches._caches)
    for function in remembered:
        function.cache_clear()
    yield
    for function in remembered:
        function.cache_clear()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("name", "tools", "channel"),
    [
        (".acme/outputs/1.txt", ["acme"], "artifacts"),
        (".acme/talk.json", ["acme"], "conversation"),
        ("elsewhere/talk.json", [], "other"),
    ],
)
def test_a_layout_can_go_by_a_path_above_the_store(tmp_path, name, tools, channel):
    found = scan_here(write(tmp_path / name, json.dumps({"id": 1, "text": "hi"})), by=["channel"])
    assert (found.tools, [row.name for row in found.breakdown]) == (tools, [channel])


def test_in_a_database_a_path_labels_only_the_unknown_tables(tmp_path):
    (tmp_path / ".acme").mkdir()
    with closing(sqlite3.connect(tmp_path / ".acme/index.db")) as db:
        db.executescript("""CREATE TABLE talk AS SELECT 1 AS id, 'hi' AS text;
                            CREATE TABLE other AS SELECT 1 AS x""")
    channels = {row.name for row in scan_here(tmp_path, by=["channel"]).breakdown}
    assert channels >= {"conversation", "state"}


def test_a_tools_caches_are_excluded_unless_they_are_the_store(tmp_path):
    for name in ("tmp/.acme-0f.so", "home/.acme/bin/deep/rg", "home/.npm/_cacache/x"):
        write(tmp_path / name, "x" * 100)
    for name in ("tmp/my.acme-0f.so", "home/.acme/binder"):
        write(tmp_path / name, "x")
    size = scan_here(tmp_path).bytes
    assert (size.total, size.excluded) == (2, 300)
    assert scan_here(tmp_path / "home/.acme/bin").bytes.total == 100

"""Remedies: they suit the store, and their commands free what was promised."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.files import write_jsonl
from support.langgraph_graphs import chat, query, stock, talk
from support.langgraph_shapes import SHAPES, prose, write_shape
from support.roomy_databases import with_free_pages
from support.scans import scan_here

from agentfootprint.cli.main import run
from agentfootprint.core.zstd import zstd
from agentfootprint.frameworks.commands import MIGRATE, SLIM, TRIM
from agentfootprint.frameworks.profile import Remedy
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.measure.findings.kinds.table import KINDS
from agentfootprint.measure.findings.remedies.commands import COMMANDS
from agentfootprint.measure.findings.remedies.general import GENERAL

PROGRAMS = str(Path(sys.executable).parent)
JAVASCRIPT = Path(__file__).parents[1] / "checkpointer/migration/javascript/checkpoints.sqlite.zst"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """An empty folder, which is the current one."""
    (folder := tmp_path / "store").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", PROGRAMS + os.pathsep + os.environ["PATH"])
    return folder


def within(folder, name="s"):
    Path(folder).mkdir(exist_ok=True)
    return Path(folder, name)


def with_history(path):
    with stock(path) as saver:
        talk(chat(saver), 25)


def from_javascript(path):
    Path(path).write_bytes(zstd.decompress(JAVASCRIPT.read_bytes()))


MAKERS = {MIGRATE: with_history}


def size_on_disk():
    return sum(file.stat().st_size for file in Path().rglob("*") if file.is_file())


def freed_by(command):
    """Run a command in a real shell and, as the remedy says, delete the files that it converted."""
    before = size_on_disk()
    subprocess.run(command, shell=True, check=True, capture_output=True)
    words = shlex.split(command)
    for old in (words[at + 1] for at, word in enumerate(words) if word == "migrate"):
        for suffix in ("", "-wal", "-shm"):
            Path(old + suffix).unlink(missing_ok=True)
    return before - size_on_disk()


def assert_promise_is_kept(finding):
    assert finding.frees == pytest.approx(freed_by(finding.command), rel=0.1)


def with_commands():
    return [finding for finding in scan_here(".").findings if finding.command]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_covers_two_files_of_one_name_and_frees_what_it_promised(command):
    for folder in ("-it's $here", "~"):
        MAKERS[command](within(folder))
    (finding,) = with_commands()
    assert finding.command.count(command.split()[0]) == 2
    assert_promise_is_kept(finding)
    assert with_commands() == []


def test_every_command_of_a_remedy_is_tested():
    tables = [GENERAL, *(profile.remedies for profile in profiles().values())]
    commands = {None, *MAKERS, SLIM, TRIM}  # tests/cli/test_printed_commands.py pastes these.
    assert {remedy.command for table in tables for remedy in table.values()} == commands


def test_every_kind_has_a_general_remedy():
    for kind in KINDS:
        assert GENERAL[kind.name].cost
        assert GENERAL[kind.name].action or GENERAL[kind.name].prevention


@pytest.mark.slow
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "readings"])
def test_migrate_frees_what_was_promised_for_each_shape_of_state(shape):
    write_shape("s", shape)
    (finding,) = with_commands()
    assert_promise_is_kept(finding)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["file-qa/langgraph", "current/langgraph-killed-25", "current/langgraph-three-threads"]
)
def test_the_printed_command_gives_what_was_promised(stores, name, monkeypatch, capsys):
    shutil.copytree(stores / name, "-it's a folder with a name as long as a whole line")
    monkeypatch.setenv("COLUMNS", "60")
    finding = with_commands()[0]
    assert run(["scan", "."]) == 0
    assert finding.command in capsys.readouterr().out
    assert_promise_is_kept(finding)


def test_nothing_is_promised_where_the_estimate_is_rough():
    write_shape("s", "messages", turns=10)
    (finding,) = with_commands()
    assert finding.frees is None


def test_python_and_javascript_side_by_side_each_get_their_own_advice():
    with_history(within("python"))
    query("python/s", "DELETE FROM checkpoints WHERE rowid > 60")
    from_javascript(within("javascript"))
    sizes = {name: Path(name, "s").stat().st_size for name in ("python", "javascript")}
    resaved = [each for each in scan_here(".").findings if each.kind == "history-resaved"]
    javascript, python = sorted(resaved, key=lambda finding: "migrate" in finding.command)
    assert "LangGraph.js" in javascript.now
    assert "migrate" not in str(javascript) and "CompactSaver" not in str(javascript)
    assert javascript.command == (
        "agentfootprint prune javascript/s --keep-checkpoints 1 --archive javascript/s-archive"
    )
    assert python.alternative_command == javascript.command.replace("javascript", "python")
    assert python.command == "agentfootprint migrate python/s python/new-s"
    assert 0 < python.bytes < sizes["python"] and 0 < javascript.bytes < sizes["javascript"]
    assert_promise_is_kept(python)


def test_a_target_is_never_a_file_that_exists():
    with_history("s")
    for taken in ("new-s", "new2-s-wal"):
        Path(taken).write_text("mine")
    assert with_commands()[0].command == "agentfootprint migrate s new3-s"


@pytest.mark.slow
def test_two_causes_in_one_file_share_one_command(monkeypatch):
    monkeypatch.setitem(
        SHAPES,
        "both",
        lambda old, n: {
            "bundle": prose("same", 30_000),
            "log": [*(old or {}).get("log", []), prose(n)],
        },
    )
    write_shape("s", "both", turns=30)
    first, second = scan_here(".").findings[:2]
    assert first.command and first.frees
    assert (second.command, second.frees) == (None, None)
    assert first.kind in second.now and second.prevention


def test_a_file_with_other_tables_must_be_kept():
    with_history("s")
    query("s", "CREATE TABLE users AS SELECT 'Ada' AS name")
    (finding,) = with_commands()
    assert finding.frees is None
    assert "Keep the old file" in finding.now and "users" in finding.now


def test_migrate_is_not_advised_for_a_table_that_it_leaves_alone():
    write_shape("s", "messages", turns=2)
    with closing(sqlite3.connect("s")) as db, db:
        db.execute("CREATE TABLE audit (body)")
        db.executemany("INSERT INTO audit VALUES (?)", [(prose("same", 20_000),)] * 100)
    finding = scan_here(".").findings[0]
    assert finding.place.startswith("audit") and "CompactSaver" not in finding.remedy


@pytest.mark.parametrize(("durability", "is_advised"), [("sync", True), ("exit", False)])
def test_a_setting_that_is_in_use_is_not_advised(durability, is_advised):
    write_shape("s", "messages", turns=25, durability=durability)
    (finding,) = with_commands()
    assert ('durability="exit"' in finding.prevention) == is_advised
    assert finding.remedy == f"{finding.now} {finding.prevention}"


@pytest.mark.slow
def test_a_delta_store_is_told_to_keep_its_rows_and_its_neighbour_is_not():
    with_history("plain")
    with stock("delta") as saver:
        talk(chat(saver, snapshot_every=2), 30)
    advice = {shlex.split(each.command)[2]: each.remedy for each in with_commands()}
    assert "Never delete old checkpoints or writes by hand" in advice["delta"]
    assert "snapshot_frequency" in advice["delta"]
    assert "snapshot_frequency" not in advice["plain"]


@pytest.mark.parametrize(
    ("columns", "options", "is_safe"),
    [
        ("body", "content='t'", False),
        ("id TEXT PRIMARY KEY, body", 'content = "T", content_rowid=rowid', False),
        ("id INT PRIMARY KEY, body", "content=t", False),
        ("body", "content=''", False),
        ("id INTEGER PRIMARY KEY, body", "content='t'", True),
        ("id INTEGER PRIMARY KEY, body", "content=''", True),
        ("number, body", "content='t', content_rowid='number'", True),
        ("body", "tokenize=porter", True),
    ],
)
def test_vacuum_is_not_advised_where_it_could_corrupt_an_index(columns, options, is_safe):
    schema = f"CREATE TABLE t ({columns}); CREATE VIRTUAL TABLE f USING fts5(body, {options})"
    with_free_pages("s", schema)
    finding = scan_here(".").findings[0]
    assert (finding.kind, bool(finding.command)) == ("free-pages", is_safe)
    assert ("Do not VACUUM" in finding.now) != is_safe


def test_a_dump_is_not_told_to_migrate_itself(stores):
    finding = scan_here(stores / "current/langgraph-postgres-dump-25").findings[0]
    assert (finding.kind, finding.command) == ("history-resaved", None)
    assert "on the database that this was made from" in finding.remedy


def test_plain_files_are_archived_now_and_saved_differently_later():
    messages = [{"role": "user", "content": prose(n)} for n in range(30)]
    write_jsonl(Path("s"), [{"messages": messages[:n]} for n in range(30)])
    finding = scan_here(".").findings[0]
    assert "agentfootprint archive add" in finding.now and "new entries" in finding.prevention
    assert (finding.command, finding.frees) == (None, None)


def test_a_remedy_written_for_the_first_release_still_works(monkeypatch):
    remedy = Remedy("Shrink it to {smaller}.", "Time.", "shrink {store} {new_store}")
    monkeypatch.setitem(profiles()["langgraph"].remedies, "history-resaved:database", remedy)
    with_history("s")
    (finding,) = with_commands()
    assert finding.remedy.startswith("Shrink it to ") and "{" not in finding.remedy
    assert (finding.cost, finding.command, finding.frees) == ("Time.", "shrink s new-s", None)

"""The prunes and slims that `scan` prints, pasted into a shell."""

import json
import os
import random
import re
import shlex
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.coding_agents import small_store
from support.field_stores import build, bulk, resaved
from support.langgraph_graphs import chat, stock, talk
from support.manual import shell_variables
from support.old_threads import write_threads
from support.paths import CHECKOUT
from support.roomy_databases import with_free_pages, with_large_log
from support.vector_stores import write_chroma

from agentfootprint import Archive
from agentfootprint.cli import printed_commands
from agentfootprint.cli.main import run
from agentfootprint.core.zstd import zstd

JAVASCRIPT = CHECKOUT / "tests/checkpointer/migration/javascript/checkpoints.sqlite.zst"
DAY = 86_400


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def printed(verb, capsys):
    """A function that scans, and gives the findings whose command has this verb, or any."""

    def scan(*arguments):
        run(["scan", *arguments, "--json", "--jobs=1"])
        findings = json.loads(capsys.readouterr().out)["findings"]
        return [each for each in findings if f"agentfootprint {verb}" in (each["command"] or "")]

    return scan


@pytest.fixture
def prunes(capsys):
    return printed("prune", capsys)


@pytest.fixture
def slims(capsys):
    return printed("slim", capsys)


def size_on_disk():
    return sum(file.stat().st_size for file in Path().rglob("*") if file.is_file())


def paste(command):
    """Run it on a terminal, say yes, and give the bytes that came back, net of the archive."""
    assert "--archive" in command and "--yes" not in command
    before = size_on_disk()
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n" * command.count(" --archive "))
    variables = shell_variables(os.environ["HOME"], "..") | {"AGENTFOOTPRINT_GRACE": "0"}
    done = subprocess.run(command, shell=True, stdin=terminal, env=variables, capture_output=True)
    os.close(keyboard), os.close(terminal)
    assert done.returncode == 0, done.stderr
    return before - size_on_disk()


def write_transcripts(root, days_idle):
    """Claude Code's, in two projects."""
    words = [f"word{number}" for number in range(50)]
    for number, days in enumerate(days_idle):
        name, then = f"{number:08}-0000-4000-8000-000000000000", time.time() - days * DAY
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(then))
        common = {"type": "user", "parentUuid": None, "isSidechain": False, "sessionId": name}
        texts = (" ".join(random.Random(f"{name}{n}").choices(words, k=200)) for n in range(40))
        lines = (
            common | {"uuid": str(n), "timestamp": stamp, "message": {"content": text}}
            for n, text in enumerate(texts)
        )
        path = Path(root, "projects", f"-p{number % 2}", f"{name}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        os.utime(path, (then, then))


@pytest.mark.parametrize(("days", "idle"), [(90, "30d"), (10, "7d")])
def test_old_transcripts_get_one_command_for_their_tools_folder(prunes, days, idle):
    write_transcripts("it's/.claude", [0, *[days] * 12])
    (finding,) = prunes(".")
    assert shlex.split(finding["command"])[2:] == [
        *("it's/.claude", "--idle", idle, "--archive", "it's/.claude-archive")
    ]
    assert finding["frees"] == pytest.approx(paste(finding["command"]), rel=0.1)
    assert len(list(Path("it's/.claude").rglob("*.jsonl"))) == 1


def test_the_archive_is_the_same_next_time_and_never_another_folder(prunes):
    write_transcripts(".claude", [0, 90, 90, 90])
    Path(".claude-archive").mkdir()
    Path(".claude-archive/mine").write_text("mine")
    assert prunes(".claude")[0]["command"].endswith(" .claude-archive2")
    Archive(".claude-archive2").add(".claude-archive")
    assert prunes(".claude")[0]["command"].endswith(" .claude-archive2")


def test_a_command_that_would_take_nothing_says_so(prunes):
    write_transcripts(".claude", [0, 90, 90, 90])
    for path in Path(".claude").rglob("*.jsonl"):
        path.touch()
    (finding,) = prunes(".claude")
    assert finding["frees"] is None and finding["now"].endswith("Today it would take none.")


def test_a_store_that_no_profile_describes_is_not_told_to_prune(prunes):
    write_transcripts(".claude", [0, 90, 90, 90])
    for number, path in enumerate(sorted(Path(".claude").rglob("*.jsonl"))):
        path.rename(f"copy{number}.jsonl")
    assert prunes(".") == []


@pytest.mark.slow
def test_old_threads(prunes):
    write_threads("-s", {f"t{n}": 90 if n else 0 for n in range(100)}, rounds=1)
    (finding,) = prunes(".")
    assert finding["frees"] == pytest.approx(paste(finding["command"]), rel=0.1)


@pytest.mark.slow
def test_a_javascript_store_is_trimmed(prunes):
    Path("s").write_bytes(zstd.decompress(JAVASCRIPT.read_bytes()))
    (finding, *_) = prunes("s")
    assert "--keep-checkpoints" in finding["command"]
    assert finding["frees"] == pytest.approx(paste(finding["command"]), rel=0.1)


@pytest.mark.slow
def test_a_python_store_can_be_trimmed_in_place_of_converting_it(capsys):
    with stock("s") as saver:
        talk(chat(saver), 25)
    before = size_on_disk()
    run(["scan", "s"])
    migrate, prune = (line[7:] for line in capsys.readouterr().out.split("\n") if "Run: " in line)
    assert migrate.startswith("agentfootprint migrate")
    assert paste(prune) > 0.9 * before


@pytest.mark.slow
def test_a_server_is_trimmed_and_nothing_is_promised(prunes, postgres, monkeypatch):
    with stock(postgres) as saver:
        talk(chat(saver), 25)
    (finding, *_) = prunes(postgres)
    password = postgres.partition("@")[0].rpartition(":")[2]
    assert password not in str(finding) and finding["frees"] is None
    assert "agentfootprint migrate" in finding["alternative"]
    paste(f"PGPASSWORD={password} {finding['command']}")
    with stock(postgres) as saver:
        assert len(list(saver.list(None))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["codex-branches", "claude-code", "gemini-cli", "opencode"])
def test_each_coding_agents_command_is_for_its_own_folder(agent, monkeypatch, capsys):
    small_store(agent, Path())
    for rollout in sorted(Path().rglob("rollout-*.jsonl"))[:-1]:  # So that Codex has a finding.
        rollout.write_bytes(
            re.sub(rb'"timestamp":"\d{4}', b'"timestamp":"2020', rollout.read_bytes())
        )
    later = time.time() + 3650 * DAY
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        (finding,) = printed("", capsys)("home")
    _, verb, store, *_, archive = shlex.split(finding["command"])
    assert Path(store).name in (".codex", ".claude", ".gemini", "opencode")
    idle = "--idle 0" if verb == "prune" else ""
    freed = paste(f"agentfootprint {verb} {store} {idle} --quiet-for 0 --archive {archive}")
    assert freed > 0 and finding["frees"] in (None, pytest.approx(freed, rel=0.1))


def age_every_file():
    for path in Path().rglob("*"):
        os.utime(path, (time.time() - DAY,) * 2)


def answer_yes(command):
    """As `paste`, but in this process."""
    assert "--archive" in command and "--yes" not in command
    before = size_on_disk()
    for call in command.split(" && "):
        assert run([*shlex.split(call)[1:], "--yes", "--json"]) == 0
    return before - size_on_disk()


@pytest.mark.parametrize("make", [with_free_pages, with_large_log])
def test_two_databases_of_one_name_are_slimmed_by_one_command(slims, make):
    for name in ("-it's $here", "~"):
        Path(name).mkdir()
        make(Path(name, "s"))
    (finding,) = slims(".")
    assert finding["command"].count(" slim ") == 2
    assert finding["frees"] == pytest.approx(answer_yes(finding["command"]), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "smaller_by"),
    [(resaved.event_per_update, 5), (bulk.orphan_segments, 3), (bulk.one_huge_result, 10)],
)
def test_a_field_store_is_slimmed_as_promised(slims, shape, smaller_by):
    store = (build(shape, Path(), faulty=True) / "store").rename("-it's $here")
    age_every_file()
    before = size_on_disk()
    (finding,) = slims(f"./{store}")
    assert finding["frees"] == pytest.approx(paste(finding["command"]), rel=0.02)
    shutil.rmtree(shlex.split(finding["command"])[-1])
    assert size_on_disk() < before / smaller_by


def test_slim_names_the_stores_own_folder_and_says_what_the_archive_costs(slims):
    write_chroma(Path("app/memory"), live=1, deleted=2)
    (recent,) = slims(".")
    assert recent["frees"] is None and "Today it would leave" in recent["now"]
    age_every_file()
    (finding,) = slims(".")
    assert finding["command"] == "agentfootprint slim app/memory --archive app/memory-archive"
    assert finding["now"].endswith("With the archive on another disk, it frees 160 kB.")
    assert "older chroma.sqlite3" in finding["cost"]


def test_a_large_store_is_not_planned(slims, monkeypatch):
    with_free_pages("s")
    monkeypatch.setattr(printed_commands, "_LARGEST_QUICK_SLIM", 1000)
    ((quick,), (full,)) = slims("s", "--quick"), slims("s")
    assert quick["frees"] is None and "--dry-run" in quick["now"] and full["frees"]


def test_where_slim_would_gain_nothing_prune_takes_its_place(slims, prunes):
    small_store("opencode", Path())
    (finding,) = slims("home")
    assert " prune " in finding["alternative_command"] and "workspace" in finding["cost"]
    with closing(sqlite3.connect("home/.local/share/opencode/opencode.db")) as db:
        db.execute("UPDATE session SET workspace_id = 'wrk_1'")
        db.execute("UPDATE part SET data = json_remove(data, '$.state.metadata.display')")
        db.executescript("VACUUM")
    (promoted,) = prunes("home")
    assert promoted["command"] == finding["alternative_command"]
    assert "workspace" not in promoted["cost"] and not promoted["alternative"]

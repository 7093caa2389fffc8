"""Slimming files: what goes, what is left and named, and what an undo gives back."""

import json
import os
import shlex
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from support.prunable import contents, execute, prune, restore, select, uid
from support.slimmable import (
    chroma_folder,
    claude_home,
    debug_log,
    plan,
    slim,
    transcript,
    write_old,
)

from agentfootprint import Archive, UsageError, read_history
from agentfootprint.cli.main import run
from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.slim_rules import UnknownFormatError
from agentfootprint.shrink.keeping.catalog import archived_sessions
from agentfootprint.shrink.slimming import plan as planning
from agentfootprint.shrink.slimming.files.swapping import OUTGOING

FIRST = f"projects/-work/{uid(1)}.jsonl"


@pytest.fixture
def home(tmp_path):
    return claude_home(tmp_path, size=2000)


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def reasons(outcome):
    return {each.name: each.why for each in outcome.left}


def append(path, data=b"{}\n"):
    with path.open("ab") as file:
        file.write(data)


def add_rule(monkeypatch, edit):
    """Put a rule for transcripts before Claude Code's own."""
    known = dict(profiles())
    own = known["claude-code"].slim
    rule = replace(own[0], name="other", editor=lambda root: lambda path: edit)
    known["claude-code"] = replace(known["claude-code"], slim=(rule, *own))
    monkeypatch.setattr(planning, "profiles", lambda: known)


def test_the_plan_is_exact_and_the_undo_gives_back_every_byte(home, archive, tmp_path):
    whole, planned = contents(home), plan(home, archive)
    assert contents(home) == whole
    assert not (tmp_path / "archive").exists()
    outcome = planned.apply()
    assert outcome.before - outcome.after == planned.frees == sum(r.bytes for r in outcome.rules)
    assert {rule.name: rule.items for rule in outcome.rules} == {
        "claude-code-results": 2,
        "claude-code-logs": 2,
    }
    assert (outcome.sessions, outcome.room) == ([uid(1), uid(2)], 0)
    assert contents(home)[FIRST][1:] == whole[FIRST][1:]
    assert plan(home).changed == []
    assert restore(home, archive, snapshot=outcome.snapshot).changed == outcome.changed
    assert contents(home) == whole
    again = restore(home, archive, snapshot="latest")
    assert (again.changed, again.failures) == ([], [])


def test_other_lines_stay_byte_for_byte(home):
    path = transcript(home, 1)
    odd = [b'{ "type" : "summary", "n": 1.0e0 }\r\n', b"\n", b'\xff"toolUseResult"\n', b'{"cut']
    before = [*path.read_bytes().splitlines(keepends=True), *odd]
    write_old(path, b"".join(before))
    slim(home)
    after = path.read_bytes().splitlines(keepends=True)
    assert [at for at, pair in enumerate(zip(before, after, strict=True)) if len({*pair}) > 1] == [
        2
    ]


def test_only_what_is_named_and_not_skipped_goes(home):
    assert plan(transcript(home, 1)).changed == [FIRST]
    assert [rule.name for rule in plan(home, skip="claude-code-logs").rules] == [
        "claude-code-results"
    ]
    with pytest.raises(UsageError, match=r"no rule logs\. .*sqlite-free-space"):
        plan(home, skip=["logs"])


def test_what_is_recent_open_or_linked_is_left(home, tmp_path):
    transcript(home, 1).touch()
    os.link(transcript(home, 2), tmp_path / "elsewhere")
    with debug_log(home, 2).open("ab"):
        outcome = slim(home, quiet_for=timedelta(minutes=5))
    assert outcome.changed == []
    assert [why.split(",")[0] for why in reasons(outcome).values()] == [
        "it was written recently (see --quiet-for)",
        "a process has it open",
        "it was written recently (see --quiet-for)",
        "it has another hard link",
    ]


@pytest.mark.parametrize("is_archived", [True, False])
def test_what_changed_since_the_plan_is_left(home, archive, is_archived):
    planned = plan(home, archive if is_archived else None)
    for path in (transcript(home, 1), debug_log(home, 1)):
        append(path)
    expected = transcript(home, 1).read_bytes()
    outcome = planned.apply()
    assert reasons(outcome).keys() == {FIRST, f"debug/{uid(1)}.txt"}
    assert (outcome.sessions, outcome.failures) == ([uid(2)], [])
    assert transcript(home, 1).read_bytes() == expected


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot replace an open file.")
def test_a_line_written_at_the_moment_of_the_swap_is_not_lost(home, monkeypatch):
    path, rename = transcript(home, 1), Path.replace
    expected = path.read_bytes() + b"{}\n"

    def append_and_rename(source, target):
        if source.name != OUTGOING:
            append(target)
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", append_and_rename)
    assert reasons(slim(path)).keys() == {FIRST}
    assert path.read_bytes() == expected
    assert len(list(path.parent.iterdir())) == 2


def test_a_rule_that_would_change_a_conversation_changes_nothing(home, monkeypatch):
    add_rule(monkeypatch, lambda _, line: line.replace(b"List it.", b"List"))
    whole = contents(home / "projects")
    outcome = slim(home / "projects")
    assert reasons(outcome)[FIRST] == "its conversation would not read as before"
    assert contents(home / "projects") == whole


def test_a_rule_that_meets_an_unknown_format_changes_no_line(home, monkeypatch):
    def edit(start, line):
        if start:
            raise UnknownFormatError("it has version 9")
        return b""

    add_rule(monkeypatch, edit)
    outcome = slim(transcript(home, 1))
    assert reasons(outcome) == {FIRST: "its format is not recognised: it has version 9"}
    assert [rule.name for rule in outcome.rules] == ["claude-code-results"]


def test_an_unknown_store_is_untouched(home, archive, tmp_path):
    loose = shutil.copytree(home / "debug", tmp_path / "project" / "debug").parent
    whole, outcome = contents(loose), slim(loose, archive)
    assert (contents(loose), outcome.snapshot) == (whole, None)
    assert outcome.notes == ["No rule recognises anything in it, so nothing is done."]


def test_a_folder_that_came_into_use_since_the_plan_stays(tmp_path):
    planned = plan(store := chroma_folder(tmp_path))
    execute(store / "chroma.sqlite3", "INSERT INTO segments VALUES (?, '', '', '')", uid(2))
    assert planned.apply().changed == []
    assert (store / uid(2) / "header.bin").exists()


def test_a_folder_that_a_kill_left_half_deleted_goes(tmp_path):
    (chroma_folder(tmp_path) / uid(2)).rename(tmp_path / OUTGOING)
    (tmp_path / OUTGOING / "header.bin").unlink()
    assert plan(tmp_path).frees == 6000
    slim(tmp_path)
    assert {each.name for each in tmp_path.iterdir()} == {uid(1), "chroma.sqlite3"}


def test_a_moved_store_is_undone_where_it_now_lies(home, archive, tmp_path):
    whole = contents(home)
    slim(home, archive)
    moved = home.rename(tmp_path / "moved")
    assert restore(moved, archive, snapshot="latest").failures == []
    assert contents(moved) == whole


def test_prunes_and_slims_share_an_archive(home, archive):
    whole = contents(home)
    prune(home, select(1), archive)
    snapshot = slim(home, archive).snapshot
    assert [each.id for each in archived_sessions(archive)] == [uid(1)]
    assert [each.session for each in read_history(archive).conversations] == [uid(1)]
    with pytest.raises(UsageError, match="undone without --session"):
        restore(home, archive, 2, snapshot=snapshot)
    with pytest.raises(UsageError, match="has no session"):
        restore(home, archive, FIRST.replace(uid(1), uid(2)))
    assert restore(home, archive, 1, snapshot="latest").sessions == [uid(1)]
    assert restore(home, archive, snapshot="latest").snapshot == snapshot
    assert contents(home) == whole


def test_a_refused_undo_says_how_to_get_the_old_file(home, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    path, whole = transcript(home, 1), contents(home)
    assert run(["slim", str(home), "--archive", "my archive", "--yes"]) == 0
    undo = shlex.split(capsys.readouterr().out.splitlines()[-1])
    append(path)
    newer = path.read_bytes()
    assert run(undo[1:]) == 3
    beside = shlex.split(capsys.readouterr().out.splitlines()[-1].partition(": ")[2])
    assert run(beside[1:]) == 0
    assert Path(beside[-1], "files", FIRST).read_bytes() == whole[FIRST][0]
    assert path.read_bytes() == newer
    assert contents(home) | {FIRST: None} == whole | {FIRST: None}


def test_the_command_changes_nothing_unasked(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("agentfootprint.cli.slim.stores_on_this_machine", lambda: [home / "debug"])
    whole = contents(home)
    for words in (["--no-archive", "--yes"], [str(home), "--yes"], [str(home), "--no-archive"]):
        assert run(["slim", *words]) == 2
    capsys.readouterr()
    assert run(["slim", "--dry-run", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [each["store"] for each in printed["stores"]] == [str(home)]
    assert printed["before"] - printed["after"] == plan(home).frees > 0
    assert contents(home) == whole

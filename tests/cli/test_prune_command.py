"""What the user sees of `sessions`, `prune` and `restore`, and of a policy."""

import io
import json
import shlex
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.coding_agents import small_store
from support.langgraph_graphs import query
from support.old_threads import write_threads

from agentfootprint.cli.main import run
from agentfootprint.report.terminal.sessions.listing import describe_sessions
from agentfootprint.report.terminal.sessions.outcome import describe_pruned
from agentfootprint.shrink.results import Left, ListedSession, Outcome

EVERY = {"new", "month", "year", "other-year"}


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "s.db"
    write_threads(path, {"new": 0, "month": 40, "year": 400}, {"tenant": "acme", "paid": True})
    return write_threads(path, {"other-year": 400}, {"tenant": "other", "paid": True})


@pytest.fixture
def cli(specimen, tmp_path, monkeypatch, capsys):
    """Runs a command line beside `s.db`, and gives its exit code, output and errors."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AGENTFOOTPRINT_GRACE", "0")
    monkeypatch.chdir(tmp_path)
    shutil.copy(specimen, "s.db")
    return lambda line: (run(shlex.split(line)), *capsys.readouterr())


def threads(place="s.db"):
    return {name for (name,) in query(place, "SELECT thread_id FROM checkpoints")}


def at_a_terminal(monkeypatch, typed):
    keyboard = io.StringIO(typed)
    keyboard.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", keyboard)


def write_policy(text, folder="."):
    Path(folder, "pyproject.toml").write_text(f"[tool.agentfootprint]\n{text}\n")


def chosen(cli, line):
    code, out, err = cli(f"prune {line} --dry-run --json")
    assert code == 0, err
    return set(json.loads(out)["sessions"])


def test_sessions_leads_with_the_total_and_what_is_idle(cli):
    code, out, _ = cli("sessions s.db")
    first, second, *_ = out.splitlines()
    assert code == 0 and first.endswith("in 4 sessions (langgraph)")
    assert second.endswith("in 3 with no activity for 30 days.")
    assert "40 days ago     month" in out


@pytest.mark.parametrize("form", ["", "--json"])
def test_metadata_is_shown_only_when_asked_for(cli, form):
    assert "acme" not in cli(f"sessions s.db {form}")[1]
    assert "acme" in cli(f"sessions s.db {form} --show-metadata")[1]


def test_a_bare_sessions_finds_this_machines_stores_and_a_bare_prune_does_not(cli):
    assert cli("sessions")[0] == 2
    small_store("claude-code", Path())
    assert "in 2 sessions (claude-code)" in cli("sessions")[1]
    code, _, err = cli("prune --idle 0 --no-archive --yes")
    assert code == 2 and "Name the store" in err


def test_thirty_thousand_sessions_fit_on_a_screen():
    ids = [f"thread-{number}" for number in range(30_000)]
    listed = [ListedSession(id=name, tool="t", bytes=1000, last=0, needs=[]) for name in ids]
    assert len(list(describe_sessions(listed, 15, is_selection=False))) <= 24
    left = [Left(name, f"{name}-fork needs it") for name in ids]
    outcome = Outcome(before=9, after=1, sessions=ids, left=left, snapshot="abcd")
    assert len(list(describe_pruned(outcome, "undo"))) <= 12


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--archive repo", 2, "Add --yes"),
        ("--archive repo --json", 2, "Add --yes"),
        ("--yes", 2, "--no-archive"),
        ("--archive repo --no-archive --yes", 2, "Choose one"),
        ("--archive '' --yes", 2, "empty"),
        ("--no-archive --encrypt --yes", 2, "--encrypt goes with"),
        ("--archive repo --dry-run --yes", 0, "Plan: remove 3 of 4 sessions in s.db"),
        ("--no-archive --dry-run", 0, "without its earlier messages"),
        ("--dry-run", 0, "The real run needs --archive"),
    ],
)
def test_nothing_changes_without_a_choice_and_a_yes(cli, flags, code, words):
    before = Path("s.db").read_bytes()
    given, out, err = cli(f"prune s.db --idle 30d {flags}")
    assert (given, words in out + err) == (code, True)
    assert Path("s.db").read_bytes() == before and not Path("repo").exists()


@pytest.mark.parametrize(
    ("typed", "agrees"),
    [("y\n", True), (" YES \n", True), ("\n", False), ("ye\n", False), ("", False)],
)
def test_only_a_yes_is_a_yes(cli, monkeypatch, typed, agrees):
    at_a_terminal(monkeypatch, typed)
    code, out, err = cli("prune s.db --idle 30d --archive repo")
    assert "Frees" in out and "Needs" in out and "Go ahead?" in err
    assert (code, threads()) == ((0, {"new"}) if agrees else (1, EVERY))


def test_the_printed_command_undoes_it_even_with_a_password(cli):
    shutil.move("s.db", "it's.db")
    Path("key").write_text("hunter2\n")
    _, out, err = cli("""prune "it's.db" --idle 30d --archive repo --password-file key --yes""")
    assert "came back" in out and "hunter2" not in out + err
    assert "password" in cli("sessions repo")[2]
    listed = json.loads(cli("sessions repo --password-file key --idle 1y --json")[1])["sessions"]
    assert {each["id"] for each in listed} == {"year", "other-year"}
    undo = out.splitlines()[-1].removeprefix("  agentfootprint ")
    assert "Would restore 3 sessions" in cli(f"{undo} --dry-run")[1]
    assert threads("it's.db") == {"new"}
    assert (cli(undo)[0], threads("it's.db")) == (0, EVERY)


def test_what_is_left_is_named_with_its_reason_and_is_no_failure(cli):
    code, out, _ = cli(
        "prune s.db --session new --session year --archive repo --quiet-for 1d --yes"
    )
    assert code == 0 and "Left 1 session:\n  new: it was written recently" in out


def test_a_refused_restore_is_partial(cli):
    cli("prune s.db --session year --archive repo --yes")
    write_threads("s.db", {"year": 0})
    code, out, _ = cli("restore s.db --archive repo --session year")
    assert code == 3 and "moved on" in out


def test_an_interrupt_says_how_to_go_on(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("agentfootprint.shrink.keeping.keeper.Keeper.commit", interrupt)
    code, _, err = cli("prune s.db --idle 30d --archive repo --yes")
    assert (code, threads()) == (130, EVERY) and "The same command" in err


def test_a_policy_is_one_line_from_any_folder_beneath_it(cli, monkeypatch, tmp_path):
    write_policy('store = "s.db"\narchive = "repo"\nidle = "30d"\nmax-bytes = "1GB"')
    monkeypatch.chdir("home")
    assert cli("prune")[0] == 2
    code, out, _ = cli("prune --yes")
    assert code == 0 and f"{tmp_path}/pyproject.toml sets store, archive, idle." in out
    assert threads("../s.db") == {"new"} and (tmp_path / "repo/config").exists()
    assert cli("restore --session month")[0] == 0
    assert threads("../s.db") == {"new", "month"}
    assert cli("check ../s.db")[0] == 0


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"month", "year"}),
        ("./s.db", {"month", "year"}),
        ("--idle 1y", {"year"}),
        ("--where tenant=other", {"other-year"}),
        ("--where paid=true", {"month", "year"}),
        ("--max-size 1Gi", set()),
        ("--session other-year", {"other-year"}),
        ("s.db --idle 1y --no-policy", {"year", "other-year"}),
        ("copy.db --idle 1y", {"year", "other-year"}),
    ],
)
def test_how_flags_meet_a_policy(cli, flags, expected):
    shutil.copy("s.db", "copy.db")
    write_policy('store = "s.db"\nidle = "30d"\nwhere = { tenant = "acme" }')
    assert chosen(cli, flags) == expected


def test_either_flag_replaces_the_policys_choice_of_archive(cli):
    write_policy('no-archive = true\nidle = "30d"')
    assert "Risk" in cli("prune s.db --dry-run")[1]
    assert "Risk" not in cli("prune s.db --archive repo --dry-run")[1]
    write_policy('archive = "repo"\nidle = "30d"')
    assert cli("prune s.db --no-archive --yes")[0] == 0 and not Path("repo").exists()


def test_a_variable_overrides_the_file_and_is_named(cli, monkeypatch):
    write_policy('idle = "30d"\nwhere = { paid = true }')
    monkeypatch.setenv("AGENTFOOTPRINT_IDLE", "1y")
    monkeypatch.setenv("AGENTFOOTPRINT_YES", "true")
    assert chosen(cli, "s.db") == {"year", "other-year"}
    code, out, _ = cli("prune s.db --no-archive")
    assert code == 2 and "AGENTFOOTPRINT_IDLE sets idle." in out


@pytest.mark.parametrize(
    "line",
    [
        "yes = true",
        'idel = "30d"',
        'max_size = "5GB"',
        "idle = 30",
        'idle = "1m"',
        "max-size = 5",
        "max-size = 1.5",
        "keep-checkpoints = 0",
        "keep-checkpoints = true",
        'where = "acme"',
        'where = ["a=1", "a=2"]',
        'store = ""',
        "store = []",
    ],
)
def test_a_mistake_in_a_policy_names_its_key_and_file(cli, line):
    write_policy(line)
    code, _, err = cli("prune s.db --idle 30d --no-archive --yes")
    assert (code, threads()) == (2, EVERY)
    assert f"{line.split()[0]} in [tool.agentfootprint] of {Path.cwd()}/pyproject.toml" in err


@pytest.mark.slow
def test_a_servers_password_is_never_shown_and_the_undo_still_works(cli, postgres, monkeypatch):
    write_threads(postgres, {"new": 0, "old": 40})
    write_policy(f'store = "{postgres}"\narchive = "repo"\nidle = "30d"')
    results = [
        cli(f"sessions {postgres} --json"),
        cli("prune --yes --verbose"),
        cli("sessions repo"),
    ]
    password = urlsplit(postgres).password
    assert [code for code, *_ in results] == [0, 0, 0] and password not in str(results)
    assert threads(postgres) == {"new"}
    monkeypatch.setenv("PGPASSWORD", password)
    assert cli(results[1][1].splitlines()[-1].removeprefix("  agentfootprint "))[0] == 0
    assert threads(postgres) == {"new", "old"}

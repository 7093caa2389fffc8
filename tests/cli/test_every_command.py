"""What holds for every command: its exit code, and what its output never contains."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from support.files import write_jsonl
from support.old_threads import write_threads
from support.paths import GOLDEN
from write_commands import arguments, commands

from agentfootprint import Archive, Selection, plan_prune
from agentfootprint.cli.main import main, run
from agentfootprint.core.zstd import zstd

NAME = "a\x1b[31m\x07\x9b\x7f\rz"
PASSWORD = "hunter2"
COMMANDS = {words.partition(" ")[2]: command for words, command in commands()}
# A new command needs a line here: the arguments of a use that works, and its exit code.
EXAMPLES = {
    "bench": ("--adapter=false --suite=write --no-html --jobs=1", 3),
    "scan": ("store --details --by=file,path", 0),
    "run": ("-- false", 1),
    "history": ("store", 0),
    "find": ("store --text=user --show-content", 0),
    "sessions": ("threads.sqlite --show-metadata", 0),
    "prune": ("threads.sqlite --idle=1d --archive=pruned --grace=0 --yes", 0),
    "slim": ("threads.sqlite --archive=pruned --quiet-for=0 --yes", 0),
    "restore": ("threads.sqlite --archive=pruned --snapshot=latest", 0),
    "erase": ("threads.sqlite --idle=1d --yes", 0),
    "archive add": ("repo later", 0),
    "archive restore": ("repo latest --to=restored", 0),
    "archive list": ("repo", 0),
    "archive ls": ("repo latest", 0),
    "archive verify": ("repo", 0),
    "archive repair": ("repo", 0),
    "archive forget": ("repo --keep-last=1", 0),
    "archive prune": ("repo", 0),
    "migrate": ("stock.sqlite compact.sqlite", 0),
    "check": ("store --max-bytes=1B", 1),
    "diff": ("store later", 0),
    "study": ("table.csv", 0),
    "study harvest": ("checkout --out=harvested.csv", 0),
    "report": ("results.json --csv=trials.csv", 0),
}


@pytest.fixture
def closed_port():
    """A port on loopback that this test holds, and that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """What `EXAMPLES` name. Control characters are in each name that a command may print."""
    root = tmp_path_factory.mktemp("examples")
    talk = [{"role": "user", "content": NAME, NAME: NAME}, {"role": "assistant", "content": "Hi."}]
    write_jsonl(root / "store" / f"{NAME}.jsonl", talk)
    write_jsonl(root / "later" / f"{NAME}.jsonl", talk * 2)
    Archive(root / "repo").add(root / "store")
    stock = (GOLDEN / "checkpoints-1" / "stock.sqlite.zst").read_bytes()
    (root / "stock.sqlite").write_bytes(zstd.decompress(stock))
    write_threads(root / "threads.sqlite", {NAME: 9, f"{NAME}2": 90}, {NAME: NAME})
    old = Selection(idle=timedelta(days=30))
    plan_prune(
        root / "threads.sqlite", old, archive=Archive(root / "pruned"), grace=timedelta()
    ).apply()
    results = (GOLDEN / "results-1" / "results.json").read_text()
    (root / "results.json").write_text(results.replace('"langgraph"', json.dumps(NAME)))
    rows = "".join(f'"{NAME}{n}",{n},10,{n}000,10,{n}000\n' for n in range(1, 5))
    header = "submission,resolved,instances,bytes,mapped_instances,mapped_bytes\n"
    (root / "table.csv").write_text(header + rows)
    submission = root / "checkout" / "evaluation" / "verified" / NAME
    write_jsonl(submission / "results" / "results.json", [{"resolved": ["org__repo-1"]}])
    return root


@pytest.fixture
def workplace(example_files, tmp_path, monkeypatch, closed_port):
    """The current folder holds a copy of the examples' files, and the home is empty."""
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("AGENTFOOTPRINT_API_KEY", raising=False)
    return Path.cwd()


def example(command, *options):
    return [*command.split(), *options, *shlex.split(EXAMPLES[command][0])]


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return writing


def exit_code(words, descriptor, monkeypatch):
    """Of the whole program, when its standard output is `descriptor`."""
    with os.fdopen(descriptor, "w") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["agentfootprint", *words])
        patch.setattr(sys, "stdout", stdout)
        for replaced_by_main in ("stderr", "excepthook"):
            patch.setattr(sys, replaced_by_main, getattr(sys, replaced_by_main))
        with pytest.raises(SystemExit) as ending:
            main()
    return ending.value.code


@pytest.mark.parametrize("options", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_changes_no_exit_code(workplace, command, options, monkeypatch, capfd):
    assert exit_code(example(command, *options), closed_pipe(), monkeypatch) == EXAMPLES[command][1]
    assert "Broken pipe" not in capfd.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_is_named_and_is_never_success(workplace, command, monkeypatch, capfd):
    full = os.open("/dev/full", os.O_WRONLY)
    assert exit_code(example(command, "--json"), full, monkeypatch) == (EXAMPLES[command][1] or 4)
    assert "Cannot write to standard output: No space left" in capfd.readouterr().err


@pytest.mark.parametrize("redirection", ["", "2>&1", ">&- 2>&-", ">/dev/full 2>&1"])
def test_a_breach_exits_1_wherever_the_output_goes(workplace, redirection):
    check = shlex.join([sys.executable, "-m", "agentfootprint", *example("check", "--json")])
    with os.fdopen(closed_pipe(), "w") as stdout:
        assert subprocess.run(f"{check} {redirection}", shell=True, stdout=stdout).returncode == 1


def assert_no_controls(printed):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "".join(printed).replace("\r\n", ""))


@pytest.mark.parametrize("options", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_prints_a_control_character(workplace, command, options, capsys):
    assert run(example(command, *options)) == EXAMPLES[command][1]
    assert_no_controls(capsys.readouterr())


@pytest.mark.parametrize("form", ["--csv", "--prometheus", "--markdown", "--html"])
def test_no_format_prints_a_control_character(workplace, form, capsys):
    run(["scan", f"store/{NAME}.jsonl", "--json"])
    Path("scan.json").write_text(capsys.readouterr().out)
    assert json.loads(Path("scan.json").read_text())["sources"] == [f"store/{NAME}.jsonl"]
    assert run(["report", "scan.json", form, "-"]) == 0
    printed = capsys.readouterr()
    assert "x1b" in printed.out
    assert_no_controls(printed)


@pytest.mark.parametrize("words", [[NAME], ["scan", NAME], ["scan", "--top", NAME]])
def test_no_error_prints_a_control_character(workplace, words, capsys):
    assert run(words) == 2
    assert_no_controls(capsys.readouterr())


def with_each_argument_as(value, command):
    """The command's example, once for each argument that takes a value, and once with one more."""
    name, words = [*command.split(), "--json"], shlex.split(EXAMPLES[command][0])
    for place, word in enumerate(words):
        if not word.startswith("--"):
            yield [*name, *words[:place], value, *words[place + 1 :]]
    yield [*name, *words, value]
    for argument in arguments(COMMANDS[command]):
        if argument.name.startswith("--") and not argument.is_flag():
            others = [word for word in words if not word.startswith(f"{argument.name}=")]
            yield [*name, argument.name, value, *others]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_password_is_never_printed_or_saved(workplace, command, closed_port, capfd):
    url = f"postgresql://ann:{PASSWORD}@127.0.0.1:{closed_port}/app"
    leaks = []
    for words in with_each_argument_as(url, command):
        run(words)
        printed = "".join(capfd.readouterr())
        assert "This is a bug" not in printed
        if PASSWORD in printed:
            leaks.append(shlex.join(words))
    for path in workplace.parent.rglob("*"):
        if PASSWORD in path.name or (path.is_file() and PASSWORD.encode() in path.read_bytes()):
            leaks.append(str(path))
    assert leaks == []


@pytest.mark.parametrize(
    "words",
    [
        "scan URL --html=page.html",
        "history URL",
        "check URL --max-bytes=1B",
        "diff store URL",
        "migrate stock.sqlite URL",
    ],
)
def test_a_database_that_answers_is_named_without_its_password(workplace, postgres, words, capfd):
    with psycopg.connect(postgres) as connection:
        if not words.startswith("migrate"):
            connection.execute("create table notes as select 'text' as note")
    url = f"{postgres}?options=-c%20work_mem%3D8MB"
    assert run([url if word == "URL" else word for word in [*words.split(), "--json"]]) in (0, 1)
    written = "".join([*capfd.readouterr(), *map(Path.read_text, workplace.glob("*.html"))])
    assert urlsplit(postgres).password not in written
    if words.startswith(("scan", "check", "migrate")):
        assert "options=-c%20work_mem%3D8MB" in written


def steps_in(printed):
    return re.findall(r"^\[ *\d+\.\d s\] (.*)", printed, re.M)


@pytest.mark.parametrize("command", COMMANDS)
def test_verbose_adds_steps_on_stderr_and_no_stored_text(workplace, command, capsys):
    code = EXAMPLES[command][1]
    assert run(example(command, "--json", "--verbose")) == code
    printed = capsys.readouterr()
    json.loads(printed.out)
    *steps, last = steps_in(printed.err)
    assert last == f"Finished with exit code {code}."
    if command in ("scan", "prune", "archive add", "migrate", "bench", "run"):
        assert len(steps) >= 3
    assert "x1b" not in "".join(steps)  # Every stored name and text holds an escape.


def test_verbose_masks_passwords_and_ends_with_its_command(workplace, capsys):
    name = shutil.copy("results.json", f"password={PASSWORD}")
    run(["report", name, "--csv=-", "--verbose"])
    assert steps_in(capsys.readouterr().err)[0].startswith("Reading saved results from password=**")
    run(["report", name, "--csv=-"])
    assert capsys.readouterr().err == ""

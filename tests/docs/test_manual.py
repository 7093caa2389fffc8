"""The manual is true: its examples run, its links lead somewhere, and its reference is current."""

import re
import shlex
import shutil
import subprocess

import pytest
import write_commands
from support.files import write_jsonl
from support.langgraph_graphs import chat, stock, talk
from support.manual import blocks, shell_variables
from support.old_threads import write_example
from support.paths import CHECKOUT, GOLDEN
from support.slimmable import claude_home

from agentfootprint.cli.main import app

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md"]
PAGES += sorted(CHECKOUT.glob("docs/**/*.md"))
# Each of these is followed from start to end by a test file of its own.
TESTED_APART = {
    "CONTRIBUTING.md",
    "checkpointer-encryption.md",
    "checkpointer-postgres.md",
    "tutorial.md",
}
# These need a server, a provider or minutes. They are parsed here, and run by their own tests.
ELSEWHERE = re.compile(r"://|/srv/|/var/|my-agent|verified\.csv|^agentfootprint bench")


def command_lines(page):
    lines = (line.removeprefix("uv run ") for b in blocks(page, "sh") for line in b.splitlines())
    return [line for line in lines if line.startswith("agentfootprint ")]


def runnable_lines(page):
    return [line for line in command_lines(page) if not ELSEWHERE.search(line)]


def pages_with(examples):
    chosen = list(filter(examples, PAGES))
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pytest.fixture(scope="module")
def specimens(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("specimens")
    with stock(folder / "checkpoints.sqlite") as saver:
        talk(chat(saver), 5, "thread-1")
    write_example(folder / "threads.sqlite")
    claude_home(folder / "home", size=200_000)
    turns = [{"role": role, "content": "Hello"} for role in ("user", "assistant")]
    for name in ("rollout", "old-store/log", "new-store/log", "home/.codex/sessions/2026/01/a"):
        write_jsonl(folder / f"{name}.jsonl", turns)
    shutil.copytree(GOLDEN / "results-1", folder / "footprint-results")
    shutil.copytree(CHECKOUT / "examples/run", folder, dirs_exist_ok=True)
    return folder


@pytest.fixture
def shell(specimens, tmp_path):
    folder = shutil.copytree(specimens, tmp_path / "work")
    variables = shell_variables(folder / "home", tmp_path) | {"AGENTFOOTPRINT_GRACE": "0"}

    def run(line):
        with (folder / "questions.txt").open() as questions:
            done = subprocess.run(
                line, shell=True, cwd=folder, env=variables, stdin=questions, capture_output=True
            )
        assert done.returncode == 0, (line, done.stdout, done.stderr)

    return run


@pages_with(command_lines)
def test_every_command_line_parses(page):
    for line in command_lines(page):
        for command in re.sub(r" [<>] .*", "", line).split(" && "):
            words = shlex.split(command, comments=True)[1:]
            function, *_ = app.parse_args(words, exit_on_error=False)
            assert function.__module__.startswith("agentfootprint.cli"), line


@pytest.mark.slow
@pages_with(lambda page: page.name not in TESTED_APART and runnable_lines(page))
def test_commands_run(page, shell):
    if page.name == "budgets.md":  # Its workflow has made this by then.
        shell("agentfootprint run --json -- python agent.py > results.json; rm -r snapshots")
    for line in runnable_lines(page):
        shell(line)


@pytest.mark.slow
@pages_with(lambda page: page.name not in TESTED_APART and blocks(page, "python"))
def test_python_runs(page, shell, tmp_path):
    source = "\n\n".join(blocks(page, "python"))
    (script := tmp_path / "test_example.py").write_text(source, "utf-8")
    shell(f"python {'-m pytest -p no:langsmith_plugin' if 'def test_' in source else ''} {script}")


@pages_with(bool)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    paths = [page.relative_to(CHECKOUT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in readme] == []


def test_the_command_reference_is_current():
    assert write_commands.PAGE.read_text("utf-8") == write_commands.reference(), (
        write_commands.__doc__
    )


def test_the_modules_that_the_architecture_names_exist():
    package = CHECKOUT / "src/agentfootprint"
    page = (CHECKOUT / "docs/architecture.md").read_text("utf-8")
    dotted = re.findall(r"`(\w+)\.([\w.]+)`", page)
    named = [
        package / top / rest.replace(".", "/") for top, rest in dotted if (package / top).is_dir()
    ]
    assert named
    assert [path for path in named if not (path.is_dir() or path.with_suffix(".py").exists())] == []

"""The package works away from its checkout: drivers, pins and data files all travel with it."""

import json
import shutil
import subprocess
import sys

import pytest
from support.langgraph_graphs import chat, stock, talk
from support.paths import CHECKOUT
from uv import find_uv_bin

pytestmark = pytest.mark.slow  # Installs packages.


def run(*command, cwd):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def wheel(folder):
    run(find_uv_bin(), "build", "--wheel", "--out-dir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that what is tested is what would be committed."""
    repository = folder / "repository"
    shutil.copytree(CHECKOUT / "src", repository / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, repository)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for arguments in (("init",), ("add", "."), (*author, "commit", "--no-gpg-sign", "-m", "Test")):
        run("git", *arguments, cwd=repository)
    return f"git+{repository.as_uri()}"


def framework_files(package):
    paths = (package / "frameworks").rglob("*.*")
    return {path.relative_to(package) for path in paths if path.suffix != ".pyc"}


@pytest.fixture(scope="module", params=[wheel, git_url])
def plain_install(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=folder)
    run(find_uv_bin(), "pip", "install", "--python", "venv", request.param(folder), cwd=folder)
    return folder / "venv"


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("scan s3://bucket", "cloud"),
        ("archive list s3://bucket", "cloud"),
        ("scan postgresql://127.0.0.1:1/db", "postgres"),
        ("migrate postgresql://127.0.0.1:1/db new", "postgres"),
        ("scan . --scheduler 127.0.0.1:1", "cluster"),
        ("archive add repo table.csv --password-file table.csv", "encryption"),
        ("study table.csv", "study"),
    ],
)
def test_a_missing_extra_gives_its_command(plain_install, tmp_path, arguments, extra):
    (tmp_path / "table.csv").write_text("text")
    command = [plain_install / "bin" / "agentfootprint", *arguments.split()]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 4
    assert f"{extra!r} extra. Install it with:\n  {plain_install}" in finished.stderr


def test_scan_and_prune_run_from_an_install(plain_install, tmp_path):
    with stock(str(store := tmp_path / "checkpoints.sqlite")) as saver:
        for name in ("old", "new"):
            talk(chat(saver), 2, name)

    def command(*arguments):
        program = plain_install / "bin" / "agentfootprint"
        return json.loads(run(program, *arguments, "--json", cwd=tmp_path))

    assert command("scan", store)["bytes"]["total"] == store.stat().st_size
    pruned = command("prune", store, "--session=old", "--archive=kept", "--yes", "--quiet-for=0s")
    assert pruned["sessions"] == ["old"]
    assert [each["id"] for each in command("sessions", store)["sessions"]] == ["new"]


def test_bench_runs_from_an_install(plain_install, tmp_path):
    command = plain_install / "bin" / "agentfootprint"
    result = json.loads(run(command, "bench", "--framework=agno", "--json", cwd=tmp_path))

    (trial,) = result["trials"]
    assert (trial["status"], trial["correct"]) == ("ok", 5)
    assert (tmp_path / "footprint-results" / "results.json").is_file()
    (installed,) = plain_install.glob("lib/*/site-packages/agentfootprint")
    assert framework_files(installed) == framework_files(CHECKOUT / "src" / "agentfootprint")

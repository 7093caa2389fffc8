"""The package works away from its checkout: drivers, pins and data files all travel with it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]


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


@pytest.mark.parametrize("source", [wheel, git_url])
def test_bench_runs_from_an_install(source, tmp_path):
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(find_uv_bin(), "pip", "install", "--python", "venv", source(tmp_path), cwd=tmp_path)
    command = tmp_path / "venv" / "bin" / "agentfootprint"
    result = json.loads(run(command, "bench", "--framework=agno", "--json", cwd=tmp_path))

    (trial,) = result["trials"]
    assert (trial["status"], trial["correct"]) == ("ok", 5)
    assert (tmp_path / "footprint-results" / "results.json").is_file()
    (installed,) = tmp_path.glob("venv/lib/*/site-packages/agentfootprint")
    assert framework_files(installed) == framework_files(CHECKOUT / "src" / "agentfootprint")

"""`bench` with a toy coding agent, which the real npm installs from a registry on loopback."""

import io
import json
import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.coding_agents import require_node
from support.workbench import Workbench

pytestmark = pytest.mark.slow

TOY = Path(__file__).with_name("toy")
TOKEN = "token-of-the-users-registry"


def publish(folder, address, versions):
    """Lay out the toy's releases as a registry serves them. Its install script would fail."""
    releases = {}
    for version in versions:
        manifest = {"name": "toy-agent", "version": version, "scripts": {"install": "exit 1"}}
        with tarfile.open(folder / f"{version}.tgz", "w:gz") as archive:
            archive.add(TOY / "agent.js", "package/agent.js")
            content, entry = json.dumps(manifest).encode(), tarfile.TarInfo("package/package.json")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        releases[version] = manifest | {"dist": {"tarball": f"{address}/{version}.tgz"}}
    listing = {"name": "toy-agent", "dist-tags": {"latest": versions[-1]}, "versions": releases}
    (folder / "toy-agent").write_text(json.dumps(listing))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, ThreadPoolExecutor(1) as thread:
        address = f"http://127.0.0.1:{server.server_port}"
        publish(folder, address, ["1.0.0", "2.0.0"])
        thread.submit(server.serve_forever, 0.01)
        yield address
        server.shutdown()


@pytest.fixture
def user(tmp_path, tmp_path_factory, registry):
    """Someone in a git project, with a key, npm settings and the toy's plug-in."""
    require_node()
    bench = Workbench(tmp_path / "project")
    (bench.folder / ".git").mkdir(parents=True)
    shutil.copytree(TOY, bench.site / "toy")
    metadata = bench.site / "toy-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[agentfootprint.frameworks]\ntoy = toy:FRAMEWORK\nplain = toy:PLAIN\nfuture = toy:FUTURE\n"
    )
    for name in ("home", "tmp"):
        (tmp_path / name).mkdir()
    settings = f"registry={registry}\n{registry.removeprefix('http:')}/:_authToken={TOKEN}\n"
    (tmp_path / "home" / ".npmrc").write_text(settings)
    bench.variables = {
        "PATH": f"{tmp_path}/home/bin:{os.environ['PATH']}",
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "PYTHONPATH": str(bench.site),
        "AGENTFOOTPRINT_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "toy-cache"),
        "COLUMNS": "400",
        "ANTHROPIC_API_KEY": "key-of-the-user",
    }
    return bench


def trials_of(user, *arguments, code=0):
    finished = user.bench("--json", "--jobs=1", *arguments)
    assert finished.returncode == code, finished.stderr
    return json.loads(finished.stdout)["trials"]


def found_around(trial):
    return json.loads(Path(trial["store"], "home", "around.txt").read_text())


def hosts_network():
    return str(Path("/proc/self/ns/net").readlink())


def refusal(user, *arguments):
    finished = user.bench(*arguments)
    assert not (user.out / "trials").exists()
    return finished.returncode, " ".join(finished.stderr.split())


@pytest.mark.parametrize("sandbox", ["process", "bubblewrap", "container"])
def test_an_agent_gets_nothing_of_the_users(user, registry, tmp_path, sandbox):
    if sandbox == "container":  # The engine needs the real settings, and passes none of them on.
        user.variables = {**os.environ, **user.variables, "npm_config_registry": registry}
    (trial,) = trials_of(user, "--framework=toy", "--suite=resume", f"--sandbox={sandbox}")
    assert (trial["resumed"], trial["version"], trial["pins"]) == (True, "1.0.0", "current")

    around = found_around(trial)
    assert trial["network"] == "endpoint-only"
    assert around["network"] != hosts_network()
    assert not Path(around["folder"]).is_relative_to(user.folder)
    assert not list((tmp_path / "tmp").glob("agentfootprint-*"))
    assert not [name for name in around["variables"] if name.startswith("FOOT") or "KEY" in name]
    installed = Path(user.variables["AGENTFOOTPRINT_CACHE_DIR"]).glob("*/*/node_modules/**/*")
    seen = json.dumps(around) + "".join(path.read_text() for path in installed if path.is_file())
    for private in (TOKEN, f"{registry}/", "key-of-the-user", user.variables["HOME"]):
        assert private not in seen


def test_the_hosts_network_is_given_only_on_request_and_is_recorded(user):
    (private,) = trials_of(user, "--framework=toy", "--suite=resume")
    (shared,) = trials_of(user, "--framework=toy", "--suite=resume", "--allow-network")
    assert (shared["network"], shared["resumed"]) == ("host", True)
    assert shared["recipe"] != private["recipe"]
    assert found_around(shared)["network"] == hosts_network()


def test_a_session_step_that_is_left_out_fails_the_trial(user):
    rows = "toy,toy:never-resumes,toy:never-forks,toy:never-compacts,plain"
    finished = user.bench("--json", f"--framework={rows}", "--suite=fork-compact")
    assert finished.returncode == 3
    assert "It is skipped for plain." in finished.stderr
    whole, *others = json.loads(finished.stdout)["trials"]
    assert (whole["status"], whole["correct"]) == ("ok", 6)
    assert len(list(Path(whole["store"]).glob("home/session-*.json"))) == 2
    causes = ("asked to resume", "asked to fork", "never asked the model for a summary")
    for trial, cause in zip(others, causes, strict=True):
        assert cause in trial["failure"]["cause"]


def test_each_conversation_of_a_shared_store_is_a_session_of_its_own(user):
    (trial,) = trials_of(user, "--framework=toy", "--suite=shared-store")
    assert len(list(Path(trial["store"]).glob("home/session-*.json"))) == trial["correct"] == 10


def test_a_turn_that_never_ends_is_stopped(user):
    (trial,) = trials_of(user, "--framework=toy:never-ends", "--timeout=1", code=3)
    assert trial["failure"]["kind"] == "timeout"
    assert "One of its turns was stopped after 1 s" in trial["failure"]["cause"]


def test_a_named_release_is_installed_once(user, tmp_path):
    for _ in range(2):
        (trial,) = trials_of(user, "--framework=toy==2.0.0", "--suite=resume", "--rerun")
        assert (trial["version"], trial["pins"]) == ("2.0.0", "release")
        (tmp_path / "home" / "bin").mkdir(exist_ok=True)
        (tmp_path / "home" / "bin" / "npm").write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / "home" / "bin" / "npm").chmod(0o755)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--framework=toy==3.0.0"], 2, "has no release toy-agent@3.0.0"),
        (["--framework=toy==latest"], 2, "'latest' is not a version"),
        (["--framework=future"], 4, "needs Node.js 999 or later"),
        (["--framework=plain,agno", "--suite=fork-compact"], 2, "which plain, agno cannot"),
        (["--framework=agno", "--allow-network"], 2, "is for a coding agent"),
        (["--framework=toy", "--paper"], 2, "not one of the paper's frameworks"),
    ],
)
def test_what_cannot_run_is_refused_before_any_trial(user, arguments, code, message):
    exit_code, said = refusal(user, *arguments)
    assert message in said
    assert exit_code == code


def test_without_node_it_says_what_to_install(user, tmp_path):
    user.variables["PATH"] = str(tmp_path / "home" / "bin")
    _, said = refusal(user, "--framework=toy")
    assert "needs Node.js 20 or later, with npm, and node is not on the PATH" in said


@pytest.mark.parametrize("name", [".git", "TOY.md"])
def test_a_temporary_folder_in_a_project_is_refused(user, tmp_path, name):
    (tmp_path / name).touch()
    _, said = refusal(user, "--framework=toy")
    assert f"would read {tmp_path / name}" in said


def test_a_failed_install_gives_npms_reason(user):
    (user.site / "toy" / "pins" / "current.txt").write_text("toy-agent@9.0.0\n")
    code, said = refusal(user, "--framework=toy")
    assert code == 4
    assert "Could not install toy-agent" in said and "toy-agent@9.0.0" in said

"""A coding agent's pinned packages, installed once by the user's npm and then shared.

npm runs with the user's own settings, which name their registry. The agent gets only the packages.
"""

import hashlib
import json
import platform
import re
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

import msgspec

from agentfootprint.bench.environments import BUILD_LOG, BuildError, build_once, environments_folder
from agentfootprint.bench.waits import run_program
from agentfootprint.core.errors import Exit, FootprintError, UsageError
from agentfootprint.core.masking import mask_secrets
from agentfootprint.core.waiting import Wait
from agentfootprint.core.whole_files import write_whole
from agentfootprint.frameworks.framework import Framework
from agentfootprint.run.programs import shell_code

_ANSWER_SECONDS = 120
_VERSION = re.compile(r"\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?")
# Each of these overrules a setting of the user's that would give other files, or other places.
_INSTALL_OPTIONS = (
    *("--ignore-scripts", "--include=optional", "--install-strategy=hoisted", "--global=false"),
    *("--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier", "--no-color"),
)


class Node(NamedTuple):
    """The user's Node.js."""

    program: Path
    """The real one, since a version manager's stand-in needs the user's home."""
    version: str


class Installation(msgspec.Struct, frozen=True):
    """An installed coding agent: where its packages are, and its version."""

    node_modules: str
    framework_version: str


def find_node(framework: Framework) -> Node:
    """The Node.js on the PATH. Raises, saying what to install, unless the agent can run on it."""
    assert framework.coding_agent is not None
    oldest = framework.coding_agent.oldest_node
    need = f"{framework.package} needs Node.js {oldest} or later, with npm"
    advice = "Install it from nodejs.org or with your system's package manager."
    program = shutil.which("node")
    if program is None or shutil.which("npm") is None:
        missing = "npm" if program else "node"
        raise FootprintError(f"{need}, and {missing} is not on the PATH. {advice}")
    node = _describe_node(program)
    if int(node.version.partition(".")[0]) < oldest:
        raise FootprintError(f"{need}, and {program} is {node.version}. {advice}")
    return node


@cache
def _describe_node(program: str) -> Node:
    script = "process.versions.node + ' ' + process.execPath"
    finished = run_program([program, "-p", script], Wait(f"{program} to start", _ANSWER_SECONDS))
    version, _, path = finished.stdout.decode(errors="replace").strip().partition(" ")
    if finished.returncode or not _VERSION.fullmatch(version):
        said = finished.stderr.decode(errors="replace").strip()
        raise FootprintError(f"{program} does not run as Node.js does. {said}".strip())
    return Node(Path(path), version)


def ensure_installed(
    framework: Framework,
    pins: str,
    on_build: Callable[[], None] = lambda: None,
    interrupted: Event | None = None,
) -> Installation:
    """The agent's packages at these pins, which are installed if they are not in the cache."""
    packages = _read_pins(framework, pins)
    recipe = msgspec.json.encode((packages, sys.platform, platform.machine()))
    name = f"{_file_name(framework)}-{hashlib.sha256(recipe).hexdigest()[:16]}"
    folder = environments_folder() / name
    return build_once(
        folder,
        Installation,
        job=f"npm to install {framework.package}",
        build=lambda wait: _install(framework, packages, folder, wait),
        is_usable=lambda found: (
            (path := Path(found.node_modules)).parent == folder and path.is_dir()
        ),
        on_build=on_build,
        interrupted=interrupted,
    )


def resolve_npm_release(framework: Framework, pins: str, version: str) -> str:
    """The pins for another release. Packages that were pinned at the agent's version follow it."""
    if not _VERSION.fullmatch(version):
        raise UsageError(f"{version!r} is not a version. Name one release, as in AGENT==1.0.0.")
    release = f"{framework.package}@{version}"
    known = environments_folder() / f"{_file_name(framework)}-{version}.txt"
    if not known.exists():  # So that a release that is installed runs without the registry.
        find_node(framework)
        _check_published(release)
        known.parent.mkdir(parents=True, exist_ok=True)
        write_whole(known, release.encode())
    packages = _read_pins(framework, pins)
    pinned = packages[framework.package]
    return "".join(f"{name}@{version if at == pinned else at}\n" for name, at in packages.items())


def _check_published(release: str) -> None:
    wait = Wait(f"npm to look up {release}", _ANSWER_SECONDS)
    with TemporaryDirectory() as folder:  # Away from the user's project and its settings.
        command = [_npm(), "view", release, "version", "--no-update-notifier", "--no-color"]
        finished = run_program(command, wait, cwd=folder)
    said = mask_secrets(finished.stderr.decode(errors="replace").strip())
    if finished.returncode and "E404" not in said:
        raise FootprintError(f"Could not look up {release}. npm said:\n{said}")
    if finished.returncode or not finished.stdout.strip():
        raise UsageError(f"The npm registry has no release {release}.")


def _read_pins(framework: Framework, pins: str) -> dict[str, str]:
    """Each pinned package's version, by its name."""
    packages = {}
    for line in map(str.strip, framework.requirements(pins).splitlines()):
        if line and not line.startswith("#"):
            name, _, version = line.rpartition("@")
            if not (name and _VERSION.fullmatch(version)):
                raise UsageError(f"{framework.package} has the pin {line!r}, not name@version.")
            packages[name] = version
    if framework.package not in packages:
        raise UsageError(f"The pins of {framework.package} do not name that package.")
    return packages


def _install(
    framework: Framework, packages: dict[str, str], folder: Path, wait: Wait
) -> Installation:
    log, node_modules = folder / BUILD_LOG, folder / "node_modules"
    manifest = {"private": True, "dependencies": packages}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    with log.open("ab") as output:
        command = [_npm(), "install", f"--prefix={folder}", *_INSTALL_OPTIONS]
        code = run_program(command, wait, cwd=folder, stdout=output, stderr=output).returncode
    if shell_code(code) == Exit.INTERRUPTED:
        raise KeyboardInterrupt  # Ctrl-C reaches npm but not this thread.
    if code:
        said = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-8:]
        raise BuildError(
            f"Could not install {framework.package}. npm said:\n"
            + "".join(f"  {mask_secrets(line)}\n" for line in said)
            + "Check that there is free disk space and that npm can reach your registry,"
            " then run the same command again.",
            log,
        )
    (node_modules / ".package-lock.json").unlink(missing_ok=True)  # It has the registry's address.
    installed = json.loads((node_modules / framework.package / "package.json").read_bytes())
    return Installation(str(node_modules), installed["version"])


def _npm() -> str:
    return shutil.which("npm") or "npm"  # On Windows it is npm.cmd, which Popen does not look for.


def _file_name(framework: Framework) -> str:
    return framework.package.removeprefix("@").replace("/", "-")

"""A Python environment for each set of requirements, built once by uv and then shared."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from threading import Event
from typing import TypeVar

import msgspec
import platformdirs
from uv import find_uv_bin

from agentfootprint.bench.folders import remove_folder
from agentfootprint.bench.waits import holding_lock, run_program
from agentfootprint.core.errors import Exit, FootprintError
from agentfootprint.core.waiting import Wait, WaitedTooLongError
from agentfootprint.frameworks.framework import Framework
from agentfootprint.run.programs import shell_code

PYTHON_VERSION = "3.12"
BUILD_SECONDS = 3600
BUILD_LOG = "build.log"

_USUAL_BUILD_SECONDS = 120
_Built = TypeVar("_Built")
UV = find_uv_bin()  # Once, here: on Python 3.11 the look-up fails if threads race for it.
_PRINT_VERSION_AND_SITE_PACKAGES = (
    "import platform, sysconfig;"
    "print(platform.python_version(), sysconfig.get_path('purelib'), sep='\\n')"
)


class BuildError(FootprintError):
    """An environment could not be built. `log` is the file of the installer's output."""

    def __init__(self, message: str, log: Path) -> None:
        super().__init__(message, log)
        self.message = message
        self.log = log

    def __str__(self) -> str:
        return self.message


class Environment(msgspec.Struct, frozen=True):
    """A built virtual environment: its interpreter's path, and the versions in it."""

    python: str
    python_version: str
    framework_version: str | None


def environments_folder() -> Path:
    chosen = os.environ.get("AGENTFOOTPRINT_CACHE_DIR")
    cache = Path(chosen).absolute() if chosen else platformdirs.user_cache_path("agentfootprint")
    return cache / "environments"


def ensure_environment(
    framework: Framework,
    pins: str,
    on_build: Callable[[], None] = lambda: None,
    interrupted: Event | None = None,
) -> Environment:
    """The environment for a framework at these pins, which is built if it is not in the cache."""
    requirements = framework.requirements(pins)
    recipe = (requirements, framework.site_folders, PYTHON_VERSION, platform.machine())
    digest = hashlib.sha256(msgspec.json.encode(recipe)).hexdigest()[:16]
    folder = environments_folder() / f"{framework.package}-{digest}"
    return build_once(
        folder,
        Environment,
        job=f"uv to build the environment for {framework.package}",
        build=lambda wait: _build(framework, requirements, folder, wait),
        # The cache may have been moved, or the Python behind the link uninstalled.
        is_usable=lambda found: (
            (python := Path(found.python)).is_relative_to(folder) and python.exists()
        ),
        on_build=on_build,
        interrupted=interrupted,
    )


def build_once(
    folder: Path,
    kind: type[_Built],
    *,
    job: str,
    build: Callable[[Wait], _Built],
    is_usable: Callable[[_Built], bool],
    on_build: Callable[[], None],
    interrupted: Event | None,
) -> _Built:
    """The description of what `folder` holds. If that is not usable, `build` fills it anew.

    Args:
        job: Who does what, to follow "waiting for".
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The description is written last, so an interrupted build is never taken for a whole one.
    description = folder / "environment.json"
    other_builder = f"another bench to build the environment in {folder}"
    for_lock = Wait(other_builder, BUILD_SECONDS, interrupted=interrupted)
    with holding_lock(Path(f"{folder}.lock"), for_lock):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            if is_usable(found := msgspec.json.decode(description.read_bytes(), type=kind)):
                return found
        on_build()
        if folder.exists():
            remove_folder(folder)
        folder.mkdir()
        building = Wait(
            job, BUILD_SECONDS, usual_seconds=_USUAL_BUILD_SECONDS, interrupted=interrupted
        )
        try:
            built = build(building)
        except WaitedTooLongError as error:
            raise BuildError(str(error), folder / BUILD_LOG) from None
        description.write_bytes(msgspec.json.encode(built))
        return built


def _build(framework: Framework, requirements: str, folder: Path, wait: Wait) -> Environment:
    log = folder / BUILD_LOG
    (folder / "requirements.txt").write_text(requirements, encoding="utf-8")
    python = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    # Where that Python can be neither found nor fetched, ours will do: the pins cover it too, and
    # the report says so. Bytecode is left to the first run, which compiles only what it imports.
    create = ("venv", "--no-project", "--clear", "venv", "--python")
    install = ("pip", "install", "--no-deps", "-r", "requirements.txt", "--python", str(python))
    created = _run_uv(log, wait, *create, PYTHON_VERSION)
    if not created:
        created = _run_uv(log, wait, *create, sys.executable)
    if not (created and _run_uv(log, wait, *install)):
        said = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-8:]
        raise BuildError(
            f"Could not build the environment for {framework.package}. uv said:\n"
            + "".join(f"  {line}\n" for line in said)
            + "Check that there is free disk space and that uv can reach your package index"
            " (UV_DEFAULT_INDEX names a mirror), then run the same command again.",
            log,
        )

    described = run_program(
        [python, "-I", "-X", "utf8", "-c", _PRINT_VERSION_AND_SITE_PACKAGES], wait
    )
    if described.returncode:
        raise BuildError(f"{python} does not run: {described.stderr.decode(errors='replace')}", log)
    python_version, site_packages = described.stdout.decode().splitlines()
    for name in framework.site_folders:
        Path(site_packages, name).mkdir(exist_ok=True)
    installed = distributions(name=framework.package, path=[site_packages])
    framework_version = next((distribution.version for distribution in installed), None)
    return Environment(str(python), python_version, framework_version)


def _run_uv(log: Path, wait: Wait, *arguments: str) -> bool:
    """Run uv with its output going to `log`, and say whether it succeeded."""
    variables = dict(os.environ)
    if shutil.which(f"python{PYTHON_VERSION}"):
        # If that is a pyenv shim, it fails unless its version is the selected one.
        variables["PYENV_VERSION"] = PYTHON_VERSION
    with log.open("ab") as output:
        finished = run_program(
            [UV, "--color", "never", *arguments],
            wait,
            cwd=log.parent,  # Away from the user's project and its constraints.
            env=variables,
            stdout=output,
            stderr=output,
        )
    if shell_code(finished.returncode) == Exit.INTERRUPTED:
        raise KeyboardInterrupt  # Ctrl-C reaches uv but not this thread, which must not try again.
    return finished.returncode == 0

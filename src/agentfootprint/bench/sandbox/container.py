"""A read-only container under podman or Docker.

Its image is empty, and the host's system folders are mounted into it. So no registry is needed, and
a trial runs the very interpreter and packages that it runs in the other sandboxes.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

import psutil

from agentfootprint.bench.sandbox.confinement import Confinement, Launch
from agentfootprint.bench.waits import run_program
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.waiting import Wait

ENGINE_VARIABLE = "AGENTFOOTPRINT_CONTAINER_ENGINE"

_IMAGE = "localhost/agentfootprint-empty:1"
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix")
_MOUNTED_BY_ENGINE = ((), ("dev",), ("proc",), ("sys",))  # The first is the root itself.
_ENGINE_SECONDS = 30
_HIGHEST_ULIMIT = 16384


def _find_engine() -> str:
    chosen = os.environ.get(ENGINE_VARIABLE)
    names = [chosen] if chosen else ["podman", "docker"]
    for name in names:
        if program := shutil.which(name):
            return program
    raise FootprintError(f"Found no {' or '.join(names)} on the PATH.")


def prepare_image() -> None:
    """Import the empty image, unless the engine has it already."""
    engine = _find_engine()
    wait = Wait(f"{engine} to prepare an empty image", _ENGINE_SECONDS)
    if run_program([engine, "image", "inspect", _IMAGE], wait).returncode == 0:
        return
    with TemporaryFile() as layer:
        with tarfile.open(fileobj=layer, mode="w") as archive:
            archive.addfile(tarfile.TarInfo(".agentfootprint"))
        layer.seek(0)
        imported = run_program([engine, "import", "-", _IMAGE], wait, stdin=layer)
    if imported.returncode != 0:
        said = imported.stderr.decode(errors="replace").strip()
        raise FootprintError(f"{engine} could not import an image: {said}")


def in_container(confinement: Confinement) -> Launch:
    """How to start the command in a container."""
    engine, name = _find_engine(), f"agentfootprint-{uuid4().hex}"
    volumes = [
        *(_volume_option(path, path, "ro") for path in _read_only_mounts(confinement)),
        *(_volume_option(path, path, "rw") for path in confinement.writable),
        _volume_option(confinement.shared_memory, Path("/dev/shm"), "rw"),
    ]
    command = [
        *(engine, "run", "--rm", f"--name={name}", "--pull=never", "--log-driver=none"),
        *("--read-only", "--cap-drop=ALL", "--security-opt=label=disable"),
        "--network=none" if confinement.has_own_network else "--network=host",
        *(_podman_options() if "podman" in Path(engine).name else _docker_options()),
        *volumes,
        *(f"--env={key}={value}" for key, value in confinement.variables.items()),
        *(f"--workdir={confinement.cwd}", _IMAGE, *confinement.command),
    ]
    # The engine's client needs the user's own settings. None of them enters the container.
    return Launch(command, dict(os.environ), abort=(engine, "kill", name))


def _podman_options() -> list[str]:
    if sys.platform != "linux":
        raise FootprintError("It needs Linux.")
    import resource

    # Podman's default limits may be more than it is allowed to set.
    files = _allowed_ulimit(resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    processes = _allowed_ulimit(resource.getrlimit(resource.RLIMIT_NPROC)[1])
    return [
        *("--read-only-tmpfs=false", "--http-proxy=false", "--tmpfs=/dev:ro,dev"),
        *(f"--ulimit=nofile={files}:{files}", f"--ulimit=nproc={processes}:{processes}"),
    ]


def _allowed_ulimit(hard_limit: int) -> int:
    is_unlimited = hard_limit < 0
    return _HIGHEST_ULIMIT if is_unlimited else min(hard_limit, _HIGHEST_ULIMIT)


def _docker_options() -> list[str]:
    if sys.platform != "linux":
        raise FootprintError("It needs Linux.")
    return [f"--user={os.getuid()}:{os.getgid()}"]  # Or the store would belong to root.


def _read_only_mounts(confinement: Confinement) -> list[Path]:
    wanted = {
        path for path in (*map(Path, _SYSTEM_FOLDERS), *confinement.readable) if path.exists()
    }
    wanted = {path for path in wanted if path.parts[1:2] not in _MOUNTED_BY_ENGINE}
    roots = {path for path in wanted if wanted.isdisjoint(path.parents)}
    # "ro" does not reach a file system that is mounted further down, so each is named too.
    mounts = {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
    nested = {path for path in mounts if not roots.isdisjoint(path.parents) and path.is_dir()}
    return sorted((roots | nested) - set(confinement.writable))


def _volume_option(source: Path, target: Path, mode: str) -> str:
    if ":" in str(source):
        raise FootprintError(f"A container cannot mount {source}, as its name holds a colon.")
    return f"--volume={source}:{target}:{mode}"

"""The three ways to run a trial: a plain process, bubblewrap, or a container."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from agentfootprint.bench.sandbox.confinement import Confinement, Launch
from agentfootprint.bench.sandbox.container import in_container, prepare_image
from agentfootprint.bench.sandbox.private_network import private_network
from agentfootprint.bench.waits import run_program
from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.waiting import Wait

Isolation = Literal["process", "bubblewrap", "container"]

_PROBE_SECONDS = 60
_PROBE_PORT = 49152  # Any will do in a new network, and nothing connects to it.


def confine(kind: Isolation, confinement: Confinement) -> Launch:
    """How to start the command under this kind of isolation."""
    if kind == "process":
        return Launch(confinement.command, confinement.variables)
    confinement.shared_memory.mkdir(exist_ok=True)
    return _in_bubblewrap(confinement) if kind == "bubblewrap" else in_container(confinement)


@contextmanager
def confining(kind: Isolation, confinement: Confinement, only_port: int | None) -> Iterator[Launch]:
    """As `confine`. With `only_port`, that loopback port is all that the command can reach."""
    if only_port is None:
        yield confine(kind, confinement)
    else:
        with private_network(confinement, only_port, by_tool=kind != "process") as private:
            yield confine(kind, private)


def _in_bubblewrap(confinement: Confinement) -> Launch:
    program = shutil.which("bwrap")
    if program is None:
        raise FootprintError("bwrap is not on the PATH. Install the package bubblewrap.")
    command = [
        program,
        *("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
        *("--bind", str(confinement.shared_memory), "/dev/shm", "--remount-ro", "/dev"),
        *(word for path in confinement.writable for word in ("--bind", str(path), str(path))),
        *(["--unshare-net"] if confinement.has_own_network else []),
        *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
        *("--chdir", str(confinement.cwd), "--", *confinement.command),
    ]
    return Launch(command, confinement.variables)


def check_isolation(kind: Isolation) -> None:
    """Start an empty sandbox, so that one that cannot work here fails once, before any trial."""
    if kind not in get_args(Isolation):
        choices = ", ".join(get_args(Isolation))
        raise UsageError(f"There is no sandbox called {kind!r}. Choose from: {choices}.")
    if kind == "process":
        return
    try:
        if sys.platform != "linux":
            raise FootprintError("It needs Linux.")
        if kind == "container":
            prepare_image()
        _start_empty_sandbox(kind)
    except (FootprintError, OSError) as error:
        raise FootprintError(
            f"--sandbox {kind} cannot work here. {error}\n--sandbox process needs nothing more."
        ) from None


def check_private_network(kind: Isolation) -> None:
    """Raise unless a sandbox of this kind can be given a network of its own here."""
    try:
        _start_empty_sandbox(kind, _PROBE_PORT)
    except (FootprintError, OSError) as error:
        raise FootprintError(
            "A coding agent runs in a network namespace, so that it reaches only the model. "
            f"--sandbox {kind} cannot make one here. {error}\n"
            "--allow-network runs it on this machine's own network."
        ) from None


def _start_empty_sandbox(kind: Isolation, only_port: int | None = None) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        empty = Confinement(
            command=["true"],
            variables={"PATH": os.environ.get("PATH", os.defpath)},
            cwd=folder,
            writable=[folder],
            shared_memory=folder / "shm",
        )
        with confining(kind, empty, only_port) as launch:
            wait = Wait(f"{launch.command[0]} to start an empty sandbox", _PROBE_SECONDS)
            finished = run_program(launch.command, wait, env=launch.variables)
    if finished.returncode != 0:
        said = finished.stderr.decode(errors="replace").strip()
        raise FootprintError(f"{launch.command[0]} exited with code {finished.returncode}: {said}")

"""A process with folders of its own, an allow-listed environment and a time limit.

It keeps a well-meaning framework's files and traffic apart. It is no defence against hostile code.
"""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from agentfootprint.bench.sandbox.confinement import Confinement, Launch
from agentfootprint.bench.sandbox.disk_meter import DiskMeter
from agentfootprint.bench.sandbox.isolation import Isolation, confining
from agentfootprint.bench.sandbox.process_family import CREATION_FLAGS, process_family
from agentfootprint.core.waiting import Wait
from agentfootprint.run.fresh_home import HOME_FOLDERS

_MARK_VARIABLE = "AGENTFOOTPRINT_SANDBOX"
_ABORT_SECONDS = 10
_INHERITED_VARIABLES = ["PATH", "LD_LIBRARY_PATH"]
if sys.platform == "win32":
    _INHERITED_VARIABLES += [
        "SYSTEMROOT",
        "SYSTEMDRIVE",
        "WINDIR",
        "COMSPEC",
        "PATHEXT",
        "USERNAME",
    ]
    _INHERITED_VARIABLES += ["PROGRAMDATA", "PROGRAMFILES", "PROCESSOR_ARCHITECTURE"]
_FOLDER_VARIABLES = {
    **HOME_FOLDERS,
    "XDG_CACHE_HOME": "home/.cache",
    "XDG_CONFIG_HOME": "home/.config",
    "XDG_DATA_HOME": "home/.local/share",
    "XDG_STATE_HOME": "home/.local/state",
    "XDG_RUNTIME_DIR": "tmp",
    "TMPDIR": "tmp",
    "TEMP": "tmp",
    "TMP": "tmp",
}
# Switches for libraries that many frameworks share. A framework's own are in its `Framework`.
_FIXED_VARIABLES = {
    "DO_NOT_TRACK": "1",
    "ANONYMIZED_TELEMETRY": "false",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PYTHON_DOTENV_DISABLED": "1",  # A .env file above the sandbox may hold the user's keys.
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",  # Windows ignores LANG.
}


@dataclass(frozen=True)
class Sandbox:
    """A trial's home, temporary and working folders, and a way to run a command in them."""

    root: Path
    """All that is measured lies under here."""
    stands_in_for: Path | None = None
    """The root of the sandbox whose files it holds for a while."""

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def mark(self) -> str:
        """What its processes are known by."""
        return str(self.stands_in_for or self.root)

    def create(self) -> None:
        for folder in ("workspace", *_FOLDER_VARIABLES.values()):
            (self.root / folder).mkdir(parents=True, exist_ok=True)

    def run(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        log: Path,
        timeout: float,
        *,
        isolation: Isolation = "process",
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        meter: DiskMeter | None = None,
        only_port: int | None = None,
    ) -> int:
        """Run a command and return its exit code, or raise `TimeoutExpired`.

        Either way, nothing that it started is left running. With `only_port`, it has a network of
        its own, in which it can reach that port of the host's loopback and nothing else.
        """
        environment = {
            **{name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
            **{name: str(self.root / folder) for name, folder in _FOLDER_VARIABLES.items()},
            **_FIXED_VARIABLES,
            **variables,
            _MARK_VARIABLE: self.mark,
        }
        confinement = Confinement(
            command=command,
            variables=environment,
            cwd=self.workspace,
            writable=[self.root, *writable],
            shared_memory=self.root / "shm",
            readable=readable,
        )
        with confining(isolation, confinement, only_port) as launch:
            return self._run_to_end(launch, log, timeout, meter)

    def _run_to_end(
        self, launch: Launch, log: Path, timeout: float, meter: DiskMeter | None
    ) -> int:
        with log.open("ab") as output:
            process = subprocess.Popen(
                launch.command,
                cwd=self.workspace,
                env=launch.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=CREATION_FLAGS,
            )
        try:
            with process_family(process.pid):
                try:
                    return (
                        meter.wait(process, timeout, self.root) if meter else process.wait(timeout)
                    )
                finally:
                    if launch.abort and process.poll() is None:
                        _abort(process, launch.abort)
        finally:
            process.kill()
            process.wait()
            end_processes([self])


def _abort(process: subprocess.Popen[bytes], command: Sequence[str]) -> None:
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, capture_output=True, timeout=_ABORT_SECONDS)
        process.wait(_ABORT_SECONDS)  # It removes the container as it ends.


def end_processes(sandboxes: Sequence[Sandbox]) -> None:
    """Kill what these sandboxes started. A daemon leaves its process group but keeps the mark."""
    marks = {sandbox.mark for sandbox in sandboxes}
    started = psutil.Process().create_time()
    wait = Wait("a trial's killed processes to end", _ABORT_SECONDS)
    while marked := [p for p in psutil.process_iter() if _is_marked(p, marks, started)]:
        for process in marked:  # Then look again, for any that they forked meanwhile.
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait.pause(0.01)


def _is_marked(process: psutil.Process, marks: set[str], since: float) -> bool:
    """Whether the process began after `since`, and carries one of these sandboxes' marks."""
    with suppress(psutil.Error, OSError):  # It has ended, or is another user's or the system's.
        return process.create_time() >= since and process.environ().get(_MARK_VARIABLE) in marks
    return False

"""The host's side of the paper's adapter protocol: two phases, then a file of answers."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec

from agentfootprint.bench.adapters.command_line import parse_adapter_command
from agentfootprint.bench.adapters.log import hide_secrets, last_line_as_clause, quotation
from agentfootprint.bench.coding_agents.npm import Installation, Node
from agentfootprint.bench.coding_agents.place import moved_to
from agentfootprint.bench.environments import Environment
from agentfootprint.bench.folders import TrialFolder
from agentfootprint.bench.results import TrialFailedError
from agentfootprint.bench.sandbox.confinement import installation_folders
from agentfootprint.bench.sandbox.disk_meter import DiskMeter
from agentfootprint.bench.sandbox.isolation import Isolation
from agentfootprint.bench.tasks.task import Task
from agentfootprint.frameworks import coding_guest, guest
from agentfootprint.frameworks.framework import Framework
from agentfootprint.model.api_keys import PLACEHOLDER_KEY
from agentfootprint.model.scripted import MODEL_NAME

# The paper's adapters expect a name at OpenRouter: CrewAI picks its client by that prefix.
_SCRIPTED_AT_OPENROUTER = f"openrouter/{MODEL_NAME}"
_URL_VARIABLES = ("FOOTPRINT_BASE_URL", "OPENROUTER_API_BASE", "OPENROUTER_BASE_URL")
_SYSTEM_PATH = os.environ.get("PATH", "") if os.name == "nt" else "/usr/bin:/bin"


@dataclass(frozen=True)
class Adapter:
    """A command that runs an agent and speaks the adapter protocol."""

    command: tuple[str, ...]
    variables: Mapping[str, str]
    needs_setup: bool = True
    readable: tuple[Path, ...] = ()
    """Where its code lies, for a sandbox that shows only what is needed."""
    crash_preface: str = ""
    """A sentence on what a crash means, to go before its cause."""
    scripted_model: str = MODEL_NAME
    """The name under which it is told of the scripted model."""
    place: Path | None = None
    """Where its sandbox is moved while it runs. None leaves that in the trial's folder."""
    writable: tuple[Path, ...] = ()
    """Folders outside the sandbox in which its driver keeps notes."""
    has_own_network: bool = False
    """Whether it runs in a network in which only the endpoint can be reached."""
    limits_each_turn: bool = False
    """Whether the time limit is for each question, as where each starts a process."""

    @classmethod
    def for_driver(cls, framework: Framework, environment: Environment) -> "Adapter":
        """The adapter that runs a framework's driver in that framework's environment."""
        # -I keeps the script's folder off sys.path; -u keeps the log whole if we must kill it.
        python = (environment.python, "-I", "-u", "-X", "utf8")
        command = (*python, guest.__file__, str(framework.driver))
        code = (Path(guest.__file__).parents[1], framework.folder, framework.driver.parent)
        readable = (*installation_folders(Path(environment.python)), *code)
        preface = _crash_preface(framework, environment.framework_version)
        return cls(command, framework.variables, framework.needs_setup, readable, preface)

    @classmethod
    def for_coding_agent(
        cls,
        framework: Framework,
        installation: Installation,
        node: Node,
        *,
        place: Path,
        session_ids: Path,
        has_own_network: bool,
    ) -> "Adapter":
        """The adapter that runs a coding agent's driver, in our own Python without its packages."""
        session_ids.mkdir(exist_ok=True)
        python = (sys.executable, "-I", "-S", "-u", "-X", "utf8")
        variables = {
            # Not the user's, on which it would find, and start, their own tools and agents.
            "PATH": os.pathsep.join([str(node.program.parent), _SYSTEM_PATH]),
            "FOOTPRINT_NODE_MODULES": installation.node_modules,
            "FOOTPRINT_SESSION_IDS": str(session_ids),
            **framework.variables,
        }
        readable = (
            *installation_folders(Path(sys.executable)),
            *installation_folders(node.program),
            Path(installation.node_modules),
            Path(coding_guest.__file__).parent,
            framework.folder,
        )
        return cls(
            (*python, coding_guest.__file__, str(framework.driver)),
            variables,
            framework.needs_setup,
            readable,
            _crash_preface(framework, installation.framework_version),
            place=place,
            writable=(session_ids,),
            has_own_network=has_own_network,
            limits_each_turn=True,
        )

    @classmethod
    def for_command(cls, command_line: str) -> "Adapter":
        """The adapter for a command line that the user typed.

        Its paths are relative to this working folder, though it runs in the trial's workspace.
        """
        words, variables = parse_adapter_command(command_line)
        values = (word.rpartition("=")[2] for word in (*words[1:], *variables.values()))
        named_paths = [Path(value) for value in values if value.startswith(os.sep)]
        named_folders = (path if path.is_dir() else path.parent for path in named_paths)
        readable = (*installation_folders(Path(words[0])), Path.cwd(), *named_folders)
        return cls(
            tuple(words), variables, readable=readable, scripted_model=_SCRIPTED_AT_OPENROUTER
        )

    def call(
        self,
        phase: Literal["setup", "run"],
        folder: TrialFolder,
        *,
        endpoint_url: str,
        model: str,
        timeout: float,
        isolation: Isolation = "process",
        variables: Mapping[str, str] | None = None,
        meter: DiskMeter | None = None,
        questions: int = 0,
    ) -> None:
        """Run one phase in the trial's sandbox. Raises `TrialFailedError` if the phase fails."""
        settings = {
            # The command may set another name: the endpoint calls the chosen model whatever it is.
            "FOOTPRINT_MODEL": self.scripted_model if model == MODEL_NAME else model,
            **self.variables,
            **_connection_variables(endpoint_url),
            **(variables or {}),
        }
        phase_seconds = timeout
        if self.limits_each_turn:  # The guest keeps that limit. This one is in case it cannot.
            settings["FOOTPRINT_TURN_SECONDS"] = str(timeout)
            phase_seconds = timeout * (questions + 1)
        placed = moved_to(self.place, folder.sandbox) if self.place else nullcontext(folder.sandbox)
        with _writable_answers_file(folder) as answers, placed as sandbox:
            settings["FOOTPRINT_WORKSPACE"] = str(sandbox.workspace)
            command = [
                *self.command,
                phase,
                *("--task-dir", str(folder.task)),
                *("--workspace", str(sandbox.workspace)),
                *("--home", str(sandbox.home)),
                *("--out", str(answers)),
            ]
            try:
                code = sandbox.run(
                    command,
                    settings,
                    folder.log,
                    phase_seconds,
                    isolation=isolation,
                    readable=[*self.readable, folder.task],
                    writable=[answers.parent, *self.writable],
                    meter=meter,
                    only_port=urlsplit(endpoint_url).port if self.has_own_network else None,
                )
            except subprocess.TimeoutExpired:
                cause = f"Its {phase} phase was stopped after {phase_seconds:g} s."
                raise TrialFailedError("timeout", f"{cause} --timeout allows longer.") from None
            except OSError as error:
                cause = f"Its {phase} phase could not start: {error}"
                raise TrialFailedError("crash", cause) from None
            finally:
                given = {**self.variables, **(variables or {})}
                assignments = [f"{name}={value}" for name, value in given.items()]
                hide_secrets(folder.log, [*self.command, *assignments])
        if self.limits_each_turn and code == coding_guest.TURN_TOO_LONG:
            cause = f"One of its turns was stopped after {timeout:g} s. --timeout allows longer."
            raise TrialFailedError("timeout", cause)
        if code != 0:
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            cause = f"Its {phase} phase {ending}{last_line_as_clause(folder.log)}"
            raise TrialFailedError("crash", self.crash_preface + cause)


def _crash_preface(framework: Framework, version: str | None) -> str:
    """A release that the user named may be one that the driver was never tried on."""
    if not framework.release_pins:
        return ""
    return f"The driver could not run {framework.package} {version}. "


@contextmanager
def _writable_answers_file(folder: TrialFolder) -> Iterator[Path]:
    """Yield the path at which the agent writes its answers, and collect them afterwards.

    That path's folder is writable, so whatever else lands there is moved into the sandbox, to be
    counted.
    """
    outbox, strays = folder.path / "outbox", folder.sandbox.root / "outbox"
    folder.answers.unlink(missing_ok=True)  # An earlier run's must not pass for this one's.
    if strays.exists():
        strays.rename(outbox)
    outbox.mkdir(exist_ok=True)
    answers = outbox / folder.answers.name
    try:
        yield answers
    finally:
        if answers.is_file():
            answers.replace(folder.answers)
        if any(outbox.iterdir()):
            outbox.rename(strays)
        else:
            outbox.rmdir()


def _connection_variables(url: str) -> dict[str, str]:
    """The variables that send the agent's model calls and other HTTP to the endpoint at `url`."""
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), url)
    proxies["no_proxy"] = "127.0.0.1,localhost"
    return {
        **({} if os.name == "nt" else proxies),  # There, both spellings are one name.
        **{name.upper(): value for name, value in proxies.items()},
        **dict.fromkeys(_URL_VARIABLES, f"{url}/v1"),
        **dict.fromkeys(("OPENAI_API_KEY", "OPENROUTER_API_KEY"), PLACEHOLDER_KEY),
    }


def read_answers(path: Path) -> dict[str, str]:
    """The answers in an agent's answers file, by question id."""
    rule = f"{path} must be a JSON object of answers by question id"
    try:
        answers = msgspec.convert(json.loads(path.read_bytes()), dict[str, Any])
    except FileNotFoundError:
        raise TrialFailedError("answers", f"It ended without writing {path}.") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise TrialFailedError("answers", f"{rule}: {error}") from error
    for qid, answer in answers.items():
        if not isinstance(answer, str):
            found = quotation(json.dumps(answer))
            raise TrialFailedError("answers", f"{rule}: answer {qid} is {found}, not a string")
    return answers


def check_answered(task: Task, answers: Mapping[str, str]) -> None:
    """Fail the trial if a question raised an error or got no answer.

    A wrong answer is a result. An error means that the store is not that of a whole task.
    """
    errors = []
    for entry in task.questions:
        answer = answers.get(str(entry.qid), f"{guest.ERROR_PREFIX} no answer was given")
        if answer.startswith(guest.ERROR_PREFIX):
            reason = quotation(answer.removeprefix(guest.ERROR_PREFIX).strip())
            errors.append(f"question {entry.qid}: {reason}")
    if errors:
        cause = f"{len(errors)} of {len(task.questions)} questions failed, first {errors[0]}"
        raise TrialFailedError("answers", cause)

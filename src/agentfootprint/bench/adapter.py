"""The host's side of the paper's adapter protocol: two phases, then a file of answers."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from agentfootprint.bench.environments import Environment
from agentfootprint.bench.folders import TrialFolder
from agentfootprint.bench.results import TrialFailedError
from agentfootprint.bench.task import Task
from agentfootprint.frameworks import guest
from agentfootprint.frameworks.framework import Framework

_LONGEST_QUOTE = 300
_PLACEHOLDER_KEY = "not-a-real-key"


@dataclass(frozen=True)
class Adapter:
    command: tuple[str, ...]
    variables: Mapping[str, str]
    needs_setup: bool = True

    @classmethod
    def for_driver(cls, framework: Framework, environment: Environment) -> "Adapter":
        # -I keeps the script's folder off sys.path; -u keeps the log whole if we must kill it.
        python = (environment.python, "-I", "-u", "-X", "utf8")
        command = (*python, guest.__file__, str(framework.driver))
        return cls(command, framework.variables, framework.needs_setup)

    def call(
        self,
        phase: Literal["setup", "run"],
        folder: TrialFolder,
        *,
        endpoint_url: str,
        model: str,
        timeout: float,
    ) -> None:
        sandbox = folder.sandbox
        command = [
            *self.command,
            phase,
            *("--task-dir", str(folder.task)),
            *("--workspace", str(sandbox.workspace)),
            *("--home", str(sandbox.home)),
            *("--out", str(folder.answers)),
        ]
        variables = {
            **self.variables,
            **_connection_variables(endpoint_url),
            "FOOTPRINT_MODEL": model,
            "FOOTPRINT_WORKSPACE": str(sandbox.workspace),
        }
        try:
            code = sandbox.run(command, variables, folder.log, timeout)
        except subprocess.TimeoutExpired:
            cause = f"Its {phase} phase was stopped after {timeout:g} s. --timeout allows longer."
            raise TrialFailedError("timeout", cause) from None
        if code != 0:
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            raise TrialFailedError("crash", f"Its {phase} phase {ending}{_last_words(folder.log)}")


def _connection_variables(url: str) -> dict[str, str]:
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), url)
    proxies["no_proxy"] = "127.0.0.1,localhost"
    return {
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        **dict.fromkeys(("FOOTPRINT_BASE_URL", "OPENROUTER_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(("OPENAI_API_KEY", "OPENROUTER_API_KEY"), _PLACEHOLDER_KEY),
    }


def _last_words(log: Path) -> str:
    text = log.read_text(encoding="utf-8", errors="replace").strip()
    return f": {text.splitlines()[-1][:_LONGEST_QUOTE]}" if text else "."


def read_answers(path: Path) -> dict[str, str]:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), dict[str, str])
    except FileNotFoundError:
        raise TrialFailedError("answers", f"It ended without writing {path}.") from None
    except (ValueError, msgspec.ValidationError) as error:
        cause = f"{path} must be a JSON object of answers by question id: {error}"
        raise TrialFailedError("answers", cause) from error


def check_answered(task: Task, answers: Mapping[str, str]) -> None:
    """A wrong answer is a result. An error means that the store is not that of a whole task."""
    errors = []
    for entry in task.questions:
        answer = answers.get(str(entry.qid), f"{guest.ERROR_PREFIX} no answer was given")
        if answer.startswith(guest.ERROR_PREFIX):
            reason = answer.removeprefix(guest.ERROR_PREFIX).strip()[:_LONGEST_QUOTE]
            errors.append(f"question {entry.qid}: {reason}")
    if errors:
        cause = f"{len(errors)} of {len(task.questions)} questions failed, first {errors[0]}"
        raise TrialFailedError("answers", cause)

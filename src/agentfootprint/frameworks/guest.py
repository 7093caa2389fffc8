"""The part of a trial that runs in the framework's own environment. Standard library only.

    python guest.py DRIVER setup|run --task-dir D --workspace W --home H --out F

This is the paper's adapter protocol. A driver defines `run(trial) -> Answers`, and `setup(trial)`
if it has files to lay down that belong to the baseline.
"""

import argparse
import asyncio
import importlib.util
import json
import os
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ERROR_PREFIX = "ADAPTER_ERROR:"
INSTRUCTIONS = "You answer questions about the files in a workspace. Check with your tools first."
DEFAULT_SESSION = "conversation"
# For frameworks that assume a few thousand tokens of a model they do not know, and cut to fit.
CONTEXT_WINDOW = 1_000_000

Answers = dict[str, str]


def list_files() -> str:
    """List the names of the files in the workspace."""
    return "\n".join(sorted(path.name for path in _workspace().iterdir() if path.is_file()))


def read_file(filename: str) -> str:
    """Return the whole text of one file in the workspace.

    Args:
        filename: The name of the file.
    """
    path = (_workspace() / filename).resolve()
    if not path.is_relative_to(_workspace()) or not path.is_file():
        return f"Error: the workspace has no file called {filename}."
    return path.read_text(encoding="utf-8")


def write_file(filename: str, content: str) -> str:
    """Write a text file in the workspace, in place of any file of that name.

    Args:
        filename: The name of the file.
        content: The whole text of the file.
    """
    try:
        path = (_workspace() / filename).resolve()
        if not path.is_relative_to(_workspace()):
            return f"Error: {filename} is outside the workspace."
        data = content.encode()  # Before opening, so that bad text does not empty the file.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except (OSError, ValueError) as error:
        return f"Error: could not write {filename}: {error}"
    return f"Wrote {filename}."


def _workspace() -> Path:
    return Path(os.environ["FOOTPRINT_WORKSPACE"]).resolve()


@dataclass(frozen=True)
class Trial:
    """All that a driver is told."""

    questions: dict[str, str]
    workspace: Path
    home: Path
    model: str
    base_url: str
    api_key: str
    tools: tuple[Callable[..., str], ...] = (list_files, read_file)
    session: str = DEFAULT_SESSION
    """The conversation to begin or, if the store holds it, to continue. Safe as a file's name."""
    persists: bool = True
    """If not, the conversation is to be kept in memory."""
    variant: str = ""

    @property
    def writes(self) -> bool:
        return write_file in self.tools

    def ask_each(
        self,
        ask: Callable[[str], str | Awaitable[str]],
        close: Callable[[], Coroutine[Any, Any, None]] | None = None,
    ) -> Answers:
        """Put the questions in order, on one event loop. One that fails does not stop the rest.

        `close` runs last on that loop, for a store whose connections belong to it.
        """
        answers: Answers = {}
        with asyncio.Runner() as runner:
            for qid, question in self.questions.items():
                try:
                    answer = ask(question)
                    if isinstance(answer, Awaitable):
                        answer = runner.run(_wait_for(answer))
                    answers[qid] = answer
                except Exception as error:  # noqa: BLE001 - the host reports it and fails the trial
                    traceback.print_exc()
                    answers[qid] = f"{ERROR_PREFIX} {type(error).__name__}: {error}"
            if close:
                runner.run(close())
        return answers


class StateFiles:
    """For a framework that hands over its state as JSON, and leaves the saving to its user.

    Each turn gets a new file or, in the variant `latest-only`, replaces the one file.
    """

    def __init__(self, trial: Trial, stem: str) -> None:
        self._trial, self._stem = trial, stem
        self._folder = trial.home / trial.session
        numbers = (path.stem.rpartition("-")[2] for path in self._folder.glob(f"{stem}-*.json"))
        self._latest = max((int(number) for number in numbers if number.isdecimal()), default=0)

    def load(self) -> Any:
        """The state that was saved last, or None."""
        if not (self._trial.persists and self._latest):
            return None
        return json.loads(self._path().read_bytes())

    def save(self, state: object) -> None:
        if not self._trial.persists:
            return
        self._latest = 1 if self._trial.variant == "latest-only" else self._latest + 1
        self._folder.mkdir(exist_ok=True)
        self._path().write_text(json.dumps(state), encoding="utf-8")

    def _path(self) -> Path:
        return self._folder / f"{self._stem}-{self._latest}.json"


async def _wait_for(answer: Awaitable[str]) -> str:
    return await answer


def import_host_package() -> None:
    """Make the AgentFootprint that runs this benchmark importable, and nothing else beside it."""
    source = Path(__file__).parents[1] / "__init__.py"
    spec = importlib.util.spec_from_file_location("agentfootprint", source)
    assert spec is not None and spec.loader is not None
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a driver as one of the paper's adapters.")
    parser.add_argument("driver", type=Path)
    parser.add_argument("phase", choices=["setup", "run"])
    for option in ("--task-dir", "--workspace", "--home", "--out"):
        parser.add_argument(option, type=Path, required=True)
    arguments = parser.parse_args()

    session = os.environ.get("FOOTPRINT_SESSION") or DEFAULT_SESSION
    if not re.fullmatch(r"\w[\w.-]*", session):
        parser.error(f"FOOTPRINT_SESSION may hold letters, digits, _, . and -, but is {session!r}")
    writing = (write_file,) if os.environ.get("FOOTPRINT_TOOLSET") == "rw" else ()
    questions = json.loads((arguments.task_dir / "questions.json").read_bytes())
    trial = Trial(
        questions={str(entry["qid"]): entry["question"] for entry in questions},
        workspace=arguments.workspace,
        home=arguments.home,
        model=os.environ["FOOTPRINT_MODEL"],
        base_url=os.environ["FOOTPRINT_BASE_URL"],
        api_key=os.environ["OPENAI_API_KEY"],
        tools=(list_files, read_file, *writing),
        session=session,
        persists=os.environ.get("FOOTPRINT_ABLATION") != "1",
        variant=os.environ.get("FOOTPRINT_VARIANT", ""),
    )

    # Drivers import this module by its full name, though AgentFootprint is not installed here.
    # Putting its folder on sys.path instead would let frameworks/langgraph shadow LangGraph.
    sys.modules["agentfootprint.frameworks.guest"] = sys.modules[__name__]
    spec = importlib.util.spec_from_file_location("driver", arguments.driver)
    if spec is None or spec.loader is None:
        parser.error(f"{arguments.driver} is not a Python file")
    driver = sys.modules["driver"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(driver)

    if arguments.phase == "setup":
        driver.setup(trial)
    else:
        arguments.out.write_text(json.dumps(driver.run(trial), indent=2), encoding="utf-8")


if __name__ == "__main__":
    main()

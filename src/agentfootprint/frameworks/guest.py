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
import sys
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

ERROR_PREFIX = "ADAPTER_ERROR:"
INSTRUCTIONS = "You answer questions about the files in a workspace. Check with your tools first."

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

    def ask_each(self, ask: Callable[[str], str | Awaitable[str]]) -> Answers:
        """Put the questions in order, on one event loop. One that fails does not stop the rest."""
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
        return answers


async def _wait_for(answer: Awaitable[str]) -> str:
    return await answer


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a driver as one of the paper's adapters.")
    parser.add_argument("driver", type=Path)
    parser.add_argument("phase", choices=["setup", "run"])
    for option in ("--task-dir", "--workspace", "--home", "--out"):
        parser.add_argument(option, type=Path, required=True)
    arguments = parser.parse_args()

    questions = json.loads((arguments.task_dir / "questions.json").read_bytes())
    trial = Trial(
        questions={str(entry["qid"]): entry["question"] for entry in questions},
        workspace=arguments.workspace,
        home=arguments.home,
        model=os.environ["FOOTPRINT_MODEL"],
        base_url=os.environ["FOOTPRINT_BASE_URL"],
        api_key=os.environ["OPENAI_API_KEY"],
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

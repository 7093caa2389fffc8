"""The part of a trial that starts a coding agent, once for each turn. Standard library only.

    python coding_guest.py DRIVER setup|run --task-dir D --workspace W --home H --out F

It speaks the same protocol as `guest.py`. A driver defines `run(trial) -> Answers`, and
`setup(trial)` if it has settings to lay down, which belong to the baseline.
"""

import argparse
import json
import os
import runpy
import shlex
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from typing import Protocol

Answers = dict[str, str]

ERROR_PREFIX = "ADAPTER_ERROR:"
TURN_TOO_LONG = 124
"""The exit code when a turn passes its time limit. The host then ends the agent."""
# These are for the driver. An agent would take a key's variable for a provider to use.
_WITHHELD_FROM_AGENT = ("FOOTPRINT_", "OPENAI_", "OPENROUTER_", "LD_LIBRARY_PATH")
_QUOTED_CHARACTERS = 2000


class AgentError(Exception):
    """The agent did not do what it was asked."""


class Program(Protocol):
    """A coding agent's command line. Each call starts a new process."""

    def ask(self, question: str, session: str | None, *, fork: bool) -> tuple[str, str]:
        """Put a question to a new session (None), to `session`, or to a new fork of it.

        Returns:
            The answer, and the id of the session that now holds it.
        """

    def compact(self, session: str) -> str | None:
        """Have the session summarised. Return the id to go on with, if it is another."""


@dataclass(frozen=True)
class Turn:
    """A question, and what to do to the session before it: "fork", "compact" or nothing."""

    qid: str
    question: str
    session_step: str | None = None


@dataclass(frozen=True)
class CodingTrial:
    """All that a coding agent's driver is told."""

    turns: Sequence[Turn]
    workspace: Path
    home: Path
    node_modules: Path
    """Where the pinned packages are installed. `node` is on the PATH."""
    model: str
    endpoint: str
    """The model's address, without /v1. Its port may differ from one phase to the next."""
    api_key: str
    session_note: Path
    """Holds the agent's id for this conversation between runs. It is no part of the store."""
    turn_seconds: float
    """How long one turn may take, its fork or compaction included."""
    variant: str = ""

    def agent_variables(self, variables: Mapping[str, str] | None = None) -> dict[str, str]:
        """The agent's whole environment: the sandbox's folders and switches, then `variables`."""
        kept = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD_FROM_AGENT)}
        return {**kept, "PWD": str(self.workspace), **(variables or {})}

    def run_agent(
        self,
        argv: Sequence[str | Path],
        variables: Mapping[str, str] | None = None,
        *,
        stdin: str = "",
    ) -> str:
        """Run the agent to its end in the workspace, and return its standard output.

        Raises:
            AgentError: If its exit code is not 0.
        """
        words = list(map(str, argv))
        print("$", shlex.join(words), flush=True)
        # Files and not pipes, which a helper that outlives the agent would hold open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            code = subprocess.run(
                words,
                cwd=self.workspace,
                env=self.agent_variables(variables),
                input=stdin.encode(),
                stdout=output,
                stderr=errors,
            ).returncode
            output.seek(0)
            errors.seek(0)
            printed, said = (file.read().decode(errors="replace") for file in (output, errors))
        print(printed[-_QUOTED_CHARACTERS:], said, sep="\n", flush=True)
        if code:
            last_line = (said.strip() or printed.strip()).rpartition("\n")[2]
            raise AgentError(f"{Path(words[0]).name} exited with code {code}: {last_line}")
        return printed

    def converse(self, program: Program) -> Answers:
        """Put the questions in order, each to the session that holds the one before.

        The first that fails ends the conversation, since the rest would build on it.
        """
        session = self.session_note.read_text("utf-8") if self.session_note.exists() else None
        answers: Answers = {}
        for turn in self.turns:
            watchdog = Timer(self.turn_seconds, os._exit, [TURN_TOO_LONG])
            watchdog.start()
            try:
                answers[turn.qid], session = _take_turn(program, turn, session)
            except Exception as error:  # noqa: BLE001 - the host reports it and fails the trial
                traceback.print_exc()
                answers[turn.qid] = f"{ERROR_PREFIX} {type(error).__name__}: {error}"
                break
            finally:
                watchdog.cancel()
            self.session_note.write_text(session, "utf-8")
        return answers


def _take_turn(program: Program, turn: Turn, session: str | None) -> tuple[str, str]:
    if turn.session_step and session is None:
        raise AgentError(f"There is no session to {turn.session_step} yet.")
    if turn.session_step == "compact" and session:
        session = program.compact(session) or session
    forks = turn.session_step == "fork"
    answer, answered_in = program.ask(turn.question, session, fork=forks)
    if forks and answered_in == session:
        raise AgentError(f"It was asked to fork session {session}, and continued it.")
    if session and not forks and answered_in != session:
        raise AgentError(f"It was asked to resume session {session}, and began {answered_in}.")
    return answer, answered_in


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a coding agent's driver as an adapter.")
    parser.add_argument("driver")
    parser.add_argument("phase", choices=["setup", "run"])
    for option in ("--task-dir", "--workspace", "--home", "--out"):
        parser.add_argument(option, type=Path, required=True)
    given = parser.parse_args()

    entries = json.loads((given.task_dir / "questions.json").read_bytes())
    trial = CodingTrial(
        turns=[Turn(str(e["qid"]), e["question"], e.get("session_step")) for e in entries],
        workspace=given.workspace,
        home=given.home,
        node_modules=Path(os.environ["FOOTPRINT_NODE_MODULES"]),
        model=os.environ["FOOTPRINT_MODEL"],
        endpoint=os.environ["FOOTPRINT_BASE_URL"].removesuffix("/v1"),
        api_key=os.environ["OPENAI_API_KEY"],
        session_note=Path(os.environ["FOOTPRINT_SESSION_IDS"], os.environ["FOOTPRINT_SESSION"]),
        turn_seconds=float(os.environ["FOOTPRINT_TURN_SECONDS"]),
        variant=os.environ.get("FOOTPRINT_VARIANT", ""),
    )

    # Drivers import this module by its full name, though AgentFootprint is not on sys.path.
    sys.modules["agentfootprint.frameworks.coding_guest"] = sys.modules[__name__]
    driver = runpy.run_path(given.driver, run_name="driver")
    if given.phase == "setup":
        driver["setup"](trial)
    else:
        given.out.write_text(json.dumps(driver["run"](trial), indent=2), encoding="utf-8")


if __name__ == "__main__":
    main()

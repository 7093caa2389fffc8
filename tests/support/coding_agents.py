"""Real coding agents for tests: a run of one, its next turn, and the small store of each."""

import json
import shutil
import sys
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

import pytest

from agentfootprint.bench.adapters.adapter import Adapter, check_answered, read_answers
from agentfootprint.bench.coding_agents.npm import ensure_installed, find_node
from agentfootprint.bench.coding_agents.place import place_for
from agentfootprint.bench.folders import TrialFolder
from agentfootprint.bench.results import TrialResult
from agentfootprint.bench.sandbox.process import Sandbox
from agentfootprint.bench.setups import pin_framework
from agentfootprint.bench.spec import Conditions, Setup, TrialSpec
from agentfootprint.bench.tasks.task import DEFAULT_SESSION, Question, Task
from agentfootprint.bench.trials.trial import run_trial
from agentfootprint.model.answer_key import Script
from agentfootprint.model.endpoint import serve
from agentfootprint.model.scripted import MODEL_NAME, ScriptedModel

AGENTS = ("codex", "claude-code", "gemini-cli", "opencode")
SMALL_STORES = Path(__file__).parents[1] / "frameworks" / "coding_agents" / "stores"
_LISTING_DRIVER = Path(__file__).with_name("session_listing_driver.py")


def small_store(agent: str, folder: Path) -> Path:
    """Unpack an agent's small store into `folder`, as home/ and requests.jsonl, and return that."""
    with tarfile.open(SMALL_STORES / f"{agent}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def require_node() -> None:
    if sys.platform != "linux" or not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("A coding agent needs Node.js, npm and Linux's network namespaces.")


@dataclass(frozen=True)
class NextTurn:
    """What happened when a session was continued."""

    answer: str
    request: dict
    """The first recorded request that put the question to the model with tools."""
    home: Path
    """The agent's home afterwards."""
    session: str


@dataclass(frozen=True)
class RealRun:
    """A trial that a real agent has finished."""

    spec: TrialSpec
    result: TrialResult

    @property
    def home(self) -> Path:
        return self.spec.folder.sandbox.home

    @property
    def session(self) -> str:
        """The agent's id for the session that got the last question."""
        return (self.spec.folder.session_ids / DEFAULT_SESSION).read_text()

    def next_turn(self, home: Path | None = None, session: str | None = None) -> NextTurn:
        """Have the real agent resume a session, and ask it for its last answer again.

        It works on a copy of `home`, at the path that this run had, so two turns from homes that
        hold the same can be compared. By default, this run's home and its last session.
        """
        task = _recall_task(self.spec.task.questions[-1].answer)
        return self._turn(task, home or self.home, session or self.session)

    def new_session(self, home: Path) -> NextTurn:
        """Have the real agent begin another session, in a copy of `home`."""
        return self._turn(_recall_task("anything"), home, None)

    def listed_sessions(self, home: Path) -> set[str]:
        """The ids in the agent's own list of sessions. Claude Code cannot print one."""
        folder = self._call(_recall_task("anything"), home, None, _LISTING_DRIVER)
        return set(read_answers(folder.answers)["0"].split())

    def _turn(self, task: Task, home: Path, session: str | None) -> NextTurn:
        folder = self._call(task, home, session)
        answers = read_answers(folder.answers)
        check_answered(task, answers)
        lines = folder.requests.read_bytes().splitlines()
        asking = (json.loads(line) for line in lines if task.questions[0].question.encode() in line)
        request = next(request for request in asking if request.get("tools"))
        session = (folder.session_ids / DEFAULT_SESSION).read_text()
        return NextTurn(answers["0"], request, folder.sandbox.home, session)

    def _call(
        self, task: Task, home: Path, session: str | None, driver: Path | None = None
    ) -> TrialFolder:
        original = self.spec.folder
        folder = TrialFolder(Path(mkdtemp(prefix="next-turn-", dir=original.path)))
        folder.renew()
        for source, target in (
            (original.sandbox.workspace, folder.sandbox.workspace),
            (home, folder.sandbox.home),
        ):
            shutil.rmtree(target)
            shutil.copytree(source, target, symlinks=True)

        pinned = self.spec.setup.pinned
        place = place_for(original.sandbox)
        adapter = Adapter.for_coding_agent(
            pinned.framework,
            ensure_installed(pinned.framework, pinned.pins),
            find_node(pinned.framework),
            place=place,
            session_ids=folder.session_ids,
            has_own_network=True,
        )
        variables = {**pinned.variables, "FOOTPRINT_SESSION": DEFAULT_SESSION}
        if driver:
            *start, variables["FOOTPRINT_REAL_DRIVER"] = adapter.command
            readable = (*adapter.readable, driver.parent)
            adapter = replace(adapter, command=(*start, str(driver)), readable=readable)
        if session:
            (folder.session_ids / DEFAULT_SESSION).write_text(session)
        task.write(folder.task)
        key = task.answer_key(Sandbox(place).workspace)
        with serve(ScriptedModel(key), folder.requests) as endpoint:
            options = {"model": MODEL_NAME, "timeout": 600, "variables": variables}
            adapter.call("run", folder, endpoint_url=endpoint.url, **options)
        return folder


def run_agent(agent: str, task: Task, out: Path) -> RealRun:
    """Run a real agent on a task, as `bench` does. It is installed first if it must be."""
    require_node()
    setup, conditions = Setup(agent, pin_framework(agent, "current")), Conditions(out=out.resolve())
    setup.check_machine(conditions)
    spec = TrialSpec(setup, task, 0, conditions)
    result = run_trial(spec)
    assert result.status == "ok", f"{result.failure}\n{Path(result.log).read_text()[-3000:]}"
    return RealRun(spec, result)


def _recall_task(last_answer: str) -> Task:
    question = Question(0, "Say your last answer again, and nothing else.", last_answer)
    script = Script(evidence=(last_answer,), recalls=True)
    return Task("next-turn", "next-turn", {}, (question,), scripts={0: script})

"""What a trial is to be: who plays which task, under what conditions."""

import hashlib
import platform
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec

from agentfootprint.bench.adapters.adapter import Adapter
from agentfootprint.bench.coding_agents.npm import find_node
from agentfootprint.bench.coding_agents.place import check_outside_projects
from agentfootprint.bench.folders import TrialFolder, trial_path
from agentfootprint.bench.provenance import provenance_now
from agentfootprint.bench.results import TrialResult
from agentfootprint.bench.sandbox.isolation import Isolation, check_isolation, check_private_network
from agentfootprint.bench.setups import PinnedFramework
from agentfootprint.bench.tasks.suites import file_qa
from agentfootprint.bench.tasks.task import Task
from agentfootprint.frameworks import coding_guest, guest
from agentfootprint.frameworks.framework import CodingAgent
from agentfootprint.model.scripted import MODEL_NAME
from agentfootprint.model.upstream import Temperature, Upstream


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What all the trials of one command share."""

    out: Path
    seed: int = 0
    timeout: float = 600
    upstream: Upstream | None = None
    isolation: Isolation = "process"
    allow_network: bool = False
    """Whether coding agents run on the host's network, as frameworks always do."""
    postgres: str | None = field(default=None, repr=False)
    drop_stores: bool = False
    compact: bool = False
    sensitivity: bool = False
    """Whether file-QA trials also measure how duplication depends on cell and chunk sizes."""
    command: tuple[str, ...] | None = field(default=None, repr=False)
    """The command line that asked for the trials. It is recorded, and decides nothing."""

    def check_machine(self) -> None:
        """Raise if this machine lacks what trials need: the model's key, or the sandbox."""
        if self.upstream:
            self.upstream.check()
        check_isolation(self.isolation)


@dataclass(frozen=True)
class Setup:
    """A row of the results: a framework that we install, or the user's own adapter."""

    name: str
    agent: PinnedFramework | Adapter

    @property
    def pinned(self) -> PinnedFramework | None:
        return self.agent if isinstance(self.agent, PinnedFramework) else None

    @property
    def coding_agent(self) -> CodingAgent | None:
        return self.pinned.framework.coding_agent if self.pinned else None

    def check_machine(self, conditions: Conditions) -> None:
        """Raise if it is a coding agent, and this machine lacks what one needs."""
        if self.pinned and self.coding_agent:
            find_node(self.pinned.framework)
            check_outside_projects(self.coding_agent.project_files)
            if not conditions.allow_network:
                check_private_network(conditions.isolation)

    def can_play(self, task: Task) -> bool:
        """Whether it can do to its session all that the task asks."""
        return task.session_steps <= set(
            self.coding_agent.session_steps if self.coding_agent else ()
        )

    @cached_property
    def requirements(self) -> str:
        return self.pinned.framework.requirements(self.pinned.pins) if self.pinned else ""

    @cached_property
    def digest(self) -> str:
        """A hash of the setup's name, pins, command, variables and code.

        The code is in it so that an edited adapter is not shown its old results.
        """
        if isinstance(self.agent, PinnedFramework):
            its_guest = coding_guest if self.coding_agent else guest
            words = [str(its_guest.__file__), str(self.agent.framework.driver)]
            command = None
        else:
            words = list(self.agent.command)
            command = self.agent.command
        code = [path.read_bytes() for path in map(Path, words) if _is_file(path)]
        return _digest(self.name, self.requirements, command, dict(self.agent.variables), code)


@dataclass(frozen=True)
class TrialSpec:
    """One trial to run. It holds all that a worker needs, and can be pickled."""

    setup: Setup
    task: Task
    repeat: int
    conditions: Conditions

    @property
    def folder(self) -> TrialFolder:
        task = self.task
        repeat = f"repeat-{self.repeat + 1}" if self.repeat else None
        name = ".".join(filter(None, (task.name, task.case, repeat)))
        return TrialFolder(trial_path(self.conditions.out, task.suite, name, self.setup.name))

    @property
    def upstream(self) -> Upstream | None:
        """The real model's provider, or None if the model is scripted.

        A fixed trace is always scripted, since a real model would not keep to it.
        """
        return None if self.task.observed_bytes else self.conditions.upstream

    @property
    def model(self) -> str:
        return (self.upstream and self.upstream.model) or MODEL_NAME

    @property
    def temperature(self) -> Temperature | None:
        return self.upstream.temperature if self.upstream else None

    @property
    def has_own_network(self) -> bool:
        return bool(self.setup.coding_agent) and not self.conditions.allow_network

    @property
    def measures_sensitivity(self) -> bool:
        return self.conditions.sensitivity and self.task.suite == file_qa.NAME

    @cached_property
    def recipe(self) -> str:
        """A hash of all that decides the outcome. A saved result with the same one is kept."""
        provider = self.upstream.base_url if self.upstream else None
        given = self.conditions
        conditions: list[object] = [
            self.model,
            provider,
            given.isolation,
            given.seed,
            given.compact,
        ]
        if self.temperature is not None:  # Without one, a result of any release is recognised.
            conditions.append(self.temperature)
        if self.measures_sensitivity:
            conditions.append("sensitivity")
        if self.setup.coding_agent:
            conditions += [self.has_own_network, self.setup.coding_agent]
        return _digest(version("agentfootprint"), self.setup.digest, self.task, conditions)

    def blank_result(self) -> TrialResult:
        """The result before the trial has run: described, but not yet a success."""
        pinned = self.setup.pinned
        return TrialResult(
            framework=self.setup.name,
            pins=pinned.pins if pinned else None,
            requirements=self.setup.requirements.splitlines(),
            agentfootprint=version("agentfootprint"),
            platform=platform.platform(),
            model=self.model,
            temperature=self.temperature,
            sandbox=self.conditions.isolation,
            network="endpoint-only" if self.has_own_network else "host",
            seed=self.conditions.seed,
            suite=self.task.suite,
            task=self.task.name,
            case=self.task.case,
            horizon=self.task.horizon,
            repeat=self.repeat,
            recipe=self.recipe,
            provenance=provenance_now(
                self.conditions.command,
                self.setup.digest,
                _digest(sorted(self.task.corpus.items()), self.task.questions),
            ),
            questions=len(self.task.questions),
            log=str(self.folder.log),
        )


def _is_file(word: Path) -> bool:
    try:
        return word.is_file()
    except OSError:  # Too long for a path, as an inline script is.
        return False


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]

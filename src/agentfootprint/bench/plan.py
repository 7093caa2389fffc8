"""From what the user asked for to the trials. A bad request is refused here, before any work."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentfootprint.bench.adapters.adapter import Adapter
from agentfootprint.bench.paper.experiments import PaperScope
from agentfootprint.bench.results import Prices
from agentfootprint.bench.setups import default_frameworks, pin_framework
from agentfootprint.bench.spec import Conditions, Setup, TrialSpec
from agentfootprint.bench.tasks.folder import load_tasks
from agentfootprint.bench.tasks.suites import SUITES, file_qa, long_horizon, make_tasks
from agentfootprint.bench.tasks.task import Task
from agentfootprint.bench.trials.database import check_server_url
from agentfootprint.core.errors import UsageError

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BenchPlan:
    """What one `bench` command asks for."""

    conditions: Conditions
    suites: Sequence[str] = ()
    task_folders: Sequence[Path] = ()
    frameworks: Sequence[str] = ()
    adapters: Sequence[str] = ()
    pins: str = "paper"
    tasks: int = 1
    horizons: Sequence[int] = ()
    repeats: int = 1
    prices: Prices | None = None
    jobs: int | None = None
    scheduler: str | None = None
    rerun: bool = False
    paper: PaperScope | None = None
    """If given, it chooses the trials, in place of the suites, frameworks, tasks and repeats."""

    def trials(self) -> list[TrialSpec]:
        """Every trial to run, in order.

        Repeats come last, so that a study cut short has some of everything.
        """
        specs = self.paper.trials(self.conditions) if self.paper else self._matrix()
        setups = [spec.setup for spec in specs]
        if self.conditions.upstream:
            self.conditions.upstream.check_address()
        if self.conditions.postgres:
            check_server_url(self.conditions.postgres)
            if not any(setup.pinned and setup.pinned.needs_postgres for setup in setups):
                raise UsageError(
                    "--postgres is for a variant that stores there, and none was named."
                )
        if self.conditions.allow_network and not any(setup.coding_agent for setup in setups):
            raise UsageError("--allow-network is for a coding agent, and none was named.")
        if self.scheduler is None:
            self.conditions.check_machine()
            for setup in {setup.name: setup for setup in setups}.values():
                setup.check_machine(self.conditions)
        return specs

    def _matrix(self) -> list[TrialSpec]:
        setups, tasks = self._setups(), self._tasks()
        self._check_playable(setups, tasks)
        return [
            TrialSpec(setup, task, repeat, self.conditions)
            for repeat in range(self.repeats)
            for task in tasks
            for setup in setups
            if setup.can_play(task)
        ]

    def _check_playable(self, setups: Sequence[Setup], tasks: Sequence[Task]) -> None:
        """Refuse a suite that was named and that none can play, and say who sits one out."""
        for suite, task in {task.suite: task for task in tasks if task.session_steps}.items():
            unable = [setup.name for setup in setups if not setup.can_play(task)]
            steps = " and ".join(sorted(task.session_steps, reverse=True))
            reason = f"{suite} is for coding agents that can {steps} a session"
            if len(unable) < len(setups):
                if unable:
                    _log.warning("%s. It is skipped for %s.", reason, ", ".join(unable))
            elif suite in self.suites or suite not in SUITES:
                raise UsageError(f"{reason}, which {', '.join(unable)} cannot.")

    def _setups(self) -> list[Setup]:
        # Even with adapters alone, unknown pins are refused, since the results record them.
        defaults = [] if self.frameworks else default_frameworks(self.pins)
        names = self.frameworks or ([] if self.adapters else defaults)
        setups = [Setup(name, pin_framework(name, self.pins)) for name in dict.fromkeys(names)]
        for number, command in enumerate(self.adapters, start=1):
            name = f"adapter-{number}" if number > 1 else "adapter"
            setups.append(Setup(name, Adapter.for_command(command)))
        return setups

    def _tasks(self) -> list[Task]:
        asked = self.suites or ([] if self.task_folders else [file_qa.NAME])
        expanded: list[str] = []
        for name in asked:
            expanded += SUITES if name == "all" else [name]
        suites = dict.fromkeys(expanded)  # Each once, in the order asked.
        horizons = sorted(set(self.horizons or long_horizon.HORIZONS))
        seed = self.conditions.seed
        tasks = [task for suite in suites for task in make_tasks(suite, self.tasks, seed, horizons)]
        if self.horizons and long_horizon.NAME not in suites:
            raise UsageError(f"--horizons needs --suite {long_horizon.NAME}.")
        return tasks + load_tasks(self.task_folders)

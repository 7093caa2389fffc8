"""One framework on one task: set up, take the baseline, run, measure and grade."""

import shutil
import time
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from agentfootprint.bench.adapters.adapter import Adapter, check_answered, read_answers
from agentfootprint.bench.coding_agents.npm import ensure_installed, find_node
from agentfootprint.bench.coding_agents.place import place_for
from agentfootprint.bench.environments import BuildError, ensure_environment
from agentfootprint.bench.folders import write_json
from agentfootprint.bench.previous_run import end_survivors, save_result
from agentfootprint.bench.results import Failure, TrialFailedError, TrialResult
from agentfootprint.bench.sandbox.disk_meter import DiskMeter, folder_bytes
from agentfootprint.bench.sandbox.process import Sandbox
from agentfootprint.bench.spec import TrialSpec
from agentfootprint.bench.trials.archived_size import (
    archive_store,
    assess_restored,
    replace_with_restored,
)
from agentfootprint.bench.trials.database import trial_database
from agentfootprint.bench.trials.disk_use import record_disk_use
from agentfootprint.bench.trials.grading import check_compacted, find_artifacts, find_mistakes
from agentfootprint.bench.waits import holding_lock
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors.mapping import InlineExecutor
from agentfootprint.core.waiting import Wait
from agentfootprint.measure.conversations.last_reply import save_last_reply
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.metrics.sensitivity import stream_sensitivity
from agentfootprint.measure.scan import scan
from agentfootprint.model.endpoint import serve
from agentfootprint.model.proxy import ProxyModel
from agentfootprint.model.scripted import ScriptedModel
from agentfootprint.sources.baseline import Baseline, take_baseline

PAPER_ZSTD_LEVEL = 19
LOCK_SECONDS = 60


def run_trial(spec: TrialSpec) -> TrialResult:
    """Run one trial and save its result. A failure is recorded in the result, not raised."""
    folder, result = spec.folder, spec.blank_result()
    folder.path.parent.mkdir(parents=True, exist_ok=True)
    # The worker of a bench that was killed may still be at this trial.
    wait = Wait(f"an earlier bench's worker to leave {folder.path}", LOCK_SECONDS)
    with holding_lock(folder.path.with_name(f".{folder.path.name}.lock"), wait):
        end_survivors(folder)
        folder.renew()
        try:
            _run_and_measure(spec, result)
            result.status = "ok"
        except BuildError as error:
            return record_unbuilt(spec, error)
        except TrialFailedError as error:
            result.failure = Failure(error.kind, str(error))
        except (FootprintError, OSError) as error:
            result.failure = Failure("measurement", str(error))
        save_result(spec, result)
    return result


def record_unbuilt(spec: TrialSpec, error: BuildError) -> TrialResult:
    """The result of a trial that has no environment to run in."""
    spec.folder.renew()
    result = spec.blank_result()
    result.failure = Failure("environment", str(error))
    result.log = str(error.log)
    save_result(spec, result)
    return result


def _run_and_measure(spec: TrialSpec, result: TrialResult) -> None:
    agent, database = spec.setup.agent, None
    if isinstance(agent, Adapter):
        adapter, variables = agent, {}
    elif agent.framework.coding_agent:
        node, installation = (
            find_node(agent.framework),
            ensure_installed(agent.framework, agent.pins),
        )
        result.version, result.node = installation.framework_version, node.version
        adapter = Adapter.for_coding_agent(
            agent.framework,
            installation,
            node,
            place=place_for(spec.folder.sandbox),
            session_ids=spec.folder.session_ids,
            has_own_network=spec.has_own_network,
        )
        variables = dict(agent.variables)
    else:
        environment = ensure_environment(agent.framework, agent.pins)
        result.version, result.python = environment.framework_version, environment.python_version
        adapter = Adapter.for_driver(agent.framework, environment)
        variables = dict(agent.variables)
        database = trial_database(spec.conditions.postgres) if agent.needs_postgres else None
    if spec.task.writes:
        variables["FOOTPRINT_TOOLSET"] = "rw"

    result.store = str(spec.folder.sandbox.root)
    with database or nullcontext() as url:
        if url:
            variables["FOOTPRINT_POSTGRES_URL"] = url
        stores = [result.store, url] if url else [result.store]
        trial = _RunningTrial(spec, result, stores)
        trial.run_agent(adapter, variables)
        trial.measure_store()


class _RunningTrial:
    """A trial in progress.

    It fills in `result` as it goes, so that a failure keeps what was learnt before it.
    """

    _meter: DiskMeter

    def __init__(self, spec: TrialSpec, result: TrialResult, stores: list[str]) -> None:
        self._spec, self._task, self._folder = spec, spec.task, spec.folder
        self._result = result
        self._stores = stores
        self._baseline: Baseline | None = None
        self._answers: dict[str, str] = {}
        self._shares_store = spec.task.shares_store
        self._tests_resuming = bool(spec.task.sessions) and not self._shares_store
        self._uses_server = len(stores) > 1  # A server has no files to archive.
        self._archives_store = spec.conditions.compact and not self._uses_server

    def run_agent(self, adapter: Adapter, variables: dict[str, str]) -> None:
        """Set the agent up, take the baseline, then ask the questions and grade the answers."""
        spec, task, folder, result = self._spec, self._task, self._folder, self._result
        task.write(folder.task)
        shutil.copytree(folder.corpus, folder.sandbox.workspace, dirs_exist_ok=True)
        agent = spec.setup.coding_agent
        summary_requests = agent.summary_requests if agent else ()
        workspace = Sandbox(adapter.place or folder.sandbox.root).workspace
        key = task.answer_key(workspace, summary_requests)
        model = ProxyModel(spec.upstream) if spec.upstream else ScriptedModel(key)
        with serve(model, folder.requests) as endpoint:
            call = partial(
                adapter.call,
                folder=folder,
                endpoint_url=endpoint.url,
                model=spec.model,
                timeout=spec.conditions.timeout,
                isolation=spec.conditions.isolation,
            )
            variables_by_invocation = [
                variables | {"FOOTPRINT_SESSION": s.session} for s in task.invocations
            ]
            try:
                before_setup = folder_bytes(folder.sandbox.root)
                if adapter.needs_setup:
                    call("setup", variables=variables_by_invocation[0])
                self._baseline = take_baseline([folder.sandbox.root], executor=InlineExecutor())
                self._meter = DiskMeter(folder.sandbox.root)
                result.setup_bytes = max(self._meter.initial_bytes - before_setup, 0)
                totals = [0]
                for invocation, its_variables in zip(
                    task.invocations, variables_by_invocation, strict=True
                ):
                    is_later_process = bool(self._answers)
                    if self._archives_store and self._tests_resuming and is_later_process:
                        replace_with_restored(folder, self._baseline)
                    part = replace(task, questions=invocation.questions)
                    part.write_questions(folder.task)
                    started = time.monotonic()
                    call(
                        "run",
                        variables=its_variables,
                        meter=self._meter,
                        questions=len(part.questions),
                    )
                    elapsed = time.monotonic() - started
                    result.seconds = round((result.seconds or 0) + elapsed, 3)
                    self._meter.sample()
                    self._answers |= read_answers(folder.answers)
                    self._grade()
                    check_answered(part, self._answers)
                    if self._shares_store:
                        totals.append(self._retained_bytes())
            except TrialFailedError as error:
                if endpoint.advice:  # An agent seldom passes on all that the provider said.
                    raise TrialFailedError(error.kind, f"{error}\n{endpoint.advice}") from None
                raise
            finally:
                result.model_calls = endpoint.calls
                for name, count in endpoint.usage.fields().items():
                    setattr(result, name, count)
                result.refused_hosts = sorted(endpoint.refused_hosts)
        if endpoint.recording_error:
            raise TrialFailedError("measurement", endpoint.recording_error)
        if "compact" in task.session_steps:
            check_compacted(folder.requests, summary_requests)
        if endpoint.last_call:
            save_last_reply(folder.requests, *endpoint.last_call)
        if self._shares_store:
            result.marginal_bytes = [after - before for before, after in pairwise(totals)]
        if task.sessions:  # Leave the whole task, not its last invocation.
            task.write_questions(folder.task)
            write_json(folder.answers, self._answers)

    def measure_store(self) -> None:
        """Measure what the agent left, and archive it if `--compact` asks for that."""
        task, result = self._task, self._result
        artifacts = find_artifacts(task, self._folder.sandbox).values()
        requests = self._folder.requests if result.model_calls else None
        footprint = self._scan(artifacts, requests)
        if self._archives_store:
            result.archived_bytes = archive_store(self._folder, self._baseline)
        if result.archived_bytes is not None:
            result.restored_reconstructability = assess_restored(self._folder, artifacts, requests)
        if self._spec.measures_sensitivity:
            result.stream_sensitivity = stream_sensitivity(self._stores, self._baseline)
        result.footprint = footprint
        result.byte_days = footprint.bytes.total * result.retention_days
        record_disk_use(result, self._meter, uses_server=self._uses_server)
        if task.observed_bytes:
            result.observed_bytes = task.observed_bytes * len(task.invocations)
        if self._tests_resuming:
            result.resumed = str(task.questions[-1].qid) not in result.mistakes

    def _grade(self) -> None:
        artifacts = find_artifacts(self._task, self._folder.sandbox)
        self._result.mistakes = find_mistakes(self._task, self._answers, artifacts)
        self._result.correct = len(self._task.questions) - len(self._result.mistakes)

    def _retained_bytes(self) -> int:
        sizes = scan(self._stores, baseline=self._baseline, quick=True, jobs=1, isolate=False)
        return sizes.bytes.total

    def _scan(self, artifacts: Iterable[Path], requests: Path | None) -> Footprint:
        footprint = scan(
            self._stores,
            inputs=self._folder.corpus if self._task.corpus else None,
            baseline=self._baseline,
            artifacts=artifacts,
            requests=requests,
            level=PAPER_ZSTD_LEVEL,
            jobs=1,  # The trials already have a core each.
            isolate=False,
        )
        if not footprint.complete:
            cause = f"Part of its store could not be read: {'; '.join(footprint.warnings)}"
            raise TrialFailedError("measurement", cause)
        return footprint

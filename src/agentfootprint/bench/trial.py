"""One framework on one task: set up, take the baseline, run, measure and grade."""

import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agentfootprint.bench.adapter import Adapter, check_answered, read_answers
from agentfootprint.bench.environments import BuildError, ensure_environment
from agentfootprint.bench.folders import TrialFolder, trial_path, write_json
from agentfootprint.bench.model.endpoint import serve
from agentfootprint.bench.model.scripted import MODEL_NAME, ScriptedModel
from agentfootprint.bench.results import Failure, TrialFailedError, TrialResult
from agentfootprint.bench.task import Task
from agentfootprint.core.errors import FootprintError
from agentfootprint.core.executors import InlineExecutor
from agentfootprint.core.plugins import load_plugin
from agentfootprint.frameworks.framework import Framework
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.scan import scan
from agentfootprint.sources.baseline import Baseline, take_baseline

_PAPER_ZSTD_LEVEL = 19


@dataclass(frozen=True)
class TrialSpec:
    """All that a worker needs. It finds the framework, and serves the model, for itself."""

    framework: str
    pins: str
    task: Task
    out: Path
    timeout: float

    @property
    def folder(self) -> TrialFolder:
        return TrialFolder(trial_path(self.out, self.task.suite, self.task.name, self.framework))


def run_trial(spec: TrialSpec) -> TrialResult:
    framework = load_plugin("frameworks", spec.framework, Framework)
    try:
        environment = ensure_environment(framework, spec.pins)
    except BuildError as error:
        return record_unbuilt(spec, error)

    result = _begin(spec)
    result.version, result.python = environment.framework_version, environment.python_version
    result.store = str(spec.folder.sandbox.root)
    try:
        baseline = _play(spec, Adapter.for_driver(framework, environment), result)
        answers = read_answers(spec.folder.answers)
        result.correct = spec.task.count_correct(answers)
        check_answered(spec.task, answers)
        result.footprint = _measure(spec.folder, baseline)
        result.status = "ok"
    except TrialFailedError as error:
        result.failure = Failure(error.kind, str(error))
    except (FootprintError, OSError) as error:
        result.failure = Failure("measurement", str(error))
    write_json(spec.folder.result, result)
    return result


def record_unbuilt(spec: TrialSpec, error: BuildError) -> TrialResult:
    """The result of a trial that has no environment to run in."""
    result = _begin(spec)
    result.failure = Failure("environment", str(error))
    result.log = str(error.log)
    write_json(spec.folder.result, result)
    return result


def _begin(spec: TrialSpec) -> TrialResult:
    spec.folder.renew()
    return TrialResult(
        framework=spec.framework,
        suite=spec.task.suite,
        task=spec.task.name,
        questions=len(spec.task.questions),
        log=str(spec.folder.log),
    )


def _play(spec: TrialSpec, adapter: Adapter, result: TrialResult) -> Baseline:
    """Run both phases. What the endpoint saw goes into `result`, even if a phase fails."""
    folder = spec.folder
    spec.task.write(folder.task)
    shutil.copytree(folder.corpus, folder.sandbox.workspace, dirs_exist_ok=True)
    with serve(ScriptedModel(spec.task), folder.requests) as endpoint:
        call = partial(
            adapter.call, endpoint_url=endpoint.url, model=MODEL_NAME, timeout=spec.timeout
        )
        try:
            if adapter.needs_setup:
                call("setup", folder)
            baseline = take_baseline([folder.sandbox.root])
            started = time.monotonic()
            call("run", folder)
            result.seconds = round(time.monotonic() - started, 3)
        finally:
            result.model_calls = endpoint.calls
            result.refused_hosts = sorted(endpoint.refused_hosts)
    return baseline


def _measure(folder: TrialFolder, baseline: Baseline) -> Footprint:
    footprint = scan(
        [folder.sandbox.root],
        inputs=folder.corpus,
        baseline=baseline,
        level=_PAPER_ZSTD_LEVEL,
        executor=InlineExecutor(),  # The trials already have a core each.
    )
    if not footprint.complete:
        cause = f"Part of its store could not be read: {'; '.join(footprint.warnings)}"
        raise TrialFailedError("measurement", cause)
    return footprint

"""One command: take the baseline, run it, and measure what is new or changed."""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from msgspec.structs import asdict, replace

from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.executors.mapping import InlineExecutor
from agentfootprint.core.text import valid_text
from agentfootprint.measure.conversations.last_reply import last_reply_file, save_last_reply
from agentfootprint.measure.footprint import SCHEMA_VERSION
from agentfootprint.measure.scan import scan
from agentfootprint.model.endpoint import Endpoint, serve
from agentfootprint.model.providers import MAKERS
from agentfootprint.model.proxy import ProxyModel
from agentfootprint.model.upstream import Upstream
from agentfootprint.model.usage import Usage
from agentfootprint.run.foreground import run_in_foreground
from agentfootprint.run.programs import find_program, shown_program
from agentfootprint.run.proxy_variables import variables_for_proxy
from agentfootprint.run.results import RunResult
from agentfootprint.run.watched_places import Watched, WatchedPlaces, parse_watched
from agentfootprint.sources.baseline import Baseline, take_baseline
from agentfootprint.sources.files.tree import File, Folder, StrPath

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """What one `run` command asks for."""

    command: Sequence[str]
    watch: Sequence[StrPath] = ()
    """Paths and database URLs."""
    fresh_home: bool = False
    inputs: Path | None = None
    upstream: Upstream | None = None
    requests: Path | None = None
    """Where to keep the recorded calls."""
    output_to_stderr: bool = False
    outline: bool = False
    """Whether the footprint is to have the outline that a page shows."""


class _BaselineWithRecording(Baseline, frozen=True, kw_only=True):
    """A baseline that also holds our recording of the model's calls, so that it is not counted.

    The recording may lie in a watched folder, and is not the command's doing.
    """

    recording_files: tuple[str, ...]

    def holds(self, file: File) -> bool:
        return file.address in self.recording_files or super().holds(file)


def measure_command(plan: RunPlan) -> RunResult:
    """Run the plan's command, and measure what it left in the watched places."""
    _check_plan(plan)
    watch = [*map(parse_watched, plan.watch)]
    scratch = Path(mkdtemp(prefix="agentfootprint-")).resolve()
    places = WatchedPlaces(scratch, watch, fresh_home=plan.fresh_home)
    recording = plan.requests or scratch / "requests.jsonl"
    try:
        _log.info("Noting what is there before the command runs.")
        before = take_baseline(places.stores(), executor=InlineExecutor())
        ours = (str(recording.resolve()), str(last_reply_file(recording)))
        baseline = _BaselineWithRecording(**asdict(before), recording_files=ours)
        with ExitStack() as stack:
            endpoint, variables = None, places.variables
            if plan.upstream:
                endpoint = stack.enter_context(serve(ProxyModel(plan.upstream), recording))
                _log.info("Recording the model's calls at %s.", endpoint.url)
                variables = variables_for_proxy(endpoint.url, plan.upstream, variables)
            _log.info("Running the command.")
            started = time.monotonic()
            code = run_in_foreground(
                plan.command, variables, output_to_stderr=plan.output_to_stderr
            )
            seconds = round(time.monotonic() - started, 3)
        _log.info("The command ended with exit code %d. Measuring what it left.", code)
        places.return_to_working_folder()
        is_recorded = endpoint and endpoint.recorded_calls and not endpoint.recording_error
        if endpoint and endpoint.last_call and is_recorded and recording.is_file():
            try:
                save_last_reply(recording, *endpoint.last_call)
            except (OSError, FootprintError) as error:  # The run may be costly to make again.
                _log.warning("The last reply could not be saved, so it is not checked: %s", error)
        footprint = scan(
            places.stores(),
            baseline=baseline,
            inputs=plan.inputs,
            requests=recording if is_recorded and recording.is_file() else None,
            outline=plan.outline,
            isolate=False,
        )
        if endpoint and endpoint.recording_error:
            loss = f"{endpoint.recording_error} So reconstructability could not be verified."
            footprint = replace(footprint, complete=False, warnings=[*footprint.warnings, loss])
        watched = [replace(w, path=valid_text(os.fsencode(w.path))) for w in places.describe()]
    finally:
        (scratch / "requests.jsonl").unlink(missing_ok=True)
        last_reply_file(scratch / "requests.jsonl").unlink(missing_ok=True)
        places.remove_unused()
    usage = endpoint.usage if endpoint else Usage()
    return RunResult(
        schema_version=SCHEMA_VERSION,
        exit_code=code,
        seconds=seconds,
        watched=watched,
        model_calls=endpoint.calls if endpoint else None,
        **usage.fields(),
        warnings=_warnings(watched, endpoint),
        footprint=footprint,
    )


def _check_plan(plan: RunPlan) -> None:
    """Refuse a bad plan before the command runs, since it may be costly to run again."""
    if not plan.command:
        raise UsageError("Name a command: agentfootprint run -- COMMAND…")
    if find_program(plan.command[0]) is None:
        program = shown_program(plan.command[0])
        raise FootprintError(f"Cannot run {program}: not found, or not executable.")
    if plan.inputs is not None:
        Folder(plan.inputs)
    if plan.upstream:
        plan.upstream.check()
    if plan.requests and _holds_other_data(plan.requests):
        raise UsageError(f"{plan.requests} exists and is no recording, so it is left alone.")


def _holds_other_data(path: Path) -> bool:
    """Whether the file holds something other than a recording.

    A slip such as `--save-requests store.db` must not cost the store.
    """
    if not (path.is_file() and path.stat().st_size):
        return False
    with path.open("rb") as file:
        return not (file.read(1) == b"{" and b'"messages"' in file.readline())


def _warnings(watched: list[Watched], endpoint: Endpoint | None) -> list[str]:
    warnings = [
        f"{place.path} was watched, but does not exist."
        for place in watched
        if place.kind == "watch" and not place.exists
    ]
    if endpoint and not (endpoint.recorded_calls or endpoint.recording_error):
        warnings.append(f"No model call was recorded. {_why_none_was_recorded(endpoint)}")
    if endpoint and endpoint.why_incomplete:
        warnings.append(f"Reconstructability is only estimated: {endpoint.why_incomplete}.")
    return warnings


def _why_none_was_recorded(endpoint: Endpoint) -> str:
    if endpoint.calls:
        return "Calls for embeddings or plain completions are only counted."
    if endpoint.failed_calls:
        return f"The provider answered none. {endpoint.advice or ''}".strip()
    variables = " or ".join(maker.url_variable for maker in MAKERS)
    return f"The command must take its provider's address from {variables}."

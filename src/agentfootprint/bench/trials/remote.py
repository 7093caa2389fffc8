"""A trial on a cluster's worker, which shares no disk with the client.

It runs in a temporary folder there, and comes back as an archive: byte for byte, but for known
credential files, pipes and sockets.
"""

import platform
import shlex
import shutil
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from agentfootprint.archive.api import Archive
from agentfootprint.bench.adapters.adapter import Adapter
from agentfootprint.bench.folders import TrialFolder
from agentfootprint.bench.previous_run import save_result
from agentfootprint.bench.results import TrialResult
from agentfootprint.bench.spec import Conditions, Setup, TrialSpec
from agentfootprint.bench.trials.trial import run_trial
from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.executors.cluster import Cluster
from agentfootprint.core.executors.mapping import map_as_finished
from agentfootprint.core.masking import mask_command

_TRANSFER_ZSTD_LEVEL = 3

_check_machine_once = cache(Conditions.check_machine)


class _FinishedTrial(NamedTuple):
    """What a worker sends back to the client."""

    result: TrialResult
    repository: dict[str, bytes]
    """The files of an archive that holds the trial's folder."""


def run_on_cluster(
    specs: Sequence[TrialSpec], cluster: Cluster, jobs: int | None
) -> Generator[tuple[TrialSpec, TrialResult], None, None]:
    """Run trials on the cluster, and yield each with its result once its folder is here."""
    work = partial(_run_on_worker, {spec.setup.name: spec.setup.digest for spec in specs})
    for spec, finished in map_as_finished(cluster, work, specs, lambda: jobs or cluster.slots):
        yield spec, _unpack_on_client(spec, finished)


def _run_on_worker(digests: Mapping[str, str], spec: TrialSpec) -> _FinishedTrial:
    _check_machine_once(spec.conditions)
    spec.setup.check_machine(spec.conditions)
    _check_same_code(spec.setup, digests[spec.setup.name])
    with TemporaryDirectory(prefix="agentfootprint-") as name:
        scratch = Path(name).resolve()
        on_worker = replace(spec, conditions=replace(spec.conditions, out=scratch / "out"))
        result = run_trial(on_worker)
        result.worker = platform.node()
        if result.log != str(on_worker.folder.log):  # Its environment's build log.
            result.log = str(shutil.copyfile(result.log, on_worker.folder.log))
        on_worker.folder.result.unlink()  # It marks a trial as done, so the client writes it last.
        moved = _with_paths_moved(result, on_worker.folder, spec.folder)
        return _FinishedTrial(moved, _archive_as_bytes(on_worker.folder, scratch / "repository"))


def _unpack_on_client(spec: TrialSpec, finished: _FinishedTrial) -> TrialResult:
    folder = spec.folder
    folder.clear()
    with TemporaryDirectory() as name:
        for path, content in finished.repository.items():
            Path(name, path).parent.mkdir(exist_ok=True)
            Path(name, path).write_bytes(content)
        restored = Archive(name).restore("latest", folder.path.parent)
        for note in restored.damaged + restored.failed:
            raise FootprintError(f"Cannot keep {note.path} of {folder.path}: {note.reason}.")
    save_result(spec, finished.result)
    return finished.result


def _check_same_code(setup: Setup, clients_digest: str) -> None:
    """Raise unless this worker has the same code for the setup as the client.

    A result is filed under the digest of the client's code.
    """
    if replace(setup).digest != clients_digest:  # A copy, which has not remembered its digest.
        advice = "Install the same copy of its package on every worker."
        if isinstance(setup.agent, Adapter):
            command = shlex.join(mask_command(setup.agent.command))
            advice = f"Every worker needs the same files here: {command}"
        raise UsageError(f"The code of {setup.name} is missing, or is not the client's. {advice}")


def _with_paths_moved(result: TrialResult, old: TrialFolder, new: TrialFolder) -> TrialResult:
    """The result, with every mention of the old folder's path changed to the new one's."""
    moved = msgspec.json.encode(result).replace(_spelt_in_json(old.path), _spelt_in_json(new.path))
    return msgspec.json.decode(moved, type=TrialResult)


def _spelt_in_json(path: Path) -> bytes:
    """The path as it stands inside a JSON string: escaped, and without the quotes."""
    return msgspec.json.encode(str(path))[1:-1]


def _archive_as_bytes(folder: TrialFolder, repository: Path) -> dict[str, bytes]:
    Archive(repository).add(folder.path, level=_TRANSFER_ZSTD_LEVEL)
    files = (path for path in repository.rglob("*") if path.is_file())
    return {path.relative_to(repository).as_posix(): path.read_bytes() for path in files}

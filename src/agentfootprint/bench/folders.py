"""Where a benchmark's files go. Only the sandbox is measured, so the harness's own never count."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from agentfootprint.bench.sandbox import Sandbox
from agentfootprint.core.errors import FootprintError, UsageError

RESULTS_FILE = "results.json"

_MARKER = ".agentfootprint"


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.task = path / "task"
        self.corpus = path / "task" / "corpus"
        self.sandbox = Sandbox(path / "sandbox")
        self.answers = path / "answers.json"
        self.requests = path / "requests.jsonl"
        self.log = path / "log.txt"
        self.result = path / "result.json"

    def renew(self) -> None:
        if self.path.exists():
            shutil.rmtree(self.path)
        self.sandbox.create()
        self.log.touch()


def trial_path(out: Path, suite: str, task: str, framework: str) -> Path:
    return out / "trials" / suite / task / framework


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Hold `out` for one benchmark. A repeated trial replaces its folder, so it must be ours."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder. Give --out a folder.")
    marker = out / _MARKER
    for path in (out / "trials", out / RESULTS_FILE):
        if path.exists() and not marker.exists():
            raise UsageError(f"{path} exists, and bench did not write it. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    marker.touch()
    try:
        held = FileLock(f"{marker}.lock").acquire(blocking=False)
    except Timeout:
        raise FootprintError(f"Another bench is writing to {out}. Choose another --out.") from None
    with held:
        (out / RESULTS_FILE).unlink(missing_ok=True)  # It describes stores about to be replaced.
        yield


def write_json(path: Path, document: object) -> None:
    """Whole or not at all."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    partial.replace(path)

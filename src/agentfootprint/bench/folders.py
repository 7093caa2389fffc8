"""Where a benchmark's files go. Only the sandbox is measured, so the harness's own never count."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from agentfootprint.bench.sandbox.process import Sandbox
from agentfootprint.core.errors import FootprintError, UsageError
from agentfootprint.core.whole_files import write_whole
from agentfootprint.measure.conversations.last_reply import last_reply_file
from agentfootprint.sources.files.windows import is_folder, make_removable

RESULTS_FILE, PAGE_FILE = "results.json", "report.html"

_MARKER = ".agentfootprint"


class TrialFolder:
    """The paths of one trial's files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.task = path / "task"
        self.corpus = path / "task" / "corpus"
        self.sandbox = Sandbox(path / "sandbox")
        self.answers = path / "answers.json"
        self.archive = path / "archive"
        self.requests = path / "requests.jsonl"
        self.session_ids = path / "session-ids"
        self.log = path / "log.txt"
        self.result = path / "result.json"

    def clear(self) -> None:
        if self.path.exists():
            remove_folder(self.path)

    def renew(self) -> None:
        """Replace the folder with one that has only an empty sandbox and an empty log."""
        self.clear()
        self.sandbox.create()
        self.log.touch()

    def drop_store(self) -> None:
        """Delete all that is large. The result, the answers, the questions and the log stay."""
        for folder in (self.sandbox.root, self.corpus, self.archive):
            if folder.exists():
                remove_folder(folder)
        self.requests.unlink(missing_ok=True)
        last_reply_file(self.requests).unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    """Delete a folder, even if files in it are read-only. Links are not followed."""
    for parent, children, files in os.walk(folder):
        children[:] = [name for name in children if is_folder(Path(parent, name).lstat())]
        for name in children:
            Path(parent, name).chmod(0o700)
        for name in files:
            make_removable(Path(parent, name))
    shutil.rmtree(folder)


def trial_path(out: Path, suite: str, task: str, framework: str) -> Path:
    # A colon is no part of a Windows path, and ends the path in a container's mount.
    return out / "trials" / suite / task / framework.replace(":", "+")


@contextmanager
def claim_results_folder(out: Path) -> Iterator[None]:
    """Hold `out` for one benchmark. A repeated trial replaces its folder, so it must be ours."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder. Give --out a folder.")
    marker = out / _MARKER
    for path in (out / "trials", out / RESULTS_FILE, out / PAGE_FILE):
        if path.exists() and not marker.exists():
            raise UsageError(f"{path} exists, and bench did not write it. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    marker.touch()
    try:
        held = FileLock(f"{marker}.lock").acquire(blocking=False)
    except Timeout:
        raise FootprintError(f"Another bench is writing to {out}. Choose another --out.") from None
    with held:
        for name in (RESULTS_FILE, PAGE_FILE):  # They describe stores about to be replaced.
            (out / name).unlink(missing_ok=True)
        yield


def write_json(path: Path, document: object) -> None:
    """Write indented JSON, so that the file appears whole or not at all."""
    write_whole(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")

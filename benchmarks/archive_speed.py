"""`archive add` and `restore` beside restic, on 500 MB of JSONL in which no text repeats.

Run `uv run benchmarks/archive_speed.py`. It needs restic. Both tools have their default settings,
and take turns at going first. Each run is reported, since a restore's time varies with the disk.
"""

import argparse
import filecmp
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from archive_size import ARCHIVE, MB, size
from timing import Command, report, seconds
from transcripts import write_transcript


class Run(NamedTuple):
    bytes: int
    add_seconds: float
    restore_seconds: float


def settled_seconds(command: Command) -> float:
    os.sync()  # Otherwise one tool would wait for what the other has written.
    return seconds(command)


def ours(source: Path, folder: Path) -> Run:
    repository = folder / "repository"
    added = settled_seconds([*ARCHIVE, "add", repository, source])
    restored = settled_seconds([*ARCHIVE, "restore", repository, "latest", "--to", folder / "out"])
    return Run(size(repository), added, restored)


def restic(source: Path, folder: Path) -> Run:
    repository = folder / "repository"
    tool: Command = ["env", "RESTIC_PASSWORD=x", "restic", "--no-cache", "-r", repository]
    seconds([*tool, "init"])  # Not counted, in the peer's favour.
    added = settled_seconds([*tool, "backup", source])
    restored = settled_seconds([*tool, "restore", "latest", "--target", folder / "out"])
    return Run(size(repository), added, restored)


def main(scratch: Path, megabytes: int, runs: int) -> None:
    source = write_transcript(scratch / "transcript.jsonl", megabytes * MB)
    print(subprocess.check_output(["restic", "version"], text=True).strip())
    for number in range(runs):
        results = {}
        for tool in (restic, ours) if number % 2 else (ours, restic):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            run = results[tool] = tool(source, folder)
            (restored,) = (folder / "out").rglob(source.name)
            assert filecmp.cmp(source, restored, shallow=False)
            shutil.rmtree(folder)
            times = f"add {run.add_seconds:.2f} s, restore {run.restore_seconds:.2f} s"
            print(f"{tool.__name__:<8}{run.bytes:>13,} bytes, {times}")
        bytes_, add, restore = (a / b for a, b in zip(results[ours], results[restic], strict=True))
        report("bytes over restic's", bytes_, most=1)
        report("add: time over restic's", add, most=1)
        report("restore: time over restic's", restore, most=1.25)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time the product, not the compiler.
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), options.megabytes, options.runs)

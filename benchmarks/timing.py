"""Timing a command with all its children, and setting a figure against its target."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"

Command = Sequence[str | Path]


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int


def timed(command: Command, repeats: int = 3) -> Timing:
    """The fastest of `repeats` runs, then one more to watch memory, which slows a run."""
    return Timing(min(seconds(command) for _ in range(repeats)), peak_memory(command))


def seconds(command: Command) -> float:
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def peak_memory(command: Command) -> int:
    """The largest sum of the processes' proportional set sizes, sampled every 20 ms."""
    return watched(command, every=0.02).peak_bytes


def watched(command: Command, every: float) -> Timing:
    """One run, whose memory is sampled at intervals of `every` seconds. Short ones slow it."""
    peak, started = 0, time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(every)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timing(time.perf_counter() - started, peak)


def report(what: str, value: float, *, least: float = 0, most: float = float("inf")) -> None:
    target = f">= {least:g}" if least else f"<= {most:g}"
    verdict = "" if least <= value <= most else "   MISSED"
    print(f"  {what:<56}{value:>10.3f}   target {target}{verdict}", flush=True)


def unpack_shared(name: str, folder: Path) -> Path:
    archive = SHARED / f"{name}.tar.zst"
    subprocess.run(["tar", "-I", "zstd --long=27", "-xf", archive], cwd=folder, check=True)
    return folder / name

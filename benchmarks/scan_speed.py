"""Scan's speed and memory beside its peers, in one run: `uv run benchmarks/scan_speed.py [PART]...`

The parts are `database`, `lines` and `growth`, and all three run by default. The first needs
../shared/data, the first two need zstd, and the last needs 12 GB of temporary space.
"""

import argparse
import os
import string
import sys
import tempfile
from pathlib import Path

from timing import peak_memory, report, seconds, timed, unpack_shared, watched
from transcripts import write_transcript

SCAN = [sys.executable, "-m", "agentfootprint", "scan"]
JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
GB = 10**9
ROUNDS = 3


def compare_database(folder: Path, _scale: float) -> None:
    (database,) = (unpack_shared("stores", folder) / "long-horizon/langgraph-200").iterdir()
    os.sync()
    scan = timed([*SCAN, database])
    zstd = seconds(["zstd", "-19", "--long=27", "-T1", "-c", database])
    quick = seconds([*SCAN, database, "--quick"])
    print(f"langgraph-200: scan {scan.seconds:.1f} s, --quick {quick:.1f} s, zstd {zstd:.1f} s")
    report("times faster than zstd -19 --long=27 -T1", zstd / scan.seconds, least=12)
    report("memory of all processes, MB", scan.peak_bytes / 1e6, most=300)


def compare_lines(folder: Path, scale: float) -> None:
    lines = write_transcript(folder / "half.jsonl", int(scale * GB / 2))
    os.sync()
    commands = (
        [*SCAN, lines],
        [sys.executable, "-c", JSON_LOOP, lines],
        # What compressibility costs. It is one stream, so no scan can be faster than this.
        ["zstd", "-1", "--long=27", "--single-thread", "-c", lines],
    )
    # In turns, so that a busy spell slows them all.
    rounds = [list(map(seconds, commands)) for _ in range(ROUNDS)]
    scan, loop, zstd = map(min, zip(*rounds, strict=True))
    print(
        f"{_megabytes(lines)} of unique JSONL: scan {scan:.1f} s, json.loads loop {loop:.1f} s,"
        f" zstd -1 --long=27 {zstd:.1f} s ({zstd / loop:.1f} times the loop)"
    )
    report("time over the loop", scan / loop, most=2)
    report("one job over all cores", seconds([*SCAN, lines, "--jobs", "1"]) / scan, least=1)
    report("full over --quick", scan / seconds([*SCAN, lines, "--quick"]), least=5)
    report("memory of all processes, MB", peak_memory([*SCAN, lines]) / 1e6, most=1000)
    history = timed([sys.executable, "-m", "agentfootprint", "history", lines], repeats=1)
    print(f"history: {history.seconds:.1f} s, {history.peak_bytes / 1e6:.0f} MB of memory")
    report("history's time over scan's", history.seconds / scan, most=3)


def compare_growth(folder: Path, scale: float) -> None:
    """One run at either size, since the best of several short runs would flatter the smaller."""
    # A fifth of a gigabyte is more than zstd's window, so it cannot match one copy with the next.
    base = write_transcript(folder / "base.jsonl", int(scale * GB / 5)).read_bytes()
    grown, runs = folder / "grown.jsonl", []
    for copies in (range(5), range(5, 50)):
        with grown.open("ab") as file:
            file.writelines(_reworded(base, copy) for copy in copies)
        os.sync()  # Or the scan would share the machine with the writing of its own input.
        runs.append(scan := watched([*SCAN, grown], every=0.25))
        print(
            f"{_megabytes(grown)}: {scan.seconds:.1f} s, {scan.peak_bytes / 1e6:.0f} MB of memory"
        )
    small, large = runs
    report("ten times the size: times the time", large.seconds / small.seconds, most=10.5)
    report("times the memory", large.peak_bytes / small.peak_bytes, most=1.1)


def _reworded(lines: bytes, copy: int) -> bytes:
    """The transcript with new sessions, and about every eighth word respelled.

    That makes nearly every chunk new, in a small part of the time that new text takes to write.
    """
    lines = lines.replace(b'"sessionId": "', b'"sessionId": "%02d' % copy)
    return lines.replace(b" e", b" %c" % string.ascii_letters[copy].encode())


def _megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


PARTS = {"database": compare_database, "lines": compare_lines, "growth": compare_growth}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the JSONL's sizes.")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"There is no part {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time the product, not the compiler.
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), arguments.scale)

"""Find's speed beside scan's, in one run: `uv run benchmarks/find_speed.py`.

Needs zstd, ../shared/data and 2 GB of temporary space. `--tiny` only tries the script.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import Command, report, unpack_shared
from transcripts import write_transcript

PROGRAM = [sys.executable, "-m", "agentfootprint"]
QUERIES = {
    "a text that is nowhere": ["--text", "Ada Lovelace"],
    "a text that is everywhere": ["--text", "content"],
    "ignoring case": ["--text", "ada lovelace", "--ignore-case"],
    "a regular expression": ["--regex", r"COUNTER: \d+"],
    "credentials": ["--credentials"],
}
_ANSWERS = (0, 1, 3)  # A match, none, or a part that could not be searched.


def fastest(command: Command, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        times.append(time.perf_counter() - started)
        if done.returncode not in _ANSWERS:
            raise SystemExit(done.stderr)
    return min(times)


def compare(name: str, store: Path, repeats: int) -> None:
    scan = fastest([*PROGRAM, "scan", store], repeats)
    print(f"{name}: scan {scan:.1f} s")
    for what, flags in QUERIES.items():
        find = fastest([*PROGRAM, "find", store, *flags], repeats)
        report(f"time over scan's, {what}", find / scan, most=1)


def main(folder: Path) -> None:
    if "--tiny" in sys.argv:
        compare("1 MB of unique JSONL", write_transcript(folder / "tiny.jsonl", 10**6), 1)
        return
    stores = unpack_shared("stores", folder) / "long-horizon"
    for name in ("langgraph-200", "autogen-200"):
        compare(name, stores / name, 3)
    compare("500 MB of unique JSONL", write_transcript(folder / "lines.jsonl", 5 * 10**8), 3)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time the product, not the compiler.
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

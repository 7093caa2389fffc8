"""The archive's size, speed and memory beside its peers: `uv run benchmarks/archive_size.py`.

Needs zstd, restic, borg and 10 GB of temporary space. Each time is the wall time of one run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import Command, peak_memory, report, seconds, unpack_shared
from transcripts import write_transcript

ARCHIVE = [sys.executable, "-m", "agentfootprint", "archive"]
MB, GB = 10**6, 10**9
# What the paper's compactor reaches on the same stores.
COMPACTOR_RATIOS = {
    "langgraph": 10.5,
    "autogen": 39.7,
    "agno": 20.6,
    "llamaindex": 10.5,
    "openai-agents": 4.8,
    "crewai": 6.1,
    "infiagent": 6.1,
}


class Run(NamedTuple):
    bytes: int
    seconds: float


def describe(title: str, source: Path, runs: dict[str, Run]) -> None:
    total = size(source)
    print(f"{title}: {total:,} bytes; load {os.getloadavg()[0]:.1f}")
    for name, run in runs.items():
        print(
            f"    {name:<20}{run.bytes:>12,} bytes{total / run.bytes:>9.1f}x{run.seconds:>8.2f} s"
        )


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def fresh(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch)) / "repository"


def ours(repository: Path, source: Path, *options: str, read_back: bool = False) -> Run:
    taken = seconds([*ARCHIVE, "add", repository, source, *options])
    if read_back:
        taken += seconds([*ARCHIVE, "verify", repository])
    return Run(size(repository), taken)


def zstd(repository: Path, source: Path) -> Run:
    repository.mkdir()
    tar: Command = ["tar", "-I", "zstd -19 --long=30", "-cf", repository / "all.tar.zst"]
    taken = seconds([*tar, "-C", source.parent, source.name])
    return Run(size(repository), taken)


def restic(repository: Path, source: Path) -> Run:
    cache = repository.with_name("cache")
    tool: Command = ["env", "RESTIC_PASSWORD=x", "restic", "--cache-dir", cache, "-r", repository]
    seconds([*tool, "init"])  # Not counted, in the peer's favour.
    taken = seconds([*tool, "backup", "--compression", "max", source])
    return Run(size(repository), taken)


def borg(repository: Path, source: Path) -> Run:
    home = repository.parent
    folders = [f"BORG_{kind}_DIR={home / kind}" for kind in ("BASE", "CACHE", "CONFIG", "SECURITY")]
    tool = ["env", *folders, "borg"]
    seconds([*tool, "init", "--encryption", "none", repository])  # Not counted either.
    taken = seconds([*tool, "create", "--compression", "zstd,19", f"{repository}::first", source])
    return Run(size(repository), taken)


def start_up(scratch: Path) -> float:
    """What an `add` takes when there is next to nothing to add."""
    tiny = scratch / "tiny.txt"
    tiny.write_text("x")
    return min(ours(fresh(scratch), tiny).seconds for _ in range(3))


def against_compactor(stores: Path, scratch: Path) -> None:
    for name, theirs in COMPACTOR_RATIOS.items():
        source = stores / name
        run = ours(fresh(scratch), source, "--level", "19")
        describe(f"file-qa/{name}", source, {"level 19": run, "zstd": zstd(fresh(scratch), source)})
        ratio = size(source) / run.bytes
        if name == "langgraph":
            report("ratio", ratio, least=150)
        report(f"ratio over the paper's compactor's {theirs}x", ratio / theirs, least=1.7)


def against_zstd(source: Path, scratch: Path) -> tuple[Run, Run]:
    run = ours(fresh(scratch), source, "--level", "19", read_back=True)
    peer = zstd(fresh(scratch), source)
    describe(source.name, source, {"level 19 and verify": run, "zstd": peer})
    return run, peer


def against_backups(source: Path, scratch: Path, excused: float = 0) -> None:
    repository = fresh(scratch)
    run = ours(repository, source)
    peers = {"restic": restic(fresh(scratch), source), "borg": borg(fresh(scratch), source)}
    describe(source.name, source, {"default level": run, **peers})
    aside = ", our start-up aside" if excused else ""
    for name, peer in peers.items():
        report(f"size over {name}'s", run.bytes / peer.bytes, most=1)
        report(f"time over {name}'s{aside}", (run.seconds - excused) / peer.seconds, most=1)
    listing = size(repository / "snapshots")
    again = ours(repository, source).bytes - run.bytes
    print(f"    added again: {again:,} bytes; the first snapshot's listing is {listing:,}")
    report(
        "added again, less the listing, % of the first", 100 * (again - listing) / run.bytes, most=1
    )


def grown_log(scratch: Path) -> None:
    log, repository = write_transcript(scratch / "log.jsonl", 20 * MB), fresh(scratch)
    tail = write_transcript(scratch / "tail.jsonl", MB, seed=1)
    before = ours(repository, log).bytes
    with log.open("ab") as file:
        file.write(tail.read_bytes())
    added, alone = ours(repository, log).bytes - before, ours(fresh(scratch), tail).bytes
    print(f"A 20 MB log grown by 1 MB: {added:,} bytes added; the new part alone takes {alone:,}")
    print(
        f"  {'added over the new part alone':<56}{added / alone:>10.3f}   target about 1",
        flush=True,
    )


def memory(scratch: Path) -> None:
    """One file, half random bytes and half random hex digits, so that every chunk is new."""
    source, rng = scratch / "large", np.random.default_rng(0)
    source.mkdir()
    with (source / "mixed.bin").open("wb") as file:
        while file.tell() < 5 * GB:
            file.write(rng.bytes(MB) + rng.bytes(MB // 2).hex().encode())
    repository = fresh(scratch)
    print(f"{size(source):,} unique bytes; load {os.getloadavg()[0]:.1f}", flush=True)
    peak = peak_memory([*ARCHIVE, "add", repository, source])
    report("add: memory of all processes, MB", peak / MB, most=500)
    shutil.rmtree(source)
    peak = peak_memory([*ARCHIVE, "verify", repository])
    report("verify: memory of all processes, MB", peak / MB, most=500)


def main(data: Path | None, scratch: Path, small: bool) -> None:
    stores, public = (
        data.resolve() / name if data else unpack_shared(name, scratch)
        for name in ("stores", "public")
    )
    for tool in (["zstd", "--version"], ["restic", "version"], ["borg", "--version"]):
        print(subprocess.check_output(tool, text=True).strip())
    idle = start_up(scratch)
    print(f"Our start-up: {idle:.2f} s; {os.cpu_count()} cores", flush=True)
    against_compactor(stores / "file-qa", scratch)

    langgraph = stores / "long-horizon/langgraph-200"
    run, peer = against_zstd(langgraph, scratch)
    report("times smaller than zstd", peer.bytes / run.bytes, least=3)
    report("times faster than zstd", peer.seconds / run.seconds, least=5)
    run, peer = against_zstd(public, scratch)
    report("size over zstd's", run.bytes / peer.bytes, most=1.12)

    against_backups(public, scratch, excused=idle)
    against_backups(stores / "long-horizon/autogen-200", scratch)
    against_backups(langgraph, scratch)
    grown_log(scratch)
    if not small:
        memory(scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="holds stores/ and public/, unpacked")
    parser.add_argument("--small", action="store_true", help="leave out the 5 GB input")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time the product, not the compiler.
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.data, Path(folder), arguments.small)

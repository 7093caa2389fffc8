"""Whether `scan --sample` tells the truth: `uv run benchmarks/sample_coverage.py`.

Each field store is grown a hundredfold and scanned in full once. It is then sampled with each seed.
The sample must give the full scan's first finding, and its intervals must hold the full scan's
figures for 90% of the seeds. An interval can hold by being wide, so widths are given too.

A sample takes a few seconds of one core, and all stores with 100 seeds take about an hour.
`--stores`, `--seeds` and `--fold` choose less, and `--keep` saves the stores and their full scans
for another run.
"""

import argparse
import multiprocessing
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
from grown_stores import SHAPE_NAMED, copy_to_postgres, grow

from agentfootprint import scan
from agentfootprint.bench.trials.database import create_database, throwaway_server
from agentfootprint.core.units import format_bytes
from agentfootprint.measure.footprint import Footprint

BY = ("table", "path")
LEAST_PART = 0.05
"""Of the total. The rows of the breakdown that are smaller are not checked."""
TARGET = 0.9


def full_scan(store):
    saved = store.with_name(f"{store.name}.json")
    if not saved.exists():
        saved.write_bytes(msgspec.json.encode(scan(store, by=BY)))
    return msgspec.json.decode(saved.read_bytes(), type=Footprint)


@contextmanager
def in_files(store):
    yield store, full_scan(store)


@contextmanager
def in_postgres(store):
    """Its URL and its full scan, or two Nones for a store that is not one database."""
    with throwaway_server("benchmark", ["autovacuum=off"]) as server:
        url = create_database(server, "store")
        yield (url, scan(url, by=BY)) if copy_to_postgres(store, url) else (None, None)


def sampled_scan(store, seed):
    return scan(store, by=BY, sample=True, seed=seed, jobs=1, isolate=False)


def first_finding(footprint):
    return next(((found.kind, found.place) for found in footprint.findings), None)


def figures(footprint):
    """Each figure by name, as its value and its interval. An exact figure has no interval."""
    intervals = footprint.sample.intervals if footprint.sample else {}
    found = {"records": (footprint.records, intervals.get("records"))}
    for finding in reversed(footprint.findings):
        found[f"finding {finding.kind}"] = (finding.bytes, finding.interval)
    for table in footprint.breakdown:
        found[f"part {table.name}"] = (table.bytes, table.interval)
        for path in table.children:
            found[f"part {table.name} › {path.name}"] = (path.bytes, path.interval)
    return found


def checked_figures(full):
    """The count of records, the first finding's bytes, and the larger rows of the breakdown."""
    first = {f"finding {finding.kind}" for finding in full.findings[:1]}
    return {
        name: value
        for name, (value, _) in figures(full).items()
        if name in {"records", *first}
        or (name.startswith("part") and value >= LEAST_PART * full.bytes.total)
    }


def bounds(estimates, name):
    """A figure that the sample lacks counts as one that it missed."""
    value, interval = estimates.get(name, (None, None))
    if interval:
        return interval.low, interval.high
    return (-1, -1) if value is None else (value, value)


def compare(name, full, samples):
    """Prints one store's results, and gives the number of hits for each thing that is checked."""
    first, seeds = first_finding(full), len(samples)
    hits = {"first finding": sum(first_finding(sample) == first for sample in samples)}
    print(f"{name}: {format_bytes(full.bytes.total)}, first finding {first}")
    others = {first_finding(sample) for sample in samples} - {first}
    print(line("first finding", hits["first finding"], seeds, f"else {others}" if others else ""))
    estimates = [figures(sample) for sample in samples]
    for figure, truth in checked_figures(full).items():
        ranges = [bounds(each, figure) for each in estimates]
        hits[figure] = sum(low <= truth <= high for low, high in ranges)
        low, high = (statistics.median(ends) / max(truth, 1) for ends in zip(*ranges, strict=True))
        print(line(figure, hits[figure], seeds, f"median interval {low:.3f} to {high:.3f} of it"))
    return hits


def line(what, hits, seeds, remark):
    verdict = "" if hits >= TARGET * seeds else "   MISSED"
    return f"  {what[:60]:<60}{hits:>5} of {seeds}   {remark}{verdict}"


def main(options, folder, executor):
    results = []
    for name in options.stores:
        started = time.monotonic()
        store = grow(name, options.fold, folder, executor)
        with (in_postgres if options.postgres else in_files)(store) as (place, full):
            built = time.monotonic()
            if full is None:
                print(f"{name}: is not one database, and so is not counted")
            elif (first := sampled_scan(place, 0)).sample is None:
                print(f"{name}: is small enough to be read whole, and so is not counted")
            else:
                others = executor.map(partial(sampled_scan, place), range(1, options.seeds))
                results.append(compare(name, full, [first, *others]))
        times = f"{built - started:.0f} s to build and scan, {time.monotonic() - built:.0f} s"
        print(f"  ({times} to sample)", flush=True)
        if not options.keep:
            shutil.rmtree(store)
    if results:
        firsts = [hits.pop("first finding") for hits in results]
        held = [count for hits in results for count in hits.values()]
        print("All stores:")
        print(line("first finding", sum(firsts), len(firsts) * options.seeds, ""))
        print(line("intervals that hold", sum(held), len(held) * options.seeds, ""))
        print(line("the figure that holds least often", min(held), options.seeds, ""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--stores", nargs="+", choices=SHAPE_NAMED, default=list(SHAPE_NAMED), metavar="NAME"
    )
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--fold", type=int, default=100, help="how many times a store is grown")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the stores here")
    parser.add_argument("--postgres", action="store_true", help="move each into PostgreSQL")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool,
    ):
        main(arguments, arguments.keep or Path(scratch), pool)

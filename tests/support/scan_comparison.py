"""Comparing scans of one store in different places."""

import msgspec

from agentfootprint.core.executors.workers import Workers
from agentfootprint.measure.scan import measure
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.stores import open_stores


def scan_in_parts(place, scheduler=None, progress=None):
    """Small parts, so that each large file is spread over many tasks."""
    by = ("file", "table", "path")
    settings = ScanSettings(
        now=0, by=by, top=10, level=1, part_bytes=300_000, segment_bytes=3_000_000
    )
    workers = Workers(None if scheduler else 1, isolate=False, scheduler=scheduler)
    return measure(open_stores([place]), settings, workers, progress=progress)


def comparable(footprint):
    """All but when it was scanned, where it lies, and the disk blocks that it takes there."""
    figures = msgspec.to_builtins(footprint)
    del figures["sources"], figures["bytes"]["allocated"], figures["parameters"]["time"]
    for finding in figures["findings"]:
        # A command needs a local file, so elsewhere its words say to fetch one first.
        del finding["command"], finding["frees"], finding["now"], finding["remedy"]
        del finding["alternative"], finding["alternative_command"]
    return figures

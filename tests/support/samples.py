"""Sampled scans with a small budget, so that small stores reach the code for large ones."""

import time

from agentfootprint.core.executors.workers import Workers
from agentfootprint.measure.sampling.plan import SampleSettings
from agentfootprint.measure.scan import DEFAULT_BY, measure
from agentfootprint.measure.settings import ScanSettings
from agentfootprint.sources.stores import open_stores


def sample_of(store, budget=200_000, seed=0, by=DEFAULT_BY, **options):
    settings = ScanSettings(now=time.time(), by=by, top=10, level=1)
    sample = SampleSettings(seed, budget)
    workers = Workers(1, isolate=False)
    found = measure(open_stores([store]), settings, workers, sample=sample, **options)
    assert found.sample is not None
    return found


def holds(estimate, truth):
    """Whether a row or finding has the true size in its interval or, without one, is exact."""
    interval = estimate.interval
    return interval.low <= truth <= interval.high if interval else estimate.bytes == truth

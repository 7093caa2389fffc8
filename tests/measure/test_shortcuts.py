"""Each shortcut that makes a scan faster or smaller gives what the plain way gives."""

import gc
import gzip
import lzma
import random
import tracemalloc
import zlib
from array import array
from collections import Counter

import numpy as np
import pytest
from fastcdc import fastcdc
from support.files import write_jsonl
from support.scans import scan_here
from support.shapes import noise

from agentfootprint.measure.counters import paper_cuts
from agentfootprint.measure.counters.fingerprints import Fingerprints
from agentfootprint.measure.counters.paper_cuts import PaperChunker
from agentfootprint.measure.counters.sightings import SightingCounter
from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.decode.lines import read_lines
from agentfootprint.sources.decode.streams import StreamReader
from agentfootprint.sources.records import Limits


@pytest.mark.parametrize("seed", range(4))
def test_recalled_chunks_end_where_fastcdc_ends_them(seed, monkeypatch):
    monkeypatch.setattr(paper_cuts, "_RECENT_BYTES", 300_000)  # So that it forgets, too.
    rng, chunker = random.Random(seed), PaperChunker()
    value = rng.randbytes(50_000)
    for _ in range(40):
        at = rng.randrange(len(value))
        added = rng.choice([rng.randbytes(rng.randrange(9000)), bytes(40_000), value[:at]])
        grown, inserted = value + added, value[:at] + added + value[at:]
        value = rng.choice([grown, inserted, grown[at:], grown[:-1]])[:200_000]
        expected = [chunk.data for chunk in fastcdc(value, 1024, 4096, 32768, fat=True)]
        assert list(map(bytes, chunker.pieces(value))) == expected


@pytest.mark.parametrize("block", [b"1", b"1\n", b"\n\n1\n\n2", b"1\r\n2\r\n"])
def test_lines_end_at_line_feeds_alone(block):
    batches = list(read_lines("jsonl", [block], Allowance(Limits())))
    lines = [line for batch in batches for line in batch.cells_or_lines if line]
    assert lines == [line for line in block.split(b"\n") if line]


def test_long_values_that_end_alike_are_told_apart_by_all_their_bytes(tmp_path):
    ending = noise(0, 600)
    first, second = "the first " + ending, "the other " + ending
    records = [{"text": text} for text in (first, second, first, noise(1, 700))]
    (repeat,) = scan_here(write_jsonl(tmp_path / "s.jsonl", records)).repeats
    assert (repeat.copies, repeat.size) == (2, len(first))


def random_items(rng, count):
    hashes, sizes = rng.integers(2**64, size=count, dtype="u8"), rng.integers(1, 900, count, "u8")
    return array("Q", hashes.tobytes()), array("Q", sizes.tobytes())


@pytest.mark.parametrize("capacity", [300, 10_000])
def test_merged_sightings_are_those_counted_in_one_go(capacity):
    rng = np.random.default_rng(0)
    groups = [random_items(rng, 200) for _ in range(8)]
    whole, merged, expected = SightingCounter(capacity), SightingCounter(capacity), Counter()
    for number in range(40):
        hashes, sizes = groups[rng.integers(len(groups))]
        place, copies = number % 3, number + 1
        part = SightingCounter(capacity)
        for counter in (whole, part):
            counter.add(hashes, sizes, place, 7, copies)
        merged.merge(part)
        for value, size in zip(hashes, sizes, strict=True):
            expected[value, place, 7, size] += copies

    rows = np.array(merged.all()).T.tolist()
    assert rows == np.array(whole.all()).T.tolist()
    assert all(expected[tuple(key)] == copies for *key, copies in rows)
    assert capacity // 4 < len(rows) <= capacity or len(rows) == len(expected)


def test_merging_takes_little_more_memory_than_the_sample_that_it_keeps():
    capacity, bytes_of_a_row = 1 << 15, 40
    rng, merged = np.random.default_rng(0), SightingCounter(capacity)
    tracemalloc.start()
    try:
        for _ in range(200):
            part = SightingCounter(capacity)
            part.add(*random_items(rng, 1000), 1, 1, 1)
            merged.merge(part)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3.5 * capacity * bytes_of_a_row


def test_a_sample_counts_chunks_when_its_threshold_is_past_the_largest_size():
    rng, fingerprints = np.random.default_rng(0), Fingerprints(capacity=200)
    hashes, sizes = random_items(rng, 100_000)
    fingerprints.add_hashed(hashes, sizes, copies=2)
    estimate, error = fingerprints.unique()
    assert estimate == pytest.approx(sum(sizes), rel=3 * error)
    assert error < 0.15


def test_damaged_streams_leave_nothing_to_the_cycle_collector():
    """Workers run it seldom, so a cycle would hold its buffers for long."""
    lines = b'{"text": "some words"}\n' * 5000
    torn = [pack(lines)[:-20] for pack in (gzip.compress, zlib.compress, lzma.compress)]
    gc.collect()
    gc.disable()
    try:
        for blob in (*torn, gzip.compress(torn[0]), b"PK\x03\x04" + lines):
            *_, last = StreamReader(Allowance(Limits())).read([blob], len(blob))
            assert last.reason == "damaged"
        assert gc.collect() == 0
    finally:
        gc.enable()

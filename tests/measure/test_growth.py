"""The growth exponent tells a history that is saved again from a log with a few large records."""

import json
import random

import pytest
from support.scans import scan_here

from agentfootprint.measure.counters.series import SizeSeries
from agentfootprint.measure.metrics.growth import series_exponent


def growth_of(folder, sizes):
    """Of a log whose records have these sizes, and have nothing in common."""
    rng, words = random.Random(0), [f"word{number}" for number in range(1000, 9999)]
    texts = (" ".join(rng.choices(words, k=size // 9 + 1)) for size in sizes)
    lines = (json.dumps({"role": "tool", "text": text}) + "\n" for text in texts)
    (folder / "log.jsonl").write_text("".join(lines))
    return scan_here(folder).growth


@pytest.mark.parametrize(
    "sizes",
    [
        [100] * 15 + [100, 100, 20_000] * 5,
        [100] * 40 + [5000] * 40,
        [100] * 30 + [90_000],
        [90_000] + [100] * 30,
    ],
    ids=["late-reads", "larger-from-midway", "one-late-record", "large-header"],
)
def test_an_append_only_log_is_steady(tmp_path, sizes):
    assert abs(series_exponent(SizeSeries(sizes)) - 1) > 0.3  # The plain fit is misled.
    growth = growth_of(tmp_path, sizes)
    assert (growth.alpha, growth.forecast["10x"]) == (1, 10 * growth.bytes)
    assert growth.rejected_alpha != pytest.approx(1, abs=0.1) and growth.rejected_alpha is not None


@pytest.mark.parametrize("seed", range(5))
def test_sizes_in_random_order_are_steady(tmp_path, seed):
    rng = random.Random(seed)
    sizes = [rng.choice([100, 200, 400, 20_000]) for _ in range(rng.randrange(16, 60))]
    assert growth_of(tmp_path, sizes).alpha == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("alpha", [1.5, 2, 3])
def test_records_that_keep_growing_are_not(tmp_path, alpha):
    sizes = [round(9000 * (step / 60) ** (alpha - 1)) for step in range(1, 61)]
    found = growth_of(tmp_path, sizes).alpha
    lines = (tmp_path / "log.jsonl").read_bytes().splitlines(keepends=True)
    assert found == pytest.approx(series_exponent(SizeSeries(list(map(len, lines)))), abs=0.01)
    assert found > 1.3

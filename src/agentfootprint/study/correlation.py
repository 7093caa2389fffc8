"""Kendall's τ_b, and a permutation test of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

MOST_POINTS = 5000
"""Time grows with the square of this, and ranks must fit 16 bits."""

_FEWEST_SHUFFLES, _MOST_SHUFFLES = 999, 9999
_COMPARISONS = 5 * 10**9


class Correlation(NamedTuple):
    tau_b: float | None
    p_value: float | None
    permutations: int


def correlate(points: list[tuple[float, float]], seed: int) -> Correlation:
    x, y = np.array(sorted(points)).T
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return Correlation(None, None, 0)
    pairs = len(x) * (len(x) - 1) // 2
    shuffles = min(max(_COMPARISONS // pairs, _FEWEST_SHUFFLES), _MOST_SHUFFLES)
    ranks = stats.rankdata(y, "dense").astype(np.int16)[:, np.newaxis]
    shuffled = np.random.default_rng(seed).permuted(np.tile(ranks, shuffles), axis=0)
    # No shuffle changes τ_b's denominator, so whole-number numerators are compared, exactly.
    as_strong = np.count_nonzero(abs(_concordance(x, shuffled)) >= abs(_concordance(x, ranks)))
    p_value = (int(as_strong) + 1) / (shuffles + 1)
    return Correlation(float(stats.kendalltau(x, y).statistic), p_value, shuffles)


def _concordance(ascending: NDArray[np.float64], ranks: NDArray[np.int16]) -> NDArray[np.int64]:
    """Concordant less discordant pairs for all columns at once; SciPy takes a call for each."""
    total = np.zeros(ranks.shape[1], np.int64)
    for own, larger in zip(ranks, np.searchsorted(ascending, ascending, "right"), strict=True):
        total += (ranks[larger:] > own).sum(axis=0, dtype=np.int16)
        total -= (ranks[larger:] < own).sum(axis=0, dtype=np.int16)
    return total

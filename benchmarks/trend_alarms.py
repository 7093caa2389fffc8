"""How often a trend calls steady growth unusual, and how often it finds and dates a leak.

Each case is 30 simulated daily sizes of one place. A leak begins on a day from the 11th to the
26th, and adds a multiple of the mean daily growth.

    uv run python benchmarks/trend_alarms.py [SEEDS]
"""

import sys
from collections.abc import Callable

import numpy as np

from agentfootprint.results.trends.series import Numbers, Series
from agentfootprint.results.trends.surges import Surge, find_surges

DAYS = np.arange(29)
DAILY_BYTES = 10**6

# Each gives 29 days' growth, with a mean of about 1 before any clean-up.
PATTERNS: dict[str, Callable[[np.random.Generator], Numbers]] = {
    "even, ±10%": lambda random: random.normal(1, 0.1, 29),
    "noisy, ±40%": lambda random: random.normal(1, 0.4, 29).clip(0),
    "quiet weekends": lambda random: (
        np.where((DAYS + random.integers(7)) % 7 < 5, 1.35, 0.1) * random.normal(1, 0.15, 29)
    ),
    "bursts (log-normal)": lambda random: random.lognormal(-0.25, 0.7, 29),
    "compounding, 3% a day": lambda random: 0.65 * 1.03**DAYS * random.normal(1, 0.05, 29),
    "pruned weekly": lambda random: (
        random.normal(1, 0.1, 29) - 7 * ((DAYS + random.integers(7)) % 7 == 0)
    ),
}


def surges_in(growth: Numbers) -> list[Surge]:
    sizes = DAILY_BYTES * np.cumsum([30, *growth])
    series = Series((), np.arange(30) * 86_400.0, np.column_stack([sizes] * 3))
    return find_surges(series, sizes)


def main(seeds: int) -> None:
    print(f"{'Of ' + str(seeds):24}{'false alarms':>14}", end="")
    print(*(f"{f'+{times}×: found, dated':>22}" for times in (1, 3, 10)), sep="")
    for name, pattern in PATTERNS.items():
        randoms = [np.random.default_rng(seed) for seed in range(seeds)]
        cases = [(pattern(random), int(random.integers(9, 25))) for random in randoms]
        print(f"{name:24}{sum(bool(surges_in(growth)) for growth, _ in cases):14}", end="")
        for times in (1, 3, 10):
            leaks = [(surges_in(growth + times * (day <= DAYS)), day) for growth, day in cases]
            found = sum(bool(surges) for surges, _ in leaks)
            dated = sum(any(each.start == day for each in surges) for surges, day in leaks)
            print(f"{f'{found}, {dated}':>22}", end="")
        print()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)

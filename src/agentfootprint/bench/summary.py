"""From trials to one row for each framework, and the spread between the rows."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from agentfootprint.bench.results import Spread, Summary, TrialResult

CHANNELS = ("state", "conversation", "debug", "artifacts", "other")
_LEVELS = ("raw", "stream", "content")


def summarise(trials: Sequence[TrialResult], paper_bytes: int | None) -> Summary:
    """`trials` are those of one framework on one suite."""
    passed = [trial for trial in trials if trial.status == "ok"]
    footprints = [trial.footprint for trial in passed if trial.footprint]
    return Summary(
        framework=trials[0].framework,
        version=trials[0].version,
        suite=trials[0].suite,
        trials=len(trials),
        failed=len(trials) - len(passed),
        correct=sum(trial.correct for trial in passed),
        questions=sum(trial.questions for trial in passed),
        bytes=_mean(f.bytes.total for f in footprints),
        paper_bytes=paper_bytes,
        channels={
            channel: fmean(getattr(f.channels, channel) for f in footprints)
            for channel in (CHANNELS if footprints else ())
        },
        duplication={
            level: _mean(getattr(f.duplication, level) for f in footprints) for level in _LEVELS
        },
        echo=_mean(f.echo.mean for f in footprints),
        compressibility=_mean(f.compressibility.ratio for f in footprints),
    )


def find_spread(rows: Iterable[Summary]) -> Spread | None:
    sizes = sorted((row.bytes, row.framework) for row in rows if row.bytes)
    if len(sizes) < 2:
        return None
    (least, smallest), (most, largest) = sizes[0], sizes[-1]
    return Spread(most / least, largest, smallest)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None

"""Results in Prometheus's text format. A figure that is unknown has no sample."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime

from agentfootprint.bench.results import BenchResult
from agentfootprint.measure.footprint import Footprint
from agentfootprint.measure.metrics.table import Output, metrics_in
from agentfootprint.report.formats.breakdown_series import DEFAULT_MOST_SERIES, breakdown_series
from agentfootprint.results.trends.trend import Reportable, Trend, TrendResults
from agentfootprint.run.results import RunResult
from agentfootprint.study.results import StudyResult

Labels = Mapping[str, object]
Sample = tuple[str, Labels, float | None]
"""A gauge's name, the labels of one of its values, and that value."""

# The gauges that are not in the table of metrics, since they are no single figure of a footprint.
_OTHER_GAUGES = {
    "finding_bytes": "Bytes that a cause takes up. Findings may overlap.",
    "archived_bytes": "The size of an archive of the store.",
    "accuracy_ratio": "The share of questions answered rightly.",
    "exit_code": "The measured command's exit code.",
    "instance_bytes": "A submission's trajectory volume for each instance.",
    "breakdown_bytes": "Retained bytes by the scan's breakdown. The series sum to the total.",
    "sampled": "1 if channels, findings and the breakdown are estimates from a sample.",
    "scan_timestamp_seconds": "When the scan began.",
    "growth_bytes_per_day": "The store's present rate of growth, over its saved scans.",
    "unusual_growth_places": "How many places are growing unusually.",
    "unusual_growth_bytes_per_day": "How much faster than usual a place is growing.",
    "forecast_bytes": "The size that is forecast.",
    "forecast_timestamp_seconds": "The day on which the store reaches that size.",
}
_MOST_UNUSUAL_PLACES = 10
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def render_prometheus(
    results: Reportable, escape: Callable[[str], str] = str, most_series: int = DEFAULT_MOST_SERIES
) -> str:
    """Each gauge's description, then its samples.

    Args:
        escape: Is applied to each label's value.
        most_series: How many series a breakdown may have.
    """
    lines_by_gauge = defaultdict(list)
    for gauge, labels, value in _samples(results, most_series):
        if value is not None:
            lines_by_gauge[gauge].append(f"{_series(gauge, labels, escape)} {value}")
    meanings = {metric.gauge_name: metric.meaning for metric in metrics_in(Output.PROMETHEUS)}
    meanings |= _OTHER_GAUGES
    lines = []
    for gauge, sample_lines in lines_by_gauge.items():
        lines.append(f"# HELP agentfootprint_{gauge} {meanings[gauge]}")
        lines.append(f"# TYPE agentfootprint_{gauge} gauge")
        lines += sample_lines
    return "".join(f"{line}\n" for line in lines)


def _series(gauge: str, labels: Labels, escape: Callable[[str], str]) -> str:
    """A gauge's name with its labels, as in agentfootprint_channel_bytes{channel="state"}."""
    pairs = []
    for key, value in labels.items():
        text = escape(str(value)).translate(_ESCAPES)
        pairs.append(f'{key}="{text}"')
    return f"agentfootprint_{gauge}{{{','.join(pairs)}}}"


def _samples(results: Reportable, most_series: int) -> Iterator[Sample]:
    match results:
        case BenchResult():
            yield from _benchmark_samples(results)
        case StudyResult():
            for entry in results.submissions:
                yield "instance_bytes", {"submission": entry.name}, entry.volume
        case RunResult():  # Its sources include a temporary folder, new each time.
            yield "exit_code", {}, results.exit_code
            yield from _footprint_samples(results.footprint, {})
        case TrendResults():
            yield from _scan_samples(results.saved.latest, most_series)
            yield from _trend_samples(results.trend, _source(results.saved.latest))
        case _:
            yield from _scan_samples(results, most_series)


def _source(footprint: Footprint) -> Labels:
    return {"source": ", ".join(footprint.sources)}


def _scan_samples(footprint: Footprint, most_series: int) -> Iterator[Sample]:
    source, time = _source(footprint), footprint.parameters.get("time")
    yield from _footprint_samples(footprint, source)
    yield "sampled", source, int(footprint.sample is not None)
    yield "scan_timestamp_seconds", source, time if isinstance(time, int | float) else None
    for labels, size in breakdown_series(footprint, most_series):
        yield "breakdown_bytes", {**source, **labels}, size


def _trend_samples(trend: Trend, source: Labels) -> Iterator[Sample]:
    yield "growth_bytes_per_day", source, trend.total.bytes_per_day
    if trend.unusual is not None:
        going_on = [growth for growth in trend.unusual if growth.ended is None]
        yield "unusual_growth_places", source, len(going_on)
        for growth in going_on[:_MOST_UNUSUAL_PLACES]:
            extra = growth.bytes_per_day - growth.usual_bytes_per_day
            yield "unusual_growth_bytes_per_day", {**source, "place": growth.place}, extra
    if forecast := trend.forecast:
        yield "forecast_bytes", source, forecast.bytes
        if forecast.day:
            day = datetime.fromisoformat(forecast.day).replace(tzinfo=UTC)
            yield "forecast_timestamp_seconds", source, int(day.timestamp())


def _benchmark_samples(result: BenchResult) -> Iterator[Sample]:
    for trial in result.trials:
        labels = {name: getattr(trial, name) for name in ("framework", "suite", "task", "repeat")}
        labels["case"] = trial.case or ""
        if trial.footprint is None:
            yield "complete", labels, 0
            continue
        yield from _footprint_samples(trial.footprint, labels)
        yield "archived_bytes", labels, trial.archived_bytes
        yield "accuracy_ratio", labels, trial.correct / trial.questions
    for framework, fit in result.growth.items():
        yield "growth_exponent", {"framework": framework}, fit.alpha


def _footprint_samples(footprint: Footprint, labels: Labels) -> Iterator[Sample]:
    for metric in metrics_in(Output.PROMETHEUS):
        value = metric.read(footprint)
        if isinstance(value, bool):
            value = int(value)
        yield metric.gauge_name, {**labels, **metric.labels}, value
    bytes_by_kind: Counter[str] = Counter()
    for finding in footprint.findings:
        bytes_by_kind[finding.kind] += finding.bytes
    for kind, size in bytes_by_kind.items():
        yield "finding_bytes", {**labels, "kind": kind}, size

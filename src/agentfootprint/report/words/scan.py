"""What is said about a scan or a run, in the terminal and on a page alike."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from agentfootprint.core.server_products import product_of
from agentfootprint.core.units import format_bytes, format_ratio, plural
from agentfootprint.measure.footprint import Footprint, Repeat, Share, why_missing
from agentfootprint.measure.metrics.table import Output, metrics_in
from agentfootprint.report.words.estimates import interval_text, marked_size
from agentfootprint.report.words.metrics import format_figure, metric_label
from agentfootprint.run.results import RunResult

_PLACES = 3
_LABELS = {
    "working": "Working folder",
    "temporary": "Fresh TMPDIR",
    "home": "Fresh home",
    "watch": "--watch",
}


def headline(footprint: Footprint) -> str:
    holders = [plural(footprint.files, "file")] * bool(footprint.files or not footprint.databases)
    holders += [plural(len(footprint.databases), "database")] * bool(footprint.databases)
    line = f"{format_bytes(footprint.bytes.total)} in {' and '.join(holders)}"
    if footprint.tools:
        line += f" ({', '.join(footprint.tools[:4])}{', …' * (len(footprint.tools) > 4)})"
    if footprint.sample:
        line += " (sampled)"
    return line + ("" if footprint.complete else " (incomplete)")


def is_quick(footprint: Footprint) -> bool:
    return footprint.records is None and footprint.sample is None


def was_examined(footprint: Footprint) -> bool:
    return not is_quick(footprint) and footprint.bytes.total > 0


def counted(share: Share, *, in_path: bool) -> tuple[str, str]:
    """A row's count and the size of its largest record or value. Both are "" if unknown."""
    if share.count is None or share.largest is None:
        return "", ""
    return plural(share.count, "value" if in_path else "record"), format_bytes(share.largest)


class BreakdownRow(NamedTuple):
    """One row of a breakdown, as it is shown."""

    depth: int
    name: str
    size: str
    percent: str
    number: str
    largest: str
    interval: str
    """Empty where the size is exact."""


def breakdown_rows(
    shares: list[Share], total: int, depth: int = 0, *, in_path: bool = False
) -> Iterator[BreakdownRow]:
    """Each row, followed by those beneath it."""
    for share in shares:
        is_path = in_path or share.by == "path"
        size, percent = marked_size(share.bytes, share.interval), f"{share.bytes / total:.1%}"
        number, largest = counted(share, in_path=is_path)
        interval = interval_text(share.interval)
        yield BreakdownRow(depth, share.name, size, percent, number, largest, interval)
        yield from breakdown_rows(share.children, total, depth + 1, in_path=is_path)


def breakdown_headings(footprint: Footprint) -> tuple[str, ...]:
    """The headings of `breakdown_figures`. A sample gives intervals in the place of counts."""
    rest = ("95% interval",) if footprint.sample else ("Count", "Largest")
    return "Size", "Share", *rest


def breakdown_figures(row: BreakdownRow, footprint: Footprint) -> tuple[str, ...]:
    rest = (row.interval or "exact",) if footprint.sample else (row.number, row.largest)
    return row.size, row.percent, *rest


def places(repeat: Repeat) -> Iterator[str]:
    for place in repeat.places[:_PLACES]:
        steps = filter(None, (place.file, place.table, place.path))
        yield f"{place.count:,} in {' › '.join(steps)}"


def metric_lines(footprint: Footprint) -> list[tuple[str, str]]:
    """The labelled lines under "Metrics". One that has nothing to say is left out."""
    lines = [
        ("Kinds of data", _channels(footprint)),
        *_sample_lines(footprint),
        ("Content", _content(footprint)),
        ("Duplication", _duplication(footprint)),
        ("Compressibility", _compressibility(footprint)),
        ("Echo", _echo(footprint)),
        ("Reconstructability", _reconstructability(footprint)),
        ("Growth", _growth(footprint)),
        *_plain_lines(footprint),
        *_database_lines(footprint),
        ("Undecoded", _undecoded(footprint)),
        ("Disk", _disk(footprint)),
    ]
    return [(label, text) for label, text in lines if text]


def why_ratios_differ(footprint: Footprint) -> str:
    """What each ratio under "Metrics" divides by what, as a reader expects them to be equal."""
    if not (was_examined(footprint) and footprint.compressibility.ratio):
        return ""
    return (
        "These ratios differ because each measures something else. Duplication is all bytes over "
        "distinct bytes: of decoded values (content), of rows and lines as they are stored "
        "(stream), and of the files (raw). Compression also shortens what is distinct. None of "
        "them is what a fix frees, since a working store needs its keys and indexes."
    )


def _channels(footprint: Footprint) -> str:
    intervals = footprint.sample.intervals if footprint.sample else {}
    parts = []
    for name, size in msgspec.structs.asdict(footprint.channels).items():
        if size:
            interval = intervals.get(f"channels.{name}")
            within = f" ({interval_text(interval)})" if interval else ""
            parts.append(f"{name} {marked_size(size, interval)}{within}")
    return ", ".join(parts)


def _sample_lines(footprint: Footprint) -> Iterator[tuple[str, str]]:
    sample = footprint.sample
    if sample is None:
        return
    if footprint.records and (interval := sample.intervals.get("records")):
        yield "Records", f"~{footprint.records:,} ({interval.low:,} to {interval.high:,})"
    yield "Sample's limits", " ".join(sample.notes)


def _content(footprint: Footprint) -> str:
    content = footprint.content
    if not (content and footprint.duplication.content):
        return ""
    distinct = format_bytes(content.unique)
    return f"{format_bytes(content.bytes)} of decoded values, of which {distinct} is distinct"


def _plain_lines(footprint: Footprint) -> Iterator[tuple[str, str]]:
    """A name and a figure, for each metric that has no sentence of its own below."""
    for metric in metrics_in(Output.LINE):
        if (value := metric.read(footprint)) is not None:
            yield metric_label(metric.name), format_figure(value, metric.unit)


def _compressibility(footprint: Footprint) -> str:
    ratio, level = footprint.compressibility.ratio, footprint.compressibility.level
    size = footprint.compressibility.bytes
    result = f", which makes the files {format_bytes(size)}" if size else ""
    return f"{format_ratio(ratio)} at zstd level {level}{result}" if ratio else ""


def _echo(footprint: Footprint) -> str:
    if footprint.echo.mean is not None:
        return f"{footprint.echo.mean:,.1f} copies of each input file, on average"
    if footprint.echo.files:
        return f"unknown: {why_missing(footprint, 'echo')}"
    return ""


def _reconstructability(footprint: Footprint) -> str:
    rebuilt = footprint.reconstructability
    if not rebuilt.verified:
        return ""
    calls = f"{rebuilt.exact or 0:,} of {rebuilt.calls or 0:,} calls' messages match"
    mismatch = f"; {rebuilt.first_mismatch}" if rebuilt.first_mismatch else ""
    checks = {
        "system prompts": rebuilt.system_prompts_kept,
        "tool schemas": rebuilt.tool_schemas_kept,
        "last reply": rebuilt.last_reply_kept,
    }
    beside = "".join(
        f"; {what} {'kept' if kept else 'not found'}"
        for what, kept in checks.items()
        if kept is not None
    )
    return f"{rebuilt.score} of 3, verified: {calls}{mismatch}{beside}"


def _growth(footprint: Footprint) -> str:
    growth = footprint.growth
    if growth is None:
        return ""
    doubled = f"{format_bytes(growth.forecast['2x'])} at twice its {growth.records:,} records"
    daily = f"; {format_bytes(growth.bytes_per_day)} a day" if growth.bytes_per_day else ""
    exponent = f"α {growth.alpha:.2f} (1 is steady, 2 is quadratic)"
    if growth.rejected_alpha is not None:
        exponent = f"no trend, so α is taken as 1 (uneven records fit {growth.rejected_alpha:.2f})"
    return f"{exponent}: the largest session would reach {doubled}{daily}"


def _database_lines(footprint: Footprint) -> Iterator[tuple[str, str]]:
    for database in footprint.databases:
        sizes = {"logical": database.logical, "stored": database.stored}
        yield product_of(database.name).title, _amounts({**sizes, "on disk": database.on_disk})


def _undecoded(footprint: Footprint) -> str:
    largest = next((gap for gap in footprint.undecoded if gap.bytes), None)
    if largest is None:
        return ""
    bytes_by_reason: Counter[str] = Counter()
    for gap in footprint.undecoded:
        bytes_by_reason[gap.reason] += gap.bytes
    return f"{_amounts(dict(bytes_by_reason))}; most in {largest.file}"


def _disk(footprint: Footprint) -> str:
    size = footprint.bytes
    # Allocation always differs a little, since it is in whole blocks. Only a quarter is news.
    is_allocation_notable = abs(size.allocated - size.total) * 4 > size.total
    return _amounts(
        {
            "allocated": size.allocated if is_allocation_notable else 0,
            "free pages": size.free,
            "write-ahead logs": size.wal,
            "holes": size.holes,
            "caches, apart": size.excluded,
        }
    )


def _amounts(sizes: dict[str, int | None]) -> str:
    return ", ".join(f"{name} {format_bytes(size)}" for name, size in sizes.items() if size)


def _duplication(footprint: Footprint) -> str:
    if not was_examined(footprint):
        return ""
    if footprint.sample:
        within = footprint.sample.content_duplication
        seen = f"; content {format_ratio(within)} within what was read" if within else ""
        return f"unknown ({why_missing(footprint, 'duplication.content')}){seen}"
    parts = []
    for level in ("content", "stream", "raw"):
        if (ratio := getattr(footprint.duplication, level)) is None:
            parts.append(f"{level} unknown ({why_missing(footprint, f'duplication.{level}')})")
        elif error := footprint.duplication.estimated.get(level):
            parts.append(f"{level} {format_ratio(ratio)} (estimate, ±{error:.2%})")
        else:
            parts.append(f"{level} {format_ratio(ratio)}")
    return ", ".join(parts)


def command_lines(result: RunResult) -> Iterator[tuple[str, str]]:
    yield "Exit code", f"{result.exit_code}, after {result.seconds:,.1f} s"
    size = result.footprint.bytes
    if size.added != size.total:
        changed = "files and tables" if result.footprint.databases else "files"
        yield "Net growth", f"{format_bytes(size.added)}; the total counts changed {changed} whole"
    if result.model_calls is not None:
        known = result.input_tokens is not None
        tokens = f"{result.input_tokens:,} in, {result.output_tokens:,} out" if known else "unknown"
        yield "Model", f"{plural(result.model_calls, 'call')}; tokens {tokens}"


def watched_lines(result: RunResult) -> Iterator[tuple[str, str]]:
    for place in result.watched:
        if place.kind != "known":
            yield _LABELS[place.kind], place.path
    if known := [place for place in result.watched if place.kind == "known"]:
        found = [place.path for place in known if place.exists]
        yield "Agent stores", f"{len(known)} known locations, {len(found)} of them present"
        yield from (("", path) for path in found)

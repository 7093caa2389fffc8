"""How a sample's figures are said, so that none of them can be taken for exact."""

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.footprint import Footprint, Interval


def interval_text(interval: Interval | None) -> str:
    """Such as "1.2 GB to 1.5 GB", or "" for a figure that is exact."""
    return f"{format_bytes(interval.low)} to {format_bytes(interval.high)}" if interval else ""


def marked_size(size: int, interval: Interval | None) -> str:
    """A size for a table or a list, with ~ before it if it is an estimate."""
    return f"~{format_bytes(size)}" if interval else format_bytes(size)


def size_with_interval(size: int, interval: Interval | None) -> str:
    marked = marked_size(size, interval)
    return f"{marked}, {interval_text(interval)}" if interval else marked


def how_sampled(footprint: Footprint) -> str:
    """The sentence under an estimate's headline, or "" if the store was read whole."""
    sample = footprint.sample
    if sample is None:
        return ""
    return (
        f"Estimated from {format_bytes(sample.bytes)} in {plural(sample.runs, 'run')} "
        f"(seed {sample.seed}). The total is exact. Findings and sizes with ~ are estimates, "
        "and ranges are 95% intervals."
    )

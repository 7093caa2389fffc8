"""Sizes, ratios and durations as people write and read them. A MB is 10^6 bytes."""

import re
from datetime import timedelta

from agentfootprint.core.errors import UsageError

_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
_QUANTITY = re.compile(r"(\d{1,18}(?:\.\d+)?)\s*([a-z]*)")
_SIZES = {"": 1, "b": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgtp", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_MOST_YEARS = 1000
# A bare "m" could be minutes or months, so it is neither.
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s second seconds", 1),
        ("min minute minutes", 60),
        ("h hour hours", 3600),
        ("d day days", 86_400),
        ("w week weeks", 7 * 86_400),
        ("y year years", 365 * 86_400),
    )
    for name in names.split()
}


def format_bytes(count: float) -> str:
    """A size to three significant digits: 557 MB, 5.57 MB, 12 B."""
    power = 0
    while abs(count) >= 999.5 and power < len(_BYTE_UNITS) - 1:
        count /= 1000
        power += 1
    if power == 0 or abs(count) >= 99.95:
        digits = 0
    elif abs(count) >= 9.995:
        digits = 1
    else:
        digits = 2
    return f"{count:.{digits}f} {_BYTE_UNITS[power]}"


def format_ratio(ratio: float | None) -> str:
    """A ratio such as 2.5× or 1,617×, or a dash if it is unknown."""
    if ratio is None:
        return "–"
    return f"{ratio:,.0f}×" if ratio >= 99.95 else f"{ratio:.1f}×"


def plural(count: int, noun: str) -> str:
    """A count with its noun: 1 file, 1,200 files."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def parse_bytes(text: str | int) -> int:
    """The bytes in a size such as 5MB, 1.5 GiB or 4096."""
    return round(_parse(text, _SIZES, "a size, such as 500kB, 5MB or 2GiB"))


def parse_duration(text: str, bare_unit: str | None = None) -> timedelta:
    """A duration such as 30d, 12h, 10min or 2 weeks.

    A number alone is refused, unless `bare_unit` gives its unit.
    """
    units = _SECONDS | {"": _SECONDS[bare_unit]} if bare_unit else _SECONDS
    seconds = _parse(text, units, "a duration, such as 90s, 10min, 12h or 30d")
    if seconds > _MOST_YEARS * _SECONDS["y"]:
        raise UsageError(f"{text!r} is longer than the limit of {_MOST_YEARS} years.")
    return timedelta(seconds=seconds)


def _parse(text: str | int, units: dict[str, int], expected: str) -> float:
    found = _QUANTITY.fullmatch(str(text).strip().lower())
    if found:
        number, unit = float(found[1]), found[2]
        if unit in units:
            return number * units[unit]
        if number == 0:  # Nothing is the same in every unit.
            return 0
    raise UsageError(f"{text!r} is not {expected}.")

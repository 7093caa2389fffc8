"""Reading a footprint for a rule: the figure that the rule judges, and what lies behind it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import asdict

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.budgets.verdicts import Contributor
from agentfootprint.measure.counters.keys import OTHERS
from agentfootprint.measure.footprint import Dimension, Footprint, Share, why_missing
from agentfootprint.measure.metrics.difference import EVERY_ROW, compare
from agentfootprint.measure.metrics.table import Unit, metrics_by_rule
from agentfootprint.sources.records import INVALID_JSON

CONTRIBUTOR_DIMENSIONS: tuple[Dimension, ...] = ("channel", "file", "table")
"""The breakdown from which contributors are best named: channels set artifacts apart."""

ESTIMATE = "an estimate"
"""How the note on a figure that is not exact begins."""

UNUSUAL_GROWTH = "no-unusual-growth"
"""The rule that saved scans bring with them. Its figure is a number of places."""

_MOST_CONTRIBUTORS = 3
_LONGEST_ID = 64  # Random bytes now and then begin as a container does. So few can hide nothing.


class Reading(Struct, frozen=True):
    """The figure that one rule judges, with its largest contributors or why it is unavailable."""

    value: int | float | None = None
    contributors: list[Contributor] = []
    note: str | None = None
    unavailable: str | None = None


TrendReader = Callable[[Footprint], Reading]
"""Reads `UNUSUAL_GROWTH` in a footprint, against the scans that it knows."""


def read_rule(rule: str, footprint: Footprint) -> Reading:
    """What `rule` judges in `footprint`. For max-increase, which needs two, see `read_increase`."""
    if rule in _READERS_WITH_CONTRIBUTORS:
        return _READERS_WITH_CONTRIBUTORS[rule](footprint)
    metric = metrics_by_rule()[rule]
    value = metric.read(footprint)
    return _unavailable(footprint, metric.path) if value is None else Reading(value)


def unit_of_rule(rule: str) -> Unit:
    if metric := metrics_by_rule().get(rule):
        return metric.unit
    return {"no-credentials": Unit.NUMBER, UNUSUAL_GROWTH: Unit.NUMBER, "max-increase": Unit.BYTES}[
        rule
    ]


def read_total(footprint: Footprint) -> Reading:
    return Reading(
        footprint.bytes.total,
        _largest_contributors(_bytes_by_place(footprint.breakdown)),
        "exact, but its parts are estimates" if footprint.sample else None,
    )


def read_residue(footprint: Footprint) -> Reading:
    shares = footprint.breakdown
    if not footprint.bytes.artifacts:
        places = _largest_contributors(_bytes_by_place(shares))
        return Reading(footprint.bytes.residue, places, "no artifacts, so every byte is residue")
    if shares and shares[0].by == "channel":
        sizes = _bytes_by_place([share for share in shares if share.name != "artifacts"])
    else:  # Its files cannot be told from the artifacts.
        sizes = Counter(asdict(footprint.channels) | {"artifacts": 0})
    return Reading(footprint.bytes.residue, _largest_contributors(sizes))


def read_duplication(footprint: Footprint) -> Reading:
    if footprint.duplication.content is None:
        return _unavailable(footprint, "duplication.content")
    repeats = []
    for repeat in footprint.repeats[:_MOST_CONTRIBUTORS]:
        places = (_place_name(place.file, place.table, place.path) for place in repeat.places)
        copies = f"{repeat.copies:,} copies of {format_bytes(repeat.size)}"
        repeats.append(Contributor(f"{copies}, most in {next(places, OTHERS)}", repeat.wasted))
    error = footprint.duplication.estimated.get("content")
    note = f"{ESTIMATE}, ±{error:.2%}" if error else None
    return Reading(footprint.duplication.content, repeats, note, _why_content_is_hidden(footprint))


def read_growth(footprint: Footprint) -> Reading:
    if (fit := footprint.growth) is None:
        return _unavailable(footprint, "growth")
    name = _place_name(fit.table, fit.session)
    return Reading(fit.alpha, [Contributor(f"{fit.records:,} records of {name}", fit.bytes)])


def read_reconstructability(footprint: Footprint) -> Reading:
    found = footprint.reconstructability
    if found.score is None:
        return _unavailable(footprint, "reconstructability")
    mismatches = [Contributor(found.first_mismatch)] if found.first_mismatch else []
    return Reading(found.score, mismatches, "verified" if found.verified else ESTIMATE)


def read_credentials(footprint: Footprint) -> Reading:
    """The number of tools whose stores hold keys, plus the number of credential files."""
    if footprint.records is None:
        return Reading(unavailable="a quick scan decodes nothing")
    found = [Contributor(f.evidence) for f in footprint.findings if f.kind == "credentials"]
    found += [
        Contributor(f"{gap.file}, a credential file", gap.bytes)
        for gap in footprint.undecoded
        if gap.reason == "credential"
    ]
    if not found and footprint.sample:
        return Reading(unavailable="a sample cannot show that there are none")
    if not found and any(finding.kind == "opaque" for finding in footprint.findings):
        return Reading(unavailable="much of the store is encrypted or in an unknown format")
    caches = footprint.bytes.excluded
    note = f"{format_bytes(caches)} of caches was not searched" if caches else None
    unavailable = None if found else _why_content_is_hidden(footprint)
    return Reading(len(found), found[:_MOST_CONTRIBUTORS], note, unavailable)


# These rules also say what lies behind their figures. Any other gives its metric's bare value.
_READERS_WITH_CONTRIBUTORS = {
    "max-bytes": read_total,
    "max-residue": read_residue,
    "max-duplication": read_duplication,
    "max-growth": read_growth,
    "min-reconstructability": read_reconstructability,
    "no-credentials": read_credentials,
}


def _why_content_is_hidden(footprint: Footprint) -> str | None:
    """Why some values were not seen, though all the bytes were counted."""
    for gap in footprint.undecoded:
        is_damaged = gap.reason == "damaged" and gap.detail != INVALID_JSON
        if gap.reason == "encrypted" or (is_damaged and gap.bytes > _LONGEST_ID * gap.count):
            where = _place_name(gap.file, gap.table, gap.path)
            return f"{where} could not be read whole: {gap.detail}"
    return None


def mean_bytes(footprints: Sequence[Footprint]) -> int:
    return round(fmean(footprint.bytes.total for footprint in footprints))


def read_increase(footprint: Footprint, earlier: Sequence[Footprint]) -> Reading:
    """How far the total exceeds the mean of `earlier`, which has several for a repeated trial."""
    if not earlier:
        return Reading(unavailable="the baseline has nothing to compare it with")
    if not all(old.complete for old in earlier):
        return Reading(unavailable="the baseline is from an incomplete scan")
    changes = compare(earlier, [footprint] * len(earlier), EVERY_ROW).changes
    grown: dict[str, int] = {}
    for dimension in ("file", "table", "channel"):  # The first on which anything grew is named.
        rows = [row for row in changes[dimension] or () if row.name != OTHERS and row.change > 0]
        grown = {row.name: row.change // len(earlier) for row in rows}
        if grown:
            break
    before, after = mean_bytes(earlier), footprint.bytes.total
    note = f"from {format_bytes(before)} to {format_bytes(after)}"
    return Reading(after - before, _largest_contributors(grown), note)


def _place_name(*parts: str | None) -> str:
    return " › ".join(filter(None, parts))


def _unavailable(footprint: Footprint, metric: str) -> Reading:
    return Reading(unavailable=why_missing(footprint, metric))


def _largest_contributors(sizes: Mapping[str, int]) -> list[Contributor]:
    return [
        Contributor(name, size)
        for name, size in Counter(sizes).most_common(_MOST_CONTRIBUTORS)
        if size
    ]


def _bytes_by_place(shares: list[Share]) -> Counter[str]:
    """The bytes of each leaf of a breakdown, under its full name."""
    sizes: Counter[str] = Counter()
    for names, size in _leaves(shares):
        sizes[" › ".join(names)] += size
    return sizes


def _leaves(shares: list[Share]) -> Iterator[tuple[list[str], int]]:
    """Each leaf of a breakdown: the names on the way down to it, and its bytes."""
    for share in shares:
        if not share.children:
            yield [share.name], share.bytes
            continue
        # A channel's name is left out: one file may span several, and is still one place.
        own_name = [] if share.by == "channel" else [share.name]
        for names, size in _leaves(share.children):
            yield [*own_name, *names], size

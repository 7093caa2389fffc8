"""A breakdown as parts that a reader opens one by one."""

from agentfootprint.core.text import printable
from agentfootprint.core.units import format_bytes
from agentfootprint.measure.footprint import NO_LABEL, SHARED, Share
from agentfootprint.report.elements import Part
from agentfootprint.report.words.estimates import interval_text, marked_size
from agentfootprint.report.words.scan import counted

_OVERHEAD = "(overhead)"
_LEVELS = {"path": "Field", "channel": "Kind of data"}
_MEANINGS = {
    _OVERHEAD: "indexes, unused space and all else that is in no record",
    SHARED: "content that is stored once for several sessions",
    "(structure)": "field names, numbers and punctuation",
    "(others)": "all the smaller ones together",
}


def whole_store(shares: list[Share], total: int) -> Part:
    return Part("Whole store", "", total, format_bytes(total), "", _parts(shares, in_path=False))


def _parts(shares: list[Share], *, in_path: bool) -> list[Part]:
    if len(shares) == 1 and shares[0].name in (_OVERHEAD, NO_LABEL, "(no table)"):
        return _parts(shares[0].children, in_path=in_path)  # This level tells nothing apart.
    return [_part(share, in_path=in_path or share.by == "path") for share in shares]


def _part(share: Share, *, in_path: bool) -> Part:
    number, largest = counted(share, in_path=in_path)
    extent = number and f"{number}, largest {largest}"
    if share.interval:
        extent = f"95% interval: {interval_text(share.interval)}"
    notes = (_MEANINGS.get(share.name), extent)
    return Part(
        name=f"(no {share.by})" if share.name == NO_LABEL else printable(share.name),
        level=_LEVELS.get(share.by, share.by.capitalize()),
        bytes=share.bytes,
        size=marked_size(share.bytes, share.interval),
        note="; ".join(filter(None, notes)),
        parts=_parts(share.children, in_path=in_path),
    )

"""Findings with intervals, which allow for chance and for the copies that a sample cannot see."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from agentfootprint.measure.findings.evidence import Cause, Evidence, Suspect
from agentfootprint.measure.findings.kinds import repetition
from agentfootprint.measure.findings.kinds.table import KINDS
from agentfootprint.measure.footprint import Finding
from agentfootprint.measure.sampling.intervals import around, margin
from agentfootprint.measure.sampling.projection import Projection

_FROM_SIZES = ("free-pages", "large-wal", "small-files", "git-snapshots", "orphans", "old-versions")
_OF_COPIES = {
    "streaming-updates",
    *(kind.name for kind in KINDS if kind.detect.__module__ == repetition.__name__),
}
_RISKS = {kind.name for kind in KINDS if kind.is_a_risk}
_HEDGES = {
    "of which about ": "of which at most about ",
    "copies of about ": "copies of at most about ",
    "They are distinct.": "The sample shows no copies among them.",
    ", the largest ": ", the largest seen ",
}
"""A sample misses copies and extremes, so what a full scan states is only a bound."""


def hedged(sentence: str) -> str:
    for certain, careful in _HEDGES.items():
        sentence = sentence.replace(certain, careful)
    return sentence


class SampledEvidence(Evidence):
    """A projected store. It notes how much larger each cause would be if all of it were copies."""

    def __init__(self, projection: Projection) -> None:
        super().__init__(projection.files, projection.tally, projection.ledger)
        self.headroom: dict[str, float] = {}
        """By a cause's place: the bytes there that it did not claim, for each that it did."""

    def _cause(self, suspects: list[Suspect]) -> Cause:
        nodes = {node: 1.0 for suspect in suspects for node in suspect.claim}
        most = self.claims.new_bytes(nodes)
        cause = super()._cause(suspects)
        self.headroom.setdefault(cause.place, max(most / max(cause.bytes, 1) - 1, 0))
        return cause


def bytes_by_kind(projection: Projection) -> Counter[str]:
    """What each kind of cause explains."""
    evidence = Evidence(projection.files, projection.tally, projection.ledger)
    kinds = [kind for kind in KINDS if not kind.is_a_risk]
    return Counter({kind.name: sum(c.bytes for c in kind.detect(evidence)) for kind in kinds})


def _may_be_history(findings: list[Finding], tool: str) -> int:
    """A list that grows slowly looks constant within one run, where others are seen to grow."""
    return min(
        sum(found.bytes for found in findings if (found.kind, found.tool) == (kind, tool))
        for kind in ("history-resaved", "constant-payload")
    )


def with_intervals(
    findings: list[Finding],
    evidence: SampledEvidence,
    without_each: Sequence[Counter[str]],
    one_draw: float,
) -> list[Finding]:
    """The findings with their intervals, and with no promise of what a command frees."""

    def unseen_copies(finding: Finding) -> float:
        is_of_copies = finding.kind in _OF_COPIES
        return finding.bytes * evidence.headroom.get(finding.place, 0) * is_of_copies

    # A later kind of finding gets what the earlier ones leave, so what they miss makes it larger.
    order = [kind.name for kind in KINDS]
    found = []
    for finding in findings:
        reach = margin([sizes[finding.kind] for sizes in without_each])
        below = above = reach
        if finding.kind not in (*_FROM_SIZES, *_RISKS):
            earlier = order[: order.index(finding.kind)]
            below += one_draw + sum(unseen_copies(f) for f in findings if f.kind in earlier)
            above += one_draw + unseen_copies(finding)
        if finding.kind == "history-resaved":
            above += _may_be_history(findings, finding.tool)
        elif finding.kind == "constant-payload":
            below += _may_be_history(findings, finding.tool)
        interval = around(finding.bytes, below, above, evidence.total)
        if finding.kind not in _FROM_SIZES:
            finding = replace(finding, evidence=hedged(finding.evidence))
        elif finding.kind == "large-wal" and interval:  # Its own words give one stand-in's sizes.
            finding = replace(finding, evidence="Write-ahead logs are larger than their databases.")
        found.append(replace(finding, interval=interval, frees=None))
    return found

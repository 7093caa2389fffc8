"""Findings in plain words, for a reader who knows none of this project's terms."""

from typing import NamedTuple

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.footprint import Finding, Footprint

TITLES = {
    "free-pages": "The database keeps the space of deleted data",
    "large-wal": "The database's write-ahead log has grown large",
    "small-files": "Many small files each take a whole disk block",
    "git-snapshots": "The agent keeps git snapshots of your files",
    "orphans": "Folders are left that nothing uses any more",
    "old-versions": "Files are kept only for earlier versions",
    "search-indexes": "Search indexes take much of the space",
    "streaming-updates": "Every update is saved as a whole new record",
    "doubling-list": "A list keeps doubling",
    "history-resaved": "The whole history is saved again at every step",
    "text-resaved": "A text is saved again each time it grows",
    "sliding-window": "Recent entries are saved again at every step",
    "repeated-media": "The same images or other media are saved many times",
    "forked-copies": "Several files hold copies of the same content",
    "constant-payload": "The same data is saved in record after record",
    "same-value-twice": "The same values are saved in more than one place",
    "superseded-versions": "Old versions are kept beside the latest",
    "row-per-token": "Streamed text is saved a few letters at a time",
    "large-indexes": "Indexes take much of the space",
    "inline-media": "Images or other media are saved inside the records",
    "opaque": "Much of it is encrypted, or in an unknown format",
    "numbers-as-text": "Lists of numbers are saved as text",
    "bytes-as-text": "Binary data is saved as text",
    "giant-record": "One record is huge",
    "runaway-log": "A log has grown large",
    "no-retention": "Old sessions are never removed",
    "largest-part": "Where most of the space goes",
    "credentials": "Keys or tokens are stored here",
    "near-size-limit": "A record is near a size limit",
    "keys-never-expire": "Keys never expire",
}
RISKS = ("credentials", "near-size-limit", "keys-never-expire")
"""The kinds that are no reason for a store's size."""


def title(finding: Finding) -> str:
    return TITLES.get(finding.kind) or finding.kind.replace("-", " ").capitalize()


def main_cause(footprint: Footprint) -> Finding | None:
    """The finding that a report leads with. A healthy store has none."""
    causes = (finding for finding in footprint.findings if finding.kind not in RISKS)
    return None if footprint.healthy else next(causes, None)


def verdict(footprint: Footprint) -> str:
    """What a report leads with where there is no cause to name."""
    if footprint.healthy:
        return "This store is healthy"
    if not footprint.bytes.total:
        return "Nothing is stored"
    if footprint.sample:
        return "No waste was found in the sample"
    if footprint.records is None:
        return "Sizes only: a quick scan does not look for causes"
    return "No waste was found" + ("" if footprint.complete else " in what could be read")


def space_to_be_had(finding: Finding) -> str:
    """What acting on a finding gives back, or "" where that cannot be told."""
    possible = format_bytes(finding.recoverable or 0)
    if finding.command and finding.frees:
        promise = f"The command frees about {format_bytes(finding.frees)}"
        # The two figures stand near each other, so a reader would ask why they differ.
        is_part = finding.frees < 0.9 * (finding.recoverable or 0)
        return f"{promise}, of {possible} that is avoidable." if is_part else f"{promise}."
    return f"About {possible} is avoidable." if finding.recoverable else ""


class Step(NamedTuple):
    """One part of a finding's advice, and the command that carries it out."""

    label: str
    text: str
    command: str | None = None


def advice(finding: Finding) -> list[Step]:
    """What to do about a finding, with labels. Results of the first release have one remedy."""
    steps = [
        Step("Now", finding.now),
        Step("Or", finding.alternative, finding.alternative_command),
        Step("From now on", finding.prevention),
    ]
    if not (finding.now or finding.prevention):
        steps = [Step("Fix", finding.remedy)]
    steps = [step for step in (*steps, Step("Cost", finding.cost)) if step.text]
    return [step._replace(command=finding.command) for step in steps[:1]] + steps[1:]

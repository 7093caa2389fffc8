"""Causes that are one of the shapes of repetition in `findings.shapes`, put into words."""

from collections.abc import Callable, Iterator

from agentfootprint.core.units import format_bytes, plural
from agentfootprint.measure.findings.evidence import (
    HALF,
    LARGE,
    NOTABLE,
    WORTH_MENTIONING,
    Cause,
    Evidence,
    Suspect,
)
from agentfootprint.measure.findings.kinds.bulk import has_a_giant_value
from agentfootprint.measure.findings.shapes import Repetition, Shape
from agentfootprint.measure.places.node import ANY_INDEX

_NEARLY_ALL = 0.8
_FEWEST_COPIES = 8
_FEWEST_ALTERED = 16
_MOST_QUOTED_WHOLE = 100_000
_ACROSS_RECORDS = 0.15
"""The share from which values that many records or files have in common are a cause."""

Wording = Callable[[Repetition, str], str]
"""Gives the evidence for a repetition, from it and its place."""


def _suspects(evidence: Evidence, shape: Shape, wording: Wording) -> Iterator[Suspect]:
    for found in evidence.repetitions:
        if found.shape is shape and not _is_plain_log(found) and not _is_one_value(found):
            yield Suspect(found.node, found.claim, wording(found, evidence.describe(found.node)))


def _is_plain_log(found: Repetition) -> bool:
    """Lines of a log repeat as a matter of course. What matters is that there are so many."""
    node = found.node
    return node.group.channel == "debug" and node.parent is None and not node.children


def _is_one_value(found: Repetition) -> bool:
    """A value that dwarfs its neighbours can only repeat itself. What matters is its size."""
    node = found.node
    is_within = found.shape in (Shape.VERSIONS, Shape.CONSTANT) and not node.children
    return is_within and has_a_giant_value(node)


def history_resaved(evidence: Evidence) -> Iterator[Cause]:
    texts = _suspects(evidence, Shape.GROWING_TEXT, _growing_text)
    in_checkpoints = [each for each in texts if each.node.group.channel == "state"]
    lists = _suspects(evidence, Shape.GROWING, _growing_collection)
    return evidence.causes([*lists, *in_checkpoints], NOTABLE)


def _growing_collection(found: Repetition, where: str) -> str:
    counted = found.node.collections
    distinct = counted.saved - counted.resaved
    # Entries are counted only in a list that grows at its end. In others, their bytes must tell.
    grows_elsewhere = counted.grew + counted.slid >= HALF * counted.compared > 1
    if grows_elsewhere and counted.resaved < HALF * counted.saved:
        distinct = round(counted.saved * found.distinct_share)
    noun = "list" if ANY_INDEX in found.node.children else "mapping"
    text = f"The {noun} at {where} is saved whole each time it grows: {counted.saved:,} entries"
    text += f" are stored, of which about {distinct:,} are distinct."
    if found.media_share >= HALF:
        text += f" {found.media_share:.0%} of their content is images or other media."
    return text


def text_resaved(evidence: Evidence) -> Iterator[Cause]:
    return evidence.causes(_suspects(evidence, Shape.GROWING_TEXT, _growing_text), NOTABLE)


def _growing_text(found: Repetition, where: str) -> str:
    return (
        f"The text at {where} is saved whole each time it grows: {found.count:,} versions are "
        f"stored, and {found.node.repeated_share:.0%} of them is what another already holds."
    )


def doubling_list(evidence: Evidence) -> Iterator[Cause]:
    def wording(found: Repetition, where: str) -> str:
        counted = found.node.collections
        distinct = max(round(counted.saved * found.distinct_share), 1)
        return (
            f"The list at {where} is appended to itself, so it multiplies at each step: it has "
            f"reached {counted.longest:,} entries, of which about {distinct:,} are distinct."
        )

    return evidence.causes(_suspects(evidence, Shape.DOUBLING, wording), NOTABLE)


def sliding_window(evidence: Evidence) -> Iterator[Cause]:
    def wording(found: Repetition, where: str) -> str:
        counted = found.node.collections
        return (
            f"The latest {round(counted.saved / counted.count):,} or so entries at {where} are "
            f"saved again in each of {counted.count:,} records: {counted.saved:,} are stored, of "
            f"which about {round(counted.saved * found.distinct_share):,} are distinct."
        )

    return evidence.causes(_suspects(evidence, Shape.SLIDING, wording), NOTABLE)


def repeated_media(evidence: Evidence) -> Iterator[Cause]:
    def wording(found: Repetition, where: str) -> str:
        if found.originals:
            original = evidence.describe(found.originals.most_common(1)[0][0])
            return f"The images or other media at {original} are stored again at {where}."
        files = plural(found.distinct_count, "media file")
        return f"{where} holds {found.count:,} copies of about {files}."

    return evidence.causes(_suspects(evidence, Shape.MEDIA, wording), NOTABLE)


def same_value_twice(evidence: Evidence) -> Iterator[Cause]:
    def wording(found: Repetition, where: str) -> str:
        original = evidence.describe(found.originals.most_common(1)[0][0])
        difference = ", but for line numbers or a wrapper" if found.is_altered else ""
        values = plural(found.count, "value")
        return f"What is at {original} is stored again in {values} at {where}{difference}."

    needed = {found.node for found in evidence.repetitions if _is_a_needed_copy(found)}
    suspects = _suspects(evidence, Shape.COPY, wording)
    return evidence.causes((each for each in suspects if each.node not in needed), NOTABLE)


def _is_a_needed_copy(found: Repetition) -> bool:
    """Whether it is a model quoting what it read, or the log from which a checkpoint is built."""
    if found.is_altered and _may_be_quotation(found):
        return True
    here = found.node.group
    there = max(found.originals, key=found.originals.__getitem__, default=found.node).group
    return here != there and bool(here.tool) and here.channel == there.channel == "state"


def _may_be_quotation(found: Repetition) -> bool:
    """A model quotes a few passages among words of its own. A tool copies long texts whole."""
    is_whole = found.node.repeated_share >= _NEARLY_ALL
    most_bytes = _MOST_QUOTED_WHOLE if is_whole else WORTH_MENTIONING
    return found.count < _FEWEST_ALTERED and found.bytes < most_bytes


def forked_copies(evidence: Evidence) -> Iterator[Cause]:
    def wording(found: Repetition, where: str) -> str:
        files = len(evidence.files_of(found.claim))
        return (
            f"{files:,} files share what they hold at {where}: {found.count:,} values are stored, "
            f"of which about {found.distinct_count:,} are distinct."
        )

    return evidence.causes(_suspects(evidence, Shape.FORKED, wording), _ACROSS_RECORDS)


def constant_payload(evidence: Evidence) -> Iterator[Cause]:
    """An agent that reads one file again repeats itself too, so that alone takes more bytes."""
    records = evidence.tally.records

    def wording(found: Repetition, where: str) -> str:
        size, distinct = format_bytes(found.bytes / found.count), found.distinct_count
        holders = records[found.node.group]
        spread = f"in {found.count:,} records"
        if found.count > holders:
            spread = f"{found.count:,} times in {plural(holders, 'record')}"
        if distinct == 1:
            return f"The same {size} is at {where} {spread}."
        return f"About {distinct:,} distinct values of {size} are at {where} {spread}."

    def is_everywhere(found: Repetition) -> bool:
        return found.is_in_most_records or (
            found.count >= _NEARLY_ALL * records[found.node.group]
            and found.count >= _FEWEST_COPIES * found.distinct_count
            and not any(each.name == ANY_INDEX for each in found.node.ancestors())
        )

    everywhere = {found.node for found in evidence.repetitions if is_everywhere(found)}
    suspects = list(_suspects(evidence, Shape.CONSTANT, wording))
    if sum(evidence.claims.new_bytes(each.claim) for each in suspects) < WORTH_MENTIONING:
        suspects = [each for each in suspects if each.node in everywhere]
    return evidence.causes(suspects, _ACROSS_RECORDS)


def superseded_versions(evidence: Evidence) -> Iterator[Cause]:
    def wording(found: Repetition, where: str) -> str:
        return (
            f"The {found.count:,} values at {where} are copies or near copies, as when every "
            f"version of something is kept: {found.node.repeated_share:.0%} of them is repeated."
        )

    return evidence.causes(_suspects(evidence, Shape.VERSIONS, wording), LARGE, WORTH_MENTIONING)

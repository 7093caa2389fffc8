"""A footprint on one screen: the cause, the space to be had, and the command."""

from collections.abc import Iterator

from msgspec.structs import replace
from rich.text import Text

from agentfootprint.core.text import printable
from agentfootprint.core.units import plural
from agentfootprint.measure.footprint import Finding, Footprint
from agentfootprint.report.terminal.scan.screen import Paragraph, Screen
from agentfootprint.report.words.estimates import how_sampled, marked_size, size_with_interval
from agentfootprint.report.words.findings import (
    RISKS,
    advice,
    main_cause,
    space_to_be_had,
    title,
    verdict,
)
from agentfootprint.report.words.scan import breakdown_rows, headline, is_quick, metric_lines

HEIGHT = 24
_USUAL_WIDTH = 78
_SIZE_WIDTH = 7
_PARTS_NAMED = 3
_OTHER_CAUSES_NAMED = 2
# How much each paragraph is needed, where the screen is too short for all of them.
_PARTS, _OTHER_CAUSES, _ASKED_FOR, _EVIDENCE, _ADVICE, _FIRST_STEP, _ANSWER = range(7)


def summarise_scan(footprint: Footprint, *, with_parts: bool, height: int = HEIGHT) -> Screen:
    """`with_parts` adds the largest rows of the breakdown, as far as there is room."""
    cause = main_cause(footprint)
    hint = "--details says more, and --html FILE writes a page to explore."
    paragraphs = [
        Paragraph(_plain(headline(footprint), "bold"), _ANSWER, 1, indent=0),
        *_how_sampled(footprint),
        *(_cause(cause) if cause else _verdict(footprint)),
        *_other_findings(footprint, cause),
        *(_largest_parts(footprint) if with_parts else ()),
        *_metrics_asked_for(footprint),
        Paragraph(Text(hint, "dim"), _ANSWER, 1, indent=0, starts_group=True),
    ]
    return Screen(paragraphs, height)


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _labelled(label: str, text: str, style: str = "green") -> Text:
    return Text.assemble((f"{label}: ", style), printable(text))


def _how_sampled(footprint: Footprint) -> Iterator[Paragraph]:
    if footprint.sample:
        yield Paragraph(Text(how_sampled(footprint), "dim"), _ANSWER, 2, indent=0)


def _verdict(footprint: Footprint) -> Iterator[Paragraph]:
    heading = Text(verdict(footprint), "bold green" if footprint.healthy else "bold")
    yield Paragraph(heading, _ANSWER, 1, indent=0, starts_group=True)
    if footprint.summary:
        yield Paragraph(_plain(footprint.summary), _EVIDENCE, 2)


def _cause(finding: Finding) -> Iterator[Paragraph]:
    size = size_with_interval(finding.bytes, finding.interval)
    heading = _plain(f"{title(finding)} ({size})", "bold yellow")
    yield Paragraph(heading, _ANSWER, 1, indent=0, starts_group=True)
    yield Paragraph(_plain(finding.evidence), _EVIDENCE, 2)
    if gain := space_to_be_had(finding):
        yield Paragraph(Text(gain, "bold green"), _ANSWER, 1)
    for place, (label, text, command) in enumerate(advice(finding)):
        # The first step may say what to do before the command, such as to stop the agent.
        yield Paragraph(_labelled(label, text), _FIRST_STEP if place == 0 else _ADVICE, 1)
        if command:
            yield Paragraph(_labelled("Run", command), _ANSWER, is_command=True)


def _other_findings(footprint: Footprint, cause: Finding | None) -> Iterator[Paragraph]:
    risks = {found.kind: found for found in footprint.findings if found.kind in RISKS}
    lines = [_labelled("Risk", f"{title(risk)}.", "bold red") for risk in risks.values()]
    others = [each for each in footprint.findings if each is not cause and each.kind not in RISKS]
    if cause and others:
        named = [_in_brief(other, cause) for other in others[:_OTHER_CAUSES_NAMED]]
        if unnamed := others[_OTHER_CAUSES_NAMED:]:
            named.append(f"And {plural(len(unnamed), 'smaller cause')}.")
        lines.insert(0, _labelled("Also", " ".join(named), "bold yellow"))
    for place, line in enumerate(lines):
        yield Paragraph(line, _OTHER_CAUSES, 1, indent=0, starts_group=place == 0)


def _in_brief(finding: Finding, cause: Finding) -> str:
    """A further cause. Its tool is named if it is another, since the two may have one title."""
    whose = f"{finding.tool}, " if finding.tool and finding.tool != cause.tool else ""
    return f"{title(finding)} ({whose}{marked_size(finding.bytes, finding.interval)})."


def _largest_parts(footprint: Footprint) -> Iterator[Paragraph]:
    """The first level's largest rows or, if one row is nearly all, that row and its largest."""
    shares, total = footprint.breakdown[:_PARTS_NAMED], footprint.bytes.total
    if not shares:
        return
    if shares[0].children and shares[0].bytes > 0.9 * total:
        shares = [replace(shares[0], children=shares[0].children[:_PARTS_NAMED])]
    else:
        shares = [replace(share, children=[]) for share in shares]
    width = _SIZE_WIDTH + bool(footprint.sample)  # An estimate has a mark before it.
    for place, row in enumerate(breakdown_rows(shares, total)):
        line = _plain(f"{row.size:>{width}}  {row.percent:>6}  {'  ' * row.depth}{row.name}")
        note = row.interval
        if row.number and not footprint.sample:
            note = f"{row.number}, largest {row.largest}"
        if note and line.cell_len + 2 + len(note) <= _USUAL_WIDTH:
            line.append(f"  {note}", "dim")
        yield Paragraph(line, _PARTS, starts_group=place == 0)


def _metrics_asked_for(footprint: Footprint) -> Iterator[Paragraph]:
    """The figures that only a flag brings."""
    labels = {"Echo", "Reconstructability"}
    if footprint.compressibility.level != 1:
        labels.add("Compressibility")
    if is_quick(footprint):
        labels.add("Disk")
    if footprint.sample:
        labels.add("Sample's limits")
    lines = [line for line in metric_lines(footprint) if line[0] in labels]
    for place, (label, text) in enumerate(lines):
        line = _labelled(label, text, "bold")
        yield Paragraph(line, _ASKED_FOR, indent=0, starts_group=place == 0)

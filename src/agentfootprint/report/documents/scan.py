"""A scan or a command's run as a report, with the answer first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from agentfootprint.core.units import format_bytes
from agentfootprint.measure.footprint import Finding, Footprint, Repeat
from agentfootprint.report.charts.scan import icicle
from agentfootprint.report.documents.explorer import whole_store
from agentfootprint.report.elements import Block, Card, Chart, Document, Explorer, Section, Table
from agentfootprint.report.words.estimates import how_sampled, interval_text, marked_size
from agentfootprint.report.words.findings import (
    RISKS,
    advice,
    main_cause,
    space_to_be_had,
    title,
    verdict,
)
from agentfootprint.report.words.scan import (
    breakdown_figures,
    breakdown_headings,
    breakdown_rows,
    command_lines,
    headline,
    metric_lines,
    places,
    was_examined,
    watched_lines,
    why_ratios_differ,
)
from agentfootprint.run.results import RunResult


def scan_document(footprint: Footprint) -> Document:
    cause = main_cause(footprint)
    risks = [_card(found, footprint) for found in footprint.findings if found.kind in RISKS]
    sections = (
        Section("Risks", risks),
        Section("Where the space goes", list(_breakdown(footprint))),
        Section("Other causes", list(_other_causes(footprint, cause))),
        Section("Most repeated values", list(_repeats(footprint))),
        Section("Metrics", list(_metrics(footprint))),
    )
    return Document(
        title="Why this store is big" if cause else "What this store holds",
        subtitle=". ".join(filter(None, (headline(footprint), how_sampled(footprint)))),
        lead=_card(cause, footprint) if cause else _verdict(footprint),
        headlines=(),
        warnings=footprint.warnings,
        sections=[section for section in sections if section.blocks],
    )


def run_document(result: RunResult) -> Document:
    document = scan_document(result.footprint)
    lines = [*command_lines(result), *watched_lines(result)]
    return replace(
        document,
        title="What this command left",
        warnings=[*result.warnings, *document.warnings],
        sections=[*document.sections, Section("Command", [_labelled(lines)])],
    )


def _labelled(lines: list[tuple[str, str]]) -> Table:
    return Table((), lines, text_columns=(0, 1), stacks=True)


def _verdict(footprint: Footprint) -> Card:
    return Card(
        verdict(footprint), "", footprint.summary or "", (), is_good_news=bool(footprint.healthy)
    )


def _card(finding: Finding, footprint: Footprint) -> Card:
    size = marked_size(finding.bytes, finding.interval)
    if finding.interval:
        size += f" ({interval_text(finding.interval)})"
    size += f" of {format_bytes(footprint.bytes.total)}"
    return Card(
        title=title(finding),
        figure=size if finding.bytes else "",
        text=finding.evidence,
        details=[(label, text) for label, text, _ in advice(finding)],
        gain=space_to_be_had(finding),
        commands={label: command for label, _, command in advice(finding) if command},
    )


def _other_causes(footprint: Footprint, cause: Finding | None) -> Iterator[Block]:
    others = [each for each in footprint.findings if each is not cause and each.kind not in RISKS]
    if cause and others:
        yield from (_card(finding, footprint) for finding in others)
        if footprint.summary is None:  # As in the first release's results.
            yield "These findings may overlap, so their sizes do not add up."


def _breakdown(footprint: Footprint) -> Iterator[Block]:
    if not (footprint.breakdown and (total := footprint.bytes.total)):
        return
    draw = partial(icicle, footprint.breakdown)
    chart = Chart("breakdown", "The store, to scale", "Each box is divided to its right.", draw)
    whole = whole_store(footprint.outline or footprint.breakdown, total)
    yield Explorer(whole, chart) if whole.parts else chart
    rows = list(breakdown_rows(footprint.breakdown, total))
    by = footprint.parameters.get("by")
    yield Table(
        ("Part", *breakdown_headings(footprint)),
        [(row.name, *breakdown_figures(row, footprint)) for row in rows],
        depths=[row.depth for row in rows],
        folded=f"All parts by {' and '.join(by)}" if isinstance(by, list) else "All parts",
        stacks=True,
    )
    if was_examined(footprint) and not footprint.outline:
        yield "A page that scan --html writes also divides the store by session and field."


def _repeats(footprint: Footprint) -> Iterator[Block]:
    shown = any(repeat.content is not None for repeat in footprint.repeats)
    rows = [
        (
            format_bytes(repeat.wasted),
            f"{repeat.copies:,} × {format_bytes(repeat.size)}",
            _main_place(repeat),
            *[repeat.content or ""] * shown,
        )
        for repeat in footprint.repeats
    ]
    if rows:
        headings = ("Repeated", "Copies", "Where", *["Begins"] * shown)
        yield Table(headings, rows, text_columns=(2, 3), stacks=True)


def _main_place(repeat: Repeat) -> str:
    elsewhere = repeat.copies - sum(place.count for place in repeat.places[:1])
    return next(places(repeat), "") + (f", and {elsewhere:,} elsewhere" if elsewhere > 0 else "")


def _metrics(footprint: Footprint) -> Iterator[Block]:
    yield _labelled([*metric_lines(footprint), ("Sources", ", ".join(footprint.sources))])
    if explanation := why_ratios_differ(footprint):
        yield explanation

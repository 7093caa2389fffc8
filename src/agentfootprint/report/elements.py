"""The elements that a report is made of, whatever its format. Every string is plain text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """The columns that hold words. The rest hold figures, and are set to the right."""
    depths: Sequence[int] = ()
    """For rows that are parts of the row above: how deep each one is."""
    folded: str = ""
    """If given, a page shows this label until the table is asked for."""
    stacks: bool = False
    """On a phone, each row's words go beneath its figures, for want of room beside them."""


@dataclass(frozen=True)
class Chart:
    """A picture, which is drawn only when a format needs it."""

    name: str
    """The stem of its file."""
    title: str
    caption: str
    draw: Callable[["Axes"], None]
    inches_high: float = 3.6
    dots: Sequence[tuple[str, str]] = ()
    """A name and its facts for each point drawn with `gid="dots"`, for a page to show on demand."""


@dataclass(frozen=True)
class Card:
    """A box that sets one thing apart, such as a finding: a title, a figure and some details."""

    title: str
    figure: str
    text: str
    details: Sequence[tuple[str, str]]
    gain: str = ""
    """What there is to be had by acting on it."""
    commands: Mapping[str, str] = field(default_factory=dict)
    """Shell commands to copy, by the label of the detail that each follows."""
    is_good_news: bool = False


@dataclass(frozen=True)
class Part:
    """A part of a whole, and what it divides into."""

    name: str
    level: str
    """What kind of part it is, such as "Session"."""
    bytes: int
    size: str
    note: str
    parts: Sequence["Part"]


@dataclass(frozen=True)
class Explorer:
    """A whole that the reader of a page can open part by part."""

    whole: Part
    chart: Chart
    """Stands in for it among a report's figures."""


Block = str | Table | Chart | Card | Explorer


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """A whole report, ready to be rendered as a page or as Markdown."""

    title: str
    subtitle: str
    headlines: Sequence[tuple[str, str]]
    """A figure, and what it is."""
    warnings: Sequence[str]
    sections: Sequence[Section]
    lead: Card | None = None
    """The answer, which comes before all else."""

    def blocks(self) -> Iterator[Block]:
        if self.lead:
            yield self.lead
        for section in self.sections:
            yield from section.blocks

    def charts(self) -> Iterator[Chart]:
        for block in self.blocks():
            if isinstance(block, Explorer):
                yield block.chart
            elif isinstance(block, Chart):
                yield block

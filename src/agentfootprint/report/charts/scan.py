"""Where a store's bytes are, as an icicle: a column for each level, and heights to scale."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from agentfootprint.measure.footprint import Share
from agentfootprint.report.charts.drawing import COLOURS, PAPER, is_narrow, shorten
from agentfootprint.report.words.estimates import marked_size

_ONE_LINE, _TWO_LINES, _VISIBLE = 0.045, 0.1, 0.002  # As parts of the height.


def icicle(breakdown: Sequence[Share], axes: Axes) -> None:
    total, levels = sum(share.bytes for share in breakdown), _levels(breakdown)
    letters = (42 if is_narrow(axes) else 100) // len(levels)

    def draw(shares: Sequence[Share], depth: int, top: float, inherited: str | None) -> None:
        for place, share in enumerate(shares):
            height, colour = share.bytes / total, inherited or COLOURS[place % len(COLOURS)]
            width = 1 if share.children else len(levels) - depth
            if height >= _VISIBLE:
                fill = to_rgba(colour, 0.5 if depth == 0 else 0.34 - 0.1 * (place % 2))
                axes.add_patch(Rectangle((depth, top), width, height, fc=fill, ec=PAPER))
                draw(share.children, depth + 1, top, colour)
            if height >= _ONE_LINE:
                size, room = marked_size(share.bytes, share.interval), letters * width
                label = f"{shorten(share.name, room)}\n{size}, {height:.0%}"
                if height < _TWO_LINES:
                    label = f"{shorten(share.name, max(room - 9, 2))}  {size}"
                axes.text(depth + 0.03, top + height / 2, label, va="center", clip_on=True)
            top += height

    draw(breakdown, 0, 0, None)
    for depth, level in enumerate(levels):
        axes.text(depth + 0.03, -0.02, f"By {level}", weight="bold")
    axes.set(xlim=(0, len(levels)), ylim=(1, -0.06))
    axes.set_axis_off()


def _levels(shares: Sequence[Share]) -> list[str]:
    below = (_levels(share.children) for share in shares)
    return [shares[0].by, *max(below, key=len)] if shares else []

"""A report as LaTeX, for a paper to input. It has the tables, and not the charts."""

from collections.abc import Iterable, Iterator

from agentfootprint.core.text import printable
from agentfootprint.report.elements import Block, Card, Document, Table

_COMMANDS = str.maketrans(
    {special: f"\\{special}" for special in "#$%&_{}"}
    # In braces, these form no ligature, and are no option of the \\ that ends the row above.
    | {joiner: f"{{{joiner}}}" for joiner in "[]*!?"}
    | {
        "-": "-{}",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": "'{}",
        '"': r"\texttt{\char34}",
        "–": "--{}",
        "›": r"\textgreater{}",
        "×": r"$\times$",
        "±": r"$\pm$",
        "≈": r"$\approx$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "−": "$-$",
        "∝": r"$\propto$",
        "α": r"$\alpha$",
        "ρ": r"$\rho$",
        "τ": r"$\tau$",
    }
)
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def render_latex(document: Document) -> str:
    parts = [
        r"% Made by AgentFootprint. It needs \usepackage{graphicx}.",
        rf"\section*{{{_escape(document.title)}}}",
        _escape(document.subtitle),
    ]
    if document.lead:
        parts += _paragraphs(document.lead)
    parts += [_labelled(figure, meaning) for figure, meaning in document.headlines]
    parts += [_labelled("Warning:", warning) for warning in document.warnings]
    for section in document.sections:
        if blocks := [part for block in section.blocks for part in _paragraphs(block)]:
            parts += [rf"\subsection*{{{_escape(section.title)}}}", *blocks]
    return "\n\n".join(parts) + "\n"


def _paragraphs(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield _escape(block)
    elif isinstance(block, Card):
        yield _labelled(block.title, " ".join(filter(None, (block.figure, block.text, block.gain))))
        for label, detail in block.details:
            yield _labelled(f"{label}:", detail)
            if command := block.commands.get(label):
                yield rf"\texttt{{{_escape(command)}}}"
    elif isinstance(block, Table) and block.rows:
        if block.folded:
            yield f"{_escape(block.folded)}:"
        yield "\n".join(_table_lines(block))


def _table_lines(table: Table) -> Iterator[str]:
    columns = range(len(table.rows[0]))
    alignments = "".join("l" if column in table.text_columns else "r" for column in columns)
    yield rf"\begin{{center}}{_SHRINK_TO_FIT}{{\begin{{tabular}}{{{alignments}}}"
    yield r"\hline"
    if table.headings:
        yield _row(heading.replace("\n", " ") for heading in table.headings)
        yield r"\hline"
    depths = table.depths or [0] * len(table.rows)
    for cells, depth in zip(table.rows, depths, strict=True):
        yield r"\quad " * depth + _row(cells)
    yield r"\hline"
    yield r"\end{tabular}}\end{center}"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escape, cells)) + r" \\"


def _labelled(label: str, text: str) -> str:
    return rf"\textbf{{{_escape(label)}}} {_escape(text)}"


def _escape(text: str) -> str:
    return printable(text).translate(_COMMANDS)

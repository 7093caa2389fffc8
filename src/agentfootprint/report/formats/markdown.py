"""A report as GitHub's Markdown. It has the tables, and not the charts."""

import re
from collections.abc import Iterable, Iterator

from agentfootprint.core.text import printable
from agentfootprint.report.elements import Block, Card, Document, Table

# Markup, and what GitHub would make a link, mention, emoji or formula of.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$@#]|:(?=\S)|(?<=[wW]{3})\.")


def render_markdown(document: Document) -> str:
    parts = [f"# {_escape(document.title)}", f"*{_escape(document.subtitle.strip())}*"]
    parts.append(
        "\n".join(
            f"- **{_escape(figure)}** {_escape(meaning)}" for figure, meaning in document.headlines
        )
    )
    if document.lead:
        parts += _paragraphs(document.lead)
    parts += [f"> **Warning:** {_escape(warning)}" for warning in document.warnings]
    for section in document.sections:
        if blocks := [part for block in section.blocks for part in _paragraphs(block)]:
            parts += [f"## {_escape(section.title)}", *blocks]
    return "\n\n".join(filter(None, parts)) + "\n"


def _paragraphs(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield _escape(block)
    elif isinstance(block, Card):
        figure = f" ({_escape(block.figure)})" if block.figure else ""
        text = _escape(f"{block.text} {block.gain}".strip())
        yield f"**{_escape(block.title)}**{figure}{': ' if text else ''}{text}"
        for label, detail in block.details:
            yield f"**{_escape(label)}:** {_escape(detail)}"
            if command := block.commands.get(label):
                yield f"    {printable(command)}"  # No text can end an indented block.
    elif isinstance(block, Table) and block.rows:
        if block.folded:
            yield f"{_escape(block.folded)}:"
        yield _table(block)


def _table(table: Table) -> str:
    width = len(table.rows[0])
    headings = [heading.replace("\n", " ") for heading in table.headings] or [""] * width
    alignments = ["---" if column in table.text_columns else "--:" for column in range(width)]
    lines = [_row(headings), f"|{'|'.join(alignments)}|"]
    depths = table.depths or [0] * len(table.rows)
    for (name, *cells), depth in zip(table.rows, depths, strict=True):
        lines.append(_row(["› " * depth + name, *cells]))
    return "\n".join(lines)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escape, cells))} |"


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))

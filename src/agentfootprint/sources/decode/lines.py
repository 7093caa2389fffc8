"""Text files: JSON lines, whole JSON documents, logs and prose."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from agentfootprint.sources.decode.allowance import RECORD_WORK, Allowance, PastLimitError
from agentfootprint.sources.decode.json_text import NOT_JSON, parse_json, split_embedded
from agentfootprint.sources.files.blocks import regroup
from agentfootprint.sources.records import BATCH_BYTES, INVALID_JSON, Batch, Gap

TextKind = Literal["jsonl", "document", "text"]

_PADDING = b"\x00 \t\r\n"
_JSON_START = re.compile(rb'\{\s*["}]|\[\s*["{\[\]]')
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_OBJECT_LINE = re.compile(rb'\{\s*".*\}')


def text_kind(head: bytes) -> TextKind:
    """Whether text that begins with `head` is JSON lines, one JSON document or other text.

    A title, a blank line or a torn first line does not stop a file from being JSON lines.
    """
    text = head.removeprefix(codecs.BOM_UTF8).lstrip(_PADDING)
    lines = _with_line_feeds(text).split(b"\n", 6)
    first = lines[0].rstrip()
    opens_json = _JSON_START.match(b"\n".join(lines[:3]))
    if (opens_json or first.startswith(b'"')) and (len(lines) == 1 or _parses(first)):
        return "jsonl"
    if first != b"[" and any(_OBJECT_LINE.fullmatch(line.rstrip()) for line in lines[1:6]):
        return "jsonl"
    return "document" if opens_json else "text"


def _parses(line: bytes) -> bool:
    try:
        return parse_json(line) is not NOT_JSON
    except RecursionError:
        return True


def read_lines(
    kind: TextKind, blocks: Iterable[bytes], allowance: Allowance
) -> Iterator[Batch | Gap]:
    """A record for each line of JSON, or blocks of whole lines of other text."""
    blocks = regroup(blocks, BATCH_BYTES)
    if kind == "jsonl":
        blocks = map(_with_line_feeds, blocks)
    for piece in _whole_lines(blocks, allowance):
        if isinstance(piece, Gap):
            yield piece
        elif kind == "jsonl":
            yield from _json_lines(piece, allowance)
        else:
            text = piece.removeprefix(codecs.BOM_UTF8).strip(b"\x00")
            yield Batch("text", [text], [len(piece)], [piece], is_block=True)


def read_document(data: bytes, allowance: Allowance) -> Iterator[Batch | Gap]:
    """A whole JSON document as one record. Of several or a torn one, a tuple of the parts."""
    try:
        allowance.admit(data)
        value = parse_json(data)
        if value is NOT_JSON:  # Several documents, or what is left of one.
            plain, values = split_embedded(data, allowance.expand)
            value = (*values, *plain)
            if broken := sum(map(len, plain)):
                yield Gap("damaged", INVALID_JSON, broken)
    except (PastLimitError, RecursionError) as error:
        yield allowance.refusal(error, len(data))
    else:
        yield Batch("json", [value], [len(data)], [data])


def _json_lines(block: bytes, allowance: Allowance) -> Iterator[Batch | Gap]:
    """The records in a block of whole lines, less a line that would pass the memory limit."""
    if len(block) <= 2 * BATCH_BYTES:  # Too short to pass the memory limit.
        yield from _parse_lines(block, allowance)
        return
    try:
        allowance.admit(block)
    except PastLimitError as error:
        # Only the first line can be long: the others lie within the last block that was read.
        end = block.find(b"\n") + 1 or len(block)
        yield error.gap(end)
        block = block[end:]
    yield from _parse_lines(block, allowance)


def _parse_lines(block: bytes, allowance: Allowance) -> Iterator[Batch | Gap]:
    lines = _split_lines(block)
    values, sizes = [], []
    for line in filter(None, lines):
        try:
            value = parse_json(line)
            if value is NOT_JSON:
                allowance.spend(RECORD_WORK)
                if not (bare := line.strip(_PADDING)):
                    continue
                if (value := parse_json(bare)) is NOT_JSON:
                    value = bare
                    if line.startswith(b"\x00") or _is_torn(bare):
                        yield Gap("damaged", INVALID_JSON, len(line))
        except RecursionError:
            yield allowance.limits.too_deep(len(line))
            continue
        values.append(value)
        sizes.append(len(line) + 1)
    yield Batch("json", values, sizes, lines)


def _split_lines(block: bytes) -> list[bytes]:
    """What `split` gives at line feeds. That tests byte after byte, while `find` uses memchr."""
    lines, start = [], 0
    while (end := block.find(b"\n", start)) >= 0:
        lines.append(block[start:end])
        start = end + 1
    lines.append(block[start:])
    return lines


def _is_torn(line: bytes) -> bool:
    """Whether a line that does not parse is a record that lost its end or its beginning."""
    if _JSON_START.match(line):
        return True
    return line.endswith(b"}") and b'"' in line and line.count(b"}") > line.count(b"{")


def _with_line_feeds(block: bytes) -> bytes:
    """`block`, with line feeds for its carriage returns if those alone end its lines."""
    has_line_feeds = block.find(b"\n", 0, -1) >= 0
    return block if has_line_feeds else _LONE_RETURN.sub(b"\n", block)


def _whole_lines(blocks: Iterable[bytes], allowance: Allowance) -> Iterator[bytes | Gap]:
    """Blocks that end at line ends. A line past the limit is counted, and not held."""
    unfinished = io.BytesIO()  # Unlike a join, it gives up a long line without copying it.
    length = 0
    for block in blocks:
        first, last = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        length += first or len(block)
        fits = length <= allowance.largest_record
        if not fits:
            unfinished = io.BytesIO()
        if not last:
            if fits:
                unfinished.write(block)
            continue
        if not fits:
            yield allowance.oversized(length)
        unfinished.write(memoryview(block)[0 if fits else first : last])
        yield unfinished.getvalue()
        unfinished = io.BytesIO()
        length = unfinished.write(memoryview(block)[last:])
    if length > allowance.largest_record:
        yield allowance.oversized(length)
    elif length:
        yield unfinished.getvalue()

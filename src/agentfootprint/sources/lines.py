"""Text files: JSON lines, whole JSON documents, logs and prose."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from agentfootprint.sources.blocks import regroup
from agentfootprint.sources.decode.json_text import NOT_JSON, parse_json, split_embedded
from agentfootprint.sources.records import BATCH_BYTES, Batch, Gap, Limits

TextKind = Literal["jsonl", "document", "text"]

_PADDING = b"\x00 \t\r\n"
_JSON_START = re.compile(rb'\{\s*["}]|\[\s*["{\[\]]')
_OBJECT_LINE = re.compile(rb'\{\s*".*\}')


def text_kind(head: bytes) -> TextKind:
    """A title, a blank line or a torn first line does not stop a file from being JSON lines."""
    lines = head.removeprefix(codecs.BOM_UTF8).lstrip(_PADDING).split(b"\n", 6)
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


def read_lines(kind: TextKind, blocks: Iterable[bytes], limits: Limits) -> Iterator[Batch | Gap]:
    for piece in _whole_lines(regroup(blocks, BATCH_BYTES), limits):
        if isinstance(piece, Gap):
            yield piece
        elif kind == "jsonl":
            yield from _json_lines(piece, limits)
        else:
            text = piece.removeprefix(codecs.BOM_UTF8).strip(b"\x00")
            yield Batch("text", [text], [len(piece)], [piece], is_block=True)


def read_document(data: bytes, limits: Limits) -> Iterator[Batch | Gap]:
    try:
        if (value := parse_json(data)) is not NOT_JSON:
            yield Batch("json", [value], [len(data)], [data])
            return
        plain, values = split_embedded(data)  # Several documents, or what is left of one.
    except RecursionError:
        yield limits.too_deep(len(data))
        return
    if broken := sum(map(len, plain)):
        yield Gap("damaged", "not valid JSON", broken)
    yield Batch("json", [(*values, *plain)], [len(data)], [data])


def _json_lines(block: bytes, limits: Limits) -> Iterator[Batch | Gap]:
    lines = block.split(b"\n")
    values, sizes = [], []
    for line in filter(None, lines):
        try:
            value = parse_json(line)
            if value is NOT_JSON:
                if not (bare := line.strip(_PADDING)):
                    continue
                if (value := parse_json(bare)) is NOT_JSON:
                    value = bare
                    if _JSON_START.match(bare):
                        yield Gap("damaged", "not valid JSON", len(line))
        except RecursionError:
            yield limits.too_deep(len(line))
            continue
        values.append(value)
        sizes.append(len(line) + 1)
    yield Batch("json", values, sizes, lines)


def _whole_lines(blocks: Iterable[bytes], limits: Limits) -> Iterator[bytes | Gap]:
    """Blocks that end at line ends. A line past the limit is counted, and not held."""
    unfinished: list[bytes | memoryview] = []
    length = 0
    for block in blocks:
        first, last = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        if not last:
            length += len(block)
            unfinished.append(block)
            if length > limits.record_bytes:
                unfinished.clear()
            continue
        if length + first > limits.record_bytes:
            yield limits.oversized(length + first)
            unfinished = [memoryview(block)[first:last]]
        else:
            unfinished.append(memoryview(block)[:last])
        whole = b"".join(unfinished)
        unfinished, length = [block[last:]], len(block) - last
        yield whole
    if length > limits.record_bytes:
        yield limits.oversized(length)
    elif length:
        whole = b"".join(unfinished)
        unfinished.clear()
        yield whole

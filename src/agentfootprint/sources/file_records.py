"""Reading a file's records: all of them, or a part, so that workers can share a large file."""

from typing import BinaryIO

from agentfootprint.sources.decode.allowance import Allowance
from agentfootprint.sources.decode.streams import HEAD, UNPACKED_KINDS, Records, StreamReader, sniff
from agentfootprint.sources.files.blocks import Span, data_spans, line_start, read_spans
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.records import Limits

_LANCE_ENDING = b"LANC"


def file_kind(file: File, limits: Limits) -> str:
    """The file's format, as `sniff` tells it from the first bytes."""
    spans = data_spans(file)
    if not spans:
        return "binary"
    start, end = spans[0]
    with file.tree.open(file) as stream:
        kind = sniff(b"".join(read_spans(stream, [(start, min(end, start + HEAD))])))
    # Too large to be one record, and binary data often begins as a record would.
    return "binary" if kind == "record" and file.size > limits.record_bytes else kind


def holds_packed_numbers(file: File, kind: str) -> bool:
    """Whether it is in Lance's format, which packs numbers so tightly that they look random."""
    if kind not in ("binary", "record") or file.size < len(_LANCE_ENDING):
        return False
    with file.tree.open(file) as stream:
        stream.seek(file.size - len(_LANCE_ENDING))
        return stream.read(len(_LANCE_ENDING)) == _LANCE_ENDING


def read_file(file: File, kind: str, allowance: Allowance, span: Span | None = None) -> Records:
    """The file's records or, of a file of lines, those that start within `span`."""
    allowance.add_stored(span[1] - span[0] if span else file.size)
    reader = StreamReader(allowance)
    # Inside a container or a record, a hole is a run of zeros that the format needs.
    skips_holes = kind in UNPACKED_KINDS and kind not in ("record", "bson")
    spans = data_spans(file) if skips_holes else [(0, file.size)]
    with file.tree.open(file) as stream:
        if kind == "zip":
            yield from reader.read_zip(stream, file.size)
        elif kind == "document" and file.size > allowance.largest_record:
            yield allowance.oversized(file.size)
        else:
            if span is not None:
                low, high = _align(stream, span, file.size)
                spans = [(max(start, low), min(end, high)) for start, end in spans]
            yield from reader.read_as(kind, read_spans(stream, spans), file.size)


def _align(stream: BinaryIO, span: Span, size: int) -> Span:
    """`span`, with both ends moved forward to the start of a line."""
    start, end = span
    low = line_start(stream, start, end) if start else 0
    return (low, line_start(stream, end, size)) if low < end else (0, 0)

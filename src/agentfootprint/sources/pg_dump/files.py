"""Telling a dump from other files, through any compression, and reading its rows in batches."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby, islice

from agentfootprint.sources.decode import containers
from agentfootprint.sources.decode.allowance import RECORD_WORK, Allowance, PastLimitError
from agentfootprint.sources.files.blocks import BlockStream, read_spans, regroup
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.pg_dump.compact import CompactCopies
from agentfootprint.sources.pg_dump.script import DumpedRow, Script
from agentfootprint.sources.pg_dump.statements import DamagedDumpError
from agentfootprint.sources.records import BATCH_BYTES, Batch, Gap, Limits, batch_rows

DUMP_KINDS = ("text", "binary", "record", "gzip", "zstd", "xz", "bzip2", "utf16", "tar")
"""What `file_kind` may take a dump for."""

_COMPRESSIONS = ("gzip", "zstd", "xz", "bzip2", "utf16")
_MOST_LAYERS = 2  # PowerShell's UTF-16, compressed.
_HEAD = 1024
_SCRIPT = re.compile(rb"\s*--\r?\n-- PostgreSQL database (?:cluster )?dump\r?\n")
# The custom format and a directory's table of contents, or a tar that begins with the latter.
_ARCHIVE = re.compile(rb"PGDMP\x01|toc\.dat\x00.{504}PGDMP\x01", re.DOTALL)
_NEEDS_RESTORING = (
    "pg_dump's custom, directory and tar formats are not read. "
    "Make a plain dump of it first: pg_restore --file=dump.sql DUMP"
)


def is_dump(file: File, limits: Limits) -> bool:
    try:
        with file.tree.open(file) as stream:
            blocks = iter(lambda: stream.read(_HEAD), b"")
            head = next(_uncompressed(blocks, Allowance(limits)), b"")
    except (*containers.DAMAGE, PastLimitError):
        return False  # Reading it as any other file reports the damage.
    return bool(_SCRIPT.match(head) or _ARCHIVE.match(head))


def read_dump(file: File, allowance: Allowance, batches: int | None) -> Iterator[Batch | Gap]:
    """Its tables' rows, as a server would give them. `batches` reads only the file's start."""
    allowance.add_stored(file.size)
    with file.tree.open(file) as stream, closing(CompactCopies()) as compact:
        blocks = _uncompressed(read_spans(stream, [(0, file.size)]), allowance)
        head = next(blocks, b"")
        if _ARCHIVE.match(head):
            yield Gap("unreadable", _NEEDS_RESTORING, file.size)
            return
        lines = _lines(chain([head], blocks), allowance, has_returns=b"--\r\n" in head[:16])
        items = _until_damage(Script(lines, allowance.largest_record).rows(), file.size)
        if batches:
            items = _first_rows(items, batches * BATCH_BYTES)
        others = (item for item in items if isinstance(item, Gap) or not compact.take(item))
        for heading, group in groupby(others, _table_and_columns):
            if heading is None:
                yield from (gap for gap in group if isinstance(gap, Gap))
            else:
                rows = (row.cells for row in group if isinstance(row, DumpedRow))
                yield from batch_rows(*heading, rows, allowance.limits)
        if not batches:  # The start of a dump lacks the pieces that its values are made of.
            yield from compact.stock_rows(allowance.limits)


def _table_and_columns(item: DumpedRow | Gap) -> tuple[str, tuple[str, ...]] | None:
    return None if isinstance(item, Gap) else (item.table, item.columns)


def _first_rows(items: Iterator[DumpedRow | Gap], most_bytes: int) -> Iterator[DumpedRow | Gap]:
    size = 0
    for item in islice(items, most_bytes // RECORD_WORK):
        yield item
        if isinstance(item, DumpedRow):
            size += sum(len(cell) for cell in item.cells if isinstance(cell, str | bytes))
        if size >= most_bytes:
            return


def _until_damage(items: Iterator[DumpedRow | Gap], size: int) -> Iterator[DumpedRow | Gap]:
    try:
        yield from items
    except DamagedDumpError as error:
        yield Gap("damaged", str(error), size)
    except PastLimitError as error:
        yield error.gap(size)
    except containers.DAMAGE:
        yield Gap("damaged", "the dump cannot be read to its end", size)


def _uncompressed(blocks: Iterable[bytes], allowance: Allowance) -> Iterator[bytes]:
    """The file's content without a byte order mark. The first block is enough to tell it by."""
    for layer in range(_MOST_LAYERS + 1):
        blocks = iter(blocks)
        head = next(regroup(blocks, _HEAD), b"")
        kind = containers.container_kind(head)
        if kind not in _COMPRESSIONS or layer == _MOST_LAYERS:
            break
        _, blocks = next(containers.stream_members(kind, chain([head], blocks)))
    yield head.removeprefix(codecs.BOM_UTF8)
    for block in blocks:
        allowance.expand(len(block))
        yield block


def _lines(blocks: Iterable[bytes], allowance: Allowance, *, has_returns: bool) -> Iterator[bytes]:
    """`has_returns`: Windows has put a carriage return before each line feed, even in strings."""
    stream, most = io.BufferedReader(BlockStream(blocks)), allowance.largest_record
    while line := stream.readline(most + 1):
        if len(line) > most:
            raise PastLimitError(allowance.oversized(0).detail)
        allowance.expand(RECORD_WORK)
        yield line[:-2] + b"\n" if has_returns and line.endswith(b"\r\n") else line

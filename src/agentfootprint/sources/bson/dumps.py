"""What mongodump writes: a file of documents for each collection, or one archive of them all.

An archive is a magic number and then sections, each of which ends with a length of -1. The first
section describes the collections. Each later one is a header that names a collection, followed by
some of its documents. A collection's last header says `EOF`.
"""

import io
import re
from collections.abc import Generator, Iterable, Iterator
from functools import partial

from agentfootprint.sources.bson.documents import as_batches
from agentfootprint.sources.bson.values import NotBsonError, decode_document, length_of
from agentfootprint.sources.files.blocks import BlockStream
from agentfootprint.sources.records import BATCH_BYTES, Batch, Gap, Limits

_ARCHIVE_MAGIC = b"\x6d\xe2\x99\x81"
_END_OF_SECTION = b"\xff\xff\xff\xff"
_WITHOUT_OWN_SECTIONS = ("view", "timeseries")
_LENGTH_BYTES = 4
# The server lets its own documents be a little larger than its users'.
_LENGTHS = range(5, (16 << 20) + (16 << 10) + 1)
_ID_FIRST = re.compile(rb"....[\x01-\x13]_id\x00", re.DOTALL)  # The server always puts it first.


def is_dump(head: bytes) -> bool:
    """Whether a stream that begins with `head` is a collection's documents, or an archive."""
    if _ID_FIRST.match(head):
        return length_of(head) in _LENGTHS
    return head.startswith(_ARCHIVE_MAGIC)


def read_dump(blocks: Iterable[bytes], limits: Limits) -> Iterator[Batch | Gap]:
    """A dump's documents. Whatever follows damage is given as bytes, to be counted and searched."""
    stream = _DocumentStream(blocks)
    if stream.skip(_ARCHIVE_MAGIC):
        is_whole = yield from _read_archive(stream, limits)
    else:
        yield from as_batches("", stream.section(), limits)
        is_whole = True
    unread = 0
    for block in stream.rest():
        unread += len(block)
        yield Batch("binary", [block], [len(block)], [block], is_block=True)
    if unread or not is_whole:
        yield Gap("damaged", "a MongoDB dump that cannot be read to its end", unread)


def _read_archive(stream: "_DocumentStream", limits: Limits) -> Generator[Batch | Gap, None, bool]:
    """Gives each collection as a table, and each database as a member. Returns if it is whole."""
    unfinished = set()
    try:
        for data in stream.section():
            described = decode_document(data, limits.nesting)
            if "collection" in described and described.get("type") not in _WITHOUT_OWN_SECTIONS:
                unfinished.add(_namespace(described))
        while stream.skip(_END_OF_SECTION):
            documents = stream.section()
            if (first := next(documents, None)) is None:
                return not unfinished
            header = decode_document(first, limits.nesting)
            database, collection = _namespace(header)
            (unfinished.discard if header.get("EOF") else unfinished.add)((database, collection))
            for batch in as_batches(collection, documents, limits):
                if isinstance(batch, Batch):
                    batch.member = database
                yield batch
    except (NotBsonError, RecursionError):
        pass
    return False


def _namespace(header: dict[str, object]) -> tuple[str, str]:
    return str(header.get("db")), str(header.get("collection"))


class _DocumentStream:
    """A stream that is read a document at a time, and keeps what it could not take as one."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._stream = io.BufferedReader(BlockStream(blocks))
        self._ahead = self._stream.read(_LENGTH_BYTES)

    def skip(self, marker: bytes) -> bool:
        """Pass `marker`, if it comes next."""
        if is_next := self._ahead == marker:
            self._ahead = self._stream.read(_LENGTH_BYTES)
        return is_next

    def section(self) -> Iterator[bytes]:
        """Documents, until anything else comes."""
        while len(self._ahead) == _LENGTH_BYTES and (length := length_of(self._ahead)) in _LENGTHS:
            data = self._ahead + self._stream.read(length - _LENGTH_BYTES)
            if len(data) < length or data[-1]:
                self._ahead = data
                return
            self._ahead = self._stream.read(_LENGTH_BYTES)
            yield data

    def rest(self) -> Iterator[bytes]:
        if first := self._ahead + self._stream.read(BATCH_BYTES):
            yield first
        yield from iter(partial(self._stream.read, BATCH_BYTES), b"")

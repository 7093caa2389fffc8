"""Reading the records in any stream of bytes, through whatever compresses or archives it."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from agentfootprint.sources.bson.dumps import is_dump, read_dump
from agentfootprint.sources.decode import containers
from agentfootprint.sources.decode.allowance import (
    MEMBER_WORK,
    RECORD_WORK,
    Allowance,
    PastLimitError,
)
from agentfootprint.sources.decode.binary import is_media, is_text, may_be_serialised
from agentfootprint.sources.decode.lines import read_document, read_lines, text_kind
from agentfootprint.sources.files.blocks import regroup
from agentfootprint.sources.files.special_names import is_credential_file
from agentfootprint.sources.records import BATCH_BYTES, Batch, Gap
from agentfootprint.sources.sqlite.rows import read_image

HEAD = 1 << 16
UNPACKED_KINDS = ("jsonl", "text", "document", "record", "bson", "binary")

Records = Iterator[Batch | Gap]


def sniff(head: bytes) -> str:
    """The format of a stream that begins with `head`: a container's, or one of UNPACKED_KINDS."""
    if is_dump(head):  # First, since a document's length may spell any magic number.
        return "bson"
    if kind := containers.container_kind(head):
        return kind
    if is_media(head) or may_be_serialised(head):
        return "record"
    text = head.strip(b"\x00")  # A log that was truncated under its writer starts with zeros.
    return text_kind(text) if text and is_text(text) else "binary"


class StreamReader:
    """Reads streams, and the streams inside them, out of one allowance.

    Args:
        depth: How many containers the streams lie in.
    """

    def __init__(self, allowance: Allowance, depth: int = 0) -> None:
        self._allowance = allowance
        self._depth = depth

    def read(self, blocks: Iterable[bytes], size: int) -> Records:
        """The records in a stream of unknown format. Gaps are said to be of `size` bytes."""
        blocks = regroup(blocks, HEAD)
        if head := next(blocks, b""):
            yield from self.read_as(sniff(head[:HEAD]), chain([head], blocks), size)

    def read_as(self, kind: str, blocks: Iterator[bytes], size: int) -> Records:
        """The records in a stream whose format `sniff` gave as `kind`."""
        if kind == "jsonl" or kind == "text":
            yield from read_lines("jsonl" if kind == "jsonl" else "text", blocks, self._allowance)
        elif kind == "bson":
            yield from read_dump(blocks, self._allowance.limits)
        elif kind == "binary":
            for block in regroup(blocks, BATCH_BYTES):
                value = block if block.strip(b"\x00") else b""  # Padding is not content.
                yield Batch("binary", [value], [len(block)], [block], is_block=True)
        elif kind not in ("document", "record", "zip", "sqlite"):
            yield from self._read_members(kind, containers.stream_members(kind, blocks), size)
        elif (data := self._whole(blocks)) is None:
            yield self._allowance.oversized(size)
        elif kind == "document":
            yield from read_document(data, self._allowance)
        elif kind == "record":
            yield Batch("binary", [data], [len(data)], [data])
        elif kind == "zip":
            yield from self.read_zip(io.BytesIO(data), size)
        else:
            yield from read_image(data, self._allowance.limits)

    def read_zip(self, stream: BinaryIO, size: int) -> Records:
        return self._read_members("zip", containers.zip_members(stream), size)

    def _whole(self, blocks: Iterator[bytes]) -> bytes | None:
        """All of a stream's bytes, or None if they are too many for one record."""
        buffer = io.BytesIO()
        for block in blocks:
            if buffer.tell() + len(block) > self._allowance.largest_record:
                return None
            buffer.write(block)
        return buffer.getvalue()

    def _read_members(self, kind: str, members: Iterator[containers.Member], size: int) -> Records:
        if self._depth >= (deepest := self._allowance.limits.containers):
            yield Gap("limit", f"more than {deepest} containers deep", size)
            return
        # Not the errors themselves: their tracebacks would hold this list, and every buffer.
        damage: list[str] = []
        try:
            for name, blocks in members:
                self._allowance.expand(MEMBER_WORK)
                yield from self._read_member(name, self._metered(blocks, damage), size)
        except containers.DAMAGE as error:
            damage.append(str(error))
        except containers.EncryptedError:
            yield Gap("encrypted", f"a {kind} archive with a password", size)
        except PastLimitError as error:
            if self._depth:
                raise  # The outermost container reports it, once.
            yield error.gap(size)
        if damage:
            yield Gap("damaged", f"{kind} data that cannot be read to its end", size)

    def _read_member(self, name: str, blocks: Iterator[bytes], size: int) -> Records:
        if is_credential_file(name):
            yield Gap("credential", "a credential file, never read", 0)
            return
        for record in StreamReader(self._allowance, self._depth + 1).read(blocks, size):
            if isinstance(record, Batch):
                record.member = "/".join(filter(None, (name, record.member)))
            if not self._depth:  # Once, however many containers the record came out of.
                count = len(record.values) if isinstance(record, Batch) else 1
                self._allowance.expand(RECORD_WORK * count)
            yield record

    def _metered(self, blocks: Iterator[bytes], damage: list[str]) -> Iterator[bytes]:
        """A member's blocks, charged to the allowance.

        Damage ends them quietly and is noted in `damage`, so that the records before it are still
        read.
        """
        try:
            for block in blocks:
                self._allowance.expand(len(block))
                yield block
        except containers.DAMAGE as error:
            damage.append(str(error))

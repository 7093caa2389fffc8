"""Replacing the keys in a file. A line of JSON keeps its length, so byte offsets stay true."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from agentfootprint.frameworks.recognise import profiles
from agentfootprint.frameworks.slim_rules import CannotSlimError
from agentfootprint.shrink.erasing.credentials import encoders
from agentfootprint.shrink.erasing.credentials.encoders import UnreachableError
from agentfootprint.shrink.erasing.credentials.layers import UNKNOWN_FORMAT, Findings, Replacer
from agentfootprint.shrink.erasing.credentials.stand_ins import holds_key
from agentfootprint.shrink.holders.one_file import Stamp
from agentfootprint.shrink.removal import CHANGED
from agentfootprint.shrink.slimming.files.swapping import swap
from agentfootprint.sources.decode import containers
from agentfootprint.sources.decode.json_text import parse_json
from agentfootprint.sources.decode.streams import HEAD, sniff
from agentfootprint.sources.files.blocks import BlockStream, regroup
from agentfootprint.sources.records import Limits

_BLOCK = 1 << 18
_PRIVATE_KEY_LINE = re.compile(rb"(?:.*PRIVATE KEY-----|[ \t]*[A-Za-z0-9+/=]+)\r?\n")
_LONGEST_PRIVATE_KEY = 1 << 16


class FileKeys:
    """The keys in one file. Making one reads the file, and changes nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = Stamp(path.lstat())
        self._digests: dict[bytes, bytes] = {}
        """The new hash of each record that others refer to, by its old one."""
        self._replacer = Replacer()
        with path.open("rb") as file:
            try:
                self._size = sum(map(len, self._replaced(_unpacked(file)[1])))
            except (*containers.DAMAGE, RecursionError):
                raise UnreachableError("it cannot be read to its end") from None
        self.findings: dict[str, Findings] = {"": self._replacer.findings}

    def rewrite(self) -> dict[str, Findings]:
        """Put a new file in its place in one step, with the same permissions, owner and time."""
        if not self.findings[""].replaced:
            return self.findings
        if Stamp(self._path.lstat()) != self._stamp:
            raise UnreachableError(CHANGED)
        self._replacer = Replacer()
        try:
            swap(self._path, self._stamp, self._stamp.status.st_size, self._new_file(), self._check)
        except CannotSlimError as reason:
            raise UnreachableError(str(reason)) from None
        return {"": self._replacer.findings}

    def _new_file(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            compression, blocks = _unpacked(file)
            blocks = self._replaced(blocks)
            if self._digests:  # A line may refer to a later one, so the first reading found these.
                stale = re.compile(b"|".join(map(re.escape, self._digests)))
                blocks = (stale.sub(lambda old: self._digests[old[0]], each) for each in blocks)
            yield from encoders.compress(compression, blocks, self._size) if compression else blocks

    def _check(self, new: Path) -> None:
        """Read the new file back, through its compression."""
        with new.open("rb") as file:
            if sum(map(len, _unpacked(file)[1])) != self._size:
                raise UnreachableError("its new form did not read back as planned")

    def _replaced(self, content: Iterator[bytes]) -> Iterator[bytes]:
        kind, blocks = _sniffed(content)
        stream, limit = io.BufferedReader(BlockStream(blocks)), Limits().record_bytes
        if kind in ("jsonl", "text"):
            for lines in _runs_of_lines(stream, limit):
                if kind == "text":
                    yield self._replacer.text(b"".join(lines))
                elif holds_key(*(line.decode(errors="replace") for line in lines)):
                    yield b"".join(map(self._line, lines))
                else:
                    yield b"".join(lines)
        elif kind == "binary":
            raise UnreachableError(UNKNOWN_FORMAT)
        else:
            data = _within(limit, b"".join(_first_bytes(blocks, limit)))
            yield self._replacer.text(data) if kind == "document" else self._replacer.cell(data)

    def _line(self, line: bytes) -> bytes:
        new = self._replacer.text(line, keep_length=True)
        if new != line and isinstance(record := parse_json(line), dict):
            for digest in filter(None, (profile.keys.digest for profile in profiles().values())):
                before, after = digest(record), digest(parse_json(new))
                if before and after and before != after:
                    self._digests[before.encode()] = after.encode()
        return new


def _unpacked(file: io.BufferedReader) -> tuple[str | None, Iterator[bytes]]:
    """The file's compression, if it has one, and what lies under it."""
    kind, blocks = _sniffed(iter(partial(file.read, _BLOCK), b""))
    if kind not in encoders.COMPRESSIONS:
        return None, blocks
    return kind, chain.from_iterable(each for _, each in containers.stream_members(kind, blocks))


def _sniffed(blocks: Iterable[bytes]) -> tuple[str, Iterator[bytes]]:
    regrouped = regroup(blocks, HEAD)
    head = next(regrouped, b"")
    return sniff(head[:HEAD]), chain([head], regrouped)


def _runs_of_lines(stream: IO[bytes], limit: int) -> Iterator[list[bytes]]:
    """A block's worth of lines at a time, never cut inside a private key."""
    lines, size, overrun = [], 0, 0
    while line := _within(limit, stream.readline(limit + 1)):
        lines.append(line)
        size += len(line)
        if size < _BLOCK:
            continue
        overrun += len(line)
        if overrun > _LONGEST_PRIVATE_KEY or not _PRIVATE_KEY_LINE.fullmatch(line):
            yield lines
            lines, size, overrun = [], 0, 0
    yield lines


def _first_bytes(blocks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    """The blocks, up to the one that passes `limit`."""
    while limit >= 0 and (block := next(blocks, None)) is not None:
        limit -= len(block)
        yield block


def _within(limit: int, record: bytes) -> bytes:
    if len(record) > limit:
        raise UnreachableError(f"it has {Limits().oversized(0).detail}")
    return record

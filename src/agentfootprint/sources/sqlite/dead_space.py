"""All the stretches of a database's files that belong to no live row.

`remnants` starts from what it looks for, which suits the few prefixes of keys. A search for any
text may match a million times in live rows, so it starts from the space.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import apsw

from agentfootprint.sources.files.tree import File
from agentfootprint.sources.sqlite import file_format, remnants
from agentfootprint.sources.sqlite.file_format import Frame, read_at

_FREE, _TREE = -2, -1
_POINTER_BYTES = 4
_BETWEEN_FRAMES = 8
_TREE_PAGE_TYPES = (2, 5, 10, 13)
# A cell that overflows ends with a page's number, whose first byte is 0 in all but huge files.
# In UTF-16, the text before it may end with a 0 too.
_TEXT_THEN_POINTER = re.compile(
    rb"\0(?!\0\0\0)(?:(?<=[^\0-\x08]\0)|(?<=[^\0-\x08]\0\0))(?=...)", re.DOTALL
)


class Stretch(NamedTuple):
    """Bytes that no row holds."""

    file: str
    place: str
    data: bytes
    cuts: list[tuple[int, list[bytes]]]
    """Each offset at which a long value may go on in another page, with that page's versions."""


def page_uses(db: apsw.Connection) -> "array[int]":
    """By page number: whether it is free or in a tree, or else the unused bytes at its end."""
    uses = array("i", [_FREE]) * (int(db.pragma("page_count")) + 1)
    query = f"SELECT pageno, iif(pagetype = 'overflow', unused, {_TREE}) FROM dbstat"
    for page, use in db.execute(query):
        if page < len(uses):
            uses[page] = use
    return uses


class DeadSpace:
    """The dead space of a database's open files, which are keyed by suffix."""

    def __init__(self, files: dict[str, tuple[File, BinaryIO]], uses: "array[int]") -> None:
        self._files, self._uses = files, uses
        self._versions = versions = remnants.PageVersions(files)
        self._page_size = versions.page_size
        self.lost_commits = versions.log.lost_commits
        self.is_utf16 = versions.is_utf16

    def stretches(self) -> Iterator[Stretch]:
        size, newest = self._page_size, self._versions.newest
        for offset in range(0, self._files[""][0].size, size):
            frame = Frame(offset // size + 1, offset)
            if frame.page in newest:
                yield from self._whole("", frame, remnants.REPLACED_PAGE)
            else:
                yield from self._current("", frame)
        for suffix, frames in self._versions.frames.items():
            place = remnants.IN_SIDECAR[suffix]
            for frame in frames:
                if suffix == "-wal" and newest.get(frame.page) == frame:
                    yield from self._current(suffix, frame)
                else:
                    yield from self._whole(suffix, frame, place)
            # A frame that was cut short, or those of a time when pages had another size.
            gap = _BETWEEN_FRAMES if suffix == "-journal" else 0
            end = frames[-1].offset + size + gap if frames else 0
            yield from self._whole(suffix, Frame(0, end), place, 2 * size)

    def _current(self, suffix: str, frame: Frame) -> Iterator[Stretch]:
        use = self._use_of(frame.page)
        if use == _FREE:
            yield from self._whole(suffix, frame, remnants.FREE_PAGE)
        elif use:
            page = read_at(self._files[suffix][1], frame.offset, self._page_size)
            tail = [range(self._page_size - use, self._page_size)]
            for span in file_format.unused_spans(page, frame.page) if use == _TREE else tail:
                data = page[span.start : span.stop]
                if data.count(0) < len(data):
                    cuts = self._cuts_of_cells(data, suffix, frame)
                    yield Stretch(self._files[suffix][0].name, remnants.UNUSED_SPACE, data, cuts)

    def _whole(self, suffix: str, frame: Frame, place: str, size: int = 0) -> Iterator[Stretch]:
        file, stream = self._files[suffix]
        data = read_at(stream, frame.offset, size or self._page_size)
        if data.count(0) == len(data):
            return
        if data[0] in _TREE_PAGE_TYPES:
            cuts = self._cuts_of_cells(data, suffix, frame)
        else:  # An overflow page begins with the next one's number.
            cuts = [(len(data), self._continuations(data[:_POINTER_BYTES], suffix, frame))]
        if suffix == "-journal":
            # After a journal's second header, pages lie elsewhere than `frame` supposes. So no
            # byte between two frames is passed over, and text may run from one into the next.
            rest = read_at(stream, frame.offset + len(data), _BETWEEN_FRAMES + self._page_size)
            data += rest[:_BETWEEN_FRAMES]
            cuts.append((len(data), [rest[_BETWEEN_FRAMES:]]))
        yield Stretch(file.name, place, data, cuts)

    def _use_of(self, page: int) -> int:
        return self._uses[page] if page < len(self._uses) else _FREE

    def _cuts_of_cells(
        self, data: bytes, suffix: str, frame: Frame
    ) -> list[tuple[int, list[bytes]]]:
        ends = (found.start() for found in _TEXT_THEN_POINTER.finditer(data))
        pointers = ((end, data[end : end + _POINTER_BYTES]) for end in ends)
        cuts = ((end, self._continuations(pointer, suffix, frame)) for end, pointer in pointers)
        return [(end, versions) for end, versions in cuts if versions]

    def _continuations(self, pointer: bytes, suffix: str, frame: Frame) -> list[bytes]:
        """What an overflow page holds, in the dead versions that lie nearest to `frame`."""
        page = int.from_bytes(pointer)
        in_sidecars = self._versions.frame_offsets.get(page, {})
        is_dead = page and (in_sidecars or self._use_of(page) == _FREE)
        places = [("", (page - 1) * self._page_size)] if is_dead else []
        for other, offsets in in_sidecars.items():
            middle = bisect_left(offsets, frame.offset) if other == suffix else 0
            places += [(other, start) for start in offsets[max(middle - 1, 0) : middle + 1]]
        return [
            read_at(self._files[other][1], start, self._page_size)[_POINTER_BYTES:]
            for other, start in places
            if start < self._files[other][0].size
        ]

"""Remnants: the bytes in a database's files that belong to no live row.

SQLite deletes by unlinking. What a row held stays in free pages, in the unused space of pages, in
the log and in the journal, until something overwrites it.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import BinaryIO, NamedTuple

import apsw

from agentfootprint.sources.files.blocks import BLOCK, data_spans
from agentfootprint.sources.files.sidecars import FileWithSidecars
from agentfootprint.sources.files.tree import File
from agentfootprint.sources.sqlite import file_format
from agentfootprint.sources.sqlite.file_format import Frame, Log, read_at

Locate = Callable[[bytes], Iterable[int]]
"""Gives the offsets in some text that deserve a closer look."""
Identify = Callable[[bytes, bytes], str | None]
"""Takes the text before and from such an offset, and names what stands there, if anything."""

_CONTEXT_BYTES = 512
_POINTER_BYTES = 4
_VERSIONS_TRIED = 16

FREE_PAGE = "a free page"
UNUSED_SPACE = "the unused space of a page"
REPLACED_PAGE = "a page that the write-ahead log has replaced"
IN_SIDECAR = {"-wal": "an old frame of the write-ahead log", "-journal": "the rollback journal"}


class Sighting(NamedTuple):
    """Something that was found in the raw bytes, live or not."""

    what: str
    file: str
    place: str | None
    """None in the current version of a page, where only the database can tell."""
    page: int = 0
    bytes_to_page_end: int = 0


class Search(NamedTuple):
    """What `search_files` found, and how many transactions damage to the log has hidden."""

    sightings: list[Sighting]
    lost_commits: int


@contextmanager
def open_files(unit: FileWithSidecars) -> Iterator[dict[str, tuple[File, BinaryIO]]]:
    """A database's files by suffix. Have no connection meanwhile: closing a file drops locks."""
    with ExitStack() as stack:
        files = {"": (unit.file, stack.enter_context(unit.file.tree.open(unit.file)))}
        for sidecar in unit.sidecars:
            suffix = sidecar.address.removeprefix(unit.file.address)
            if suffix in IN_SIDECAR:
                with suppress(FileNotFoundError):  # Sidecars come and go.
                    files[suffix] = sidecar, stack.enter_context(sidecar.tree.open(sidecar))
        yield files


def search_files(unit: FileWithSidecars, locate: Locate, identify: Identify) -> Search:
    """Look through a database's files. Call it before connecting."""
    with open_files(unit) as files:
        pages = PageVersions(files)
        return Search(list(pages.search(locate, identify)), pages.log.lost_commits)


def remnants_among(sightings: list[Sighting], db: apsw.Connection) -> Iterator[Sighting]:
    """The sightings that lie in no live row, each with its place."""
    undecided = {sighting.page for sighting in sightings if sighting.place is None}
    query = "SELECT pageno, iif(pagetype = 'overflow', unused, 0) FROM dbstat"
    rows = db.execute(query) if undecided else ()
    unused_tails = {page: tail for page, tail in rows if page in undecided}
    for sighting in sightings:
        if sighting.place:
            yield sighting
        elif sighting.page not in unused_tails:
            yield sighting._replace(place=FREE_PAGE)
        elif sighting.bytes_to_page_end <= unused_tails[sighting.page]:
            yield sighting._replace(place=UNUSED_SPACE)


class PageVersions:
    """Every version of every page in a database's open files, which are keyed by suffix."""

    def __init__(self, files: dict[str, tuple[File, BinaryIO]]) -> None:
        self._files = files
        header = file_format.read_header(files[""][1])
        self.page_size = header.page_size if header else 4096
        self.log = Log([], [], 0)
        self.frames: dict[str, list[Frame]] = {}
        if "-wal" in files:
            self.log = file_format.read_log(files["-wal"][1], self.page_size)
            self.frames["-wal"] = self.log.committed + self.log.ignored
        if "-journal" in files:
            journal = files["-journal"][1]
            self.frames["-journal"] = list(file_format.journal_frames(journal, self.page_size))
        self.newest = {frame.page: frame for frame in self.log.committed}
        if 1 in self.newest:
            header = file_format.read_header(files["-wal"][1], self.newest[1].offset)
        self.is_utf16 = bool(header and header.is_utf16)
        # In UTF-16, every other byte spells the ASCII. Blobs are as they were given.
        self._strides = (1, 2) if self.is_utf16 else (1,)

    def search(self, locate: Locate, identify: Identify) -> Iterator[Sighting]:
        for suffix, (file, stream) in self._files.items():
            for offset, stride in self._candidates(file, stream, locate):
                frame = self._frame_at(suffix, offset)
                start = max(offset - _CONTEXT_BYTES, offset % stride)
                before = read_at(stream, start, offset - start)[::stride]
                found = (
                    identify(before, text[::stride]) for text in self._texts(suffix, frame, offset)
                )
                if what := next(filter(None, found), None):
                    rest = frame.offset + self.page_size - offset
                    place = self._evident_place(suffix, frame, offset)
                    yield Sighting(what, file.name, place, frame.page, rest)

    def _candidates(
        self, file: File, stream: BinaryIO, locate: Locate
    ) -> Iterator[tuple[int, int]]:
        """Each offset in the file that `locate` gives, with the bytes to a character there."""
        for low, high in data_spans(file):
            for start in range(low, high, BLOCK):
                block = read_at(stream, start, BLOCK + _CONTEXT_BYTES)
                for stride in self._strides:
                    for first in range(stride):
                        offsets = (first + stride * at for at in locate(block[first::stride]))
                        yield from (
                            (start + at, stride) for at in offsets if at < min(BLOCK, high - start)
                        )

    def _frame_at(self, suffix: str, offset: int) -> Frame:
        if not suffix:
            index = offset // self.page_size
            return Frame(index + 1, index * self.page_size)
        frames = self.frames[suffix]
        index = bisect_right(frames, offset, key=lambda frame: frame.offset) - 1
        is_in_frame = index >= 0 and offset < frames[index].offset + self.page_size
        return frames[index] if is_in_frame else Frame(0, offset)

    def _texts(self, suffix: str, frame: Frame, offset: int) -> Iterator[bytes]:
        """What may follow the offset: the file's bytes, or a long value's next page."""
        stream = self._files[suffix][1]
        text = read_at(stream, offset, _CONTEXT_BYTES)
        yield text
        to_page_end = frame.offset + self.page_size - offset
        # An overflow page begins with the next one's number, and a cell ends with the first one's.
        seams = [(to_page_end, read_at(stream, frame.offset, _POINTER_BYTES))]
        if (cell_end := text.find(b"\0")) >= 0:
            seams.append((cell_end, text[cell_end : cell_end + _POINTER_BYTES]))
        for length, pointer in seams:
            if length < _CONTEXT_BYTES:
                for following in self._beginnings(int.from_bytes(pointer), suffix, offset):
                    yield text[:length] + following

    def _beginnings(self, page: int, suffix: str, offset: int) -> Iterator[bytes]:
        """How an overflow page's content begins, in the versions that lie nearest."""
        places = [("", (page - 1) * self.page_size)] if page else []
        for other, offsets in self.frame_offsets.get(page, {}).items():
            middle = bisect_right(offsets, offset) if other == suffix else 0
            nearest = offsets[max(middle - _VERSIONS_TRIED, 0) : middle + _VERSIONS_TRIED]
            places += [(other, start) for start in nearest]
        for other, start in places:
            file, stream = self._files[other]
            if start < file.size:
                yield read_at(stream, start + _POINTER_BYTES, _CONTEXT_BYTES)

    @cached_property
    def frame_offsets(self) -> dict[int, dict[str, list[int]]]:
        by_page: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for suffix, frames in self.frames.items():
            for frame in frames:
                by_page[frame.page][suffix].append(frame.offset)
        return by_page

    def _evident_place(self, suffix: str, frame: Frame, offset: int) -> str | None:
        newest = self.newest.get(frame.page)
        if suffix and not (suffix == "-wal" and frame == newest):
            return IN_SIDECAR[suffix]
        if newest and not suffix:
            return REPLACED_PAGE
        page = read_at(self._files[suffix][1], frame.offset, self.page_size)
        spans = file_format.unused_spans(page, frame.page)
        is_unused = any(offset - frame.offset in span for span in spans)
        return UNUSED_SPACE if is_unused else None

"""Finding the run of lines that holds a byte of a large file."""

from typing import BinaryIO, NamedTuple

from agentfootprint.measure.sampling.runs import LARGEST_RECORD
from agentfootprint.sources.files.blocks import BLOCK, Span

_FIRST_LOOK = 1 << 13


class Stretch(NamedTuple):
    """Some whole lines, or one that is too large to decode."""

    span: Span
    is_oversized: bool = False


class LineFinder:
    """The lines in one stretch of a file that has no holes.

    A run is the lines that begin in one fixed window. So every line is in exactly one run, and a
    random byte finds each run with a chance in proportion to its size.
    """

    def __init__(self, stream: BinaryIO, span: Span) -> None:
        self._stream, (self._start, self._end) = stream, span
        head = self._read(self._start, min(self._start + 8 * _FIRST_LOOK, self._end))
        self._line_end = b"\r" if b"\r" in head[:-1] and b"\n" not in head else b"\n"
        self._oversized: list[Span] = []
        """Remembered, since many draws may fall on one, and finding its ends reads all of it."""

    def run_at(self, offset: int, run_bytes: int) -> Stretch:
        line = self.line_at(offset)
        if line in self._oversized:
            return Stretch(line, is_oversized=True)
        window = line[0] - (line[0] - self._start) % run_bytes
        first = self.line_at(window)
        last = self.line_at(min(window + run_bytes, self._end) - 1)
        start = window if first[0] == window else first[1]
        return Stretch((start, last[0] if last in self._oversized else last[1]))

    def line_at(self, offset: int) -> Span:
        for start, end in self._oversized:
            if start <= offset < end:
                return start, end
        start, end = self._start_of_line(offset), self._end_of_line(offset)
        if end - start > LARGEST_RECORD:
            self._oversized.append((start, end))
        return start, end

    def _start_of_line(self, offset: int) -> int:
        step = _FIRST_LOOK
        while offset > self._start:
            low = max(offset - step, self._start)
            if (found := self._read(low, offset).rfind(self._line_end)) >= 0:
                return low + found + 1
            offset, step = low, min(4 * step, BLOCK)
        return self._start

    def _end_of_line(self, offset: int) -> int:
        step = _FIRST_LOOK
        while offset < self._end:
            high = min(offset + step, self._end)
            if (found := self._read(offset, high).find(self._line_end)) >= 0:
                return offset + found + 1
            offset, step = high, min(4 * step, BLOCK)
        return self._end

    def _read(self, start: int, end: int) -> bytes:
        self._stream.seek(start)
        return self._stream.read(end - start)

"""Content-defined chunking. A test pins the cut points, since every figure depends on them."""

from collections.abc import Iterable, Iterator

from pyfastcdc import Chunk, FastCDC


class Chunker:
    """FastCDC. Its mean chunk is about `minimum + spread`."""

    def __init__(self, minimum: int, spread: int, maximum: int) -> None:
        self.minimum = minimum
        self._cdc = FastCDC(spread, min_size=minimum, max_size=maximum)

    def cut(self, data: bytes | memoryview) -> Iterator[Chunk]:
        return self._cdc.cut_buf(data)

    def cut_blocks(self, blocks: Iterable[bytes]) -> Iterator[list[memoryview]]:
        """The chunks of the blocks' concatenation, a list at a time."""
        rest = b""
        for block in blocks:
            if chunks := [chunk.data for chunk in self._cdc.cut_buf(rest + block)]:
                rest = bytes(chunks.pop())  # It ends at the block's end, not at a cut point.
                yield chunks
        if rest:
            yield [memoryview(rest)]


def paper_chunker() -> Chunker:
    """The paper's 1 / 4 / 32 KiB."""
    return Chunker(1024, 3072, 32768)


def archive_chunker() -> Chunker:
    """Changing it would stop new snapshots from sharing with old ones."""
    return Chunker(1024, 3072, 32768)


def content_chunker() -> Chunker:
    """A mean of about 1 KiB."""
    return Chunker(256, 768, 8192)
